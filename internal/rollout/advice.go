package rollout

import (
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// Advised returns the result with the advice that depends on how the whole command ended.
func (r Result) Advised(o status.Options) Result {
	last := r.Result
	if r.Rollback != nil {
		last = *r.Rollback
		if last.Applied && namesNewPod(r.Next, r.Report) {
			r.Next = ""
		}
	}
	if r.Outcome == wait.Interrupted && r.Applied {
		r.Next = watchCommand(r, o)
	}
	if canBeUndone(last) {
		r.Undo = o.Kubectl("seldon undo "+r.Name+" --wait", r.Namespace)
	}
	return r
}

// namesNewPod reports whether advice is about a pod that a rollback deletes.
func namesNewPod(advice string, report status.Report) bool {
	for d, pod := range describe.Pods(report) {
		if d.CarriesSpec && pod.Stale == "" && strings.Contains(advice, pod.Name) {
			return true
		}
	}
	return false
}

func watchCommand(r Result, o status.Options) string {
	switch r.Key().Kind {
	case sdep.Kind:
		return o.Kubectl("seldon status -w "+r.Name, r.Namespace)
	case kube.Job:
		return o.Kubectl("get -w "+r.Key().Label(), r.Namespace)
	}
	return o.Kubectl("rollout status "+r.Key().Label(), r.Namespace)
}

// notTheSpecsFault are the reasons for which an earlier spec would do no better.
var notTheSpecsFault = []status.Reason{status.Unreachable, status.NotApplied, status.StalePods}

func canBeUndone(r wait.Result) bool {
	failing := r.Outcome == wait.Progressing && r.Problem != nil && r.Problem.Patience != status.Never // in a single look
	if !(Result{Result: r}).Key().IsModel() || r.Outcome != wait.Failed && r.Outcome != wait.TimedOut && !failing || slices.Contains(notTheSpecsFault, r.Reason) {
		return false
	}
	return len(describe.StillServing(r.Report)) > 0 ||
		slices.ContainsFunc(r.Report.Deployments, func(d status.Deployment) bool { return d.OldReplicaSets > 0 })
}
