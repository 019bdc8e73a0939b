package watch

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// trim returns what is stored of an object. It may change the object.
func (k kind) trim(object runtime.Object) kube.Object {
	switch o := object.(type) {
	case *appsv1.ReplicaSet:
		maps.DeleteFunc(o.Annotations, func(key, _ string) bool { return !strings.HasPrefix(key, "deployment.kubernetes.io/revision") })
	case *corev1.Pod:
		// A pod is tied to its template by its owner, so little of its spec is of use.
		o.Annotations = nil
		o.Spec = corev1.PodSpec{
			NodeName: o.Spec.NodeName, RestartPolicy: o.Spec.RestartPolicy, ReadinessGates: o.Spec.ReadinessGates,
			PriorityClassName: o.Spec.PriorityClassName, Priority: o.Spec.Priority,
			InitContainers: outline(o.Spec.InitContainers), Containers: outline(o.Spec.Containers),
		}
	case *corev1.Service:
		object = trimService(o)
	case *unstructured.Unstructured:
		if k.importance == optional {
			object = &store.Compact{}
			_ = sdep.Convert(o.Object, object) // the API server has checked the metadata, and the rest stays JSON
		}
	}
	kept := object.(kube.Object)
	if !k.keepsWriters {
		kept.SetManagedFields(drift.SummarizeWriters(kept.GetManagedFields()))
	}
	kept.GetObjectKind().SetGroupVersionKind(k.resource.GroupVersion().WithKind(k.name))
	return kept
}

// trimService keeps what it selects, whether it is headless and, of the operator's, Ambassador's annotation.
func trimService(service *corev1.Service) *store.Compact {
	if len(service.OwnerReferences) == 0 && service.Labels[sdep.IDLabel] == "" {
		service.Annotations = nil
	}
	spec := corev1.ServiceSpec{Selector: service.Spec.Selector}
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		spec.ClusterIP = corev1.ClusterIPNone
	}
	encoded, _ := json.Marshal(spec) // it holds only strings
	return &store.Compact{ObjectMeta: service.ObjectMeta, Spec: encoded}
}

func outline(containers []corev1.Container) []corev1.Container {
	var all []corev1.Container
	for _, c := range containers {
		kept := corev1.Container{
			Name:          c.Name,
			Image:         c.Image,
			RestartPolicy: c.RestartPolicy,
			Resources:     corev1.ResourceRequirements{Limits: c.Resources.Limits},
		}
		if c.Name == sdep.ExecutorContainer && c.Lifecycle != nil && c.Lifecycle.PreStop != nil { // admission adds it, so no template shows it
			kept.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{}}
		}
		all = append(all, kept)
	}
	return all
}

// podSpecs keeps one copy of the pod spec that a Deployment and its ReplicaSet both have, which is most of their size.
// It is safe for concurrent use.
type podSpecs struct{ bySum sync.Map }

// share replaces an object's pod spec by an equal one that has been seen before.
func (p *podSpecs) share(object kube.Object) {
	var spec *corev1.PodSpec
	switch o := object.(type) {
	case *appsv1.Deployment:
		spec = &o.Spec.Template.Spec
	case *appsv1.ReplicaSet:
		spec = &o.Spec.Template.Spec
	default:
		return
	}
	encoded, err := spec.Marshal()
	if err != nil {
		return
	}
	if first, seen := p.bySum.LoadOrStore(sha256.Sum256(encoded), spec); seen {
		*spec = *first.(*corev1.PodSpec)
	}
}
