package rollout

import (
	"context"
	"time"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/waiter"
)

// afterFailedCopies deals with a failed spec that is live already, since an earlier run has written it and was killed.
// That run would have rolled it back, so this one does, if its mode says so. Otherwise it says that the spec is live.
func (s session) afterFailedCopies(ctx context.Context, tried *preflight.Findings, summary report.Summary) (report.Summary, error) {
	var live []*report.Trial
	for _, t := range summary.Trials {
		switch {
		case !release.CallsForRollback(t.Result.Result), t.IsOfCanary() && t.Result.Outcome != tracker.Failed:
		case tried.IsLiveAlready(t.Model):
			live = append(live, t)
		default:
			s.warnOfLiveConfig(ctx, tried, t.Model)
		}
	}
	if len(live) == 0 {
		return summary, nil
	}

	// The rollout may have finished during the try, or someone may have mended it.
	s.Deadline = waiter.Deadline{Start: time.Now(), Timeout: s.Deadline.Timeout}
	found, err := s.inspect(ctx, tried.Request)
	if err != nil {
		return summary, waiter.During("reading the cluster again, after the try", waiter.OutOfTime, err)
	}
	if changed := found.ChangedSince(tried); len(changed) > 0 {
		summary.Results = summary.Results.With(changed...)
		return summary, nil
	}
	var results report.Results
	for _, t := range live {
		result := report.Ended(t.Model, t.Result.Outcome, t.Result.Reason,
			"the copy has failed, and an earlier run has already applied the same spec")
		result.Undo = release.UndoCommand(result.Result, found.Cluster.Store, s.judging())
		results = append(results, result)
	}
	summary.Results = summary.Results.With(results...)
	if !found.Request.Apply.Mode.RollsBack() {
		return summary, nil
	}
	ended := s.rollBackEarlierRun(ctx, found, results)
	ended.Results, ended.Trials = summary.Results.With(ended.Results...), summary.Trials
	return ended, nil
}

func (s session) rollBackEarlierRun(ctx context.Context, found *preflight.Findings, failed report.Results) report.Summary {
	stored := found.LiveAlready()
	return s.rollBack(ctx, failedRelease{
		found:   found,
		journal: release.JournalOfStored(ctx, s.Client, found.Request.Apply.FieldManager, stored),
		before:  stored.Before,
		running: release.RunningContainers(found.Cluster.Store, found.Watched),
		ending:  release.Ending{Results: failed, Signalled: ctx.Err() != nil},
	})
}

// warnOfLiveConfig is for a copy that has failed, perhaps on settings that an earlier run has written already.
func (s session) warnOfLiveConfig(ctx context.Context, found *preflight.Findings, model kube.Key) {
	for _, w := range preflight.ConfigWarnings(ctx, s.Client, found.Cluster.Store.Snapshot(model), s.judging(), preflight.Suspect) {
		s.out.Warn(model, w)
	}
}
