package status

import (
	"fmt"
	"strings"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// loopGenerations is how often a Deployment is rewritten with no change before that is called a loop.
const loopGenerations = 6

// warningRules are about one Deployment each. OperatorSilent and Restarting are not among them: they need the time,
// which only package wait has.
var warningRules = []struct {
	reason Reason
	check  func(*evaluation, *rollout) string
}{
	{Recreate, (*evaluation).recreated},
	{RewriteLoop, (*evaluation).rewriteLoop},
	{MixedDigests, (*evaluation).mixedDigests},
	{ScaledToZero, (*evaluation).scaledToZero},
	{ValueIgnored, (*evaluation).valueIgnored},
	{ValueIgnored, (*evaluation).zeroWeightLost},
}

func (ev *evaluation) findWarnings() []Warning {
	var all []Warning
	for _, r := range ev.rollouts {
		if r.workload == nil || r.deployment == nil {
			continue
		}
		for _, rule := range warningRules {
			if message := rule.check(ev, r); message != "" {
				all = append(all, Warning{Reason: rule.reason, Message: message})
			}
		}
	}
	if ev.current == nil {
		return all
	}
	var previous *sdep.SeldonDeployment
	if ev.previous != nil {
		previous = ev.previous.SeldonDeployment
	}
	return append(all, IgnoredSettings(previous, ev.current.SeldonDeployment, ev.snapshot, ev.options)...)
}

// IgnoredSettings warns of the values that the operator passes over and that are no Deployment's. Previous may be nil.
// It tells of the Services that exist, if those may not be read.
func IgnoredSettings(previous, next *sdep.SeldonDeployment, s Snapshot, o Options) (all []Warning) {
	messages := drift.IgnoredEntries(next, o.IgnoreFields)
	for i := range next.Spec.Predictors {
		name := next.ServiceName(&next.Spec.Predictors[i])
		if live := s.Service(name); live != nil && len(live.Selector) > 0 {
			messages = append(messages, drift.IgnoredHeadless(next, name, live.Headless, o.IgnoreFields))
		} else if !s.ReadsServices() && previous != nil && previous.PredictorBehind(name) != nil {
			messages = append(messages, drift.IgnoredHeadless(next, name, previous.IsHeadless(), o.IgnoreFields))
		}
	}
	for _, message := range messages {
		if message != "" {
			all = append(all, Warning{Reason: ValueIgnored, Message: message})
		}
	}
	return all
}

func (ev *evaluation) recreated(r *rollout) string {
	replaced := r.before != nil && r.before.UID != r.deployment.UID && controller(r.before) == ev.current.UID
	if !r.view.Deleting && !replaced || ev.current.source.GetDeletionTimestamp() != nil {
		return ""
	}
	return fmt.Sprintf("Deployment %s is deleted and created again; the model is down until its new pods are ready", r.view.Name)
}

func (ev *evaluation) rewriteLoop(r *rollout) string {
	if r.deployment.Generation-r.memo.generation < loopGenerations {
		return ""
	}
	message := fmt.Sprintf("the operator keeps rewriting Deployment %s without changing it; the pods are not affected", r.view.Name)
	if r.workload.Replicas == nil && !r.workload.Autoscaled() {
		message += ". Set replicas to stop it"
	}
	return message
}

func (ev *evaluation) mixedDigests(r *rollout) string {
	if !r.view.CarriesSpec {
		return ""
	}
	// Nodes may know one image by different digests, such as that of its index and that of their architecture.
	type place struct{ node, container string }
	digests := map[place]string{}
	for _, pod := range r.active {
		for _, status := range pod.Status.ContainerStatuses {
			// An ID without a repository is the runtime's own, and differs between kinds of node.
			_, digest, ok := strings.Cut(status.ImageID, "@")
			where := place{pod.Spec.NodeName, status.Name}
			if seen := digests[where]; ok && seen != "" && seen != digest {
				return fmt.Sprintf("the pods of %s run different digests of %s. To make them all the same: %s",
					r.view.Name, status.Image, ev.kubectl("seldon restart %s", ev.current.Name))
			} else if ok {
				digests[where] = digest
			}
		}
	}
	return ""
}

func (ev *evaluation) scaledToZero(r *rollout) string {
	if !r.view.CarriesSpec || r.replicas() > 0 || r.view.Counts.Wanted > 0 {
		return ""
	}
	return fmt.Sprintf("Deployment %s is at zero replicas, so no pod has tried this spec", r.view.Name)
}

// zeroWeightLost is about all predictors, and so is given for the first Deployment only.
func (ev *evaluation) zeroWeightLost(r *rollout) string {
	lost := drift.LostZeroWeight(ev.current.SeldonDeployment)
	if lost == "" || r != ev.rollouts[0] || ev.options.ignores("traffic") ||
		len(drift.Weights(ev.current.SeldonDeployment, drift.Service, ev.snapshot.Others)) == 0 {
		return ""
	}
	return lost
}
