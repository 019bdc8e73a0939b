package predict

import (
	"cmp"
	"context"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/watch"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// A LivePod is the pod that a copy's answers are compared with.
type LivePod struct {
	sdep.Entrypoint
	// Predictor is the one that the pod belongs to.
	Predictor string
	// WhyNone says why there is no such pod, or is empty. NothingServes is set if that is because callers have none either.
	WhyNone       string
	NothingServes bool
}

// FindLivePod reads a model afresh, and returns a serving pod of the predictor. For a predictor that is new or has none,
// it takes the one with the most traffic, since that has the answers that callers know.
func FindLivePod(ctx context.Context, client *cluster.Client, model kube.Key, predictor string) (LivePod, error) {
	c := engine.NewCluster(client, watch.Scope{Namespace: model.Namespace, Names: []string{model.Name}})
	if err := c.ListOnce(ctx); err != nil {
		return LivePod{}, err
	}
	return livePodIn(c.Store.Snapshot(model), predictor), nil
}

func livePodIn(s status.Snapshot, predictor string) LivePod {
	if s.SeldonDeployment == nil {
		return LivePod{WhyNone: "there is no live model yet", NothingServes: true}
	}
	spec, err := sdep.Decode(s.SeldonDeployment)
	if err != nil {
		return LivePod{WhyNone: "the live spec cannot be read", NothingServes: !slices.ContainsFunc(s.Pods, kube.IsReady)}
	}
	// In the middle of a rollout, the oldest pods are the ones that callers know.
	ready := slices.DeleteFunc(slices.Clone(s.Pods), func(pod *corev1.Pod) bool {
		return !kube.IsReady(pod) || pod.Labels[sdep.PredictorLabel] == "" || templateOf(pod, s) == nil
	})
	if len(ready) == 0 {
		return LivePod{WhyNone: "no pod of the live model is serving", NothingServes: true}
	}
	workloads := byPreference(spec.Workloads(), predictor)
	for _, w := range workloads {
		for _, pod := range ready {
			if e, ok := entrypointOf(w, pod, s); ok && pod.Labels[sdep.PredictorLabel] == spec.ServiceName(w.Predictor) {
				return LivePod{Entrypoint: e, Predictor: w.Predictor.Name}
			}
		}
	}
	// An unfinished rollout has renamed the predictor whose pods still serve.
	for _, pod := range ready {
		for _, w := range workloads {
			if e, ok := entrypointOf(w, pod, s); ok {
				return LivePod{Entrypoint: e, Predictor: pod.Labels[sdep.PredictorLabel]}
			}
		}
	}
	return LivePod{WhyNone: "no serving pod of the live model takes requests"}
}

// byPreference puts the predictor of the same name first, and then those with the most traffic.
func byPreference(workloads []*sdep.Workload, predictor string) []*sdep.Workload {
	rank := func(w *sdep.Workload) int32 {
		switch {
		case w.Predictor.Name == predictor:
			return math.MaxInt32
		case w.Predictor.Shadow:
			return -1
		}
		return w.Predictor.Traffic
	}
	slices.SortStableFunc(workloads, func(a, b *sdep.Workload) int { return cmp.Compare(rank(b), rank(a)) })
	return workloads
}

// templateOf returns the spec that a watched pod has lost, or nil.
func templateOf(pod *corev1.Pod, s status.Snapshot) *corev1.PodSpec {
	for _, rs := range s.ReplicaSets {
		if metav1.IsControlledBy(pod, rs) {
			return &rs.Spec.Template.Spec
		}
	}
	return nil
}

func entrypointOf(w *sdep.Workload, pod *corev1.Pod, s status.Snapshot) (sdep.Entrypoint, bool) {
	template := templateOf(pod, s)
	e, ok := sdep.EntrypointOf(w, template, pod.Name)
	if executor := sdep.Container(template.Containers, sdep.ExecutorContainer); executor != nil {
		e.Protocol = cmp.Or(sdep.FlagValue(executor, "--protocol"), e.Protocol) // it may be an earlier spec's
	}
	return e, ok
}
