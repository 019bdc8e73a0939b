package rollout

import (
	"context"
	"slices"

	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/trial"
	"example.com/kubectl-seldon/internal/waiter"
	"example.com/kubectl-seldon/pkg/status"
)

// dryRun shows what an apply would do, and applies its gates. It stores nothing, and waits for nothing.
func (s session) dryRun(ctx context.Context, request preflight.Request, tryFirst *trial.Options) (report.Summary, error) {
	found, err := s.inspect(ctx, request)
	if err != nil {
		return report.Summary{}, s.whileReading(err)
	}
	if tryFirst != nil {
		copies, err := s.planCopies(ctx, found, *tryFirst)
		if err != nil {
			return report.Summary{}, err
		}
		trial.Describe(s.out, copies, *tryFirst)
	}
	if request.Apply.DryRun == cmdutil.DryRunServer {
		return s.previewOnServer(ctx, found)
	}
	s.showWarnings(found, nil)
	if refusals := found.Refusals(s.out); len(refusals) > 0 {
		return s.refuse(report.Summary{Results: refusals}), nil
	}
	return report.Summary{}, s.write(ctx, found).Err
}

// previewOnServer has the server say what it would store, and shows what that would do to each model.
func (s session) previewOnServer(ctx context.Context, found *preflight.Findings) (report.Summary, error) {
	ctx, cancel := s.Deadline.Bound(ctx)
	defer cancel()
	outcomes := found.Plan.Apply(ctx, s.out)
	found, err := found.WithServerAnswers(ctx, s.Client, outcomes)
	if err != nil {
		return report.Summary{}, waiter.During("making the dry run", waiter.OutOfTime, err)
	}

	var previewed []preflight.Warning
	for _, f := range found.Forecasts {
		if !f.Key.IsModel() && len(f.Effects) == 0 {
			continue
		}
		would := f.Preview
		would.Warnings = nil
		for _, w := range found.Warnings() {
			if w.Key == f.Key {
				previewed = append(previewed, w)
				would.Warnings = append(would.Warnings, status.Warning{Reason: w.Reason, Message: s.out.Mask(w.Message)})
			}
		}
		s.out.Send(func(sink report.Sink) { sink.Previewed(f.Key, would) })
	}
	for _, w := range found.Warnings() {
		if !slices.Contains(previewed, w) {
			s.out.Warn(w.Key, w.Warning)
		}
	}
	err = waiter.During("making the dry run", waiter.OutOfTime, found.Plan.Error(ctx, s.out, outcomes))
	return report.Summary{Results: found.Refusals(s.out)}, err
}
