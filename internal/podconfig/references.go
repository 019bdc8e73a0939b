// Package podconfig finds the ConfigMaps, Secrets and ServiceAccounts that pods refer to, and what an apply changes in them.
package podconfig

import (
	"bytes"
	"encoding/base64"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// The kinds that are referred to.
const (
	ConfigMap      = "ConfigMap"
	Secret         = "Secret"
	ServiceAccount = "ServiceAccount"
)

// Is reports whether an object is a ConfigMap or a Secret.
func Is(object *unstructured.Unstructured) bool {
	return object.GetAPIVersion() == "v1" && (object.GetKind() == ConfigMap || object.GetKind() == Secret)
}

// A Reference is a pod's use of an object in its namespace.
type Reference struct {
	Kind, Name string
	// Keys are the ones that are read. With none, all are.
	Keys     []string
	Optional bool
	// Unread is set where the pod needs the object, but its containers never see the content.
	Unread bool
}

// Reads reports whether the reference reads any of these keys of the object.
func (r Reference) Reads(object *unstructured.Unstructured, keys []string) bool {
	return !r.Unread && r.Kind == object.GetKind() && r.Name == object.GetName() &&
		slices.ContainsFunc(keys, func(key string) bool { return len(r.Keys) == 0 || slices.Contains(r.Keys, key) })
}

type references []Reference

func (all *references) add(r Reference) {
	if r.Name != "" {
		*all = append(*all, r)
	}
}

// Of returns the references of one Deployment's pods, including those that the operator adds for the spec.
func Of(w *sdep.Workload) []Reference {
	var all references
	pod := w.Component.Spec
	all.add(Reference{Kind: ServiceAccount, Name: pod.ServiceAccountName})
	for _, secret := range pod.ImagePullSecrets {
		all.add(Reference{Kind: Secret, Name: secret.Name, Unread: true})
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		all.addVariables(container.Env)
		all.addSources(container.EnvFrom)
		if node := w.Predictor.Node(container.Name); node != nil {
			all.addModel(node.Model)
		}
	}
	for _, volume := range pod.Volumes {
		all.addVolume(volume)
	}
	if w.HasExecutor {
		all.addVariables(w.Predictor.Executor.Env)
	}
	if w.Role == sdep.RunsExplainer {
		all.addModel(w.Predictor.Explainer.Model)
	} else if ssl := w.Predictor.SSL; ssl != nil {
		all.add(Reference{Kind: Secret, Name: ssl.CertSecretName})
	}
	return all
}

func (all *references) addModel(model sdep.Model) {
	all.add(Reference{Kind: Secret, Name: model.EnvSecretRefName})
	all.add(Reference{Kind: ServiceAccount, Name: model.ServiceAccountName})
}

func (all *references) addRead(kind, name string, optional *bool, keys ...string) {
	all.add(Reference{Kind: kind, Name: name, Keys: keys, Optional: ptr.Deref(optional, false)})
}

func (all *references) addVariables(variables []corev1.EnvVar) {
	for _, variable := range variables {
		from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
		if ref := from.ConfigMapKeyRef; ref != nil {
			all.addRead(ConfigMap, ref.Name, ref.Optional, ref.Key)
		}
		if ref := from.SecretKeyRef; ref != nil {
			all.addRead(Secret, ref.Name, ref.Optional, ref.Key)
		}
	}
}

func (all *references) addSources(sources []corev1.EnvFromSource) {
	for _, source := range sources {
		if ref := source.ConfigMapRef; ref != nil {
			all.addRead(ConfigMap, ref.Name, ref.Optional)
		}
		if ref := source.SecretRef; ref != nil {
			all.addRead(Secret, ref.Name, ref.Optional)
		}
	}
}

func (all *references) addVolume(volume corev1.Volume) {
	if v := volume.ConfigMap; v != nil {
		all.addRead(ConfigMap, v.Name, v.Optional, keysOf(v.Items)...)
	}
	if v := volume.Secret; v != nil {
		all.addRead(Secret, v.SecretName, v.Optional, keysOf(v.Items)...)
	}
	for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
		if v := source.ConfigMap; v != nil {
			all.addRead(ConfigMap, v.Name, v.Optional, keysOf(v.Items)...)
		}
		if v := source.Secret; v != nil {
			all.addRead(Secret, v.Name, v.Optional, keysOf(v.Items)...)
		}
	}
}

func keysOf(items []corev1.KeyToPath) (keys []string) {
	for _, item := range items {
		keys = append(keys, item.Key)
	}
	return keys
}

// ChangedKeys lists the keys whose values differ between two versions of a ConfigMap or Secret. The previous one may be nil.
func ChangedKeys(previous, next *unstructured.Unstructured) []string {
	from, to := content(previous), content(next)
	var changed []string
	for key := range mapOfBoth(from, to) {
		old, was := from[key]
		value, is := to[key]
		if was != is || old != value {
			changed = append(changed, key)
		}
	}
	slices.Sort(changed)
	return changed
}

// Has reports whether a ConfigMap or Secret has a key.
func Has(object *unstructured.Unstructured, key string) bool {
	_, ok := content(object)[key]
	return ok
}

// WasApplied reports whether a stored key came from an apply, so that the next one removes it if the manifest no longer has it.
func WasApplied(stored *unstructured.Unstructured, key string, serverSide bool) bool {
	var last unstructured.Unstructured
	if last.UnmarshalJSON([]byte(stored.GetAnnotations()[corev1.LastAppliedConfigAnnotation])) == nil {
		delete(last.Object, "stringData") // a key that leaves it stays in the data
		return Has(&last, key)
	}
	return serverSide && slices.ContainsFunc(stored.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+key+`"`))
	})
}

func mapOfBoth(a, b map[string]string) map[string]string {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return both
}

// content returns the values as the API server stores them.
func content(object *unstructured.Unstructured) map[string]string {
	all := map[string]string{}
	if object == nil {
		return all
	}
	for _, field := range []string{"data", "binaryData", "stringData"} {
		values, _ := object.Object[field].(map[string]any)
		for key, value := range values {
			text, _ := value.(string)
			if field == "stringData" {
				text = base64.StdEncoding.EncodeToString([]byte(text))
			}
			all[key] = text
		}
	}
	return all
}
