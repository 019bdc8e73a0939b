package engine

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/watch"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// ServingPod reads a model afresh, and returns where to ask a ready pod behind a predictor's Service, or else why there is none.
func ServingPod(ctx context.Context, client *cluster.Client, model kube.Key, predictor string) (e sdep.Entrypoint, whyNot string, err error) {
	c := NewCluster(client, watch.Scope{Namespace: model.Namespace, Names: []string{model.Name}})
	if err := c.ListOnce(ctx); err != nil {
		return e, "", err
	}
	s := c.Store.Snapshot(model)
	if s.SeldonDeployment == nil {
		return e, "there is no live model yet", nil
	}
	spec, err := sdep.Decode(s.SeldonDeployment)
	if err != nil {
		return e, "the live spec cannot be read", nil //nolint:nilerr // asking again would not help
	}
	workloads := slices.DeleteFunc(spec.Workloads(), func(w *sdep.Workload) bool { return w.Predictor.Name != predictor })
	if len(workloads) == 0 {
		return e, "the live model has no predictor " + predictor, nil
	}
	// In the middle of a rollout, the oldest pods are the ones that callers know.
	pods := slices.SortedFunc(slices.Values(s.Pods), func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, pod := range pods {
		i := slices.IndexFunc(s.ReplicaSets, func(rs *appsv1.ReplicaSet) bool { return metav1.IsControlledBy(pod, rs) })
		if i < 0 || !kube.IsReady(pod) || pod.DeletionTimestamp != nil || pod.Labels[sdep.PredictorLabel] != spec.ServiceName(workloads[0].Predictor) {
			continue
		}
		template := &s.ReplicaSets[i].Spec.Template.Spec
		if e, ok := sdep.EntrypointOf(workloads[0], template, pod.Name); ok {
			if executor := sdep.Container(template.Containers, sdep.ExecutorContainer); executor != nil {
				e.Protocol = cmp.Or(sdep.FlagValue(executor, "--protocol"), e.Protocol) // it may be an earlier spec's
			}
			return e, "", nil
		}
	}
	return e, "no pod of the live predictor " + predictor + " is serving", nil
}
