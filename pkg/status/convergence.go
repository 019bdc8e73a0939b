package status

import (
	"cmp"
	"fmt"

	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// countPods counts a Deployment's pods, and says what it still awaits.
func (ev *evaluation) countPods(r *rollout) {
	leaving := ""
	switch {
	case r.workload == nil:
		leaving = "its Deployment is no longer in the spec"
	case r.view.Deleting:
		leaving = "its Deployment is being recreated"
	}
	for _, rs := range r.replicaSets {
		one := r.revisionOf(rs)
		one.stale = cmp.Or(leaving, one.stale)
		r.count(one)
	}
	if r.workload != nil {
		r.view.Counts.Wanted = ev.wanted(r)
	}
	if r.view.CarriesSpec {
		r.awaitsPods, r.awaitsOld = ev.awaitedPods(r), r.awaitedScaleDown(r.replicaSets)
		if r.awaitsOld == "" && r.countsOldPods() {
			r.awaitsOld = "Deployment " + r.view.Name + " still counts old pods"
		}
		if ev.isStuckAtZero(r) {
			r.fix = ev.scaleUpCommand(r)
		}
	}
	ev.addToReport(r.podGroup)
}

// wanted returns the number of Ready pods to wait for. Whoever keeps adding
// pods during the wait does not move it, or else it might never be reached.
func (ev *evaluation) wanted(r *rollout) int32 {
	if asked := r.workload.Replicas; asked != nil {
		if ev.applied != nil {
			if first := sdep.Find(ev.applied.workloads, r.view.Name); first != nil && first.Replicas != nil {
				return min(*asked, max(*first.Replicas, 1))
			}
		}
		return *asked
	}
	lowest, _ := ev.bounds(r)
	if r.deployment == nil || ev.isStuckAtZero(r) {
		return max(lowest, 1)
	}
	if r.replicas() == 0 && r.workload.Component.KEDA == nil {
		return 0
	}
	atOrigin := int32(1)
	if r.before != nil {
		atOrigin = max(ptr.Deref(r.before.Spec.Replicas, 1), 1)
	}
	return max(min(r.replicas(), atOrigin), lowest)
}

// bounds returns the autoscaler's, with zero for one that is not set.
func (ev *evaluation) bounds(r *rollout) (lowest, highest int32) {
	component := r.workload.Component
	if component.KEDA != nil {
		scaler := ev.companion(drift.ScaledObject, r.view.Name)
		if scaler == nil {
			return 0, 0
		}
		return drift.ScalerMinimum(scaler), 0
	}
	if component.HPA == nil {
		return 0, 0
	}
	return ptr.Deref(component.HPA.MinReplicas, 1), component.HPA.MaxReplicas
}

func (ev *evaluation) awaitedPods(r *rollout) string {
	counts, name := r.view.Counts, r.view.Name
	lowest, highest := ev.bounds(r)
	switch {
	case len(r.edited) > 0:
		return "" // the ReplicaSet counts those as its own, so they are awaited as stale pods
	case ev.isStuckAtZero(r):
		return fmt.Sprintf("Deployment %s is at zero replicas, which the spec does not ask for", name)
	case r.replicaSet == nil:
		return "Deployment " + name + " " + whyNoReplicaSet(r.deployment)
	case counts.Ready < counts.Wanted && r.replicas() < lowest && counts.Ready == r.replicas():
		return fmt.Sprintf("the autoscaler has yet to raise %s to its minimum of %d", name, lowest)
	case counts.Ready >= counts.Wanted && highest > 0 && r.replicas() > highest:
		return fmt.Sprintf("the autoscaler has yet to lower %s to its maximum of %d", name, highest)
	}
	return r.awaitedCount(r.replicas())
}

// countsOldPods covers those that the watch of pods has not shown yet.
func (r *rollout) countsOldPods() bool {
	// The latest generation cannot be waited for, since a looping operator keeps ahead of the controller.
	status := r.deployment.Status
	unseen := r.rewritten && r.before != nil && r.before.UID == r.deployment.UID && status.ObservedGeneration <= r.before.Generation
	return unseen || status.Replicas > status.UpdatedReplicas
}
