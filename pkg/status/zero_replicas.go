package status

import (
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// atZero returns a Deployment that is meant to have no pods, or nil.
func (ev *evaluation) atZero() *rollout {
	i := slices.IndexFunc(ev.rollouts, func(r *rollout) bool {
		return r.view.CarriesSpec && r.replicas() == 0 && r.view.Counts.Wanted == 0
	})
	if i < 0 {
		return nil
	}
	return ev.rollouts[i]
}

// isParked reports whether the spec itself asks for no model pods at all.
func (ev *evaluation) isParked() bool {
	return !slices.ContainsFunc(ev.current.workloads, func(w *sdep.Workload) bool {
		return w.Role == sdep.RunsModels && ptr.Deref(w.Replicas, 1) > 0
	})
}

// isStuckAtZero reports whether a Deployment has no replicas, although the spec does not ask for that, and nothing
// will raise it: the operator keeps the count that it finds, and an HPA leaves a Deployment at zero alone.
func (ev *evaluation) isStuckAtZero(r *rollout) bool {
	if r.deployment == nil || r.replicas() > 0 || r.workload.Replicas != nil || ev.options.ignores("replicas") {
		return false
	}
	component := r.workload.Component
	if component.KEDA == nil {
		return component.HPA == nil || ptr.Deref(component.HPA.MinReplicas, 1) > 0
	}
	writes, _ := ev.operatorWrites(drift.KEDACondition)
	return !writes && ev.companion(drift.ScaledObject, r.view.Name) == nil && !slices.Contains(ev.snapshot.Unreadable, drift.ScaledObject)
}

func (ev *evaluation) scaleUpCommand(r *rollout) string {
	return ev.kubectl("scale deployment %s --replicas=%d", r.view.Name, r.view.Counts.Wanted)
}

func (ev *evaluation) stuckAtZero(r *rollout) []Problem {
	// The operator may be about to create a scaler.
	awaitsScaler := r.workload.Component.KEDA != nil && ev.Changed() && !ev.evidence.reacted
	if !r.view.CarriesSpec || !ev.isStuckAtZero(r) || awaitsScaler {
		return nil
	}
	why := "the spec gives no replicas, so the operator keeps the count that it finds"
	switch component := r.workload.Component; {
	case component.KEDA != nil:
		why = "the operator has created no ScaledObject: it needs KEDA_ENABLED"
	case component.HPA != nil:
		why = "a HorizontalPodAutoscaler never raises a Deployment from zero"
	}
	return []Problem{{Reason: StuckAtZero, Patience: OneDebounce, Since: ev.report.SpecWrite.Time, Details: []string{why},
		Message: fmt.Sprintf("Deployment %s stays at zero replicas, which the spec does not ask for", r.view.Name),
		Next:    ev.scaleUpCommand(r) + " (or accept it with --ignore-field replicas)"}}
}
