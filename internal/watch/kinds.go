package watch

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/drift"
	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/internal/store"
)

// importance says what follows if a kind cannot be read.
type importance int

const (
	required    importance = iota // there is no verdict
	optional                      // its checks are skipped, with a note
	explanatory                   // messages are poorer
)

// A kind is one thing that is listed and watched in each namespace.
type kind struct {
	name       string
	resource   schema.GroupVersionResource
	importance importance
	// labelled kinds are narrowed by sdep.IDLabel, and others by fields, where they can be.
	labelled bool
	fields   string
	// olderVersion is tried where the resource's is not served.
	olderVersion string
	// usedWith is the API without which the kind holds nothing of interest, if that is not its own.
	usedWith schema.GroupVersion
}

var (
	pods       = corev1.SchemeGroupVersion.WithResource("pods")
	events     = corev1.SchemeGroupVersion.WithResource("events")
	ambassador = schema.GroupVersion{Group: "getambassador.io", Version: "v2"}
)

func resource(group, version, name string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: version, Resource: name}
}

var kinds = []kind{
	{name: sdep.Kind, resource: sdep.Resource},
	{name: "Deployment", resource: resource("apps", "v1", "deployments"), labelled: true},
	{name: "ReplicaSet", resource: resource("apps", "v1", "replicasets"), labelled: true},
	{name: "Pod", resource: pods, labelled: true},
	{name: drift.Autoscaler, resource: resource("autoscaling", "v1", "horizontalpodautoscalers"), importance: optional, labelled: true},
	{name: drift.DisruptionBudget, resource: resource("policy", "v1", "poddisruptionbudgets"), importance: optional, labelled: true, olderVersion: "v1beta1"},
	{name: drift.ScaledObject, resource: resource("keda.sh", "v1alpha1", "scaledobjects"), importance: optional, labelled: true},
	{name: drift.VirtualService, resource: resource("networking.istio.io", "v1alpha3", "virtualservices"), importance: optional},
	{name: drift.Mapping, resource: ambassador.WithResource("mappings"), importance: optional, labelled: true},
	{name: drift.Service, resource: resource("", "v1", "services"), importance: optional, labelled: true, usedWith: ambassador},
	{name: "Event", resource: events, importance: explanatory, fields: "involvedObject.kind=Pod,type=Warning"},
	{name: "Event", resource: events, importance: explanatory, fields: "involvedObject.kind=" + sdep.Kind},
}

// Resource returns the API resource of a kind that is watched.
func Resource(name string) schema.GroupResource {
	return kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.name == name })].resource.GroupResource()
}

type listWatcher struct {
	list  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch func(context.Context, metav1.ListOptions) (apiwatch.Interface, error)
}

func adapt[L runtime.Object](client interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (apiwatch.Interface, error)
}) listWatcher {
	list := func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return client.List(ctx, o) }
	return listWatcher{list: list, watch: client.Watch}
}

// source uses the typed clients for the numerous kinds, since they speak protobuf.
func (k kind) source(c *cluster.Client, namespace string) listWatcher {
	switch k.name {
	case "Deployment":
		return adapt(c.Apps.Deployments(namespace))
	case "ReplicaSet":
		return adapt(c.Apps.ReplicaSets(namespace))
	case "Pod":
		return adapt(c.Core.Pods(namespace))
	case "Event":
		return adapt(c.Core.Events(namespace))
	default:
		return adapt(c.Dynamic.Resource(k.resource).Namespace(namespace))
	}
}

// keep returns what is stored of an object. It may change the object.
func (k kind) keep(object runtime.Object) store.Object {
	var handEdits []metav1.ManagedFieldsEntry
	switch o := object.(type) {
	case *appsv1.Deployment:
		handEdits = slices.DeleteFunc(o.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return !drift.IsHandEdit(entry) })
	case *appsv1.ReplicaSet:
		o.Annotations = nil
	case *corev1.Pod:
		// A pod is tied to its template by its owner, so of its spec only the images are of use.
		spec := corev1.PodSpec{NodeName: o.Spec.NodeName}
		for _, c := range o.Spec.Containers {
			spec.Containers = append(spec.Containers, corev1.Container{Name: c.Name, Image: c.Image})
		}
		o.Spec, o.Annotations = spec, nil
	}
	kept := object.(store.Object)
	kept.SetManagedFields(handEdits)
	kept.GetObjectKind().SetGroupVersionKind(k.resource.GroupVersion().WithKind(k.name))
	return kept
}
