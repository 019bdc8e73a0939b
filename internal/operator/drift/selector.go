package drift

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// SelectorChanges reports whether the operator would give the workload another selector than its Deployment has.
func SelectorChanges(w *sdep.Workload, d *appsv1.Deployment) bool {
	if d.Spec.Selector == nil {
		return false
	}
	have, service := d.Spec.Selector.MatchLabels, w.Owner.ServiceName(w.Predictor)
	want := map[string]string{sdep.IDLabel: sdep.ID(w.Owner.Name)}
	if w.Role == sdep.RunsExecutor {
		want[sdep.IDLabel] = service
	}
	if w.HasExecutor {
		want[sdep.PredictorLabel] = service
	}
	_, oneKey := have[sdep.ServiceLabel]
	for _, container := range w.Component.Spec.Containers {
		if w.Role != sdep.RunsModels || w.Predictor.Node(container.Name) == nil {
			continue
		}
		key := sdep.ServiceLabel + "-" + container.Name
		if oneKey {
			key = sdep.ServiceLabel
		}
		want[key] = w.Owner.NodeServiceName(w.Predictor, container.Name)
		if w.Predictor.HasNoExecutor() {
			want[sdep.PredictorLabel] = service
		}
	}
	return !maps.Equal(want, have)
}
