package release

import (
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// whyNoRollback is the one policy on rollbacks, which advice follows too. It is about a rollout that has failed or
// timed out, and returns "" if that speaks against the release.
func whyNoRollback(r tracker.Result) string {
	blameless := r.Outcome != tracker.Failed && (r.Problem == nil || r.Problem.Patience == status.Never)
	switch {
	case r.Reason == status.Unreachable:
		return "the cluster or a pod could not be reached, so it is not known whether the rollout failed"
	case r.Reason == status.NotApplied:
		return "the cluster does not have this spec"
	case r.Reason == status.NoTraffic:
		return "too few requests from callers do not show that the release is bad"
	case r.Reason == status.NoRoom:
		return "the copy could not be scheduled, which does not show that the model is bad"
	case r.Reason == status.StalePods && blameless:
		return "the new pods are ready, and a rollback would not remove the old pods that are left"
	case r.Unreachable > 0 && blameless && (r.Reason == status.NotStable || r.Reason == status.NotPredicted):
		return "the pods are ready, but an outage left too little time to check them"
	}
	return ""
}

func hasFailed(r tracker.Result) bool {
	return r.Outcome == tracker.Failed || r.Outcome == tracker.TimedOut
}

// CallsForRollback reports whether a result speaks against the release.
func CallsForRollback(r tracker.Result) bool { return hasFailed(r) && whyNoRollback(r) == "" }

// A Choice is what to roll back.
type Choice struct {
	// Failed are the models and workloads that are rolled back, each with its ConfigMaps and Secrets.
	Failed []kube.Key
	// Whole is set if every other object of the release is rolled back too.
	Whole bool
	// Superseded are those that someone else has changed, and that are left alone.
	Superseded []kube.Key
}

// IsEmpty reports whether nothing is to be rolled back.
func (c Choice) IsEmpty() bool { return len(c.Failed) == 0 && !c.Whole }

// An Ending is how the writes and the waits of a release have ended.
type Ending struct {
	Results report.Results
	// Incomplete is set if not every object could be written, and Signalled if a signal has come.
	Incomplete, Signalled bool
}

// Choose decides what a mode rolls back, and tells of each failure that it leaves.
func Choose(out *report.Reporter, mode Mode, e Ending) Choice {
	var choice Choice
	for _, r := range e.Results {
		switch {
		case r.Outcome == tracker.Superseded:
			choice.Superseded = append(choice.Superseded, r.Key())
		case e.Signalled && mode != Atomic:
		case CallsForRollback(r.Result), r.Outcome == tracker.Interrupted, r.Outcome == tracker.Error && !r.Applied:
			choice.Failed = append(choice.Failed, r.Key())
		case hasFailed(r.Result):
			out.Announce(r.Key(), "not rolled back: "+whyNoRollback(r.Result))
		}
	}
	choice.Whole = mode == Atomic && (len(choice.Failed) > 0 || e.Incomplete)
	return choice
}
