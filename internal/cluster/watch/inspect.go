package watch

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// podsAddUp reports whether the ReplicaSets count the pods that are in the store.
func podsAddUp(objects *store.Store) bool {
	type tally struct{ pods, ready int32 }
	counted, claimed := map[types.UID]tally{}, map[types.UID]tally{}
	for object := range objects.All() {
		switch o := object.(type) {
		case *appsv1.ReplicaSet:
			claimed[o.UID] = tally{o.Status.Replicas, o.Status.ReadyReplicas}
		case *corev1.Pod:
			if owner := metav1.GetControllerOfNoCopy(o); owner != nil && kube.IsActive(o) {
				t := counted[owner.UID]
				t.pods++
				if kube.IsReady(o) {
					t.ready++
				}
				counted[owner.UID] = t
			}
		}
	}
	for uid, t := range claimed {
		if counted[uid] != t {
			return false
		}
	}
	return true
}

// needsHistory reports whether past events could bear on a verdict: those of a pod that is not ready
// or has restarted, and those of a SeldonDeployment whose status may be older than its spec, or that is
// about to get a change which the operator may acknowledge only by an event.
func (w *Watcher) needsHistory(s *stream) bool {
	if s.about == kube.Job { // they are all that is left of one that its TTL has removed
		return true
	}
	for object := range w.Store.All() {
		if !s.covers(object.GetNamespace()) || object.GetObjectKind().GroupVersionKind().Kind != s.about {
			continue
		}
		switch o := object.(type) {
		case *corev1.Pod:
			restarted := slices.ContainsFunc(kube.ContainerStatuses(o), func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 })
			if kube.IsActive(o) && (restarted || !kube.IsReady(o)) {
				return true
			}
		case *unstructured.Unstructured:
			state, _, _ := unstructured.NestedString(o.Object, "status", "state")
			if state != sdep.StateAvailable || !drift.StatusWrite(o).Time.After(drift.SpecWrite(o).Time) || w.expectsUnprovenChange(o) {
				return true
			}
		}
	}
	return false
}

func (w *Watcher) expectsUnprovenChange(stored *unstructured.Unstructured) bool {
	if !sdep.Is(stored) {
		return false
	}
	return slices.ContainsFunc(w.scope.byNamespace[stored.GetNamespace()].Expected, func(next *unstructured.Unstructured) bool {
		if next == nil || next.GetName() != stored.GetName() {
			return false
		}
		from, fromErr := sdep.Decode(stored)
		to, toErr := sdep.Decode(next)
		if fromErr != nil || toErr != nil {
			return false // the verdict reports it
		}
		return len(sdep.Changes(from, to)) > 0 && drift.Change{From: from, To: to, Deployments: w.Store.Snapshot(kube.KeyOf(stored)).Deployments}.LeavesUnproven()
	})
}
