package status

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/redact"
)

// firstLook is how long the controller may take to give a new Deployment its conditions.
const firstLook = 5 * time.Second

// findServing marks the ready pods that answer no caller, and reports whether the model is down.
// It tells an outage from a first rollout, which has no ready pod either.
func (ev *evaluation) findServing() (down bool) {
	// up has the predictors that answer, with "" for those that have left the spec.
	up, cutOff := sets.New[string](), sets.New[string]()
	var wanted, serving bool
	for _, r := range ev.rollouts {
		isEntry := r.workload == nil || r.workload.TakesRequests() && !r.workload.Predictor.Shadow
		wanted = wanted || isEntry && r.view.Counts.Wanted > 0
		ev.hasServed = ev.hasServed || isEntry && r.exists() && wasAvailable(r.deployment)
		for rs, pod := range ev.readyEntryPods(r) {
			predictor := ev.predictorOf(r, pod)
			isShadow := predictor.Shadow || predictor.Name == "" && pod.Labels[sdep.ShadowLabel] == "true"
			ev.hasServed = ev.hasServed || !isShadow
			if !ev.isSelected(pod, rs) || ev.lacksPartOfGraph(predictor.Name) {
				cutOff.Insert(pod.Name)
				continue
			}
			up.Insert(predictor.Name)
			serving = serving || !isShadow
		}
	}
	if ev.report.CopyOf != "" {
		return false
	}
	for _, d := range ev.report.Deployments {
		isUp := serving && (d.Predictor == "" || up.Has(d.Predictor))
		for _, rs := range d.ReplicaSets {
			for i, pod := range rs.Pods {
				rs.Pods[i].Unreachable = pod.Ready && (!isUp || cutOff.Has(pod.Name))
			}
		}
	}
	return ev.hasServed && wanted && !serving
}

// readyEntryPods yields a Deployment's ready pods that are meant to take requests. An old pod may have had another role than a new one.
func (ev *evaluation) readyEntryPods(r *rollout) iter.Seq2[*appsv1.ReplicaSet, *corev1.Pod] {
	return func(yield func(*appsv1.ReplicaSet, *corev1.Pod) bool) {
		isExplainer := r.workload != nil && r.workload.Role == sdep.RunsExplainer
		for _, rs := range r.replicaSets {
			template := &rs.Spec.Template
			service, hasExecutor := template.Labels[sdep.PredictorLabel], sdep.Container(template.Spec.Containers, sdep.ExecutorContainer) != nil
			if isExplainer || !hasExecutor && (service == "" || service == r.view.Name) { // an explainer's Service has its Deployment's name
				continue
			}
			for _, pod := range controlledBy(ev.snapshot.Pods, rs.UID) {
				if kube.IsReady(pod) && !yield(rs, pod) {
					return
				}
			}
		}
	}
}

// predictorOf returns the zero value for a pod whose predictor has left the spec.
func (ev *evaluation) predictorOf(r *rollout, pod *corev1.Pod) *sdep.Predictor {
	if r.workload != nil {
		return r.workload.Predictor
	}
	return cmp.Or(ev.current.PredictorBehind(pod.Labels[sdep.PredictorLabel]), &sdep.Predictor{})
}

// isSelected reports whether a pod's Service and subset select it. A Service that has left the spec lasts as long as its pods.
func (ev *evaluation) isSelected(pod *corev1.Pod, rs *appsv1.ReplicaSet) bool {
	service := pod.Labels[sdep.PredictorLabel]
	if service == "" {
		return !slices.ContainsFunc(ev.selections, func(s selection) bool { return s.predictor != "" })
	}
	return !slices.ContainsFunc(ev.selections, func(s selection) bool {
		if s.predictor == "" || s.Service != service || s.missing == "" && s.Matches(pod.Labels) {
			return false
		}
		// The subset may still be that of the pod's own spec.
		return s.Subset == "" || pod.Labels[sdep.VersionLabel] != drift.SubsetVersion(&rs.Spec.Template)
	})
}

// lacksPartOfGraph reports whether a Deployment that the predictor's executor has been calling has no ready pod.
func (ev *evaluation) lacksPartOfGraph(predictor string) bool {
	return slices.ContainsFunc(ev.rollouts, func(r *rollout) bool {
		isPart := r.view.Predictor == predictor && r.exists() && r.workload != nil && drift.IsCalledThroughService(r.workload)
		if !isPart || len(r.workload.Nodes()) == 0 || r.view.Counts.Wanted == 0 || !wasAvailable(r.deployment) {
			return false
		}
		// A node's Service also selects the pods of a Deployment that has been renamed.
		service := ev.current.NodeServiceName(r.workload.Predictor, r.workload.Nodes()[0].Name)
		return !slices.ContainsFunc(ev.snapshot.Pods, func(pod *corev1.Pod) bool {
			isOwn := slices.ContainsFunc(r.replicaSets, func(rs *appsv1.ReplicaSet) bool { return rs.UID == controller(pod) })
			return kube.IsReady(pod) && (isOwn || slices.Contains(slices.Collect(maps.Values(pod.Labels)), service))
		})
	})
}

// wasAvailable goes by the conditions: a Deployment that never had its pods has been unavailable from the start.
func wasAvailable(d *appsv1.Deployment) bool {
	return slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Reason == "NewReplicaSetAvailable" ||
			c.Type == appsv1.DeploymentAvailable && c.LastTransitionTime.Sub(d.CreationTimestamp.Time) > firstLook
	})
}

func (ev *evaluation) nodes() (all []Node) {
	for _, r := range ev.rollouts {
		if r.workload == nil {
			continue
		}
		for _, c := range r.workload.Component.Spec.Containers {
			node := r.workload.Predictor.Node(c.Name)
			if node == nil {
				continue
			}
			if c.Image == "" && r.view.CarriesSpec {
				c = *cmp.Or(sdep.Container(r.deployment.Spec.Template.Spec.Containers, c.Name), &c)
			}
			all = append(all, Node{r.workload.Predictor.Name, node.Name, c.Image, redact.Unless(ev.options.ShowEnvValues).Text(node.URI)})
		}
	}
	return all
}
