package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// serverFields are what an export has beyond the manifest that it came from.
var serverFields = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "selfLink", "managedFields", "deletionTimestamp",
	"deletionGracePeriodSeconds",
}

// appendDocument appends the object in a document, or the items of a list.
func appendDocument(objects []Object, text []byte, source string) ([]Object, error) {
	var content any
	duplicates, err := strictjson.UnmarshalStrict(text, &content, strictjson.DisallowDuplicateFields)
	if err := errors.Join(append(duplicates, err)...); err != nil {
		return nil, err
	}
	fields, ok := content.(map[string]any)
	if !ok {
		return nil, errors.New("it is not a Kubernetes object, with an apiVersion and a kind")
	}
	object := &unstructured.Unstructured{Object: fields}
	if _, isList := fields["items"]; !isList || object.GetKind() == "" {
		return appendObject(objects, object, source)
	}
	var list unstructured.UnstructuredList
	if list.UnmarshalJSON(text) != nil { // its errors quote the document, which may be secret
		return nil, errors.New("a list needs an apiVersion, and its items must be a list of objects")
	}
	if len(list.Items) == 0 && !strings.HasSuffix(list.GetKind(), "List") {
		return nil, fmt.Errorf("the %s has a field items, so kubectl would take it for an empty list", list.GetKind())
	}
	for i, item := range list.Items {
		objects, err = appendItem(objects, &item, fmt.Sprintf("%s: item %d", source, i+1))
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return objects, nil
}

func appendItem(objects []Object, item *unstructured.Unstructured, source string) ([]Object, error) {
	if !item.IsList() {
		return appendObject(objects, item, source)
	}
	text, err := item.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return appendDocument(objects, text, source)
}

func appendObject(objects []Object, object *unstructured.Unstructured, source string) ([]Object, error) {
	if len(objects) == maxObjects {
		return nil, fmt.Errorf("there are more than the limit of %d objects", maxObjects)
	}
	if err := check(object); err != nil {
		return nil, err
	}
	export := Export{
		UID: object.GetUID(), Generation: object.GetGeneration(), ResourceVersion: object.GetResourceVersion(),
		Created: object.GetCreationTimestamp().Time, Status: object.Object["status"],
		LastApplied: object.GetAnnotations()[corev1.LastAppliedConfigAnnotation],
	}
	dropServerFields(object)
	return append(objects, Object{object, source, export}), nil
}

func dropServerFields(object *unstructured.Unstructured) {
	delete(object.Object, "status")
	for _, field := range serverFields {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	if annotations := object.GetAnnotations(); annotations[corev1.LastAppliedConfigAnnotation] != "" {
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		object.SetAnnotations(annotations)
	}
}

func check(object *unstructured.Unstructured) error {
	gvk := object.GroupVersionKind()
	switch {
	case gvk.Kind == "Kustomization" && gvk.Group == "kustomize.config.k8s.io":
		return errors.New("it is a kustomization: pass its folder with -k")
	case gvk.Kind == "" || gvk.Version == "":
		return errors.New("it is not a Kubernetes object: apiVersion or kind is missing or malformed")
	case gvk.Group == "mlops.seldon.io":
		return fmt.Errorf("%s is a kind of Seldon Core v2; this plugin is for v1's SeldonDeployment", gvk.Kind)
	}
	// kubectl would drop all the labels or annotations over one that is no string.
	var meta metav1.ObjectMeta
	if err := sdep.Convert(object.Object["metadata"], &meta); err != nil {
		return fmt.Errorf("its metadata cannot be read: %s", sdep.Describe(err))
	}
	switch {
	case meta.Name == "":
		return fmt.Errorf("the %s has no metadata.name", gvk.Kind)
	case strings.Contains(meta.Name+meta.Namespace, "{{"):
		return errors.New("metadata: " + unrendered)
	case strings.EqualFold(gvk.Kind, sdep.Kind) || gvk.Group == sdep.Group:
		return checkSeldonDeployment(object)
	}
	return nil
}

func checkSeldonDeployment(object *unstructured.Unstructured) error {
	if !sdep.Is(object) || !slices.Contains([]string{"v1", "v1alpha2", "v1alpha3"}, object.GroupVersionKind().Version) {
		return fmt.Errorf("there is no kind %s in %s; the kind is %s, in %s",
			object.GetKind(), object.GetAPIVersion(), sdep.Kind, sdep.Resource.GroupVersion())
	}
	if faults := validation.IsDNS1123Subdomain(object.GetName()); len(faults) > 0 {
		return fmt.Errorf("%q is not a valid name: use lower-case letters, digits, - and dots", object.GetName())
	}
	withoutStatus := &unstructured.Unstructured{
		Object: map[string]any{"metadata": object.Object["metadata"], "spec": object.Object["spec"]},
	}
	s, err := sdep.Decode(withoutStatus)
	if err != nil {
		return err
	}
	// Elsewhere braces may be meant, as in the templates of a secret injector.
	for _, w := range s.Workloads() {
		for _, c := range slices.Concat(w.Component.Spec.InitContainers, w.Component.Spec.Containers) {
			if strings.Contains(c.Image, "{{") {
				return fmt.Errorf("the image of %s: %s", c.Name, unrendered)
			}
		}
		for _, d := range w.Downloads() {
			if strings.Contains(d.URI, "{{") {
				return fmt.Errorf("the modelUri of %s: %s", d.Container, unrendered)
			}
		}
	}
	return nil
}

// A Namespace is the one that objects without their own go to.
type Namespace struct {
	Name string
	// Explicit is set if it was given with -n, which no object may then contradict.
	Explicit bool
}

// Place gives a namespaced object its namespace.
func (n Namespace) Place(o Object) error {
	switch own := o.GetNamespace(); {
	case own == "":
		o.SetNamespace(n.Name)
	case own != n.Name && n.Explicit:
		return cmderror.New(status.BadManifest, "%s: %s %s has the namespace %q, but -n says %q",
			o.Source, o.GetKind(), o.GetName(), own, n.Name).
			Advise("leave out one of the two")
	}
	return nil
}

// SeldonDeployments places those among the objects, and returns them.
func SeldonDeployments(objects []Object, namespace Namespace) ([]Object, error) {
	var found []Object
	sources := map[string]string{}
	for _, o := range objects {
		if !sdep.Is(o) {
			continue
		}
		if err := namespace.Place(o); err != nil {
			return nil, err
		}
		name := o.GetNamespace() + "/" + o.GetName()
		if first, twice := sources[name]; twice {
			return nil, cmderror.New(status.BadManifest, "%s: SeldonDeployment %s is defined twice (first at %s)", o.Source, name, first).
				Advise("remove or rename one: the second would overwrite the first")
		}
		sources[name], found = o.Source, append(found, o)
	}
	return found, nil
}
