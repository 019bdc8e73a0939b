package status

import (
	"cmp"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// rolling reports whether the Deployment carries the spec, and its pods are not all there yet.
func (r *rollout) rolling() bool {
	return r.view.CarriesSpec && r.current != nil && (r.awaitsPods != "" || r.awaitsOld != "" || r.view.Counts.Ready < r.replicas())
}

func (ev *evaluation) podsForbidden(r *rollout) []Problem {
	if !r.rolling() {
		return nil
	}
	for _, c := range r.current.Status.Conditions {
		if c.Type != appsv1.ReplicaSetReplicaFailure || c.Status != corev1.ConditionTrue || c.Reason != "FailedCreate" {
			continue
		}
		p := Problem{Reason: PodsForbidden, Key: r.current.Name, Patience: OneDebounce, Since: c.LastTransitionTime.Time,
			Message: "new pods may not be created", Details: []string{c.Message}, Next: ev.kubectl("describe replicaset %s", r.current.Name)}
		if strings.Contains(c.Message, "exceeded quota") {
			p.Next = ev.kubectl("describe resourcequota") + "; an update needs room for one more pod"
			if ev.snapshot.PodsMoving { // quota comes free as other rollouts finish
				p.Patience = Never
			}
		}
		return []Problem{p}
	}
	return nil
}

func progressing(d *appsv1.Deployment) appsv1.DeploymentCondition {
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentProgressing {
			return c
		}
	}
	return appsv1.DeploymentCondition{}
}

func (ev *evaluation) deadlineExceeded(r *rollout) []Problem {
	c := progressing(r.deployment)
	// The condition outlives a change of template for a moment, so it must name the current ReplicaSet.
	if !r.rolling() || c.Reason != string(ProgressDeadlineExceeded) || !strings.Contains(c.Message, `"`+r.current.Name+`"`) {
		return nil
	}
	p := Problem{Reason: ProgressDeadlineExceeded, Key: r.current.Name, Patience: AtOnce, Since: c.LastUpdateTime.Time,
		Message: "no progress was made within the deadline", Details: []string{cmp.Or(r.awaitsPods, r.awaitsOld, c.Message)},
		Next: cmp.Or(ev.report.Next, ev.kubectl("describe deployment %s", r.view.Name))}
	if seconds := r.deployment.Spec.ProgressDeadlineSeconds; seconds != nil {
		p.Message += fmt.Sprintf(" of %ds", *seconds)
	}
	if r.before != nil && ev.Changed() && progressing(r.before) == c {
		p.Patience = OneDebounce // it passed before this apply, which may mend it without a new template
	}
	return []Problem{p}
}

