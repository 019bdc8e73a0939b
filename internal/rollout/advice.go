package rollout

import (
	"errors"
	"slices"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// whyNotGoBack is the one policy on going back, for a rollback and for advice. It is about a rollout that has
// failed or timed out, and returns "" if that speaks against the release.
func whyNotGoBack(r wait.Result) string {
	blameless := r.Outcome != wait.Failed && (r.Problem == nil || r.Problem.Patience == status.Never)
	switch {
	case r.Reason == status.Unreachable:
		return "the cluster or a pod could not be reached, so it is not known whether the rollout failed"
	case r.Reason == status.NotApplied:
		return "the cluster does not have this spec"
	case r.Reason == status.StalePods && blameless:
		return "the new pods are ready, and it is not their fault that old ones are left"
	case r.Unreachable > 0 && blameless && (r.Reason == status.NotStable || r.Reason == status.NotPredicted):
		return "the pods are ready, and an outage took some of the time for checking them"
	}
	return ""
}

func hasFailed(r wait.Result) bool { return r.Outcome == wait.Failed || r.Outcome == wait.TimedOut }

func callsForGoingBack(r wait.Result) bool { return hasFailed(r) && whyNotGoBack(r) == "" }

// aboutCounts are the failures that an undo cannot help, since it leaves replica counts and traffic alone.
var aboutCounts = []status.Reason{status.StuckAtZero, status.OperatorBlocked, status.ScaledToZero}

// UndoCommand returns the undo that would help with a result, given the cluster as it ended, or "".
func UndoCommand(r wait.Result, objects *store.Store, key kube.Key, o status.Options) string {
	failing := r.Outcome == wait.Progressing && r.Problem != nil && r.Problem.Patience != status.Never // in a single look
	if !key.IsModel() || !hasFailed(r) && !failing || whyNotGoBack(r) != "" || slices.Contains(aboutCounts, r.Reason) {
		return ""
	}
	snapshot, flags, predictor := objects.Snapshot(key), "", ""
	undo, err := revision.Recover(snapshot, "", "", o)
	if _, ambiguous := errors.AsType[*revision.AmbiguousError](err); ambiguous && r.Problem != nil && r.Problem.Predictor != "" {
		predictor, flags = r.Problem.Predictor, " --predictor "+r.Problem.Predictor
		undo, err = revision.Recover(snapshot, predictor, "", o)
	}
	// A release that has failed before looks like a return when it is applied again. The revision that it left still serves.
	if left, ok := errors.AsType[*revision.LeftError](err); ok && left.Serving && r.Applied {
		flags += " --to " + left.Hash
		undo, err = revision.Recover(snapshot, predictor, left.Hash, o)
	}
	if err != nil || len(undo.Changes) == 0 || !undo.Serving && isBesideTheRevision(r) {
		return ""
	}
	return o.Kubectl("seldon undo "+key.Name+flags+" --wait", key.Namespace)
}

// isBesideTheRevision reports whether its pods are ready, and only more room or the operator is lacking, as after a change of scale or traffic.
func isBesideTheRevision(r wait.Result) bool {
	cause := r.Reason
	if r.Problem != nil {
		cause = r.Problem.Reason
	}
	return r.Report.Counts.Ready > 0 && slices.Contains([]status.Reason{status.Unschedulable, status.PodsForbidden, status.NotReconciled, status.OperatorNotReady}, cause)
}

// Advised returns the result with the advice that depends on how the whole command ended.
func (r Result) Advised(o status.Options) Result {
	if r.Outcome != wait.Interrupted || !r.Applied {
		return r
	}
	switch key := r.Key(); key.Kind {
	case sdep.Kind:
		r.Next = o.Kubectl("seldon status -w "+key.Name, key.Namespace)
	case kube.Job:
		r.Next = o.Kubectl("get -w "+key.Label(), key.Namespace)
	default:
		r.Next = o.Kubectl("rollout status "+key.Label(), key.Namespace)
	}
	return r
}
