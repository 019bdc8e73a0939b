package status

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

func (ev *evaluation) specNotHonoured(r *rollout) []Problem {
	settled := r.replicaSet != nil && len(r.active) == int(r.replicas()) &&
		!slices.ContainsFunc(r.active, func(pod *corev1.Pod) bool { return !kube.IsReady(pod) })
	triedAndSettled := r.rewritten && !r.answer.FitsPrevious && settled
	if len(r.templateDrift) == 0 || !triedAndSettled && !r.answer.DroppedEnv {
		return nil
	}
	p := Problem{
		Reason: SpecNotHonoured, Patience: OneDebounce, Since: ev.report.SpecWrite.Time,
		Message: "the operator wrote a Deployment that differs from the spec",
		Next:    fmt.Sprintf("change the spec, or accept the difference with --ignore-field '%s'", r.templateDrift[0].Path),
	}
	for _, d := range r.templateDrift {
		p.Details = append(p.Details, d.String())
	}
	for i, container := range r.workload.Component.Spec.Containers {
		if node := r.workload.Predictor.Node(container.Name); node != nil && r.answer.DroppedEnv {
			if variable := drift.DropsEnv(node, &r.workload.Component.Spec.Containers[i]); variable != "" {
				p.Message = "the operator dropped the variables of container " + container.Name
				p.Next = fmt.Sprintf("remove %s from the container's env: setting it makes the operator drop all the others", variable)
			}
		}
	}
	return []Problem{p}
}

func (ev *evaluation) operatorBlocked(r *rollout) []Problem {
	if r != ev.atZero() {
		return nil
	}
	var undone []string
	for _, other := range ev.rollouts {
		if other.workload == nil && other.exists() {
			undone = append(undone, "Deployment "+other.view.Name+" is no longer in the spec, but is not being deleted")
		}
	}
	for _, d := range ev.routeDrift {
		undone = append(undone, d.Object+": "+d.String())
	}
	// Zero may be left over from the previous spec, and an autoscaler may be about to raise it.
	if len(undone) == 0 || ev.Changed() && !ev.evidence.reacted && r.workload.Replicas == nil {
		return nil
	}
	return []Problem{{Reason: OperatorBlocked, Patience: OneDebounce, Since: ev.report.SpecWrite.Time, Details: undone,
		Message: "a Deployment at zero replicas keeps the operator from finishing the rollout",
		Next:    "give " + r.view.Name + " at least one replica, or take its predictor out of the spec"}}
}

var refusedDeployment = regexp.MustCompile(`Deployment\.apps "([^"]+)" is invalid`)

// operatorFailure weighs a state of Failed, which may be about an earlier spec, or pass by itself.
func (ev *evaluation) operatorFailure() []Problem {
	status := ev.current.Status
	if status.State != sdep.StateFailed {
		return nil
	}
	p := Problem{Reason: OperatorError, Key: string(OperatorError), Patience: OneDebounce, Message: "the operator reports Failed",
		Details: []string{cmp.Or(status.Description, "it gives no reason")}, Next: ev.kubectl("describe sdep %s", ev.current.Name)}
	p.Since = drift.StatusWrite(ev.current.source).Time
	// Without managedFields, only an apply that changed nothing says that no one has just fixed the spec.
	timed := !ev.report.SpecWrite.Time.IsZero()
	aboutThisSpec := ev.evidence.statusIsCurrent || !timed && ev.origin.Applied != nil && !ev.Changed()
	if timed && !aboutThisSpec && !ev.evidence.failureIsCurrent && !ev.Changed() {
		p.Patience, p.Since = SixDebounces, ev.report.SpecWrite.Time
		p.Message = "the operator reports Failed, perhaps for an earlier spec"
	}
	says := func(text string) bool { return strings.Contains(status.Description, text) }
	switch {
	case ev.Changed() && !ev.evidence.reacted:
		p.Patience, p.Message = Never, "the operator reports Failed, but has not seen this spec yet"
	case says("the object has been modified"):
		p.Patience, p.Details = Never, []string{"a write conflict, which the operator retries"}
	case says("being deleted") && slices.ContainsFunc(ev.rollouts, func(r *rollout) bool { return r.view.Deleting }):
		p.Patience, p.Details = Never, []string{"it waits for a Deployment's deletion, to create it again"}
	case says("spec.selector") && says("field is immutable"):
		ev.selectorImmutable(&p, aboutThisSpec)
	case says("is invalid") && aboutThisSpec && slices.ContainsFunc(ev.rollouts, (*rollout).lacksSpec):
		p.Patience, p.Message = AtOnce, "the API server refuses the objects that the operator makes from this spec"
		p.Next = "correct that field in the manifest, and apply it again"
	}
	return []Problem{p}
}

func (r *rollout) lacksSpec() bool {
	return r.workload != nil && (r.deployment == nil || len(r.drift) > 0)
}

func (ev *evaluation) selectorImmutable(p *Problem, aboutThisSpec bool) {
	name := ""
	if match := refusedDeployment.FindStringSubmatch(ev.current.Status.Description); match != nil {
		name = match[1]
	}
	i := slices.IndexFunc(ev.rollouts, func(r *rollout) bool { return r.view.Name == name && r.exists() })
	if i < 0 {
		p.Patience, p.Details = Never, []string{"its selector was refused, but the Deployment has since been deleted"}
		return
	}
	r := ev.rollouts[i]
	p.Reason, p.Predictor, p.Deployment = SelectorImmutable, r.view.Predictor, name
	p.Message = "this spec changes the Deployment's selector, and that field is immutable"
	p.Details = []string{
		"Deleting the Deployment lets the operator create it again. If you delete it, the model will be down until its new pods are ready.",
	}
	p.Next = ev.kubectl("delete deployment %s", name) + " (or apply again with --recreate)"
	if aboutThisSpec && !r.view.CarriesSpec {
		p.Patience = AtOnce
	}
}
