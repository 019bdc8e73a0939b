package status

import (
	"cmp"
	"fmt"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
)

// subjects is a set of the kinds of thing that are waited for.
type subjects int

const (
	models subjects = 1 << iota
	// servers are Deployments, StatefulSets and DaemonSets.
	servers
	jobs
)

// conditions are what Available means, in the order in which a rollout meets them.
// Each returns what is awaited and advice on it, or nothing once it is met.
var conditions = []struct {
	reason Reason
	of     subjects
	unmet  func(*evaluation) (message, next string)
}{
	{NotReconciled, models, (*evaluation).awaitedDeployments},
	{NotReconciled, servers, (*evaluation).awaitedTemplate},
	{PodsNotReady, models | servers, (*evaluation).awaitedReadiness},
	{StalePods, models | servers, (*evaluation).awaitedStalePods},
	{PodsNotReady, servers, (*evaluation).awaitedController},
	{NotReconciled, models, (*evaluation).awaitedLastStep},
	{OperatorNotReady, models, (*evaluation).awaitedState},
	{NoEndpoints, models, (*evaluation).awaitedEndpoints},
	{JobNotComplete, jobs, (*evaluation).awaitedCompletion},
}

// An awaiting is what keeps a rollout from being Available, with advice. It has no reason if nothing does.
type awaiting struct {
	reason        Reason
	message, next string
}

// awaited returns the first condition that is not met.
func (ev *evaluation) awaited() awaiting {
	subject, success := models, words.Count(ev.report.Counts.Ready, "pod")+" ready on this spec"
	if ev.plain != nil && ev.plain.job != nil {
		subject, success = jobs, "complete; "+words.Count(ev.plain.job.Status.Succeeded, "pod")+" succeeded"
	} else if ev.plain != nil {
		subject = servers
	}
	for _, condition := range conditions {
		if condition.of&subject == 0 {
			continue
		}
		message, next := condition.unmet(ev)
		if message != "" {
			return awaiting{condition.reason, message, next}
		}
	}
	return awaiting{message: success}
}

func (ev *evaluation) kubectl(format string, args ...any) string {
	return ev.options.Kubectl(fmt.Sprintf(format, args...), ev.snapshot.subject().GetNamespace())
}

func (ev *evaluation) awaitedDeployments() (message, next string) {
	next = ev.kubectl("describe sdep %s", ev.current.Name)
	if len(ev.current.workloads) == 0 {
		return "the spec calls for no Deployment", "give a predictor a container or a prepackaged server"
	}
	for _, r := range ev.rollouts {
		switch {
		case r.workload == nil:
		case r.deployment == nil && ev.takenBy(r):
			return fmt.Sprintf("Deployment %s exists, but this SeldonDeployment does not own it", r.view.Name),
				ev.kubectl("delete deployment %s", r.view.Name) + ", if it is left over, so that the operator makes its own"
		case r.deployment == nil:
			return fmt.Sprintf("the operator has not created Deployment %s", r.view.Name), next
		case r.view.Deleting:
			return fmt.Sprintf("Deployment %s is being deleted, to be created again", r.view.Name), next
		case len(r.drift) > 0:
			return describeDrift(r.drift), next
		}
	}
	if unproven := ev.report.Unproven; len(unproven) > 0 {
		return fmt.Sprintf("%s: %s has not changed since the apply", unproven[0].Object, unproven[0].Path),
			fmt.Sprintf("if that is expected, pass --ignore-field '%s'", unproven[0].Path)
	}
	return "", ""
}

func (ev *evaluation) takenBy(r *rollout) bool {
	for _, d := range ev.snapshot.Deployments {
		if r.workload.Is(d.Name) && d.DeletionTimestamp == nil {
			return true
		}
	}
	return false
}

func describeDrift(all []Drift) string {
	text := all[0].Object + ": " + all[0].String()
	if len(all) > 1 {
		text += fmt.Sprintf(" (and %d more)", len(all)-1)
	}
	return text
}

func (ev *evaluation) awaitedReadiness() (message, next string) {
	for _, g := range ev.groups {
		if g.awaitsPods != "" {
			return g.awaitsPods, cmp.Or(g.fix, g.nextCommand())
		}
	}
	return "", ""
}

func (ev *evaluation) awaitedStalePods() (message, next string) {
	for _, g := range ev.groups {
		if len(g.edited) > 0 {
			pod := g.edited[0]
			return fmt.Sprintf("pod %s is stale: %s", pod.Name, pod.Stale), ev.kubectl("delete pod %s", pod.Name) + ", so that it is replaced"
		}
	}
	var names []string
	allTerminating := true
	for _, pod := range ev.report.StalePods {
		if !pod.Finished && (!pod.Terminating || !ev.options.IgnoreTerminating) {
			names, allTerminating = append(names, pod.Name), allTerminating && pod.Terminating
		}
	}
	still := func(doing string) string {
		return fmt.Sprintf("%s still %s: %s", words.Count(len(names), "stale pod"), doing, words.Some(names, 2))
	}
	switch {
	case len(names) == 0:
	case allTerminating:
		return still("terminating"), "check that their nodes are up, or pass --ignore-terminating not to wait for them"
	case ev.plain != nil && ev.plain.onDelete:
		return still("running"), ev.kubectl("delete pod %s", names[0]) + ", since the update strategy is OnDelete"
	default:
		return still("running"), cmp.Or(ev.undeletedAdvice(), ev.kubectl("describe pod %s", names[0]))
	}
	for _, g := range ev.groups {
		if g.awaitsOld != "" {
			return g.awaitsOld, g.nextCommand()
		}
	}
	return "", ""
}

// undeletedAdvice advises on a Deployment that left the spec, and that the operator will never delete.
func (ev *evaluation) undeletedAdvice() string {
	for _, r := range ev.rollouts {
		if _, listed := ev.current.Status.Deployments[r.view.Name]; r.workload == nil && r.exists() && !listed {
			return ev.kubectl("delete deployment %s", r.view.Name) + " (the operator deletes only those that its status lists)"
		}
	}
	return ""
}

// awaitedLastStep covers what the operator does only once all Deployments are ready.
func (ev *evaluation) awaitedLastStep() (message, next string) {
	next = ev.kubectl("describe sdep %s", ev.current.Name)
	for _, r := range ev.rollouts {
		// A deletion ends only with its last pod, which --ignore-terminating does not wait for.
		if r.workload == nil && (r.exists() || !ev.options.IgnoreTerminating) {
			return fmt.Sprintf("Deployment %s is no longer in the spec, but still exists", r.view.Name), cmp.Or(ev.undeletedAdvice(), next)
		}
	}
	if len(ev.routeDrift) > 0 {
		return describeDrift(ev.routeDrift), next
	}
	return "", ""
}

func (ev *evaluation) awaitedState() (message, next string) {
	next = ev.kubectl("describe sdep %s", ev.current.Name)
	switch state := ev.current.Status.State; {
	case state == sdep.StateAvailable:
		return "", ""
	case state == "":
		return "the operator has written no status", next
	case state != sdep.StateFailed && ev.atZero() != nil:
		return "", "" // the operator never calls a Deployment without pods ready
	default:
		return "the operator still reports " + state, next
	}
}

// silence names the likely causes while something is awaited from an operator that has not reacted.
func (ev *evaluation) silence(awaited Reason) string {
	if ev.evidence.reacted || awaited != NotReconciled && ev.current.Status.State != "" {
		return ""
	}
	what := "the operator has not reacted to this spec"
	if ev.current.Status.State == "" {
		what = "the operator has written no status (one inside the last-applied annotation does not count)"
	}
	if id := ev.current.Labels[sdep.ControllerIDLabel]; id != "" {
		return fmt.Sprintf("%s: because of the label %s=%s, "+
			"only an operator with that CONTROLLER_ID handles this model, and none seems to be running", what, sdep.ControllerIDLabel, id)
	}
	return fmt.Sprintf("%s: it may be down or busy, watch another namespace, or ignore this namespace because of its %s label",
		what, sdep.ControllerIDLabel)
}
