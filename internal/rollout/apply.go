package rollout

import (
	"context"
	"errors"
	"slices"

	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/trial"
	"example.com/kubectl-seldon/internal/waiter"
)

// ApplyOptions are those of Apply.
type ApplyOptions struct {
	Manifests preflight.Manifests
	Apply     release.Options
	// RestartOnConfigChange restarts what reads a ConfigMap or Secret that has changed. Atomic implies it.
	RestartOnConfigChange bool
	// TryFirst, if set, applies nothing unless copies of the models pass first. It implies waiting.
	TryFirst *trial.Options
}

// request returns what to inspect, with all that the options imply.
func (s session) request(o ApplyOptions) preflight.Request {
	r := preflight.Request{Manifests: o.Manifests, Apply: o.Apply, Rules: s.Waiting.Rules, Requests: s.Requests}
	isAtomic := o.Apply.Mode == release.Atomic
	r.AllWorkloads = r.AllWorkloads || isAtomic
	r.RestartOnConfigChange = o.RestartOnConfigChange || isAtomic
	if o.TryFirst != nil {
		r.Apply.Mode = max(r.Apply.Mode, release.Wait)
	}
	return r
}

// Apply applies manifests and, as far as the mode goes, waits for them and rolls them back.
func Apply(ctx context.Context, c Command, o ApplyOptions) (report.Summary, error) {
	s := c.begin()
	request := s.request(o)
	if request.Apply.IsDryRun() {
		summary, err := s.dryRun(ctx, request, o.TryFirst)
		return s.finish(summary, nil, err)
	}
	summary, err := s.apply(ctx, request, o.TryFirst)
	return s.finish(summary, expectedOf(request), err)
}

func (s session) apply(ctx context.Context, request preflight.Request, tryFirst *trial.Options) (report.Summary, error) {
	summary := report.Summary{Untouched: tryFirst != nil}
	found, err := s.inspect(ctx, request)
	if err != nil {
		return summary, s.whileReading(err)
	}
	warnings := s.showWarnings(found, nil)
	if summary.Results = found.Refusals(s.out); len(summary.Results) > 0 {
		return s.refuse(summary), nil
	}

	deadline := s.Deadline
	if tryFirst != nil {
		if summary, err = s.tryFirst(ctx, found, *tryFirst); err != nil || len(summary.Results) > 0 {
			return summary, err
		}
	}
	if tried := found; len(summary.Trials) > 0 { // that took time
		if found, err = s.inspect(ctx, request); err != nil {
			return summary, waiter.During("reading the cluster again, after the try", waiter.OutOfTime, err)
		}
		warnings = append(warnings, s.showWarnings(found, tried)...)
		if summary.Results = found.Refusals(s.out).With(found.ChangedSince(tried)...); len(summary.Results) > 0 {
			return summary, nil
		}
		deadline = deadline.FromNow()
	}
	if err := s.requireTime(longestStartup(summary.Trials)); err != nil {
		return summary, err
	}

	required := checks{predictionsAfter(summary.Trials, found.Predictions), trafficChecks(found, tryFirst, summary.Trials)}
	released, err := s.release(ctx, found, required, deadline)
	released.Trials, released.Results = summary.Trials, released.Results.WithWarnings(warnings)
	return released, err
}

// checks are what the pods of a release must pass, beyond getting ready.
type checks struct {
	predictions predict.Plan
	traffic     func(model kube.Key) waiter.TrafficCheck
}

// release writes, waits and rolls back, as far as the mode goes.
func (s session) release(ctx context.Context, found *preflight.Findings, c checks, deadline waiter.Deadline) (report.Summary, error) {
	mode := found.Request.Apply.Mode
	var running release.ContainerRuns
	if mode.RollsBack() {
		running = release.RunningContainers(found.Cluster.Store, found.Watched)
	}
	written := s.write(ctx, found)
	if !mode.Waits() {
		return report.Summary{}, written.Err
	}

	job := waiter.After(report.Release, found.Cluster, written.Rollouts, deadline).WithPredictions(s.predictions(c.predictions))
	job = s.withTraffic(job, c.traffic)
	job.Targets = found.WithServices(job.Targets)
	job.Probes = append(job.Probes, release.NewOverwriteProbe(s.Client, written))
	results := written.Refused
	if mode == release.Atomic {
		job.StopsAll = release.CallsForRollback
	}
	if mode == release.Atomic && written.Err != nil && ctx.Err() == nil {
		results = results.With(notWaitedFor(written.Rollouts)...)
	} else {
		results = results.With(s.wait(ctx, job)...)
	}
	if !mode.RollsBack() {
		return report.Summary{Results: results}, written.Err
	}

	ending := release.Ending{Results: results, Incomplete: written.Err != nil, Signalled: ctx.Err() != nil}
	return s.rollBack(ctx, failedRelease{found, written.Journal, job.Before, running, ending}), written.Err
}

func (s session) inspect(ctx context.Context, request preflight.Request) (*preflight.Findings, error) {
	ctx, cancel := s.Deadline.Bound(ctx)
	defer cancel()
	found, err := preflight.Inspect(ctx, s.Client, s.out, request)
	if err == nil && request.Apply.DryRun != cmdutil.DryRunClient {
		err = s.requireCounters(ctx, releasedSpecs(found)...)
	}
	if err == nil && request.Apply.IsDryRun() {
		s.previewRequests(found)
	}
	return found, nothingApplied(err)
}

// previewRequests shows what has been made of rows, or of a payload log.
func (s session) previewRequests(found *preflight.Findings) {
	for _, forecast := range found.Forecasts {
		for _, line := range found.Predictions[forecast.Key].Previews(s.out.Mask) {
			s.out.Announce(forecast.Key, line)
		}
	}
}

func (s session) write(ctx context.Context, found *preflight.Findings) release.Written {
	ctx, cancel := s.Deadline.Bound(ctx)
	defer cancel()
	written := found.Release().Write(ctx, s.out)
	written.Err = waiter.During("writing the manifests", waiter.OutOfTime, written.Err)
	return written
}

// showWarnings shows those that an earlier inspection, which may be nil, did not have. It returns those that the
// results must get, since the wait will not repeat them.
func (s session) showWarnings(found, earlier *preflight.Findings) (forResults []report.Notice) {
	var shown []preflight.Warning
	if earlier != nil {
		shown = earlier.Warnings()
	}
	for _, w := range found.Warnings() {
		if slices.Contains(shown, w) {
			continue
		}
		if notice := s.out.Warn(w.Key, w.Warning); !w.IsRepeatedByWait() {
			forResults = append(forResults, notice)
		}
	}
	return forResults
}

// refuse ends an apply that a gate has stopped before any write.
func (s session) refuse(summary report.Summary) report.Summary {
	if !summary.Untouched { // which has its own last word
		s.out.Announce(kube.Key{}, "Nothing was applied.")
	}
	return summary
}

// expectedOf returns the keys that must have a result, however the command ends.
func expectedOf(request preflight.Request) []kube.Key {
	if !request.Apply.Mode.Waits() {
		return nil
	}
	awaited, _, _ := request.Awaited() // the inspection reports the error
	return preflight.Keys(awaited)
}

// notWaitedFor returns the results of an atomic release that is rolled back at once.
func notWaitedFor(writes []release.Write) (results report.Results) {
	for _, write := range writes {
		result := report.Ended(write.Key, tracker.Progressing, "", "not waited for, since only a part of the release could be applied")
		result.Applied = true
		results = append(results, result)
	}
	return results
}

func nothingApplied(err error) error {
	if known, ok := errors.AsType[*cmderror.Error](err); ok {
		known.Details = append(known.Details, "Nothing was applied.")
	}
	return err
}
