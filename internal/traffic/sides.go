package traffic

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// A Pod is one whose executor is read.
type Pod struct {
	sdep.MetricsEndpoint
	// Predictor is empty if the pod's Deployment has left the spec.
	Predictor string
	// Container is the one whose log most likely explains an error. It is in ModelPod, if that is set.
	Container, ModelPod string
	isNew               bool
	// hasAnswered is set once the pod has answered the plugin's own request.
	hasAnswered bool
}

// sides says, for one look at a model, which pods are compared with which.
type sides struct {
	pods       []Pod
	predictors []status.Predictor
	// changed has the predictors that are getting new pods.
	changed sets.Set[string]
}

// servingPods returns the pods that callers reach and that have an executor. In a rollout, the up-to-date ones are new.
// A pod that the plugin is still asking for a prediction is left out, so that its own requests are never counted.
func servingPods(now status.Report, s status.Snapshot) (all []Pod) {
	spec, err := sdep.Decode(s.SeldonDeployment)
	if err != nil {
		return nil // the verdict reports it
	}
	workloads := spec.Workloads()
	watched := map[string]*corev1.Pod{}
	for _, pod := range s.Pods {
		watched[pod.Name] = pod
	}
	for d, pod := range describe.Pods(now) {
		asked := slices.IndexFunc(now.Predictions, func(p status.Prediction) bool { return p.Pod == pod.Name })
		isBeingAsked := asked >= 0 && now.Predictions[asked].Outcome != status.PredictionGood
		template := kube.TemplateOf(watched[pod.Name], s.ReplicaSets)
		if !pod.Ready || pod.Terminating || isBeingAsked || template == nil {
			continue
		}
		endpoint, hasExecutor := sdep.MetricsEndpointOf(watched[pod.Name], template)
		if !hasExecutor {
			continue
		}
		serving := Pod{MetricsEndpoint: endpoint, Predictor: d.Predictor, isNew: pod.Stale == "", hasAnswered: asked >= 0}
		if w := sdep.Find(workloads, d.Name); w != nil {
			entrypoint, _ := sdep.EntrypointOf(w, &template.Spec, pod.Name)
			serving.Container = entrypoint.Container
		}
		all = append(all, serving)
	}
	return all
}

// changingPredictors returns those whose pods are being replaced, or are starting for the first time.
func changingPredictors(now status.Report) sets.Set[string] {
	changing := sets.New[string]()
	for _, d := range now.Deployments {
		if d.Predictor != "" && (!d.CarriesSpec || d.Counts.Old > 0 || d.Counts.Ready == 0 && d.Counts.Wanted > 0) {
			changing.Insert(d.Predictor)
		}
	}
	return changing
}

// ownOld returns a predictor's old pods. Those of a Deployment that has left the spec count for every predictor that changes.
func (s sides) ownOld(predictor string) []Pod {
	return s.where(func(pod Pod) bool {
		return !pod.isNew && (pod.Predictor == predictor || pod.Predictor == "" && s.changed.Has(predictor))
	})
}

// busiestOther returns the predictor to compare with, for one that has no old pods, or "". The predictor that has
// the most traffic, and whose pods stay, is compared with none.
func (s sides) busiestOther(of status.Predictor) string {
	others := slices.DeleteFunc(slices.Clone(s.predictors), func(p status.Predictor) bool {
		return p.Name == of.Name || p.Shadow || s.changed.Has(p.Name)
	})
	if len(others) == 0 {
		return ""
	}
	busiest := slices.MaxFunc(others, func(a, b status.Predictor) int { return cmp.Compare(a.Traffic, b.Traffic) })
	if !s.changed.Has(of.Name) && of.Traffic >= busiest.Traffic && !of.Shadow {
		return ""
	}
	return busiest.Name
}

// hasNoWeight reports whether the routes are to send a predictor nothing, as after a switch from blue to green.
func (s sides) hasNoWeight(predictor string) bool {
	return slices.ContainsFunc(s.predictors, func(p status.Predictor) bool { return p.Name == predictor && p.Traffic == 0 })
}

func (s sides) where(matches func(Pod) bool) []Pod {
	return slices.DeleteFunc(slices.Clone(s.pods), func(pod Pod) bool { return !matches(pod) })
}
