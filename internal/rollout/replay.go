package rollout

import (
	"context"
	"time"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// TraceIncomplete is the warning that a trace was cut short.
const TraceIncomplete status.Reason = "TraceIncomplete"

// ReplayOptions are those of Replay.
type ReplayOptions struct {
	// Rules returns those to judge a wait by, given the recorded ones.
	Rules func(recorded tracker.Options) (tracker.Options, error)
	// Pace is called with the time to come before the simulated clock moves on.
	Pace func(time.Time)
}

// Replay judges the waits of a trace again, in order, and sums them up as the recorded command did.
func Replay(ctx context.Context, reader *trace.Reader, sink report.Sink, o ReplayOptions) (summary report.Summary, err error) {
	var last report.Stage
	var results report.Results
	for more := true; more; {
		last, results, err = replayWait(ctx, reader, sink, o)
		summary = withReplayed(summary, last, results)
		if err != nil || ctx.Err() != nil {
			return summary, err
		}
		if more, err = reader.NextWait(); err != nil {
			return summary, err
		}
	}
	if reader.Truncated {
		sink.Notice(report.Notice{Reason: TraceIncomplete, Message: "the trace breaks off, as it does when the recording process is killed"})
	}
	if (last == report.TryFirst || last == report.Canary) && len(summary.Results) == 0 { // the copies' success must not pass for the release's
		for _, passed := range results {
			model := kube.ModelKey(passed.Namespace, passed.Name)
			summary.Results = append(summary.Results,
				report.Ended(model, tracker.TimedOut, status.NotApplied, "its copy has passed, but the trace ends before the release"))
		}
	}
	return summary, nil
}

// replayWait judges the wait whose header has been read. With an error, its results have no Outcome.
func replayWait(ctx context.Context, reader *trace.Reader, sink report.Sink, o ReplayOptions) (report.Stage, report.Results, error) {
	rules, err := o.Rules(reader.Header.Options())
	if err != nil {
		return "", nil, err
	}
	replay, err := trace.NewReplay(reader.Header, reader)
	if err != nil {
		return "", nil, err
	}
	replay.Pace = o.Pace
	o.Pace(replay.Now())
	sink.Covers(replay.Keys())
	verdicts, err := replay.Run(ctx, rules, sink.Update)

	stage, results := replay.Stage(), make(report.Results, len(replay.Targets))
	for i, target := range replay.Targets {
		if err != nil {
			results[i] = report.Ended(stage.KeyOf(target), "", "", "")
			continue
		}
		results[i].Result = verdicts[i]
		if stage == report.Release {
			results[i].Undo = release.UndoCommand(verdicts[i], replay.Objects(), rules.Options)
		}
		if stage.IsOfCopies() {
			sink.Tried(report.ReplayedTrial(target, results[i]))
		}
	}
	return stage, results, err
}

// withReplayed adds the results of one wait to the summary.
func withReplayed(summary report.Summary, stage report.Stage, results report.Results) report.Summary {
	summary.Untouched = stage.IsOfCopies()
	switch stage {
	case report.Rollback:
		for _, rollback := range results {
			if summary.Results.Find(rollback.Key()) == nil {
				summary.Results = append(summary.Results,
					report.Ended(rollback.Key(), tracker.Progressing, "", "rolled back with no wait for the release"))
			}
		}
		summary.Results = summary.Results.WithRollbacks(results)
	case report.TryFirst, report.Canary:
		for _, result := range results {
			if result.Outcome != tracker.Available {
				summary.Results = append(summary.Results, result)
			}
		}
	default:
		summary.Results = summary.Results.With(results...)
	}
	return summary
}
