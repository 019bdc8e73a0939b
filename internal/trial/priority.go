package trial

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

var priorityClasses = schedulingv1.SchemeGroupVersion.WithResource("priorityclasses")

// priorityClassFor returns the class for a copy's pods, or "" for the cluster's default.
//
// With no class, a pod cannot be above the ordinary ones. But the default may outrank a model whose own class is low,
// or may preempt where the model's class does not. So the copy keeps the lowest class of the live pods, unless the
// default is known to be no higher.
func priorityClassFor(ctx context.Context, client *cluster.Client, live []*corev1.Pod, next *unstructured.Unstructured) string {
	class, isLive := lowestClass(live)
	if !isLive {
		class = firstClass(next)
	}
	if class == "" {
		return ""
	}
	objects, err := client.List(ctx, priorityClasses, "")
	if err != nil && isLive { // the classes are not namespaced, so most Roles cannot read them
		return class
	}
	var own, fallback schedulingv1.PriorityClass
	for _, object := range objects {
		var c schedulingv1.PriorityClass
		_ = sdep.Convert(object, &c) // what the API server has sent always converts
		if c.Name == class {
			own = c
		}
		if c.GlobalDefault {
			fallback = c
		}
	}
	if own.Name != "" && (fallback.Value > own.Value || mayPreempt(fallback) && !mayPreempt(own)) {
		return class
	}
	return ""
}

func mayPreempt(c schedulingv1.PriorityClass) bool {
	return ptr.Deref(c.PreemptionPolicy, corev1.PreemptLowerPriority) != corev1.PreemptNever
}

// lowestClass returns that of the active pod with the lowest priority, and whether there is such a pod.
func lowestClass(pods []*corev1.Pod) (string, bool) {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !kube.IsActive(pod) })
	if len(pods) == 0 {
		return "", false
	}
	lowest := slices.MinFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Compare(ptr.Deref(a.Spec.Priority, 0), ptr.Deref(b.Spec.Priority, 0))
	})
	return lowest.Spec.PriorityClassName, true
}

// firstClass returns the first that a spec names, or "".
func firstClass(model *unstructured.Unstructured) (class string) {
	if s, err := sdep.Decode(model); err == nil {
		for _, w := range s.Workloads() {
			class = cmp.Or(class, w.Component.Spec.PriorityClassName)
		}
	}
	return class
}
