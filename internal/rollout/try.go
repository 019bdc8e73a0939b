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
	"example.com/kubectl-seldon/internal/trial"
	"example.com/kubectl-seldon/internal/waiter"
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
	if summary.Results = found.Refusals(s.out); len(summary.Results) > 0 {
		return summary, nil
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
	return s.afterFailedCopies(ctx, found, summary)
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
