package status

import (
	"cmp"
	"slices"
	"strings"
)

// A failureRule returns the problems of one kind. It changes nothing, and sees no other rule's result.
type failureRule func(*evaluation) []Problem

// failureRules is the table of docs/rules/failures.md, with the most direct causes first.
var failureRules = []failureRule{
	eachPodGroup(jobHeldBySidecar),                // JobFailed
	eachPodGroup(podProblems),                     // ImagePull, ContainerConfig, CrashLoop, OutOfMemory, ModelDownload
	eachPodGroup(jobFailed),                       // JobFailed
	eachPodGroup(failingWhenScaledAway),           // the same, once KEDA has removed the pods
	(*evaluation).badPrediction,                   // BadPrediction
	eachPodGroup(podsEvicted),                     // PodsEvicted
	eachPodGroup(podsForbidden),                   // PodsForbidden
	eachPodGroup(deadlineExceeded),                // ProgressDeadlineExceeded
	eachDeployment((*evaluation).specNotHonoured), // SpecNotHonoured
	eachDeployment((*evaluation).stuckAtZero),     // StuckAtZero
	eachDeployment((*evaluation).operatorBlocked), // OperatorBlocked
	ofOperator((*evaluation).operatorFailure),     // SelectorImmutable, OperatorError
	(*evaluation).noEndpoints,                     // NoEndpoints
}

func (ev *evaluation) findProblems() []Problem {
	var all []Problem
	for _, rule := range failureRules {
		all = append(all, rule(ev)...)
	}
	return withCauses(all)
}

// eachPodGroup applies a rule to the pods of each template of this spec.
func eachPodGroup(rule func(*podGroup) []Problem) failureRule {
	return func(ev *evaluation) []Problem {
		var all []Problem
		for _, g := range ev.judged {
			for _, p := range rule(g) {
				all = append(all, p.of(g.view))
			}
		}
		return all
	}
}

// eachDeployment applies a rule to every Deployment that the spec calls for and that exists.
func eachDeployment(rule func(*evaluation, *rollout) []Problem) failureRule {
	return func(ev *evaluation) []Problem {
		var all []Problem
		for _, r := range ev.rollouts {
			if r.workload == nil || !r.exists() {
				continue
			}
			for _, p := range rule(ev, r) {
				all = append(all, p.of(r.view))
			}
		}
		return all
	}
}

// ofOperator applies a rule only to a SeldonDeployment.
func ofOperator(rule failureRule) failureRule {
	return func(ev *evaluation) []Problem {
		if ev.snapshot.Workload != nil {
			return nil
		}
		return rule(ev)
	}
}

// of returns the problem as one of this Deployment.
func (p Problem) of(d Deployment) Problem {
	p.Predictor, p.Deployment = d.Predictor, d.Name
	p.Key = strings.Join([]string{d.Name, p.Key, cmp.Or(p.Container, string(p.Reason))}, "/")
	return p
}

// withCauses gives a missed deadline, which names no cause itself, the first other problem of its Deployment.
func withCauses(problems []Problem) []Problem {
	for i, p := range problems {
		first := slices.IndexFunc(problems[:i], func(other Problem) bool { return other.Deployment == p.Deployment })
		if p.Reason != ProgressDeadlineExceeded || first < 0 {
			continue
		}
		cause := problems[first]
		p.Message += ": " + cause.Message
		p.Details, p.Next = slices.Concat(cause.Details, p.Details), cause.Next
		p.Pod, p.Container, p.Restarts, p.ModelURI = cause.Pod, cause.Container, cause.Restarts, cause.ModelURI
		p.Crashed, p.PreviousLogs, p.Events, p.PodEvents = cause.Crashed, cause.PreviousLogs, cause.Events, cause.PodEvents
		problems[i] = p
	}
	return problems
}
