package status

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/redact"
)

// firstLook is how long the controller may take to give a new Deployment its conditions.
const firstLook = 5 * time.Second

// isDown tells an outage from a first rollout, which has no ready pod either.
func (ev *evaluation) isDown() bool {
	var wanted, serving bool
	for _, r := range ev.rollouts {
		if r.workload != nil && !answersCallers(r.workload) {
			continue
		}
		wanted = wanted || r.view.Counts.Wanted > 0
		for _, rs := range r.view.ReplicaSets {
			serving = serving || slices.ContainsFunc(rs.Pods, func(pod Pod) bool { return pod.Ready })
		}
		ev.hasServed = ev.hasServed || serving || r.exists() && wasAvailable(r.deployment)
	}
	return ev.hasServed && wanted && !serving && ev.report.CopyOf == ""
}

// answersCallers is false of an explainer, a shadow, and a part of a graph that only the executor calls.
func answersCallers(w *sdep.Workload) bool {
	return w.Role != sdep.RunsExplainer && !w.Predictor.Shadow && (w.HasExecutor || w.Predictor.HasNoExecutor())
}

// wasAvailable goes by the conditions: a Deployment that never had its pods has been unavailable from the start.
func wasAvailable(d *appsv1.Deployment) bool {
	return slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Reason == "NewReplicaSetAvailable" || c.Type == appsv1.DeploymentAvailable && c.LastTransitionTime.Sub(d.CreationTimestamp.Time) > firstLook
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
