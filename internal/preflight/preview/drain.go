package preview

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

const drainNote = "the executors have no preStop hook, so each old pod may drop a few requests as it stops; " +
	"examples/drain/policy.yaml adds one"

// drain points to the admission policy if a rolling update would stop an executor that answers callers,
// and that closes its port at once.
func (p *forecast) drain() {
	for _, w := range p.workloads {
		if !w.HasExecutor || w.Predictor.Shadow || !p.does(w, MayRoll, Roll) {
			continue
		}
		dropsRequests := func(pod *corev1.Pod) bool {
			executor := sdep.Container(pod.Spec.Containers, sdep.ExecutorContainer)
			isOwn := pod.Labels[sdep.PredictorLabel] == p.to.ServiceName(w.Predictor) && kube.IsReady(pod)
			return isOwn && executor != nil && (executor.Lifecycle == nil || executor.Lifecycle.PreStop == nil)
		}
		if slices.ContainsFunc(p.now.Pods, dropsRequests) {
			p.Notes = append(p.Notes, drainNote)
			return
		}
	}
}
