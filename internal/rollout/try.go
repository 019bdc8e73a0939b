package rollout

import (
	"context"
	"maps"
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/trial"
	"example.com/kubectl-seldon/internal/waiter"
	"example.com/kubectl-seldon/pkg/status"
)

// TryOptions are those of Try.
type TryOptions struct {
	Manifests preflight.Manifests
	// Apply says how the release would be written. Its Mode is not read.
	Apply release.Options
	Trial trial.Options
}

// Try runs copies of the SeldonDeployments in the manifests, judges them, and removes them. It changes nothing that is live.
func Try(ctx context.Context, c Command, o TryOptions) (report.Summary, error) {
	s := c.begin()
	request := s.request(ApplyOptions{Manifests: o.Manifests, Apply: o.Apply, TryFirst: &o.Trial})
	request.Purpose = preflight.ForTry
	summary, err := s.try(ctx, request, o.Trial)
	if request.Apply.IsDryRun() {
		return s.finish(summary, nil, err)
	}
	summary.Untouched = true
	untried := slices.DeleteFunc(expectedOf(request), func(key kube.Key) bool {
		return slices.ContainsFunc(summary.Trials, func(t *report.Trial) bool { return t.Model == key })
	})
	return s.finish(summary, untried, err)
}

func (s session) try(ctx context.Context, request preflight.Request, o trial.Options) (summary report.Summary, err error) {
	found, err := s.inspect(ctx, request)
	if err != nil {
		return summary, s.whileReading(err)
	}
	copies, err := s.planCopies(ctx, found, o)
	if err != nil {
		return summary, err
	}
	if request.Apply.IsDryRun() {
		trial.Describe(s.out, copies, o)
		return summary, nil
	}
	if summary.Results = trial.Unmeasured(found, copies, o.Limits); len(summary.Results) > 0 {
		return summary, nil
	}
	summary.Trials, err = s.tryCopies(ctx, report.Try, copies, o)
	for _, t := range summary.Trials {
		summary.Results = append(summary.Results, *t.Result)
	}
	return summary, err
}

// tryFirst returns a summary that has Results only if the release must not go on.
func (s session) tryFirst(ctx context.Context, found *preflight.Findings, o trial.Options) (report.Summary, error) {
	summary := report.Summary{Untouched: true}
	copies, err := s.planCopies(ctx, found, o)
	if err != nil {
		return summary, err
	}
	if summary.Results = trial.Unmeasured(found, copies, o.Limits); len(summary.Results) > 0 {
		return summary, nil
	}
	if o.Canary > 0 && len(copies) == 0 {
		s.out.Announce(kube.Key{}, "there is no canary: this release replaces no pod")
	}
	summary.Trials, err = s.tryCopies(ctx, report.TryFirst, copies, o)
	summary.Results = trial.Failures(summary.Trials)
	if err != nil || len(summary.Results) == 0 {
		return summary, err
	}
	return s.leaveFailedSpecs(ctx, found, summary), nil
}

func (s session) planCopies(ctx context.Context, found *preflight.Findings, o trial.Options) ([]*trial.Copy, error) {
	ctx, cancel := s.Deadline.Bound(ctx)
	defer cancel()
	copies, err := trial.Plan(ctx, s.Client, found, o)
	return copies, waiter.During("planning the copies", waiter.OutOfTime, nothingApplied(err))
}

func (s session) tryCopies(ctx context.Context, stage report.Stage, copies []*trial.Copy, o trial.Options) ([]*report.Trial, error) {
	run := trial.Run{Stage: stage, Copies: copies, Options: o, Waiting: s.Waiting, Deadline: s.Deadline,
		NewProbe: s.predictions, Counters: s.Counters}
	trials, err := run.Try(ctx, s.Client, s.out)
	return trials, nothingApplied(err)
}

func longestStartup(trials []*report.Trial) (longest time.Duration) {
	for _, t := range trials {
		longest = max(longest, t.Startup)
	}
	return longest
}

// predictionsAfter returns the requests for the release's pods, given what has been learnt from the copies.
func predictionsAfter(trials []*report.Trial, planned predict.Plan) predict.Plan {
	plan := maps.Clone(planned)
	for _, t := range trials {
		if checks := maps.Clone(planned[t.Model]); checks != nil {
			maps.Copy(checks, t.ReleaseChecks)
			plan[t.Model] = checks
		}
	}
	return plan
}

// leaveFailedSpecs is for a copy that has failed with a spec which is live already, since an earlier run has written it.
// That run would have rolled it back, so this one does, if its mode says so. Otherwise it says that the spec is live.
func (s session) leaveFailedSpecs(ctx context.Context, found *preflight.Findings, summary report.Summary) report.Summary {
	var results report.Results
	before := map[kube.Key]*status.Snapshot{}
	for _, t := range summary.Trials {
		if !release.CallsForRollback(t.Result.Result) || t.IsOfCanary() && t.Result.Outcome != tracker.Failed {
			continue
		}
		if !found.IsLiveAlready(t.Model) {
			s.warnOfLiveConfig(ctx, found, t.Model)
			continue
		}
		result := report.Ended(t.Model, t.Result.Outcome, t.Result.Reason, "the copy has failed, and an earlier run has already applied the same spec")
		result.Undo = release.UndoCommand(result.Result, found.Cluster.Store, s.judging())
		results = append(results, result)
		before[t.Model] = new(found.Cluster.Store.Snapshot(t.Model))
	}
	if len(results) == 0 {
		return summary
	}
	summary.Results = summary.Results.With(results...)
	if !found.Request.Apply.Mode.RollsBack() {
		return summary
	}
	journal := release.JournalOfStored(ctx, s.Client, found.Request.Apply.FieldManager, before)
	running := release.RunningContainers(found.Cluster.Store, found.Watched)
	ended := s.rollBack(ctx, failedRelease{found, journal, before, running, release.Ending{Results: results, Signalled: ctx.Err() != nil}})
	ended.Results, ended.Trials = summary.Results.With(ended.Results...), summary.Trials
	return ended
}

// warnOfLiveConfig is for a copy that has failed, perhaps on settings that an earlier run has written already.
func (s session) warnOfLiveConfig(ctx context.Context, found *preflight.Findings, model kube.Key) {
	for _, w := range preflight.ConfigWarnings(ctx, s.Client, found.Cluster.Store.Snapshot(model), s.judging(), preflight.Suspect) {
		s.out.Warn(model, w)
	}
}
