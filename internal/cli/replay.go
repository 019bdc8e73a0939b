package cli

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

const replayHelp = `Replay a wait that --trace-file recorded, and exit with the same code. It needs no cluster.

The waiting flags default to those of the recorded wait. A wait that is still open at the end of the
trace has timed out. On a terminal the trace plays in the live view; anywhere else the result comes at once.

` + exitCodesHelp

const replayExamples = `  # Record in CI, and watch at a desk
  kubectl seldon apply -f model.yaml --wait --trace-file rollout.jsonl.gz
  kubectl seldon replay rollout.jsonl.gz --speed 5

  # Would a longer debounce have let it through?
  kubectl seldon replay rollout.jsonl.gz --debounce 1m -o plain`

func (c *command) replayCommand() *cobra.Command {
	var f waitFlags
	var speed float64
	cmd := &cobra.Command{
		Use: "replay FILE", Short: "Replay a recorded wait, with no cluster", Long: replayHelp, Example: replayExamples,
		Args: exactlyOne("trace"), DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !(speed >= 0) { // NaN too
				return errors.New("--speed must not be negative")
			}
			if !cmd.Flags().Changed("speed") && !c.interactive(f.viewFlags) {
				speed = 0
			}
			return c.replay(cmd.Context(), args[0], &f, speed)
		},
	}
	f.addTo(cmd, wait.Warnings())
	cmd.Flags().Float64Var(&speed, "speed", 1, "Play this many `times` as fast as it was recorded; 0 means at once, the default without a terminal")
	completeWith(cmd, "output", formatPlain, formatJSON)
	return cmd
}

func (c *command) replay(ctx context.Context, path string, f *waitFlags, speed float64) error {
	bad := func(err error) error { return cmderror.New(status.BadManifest, "%s: %v", path, err) }
	input := c.In
	if path != "-" {
		file, err := os.Open(path) //nolint:gosec // the user names the file
		if err != nil {
			return bad(errors.Unwrap(err))
		}
		defer file.Close()
		input = file
	}
	reader, err := trace.NewReader(input)
	if err != nil {
		return bad(err)
	}
	options, err := f.options(reader.Header.Options())
	if err != nil {
		return err
	}
	options.KubectlFlags = c.kubectlFlags()
	replay, err := trace.NewReplay(reader.Header, reader)
	if err != nil {
		return bad(err)
	}
	clock := newPlayback(replay.Now(), speed)
	c.start, c.now = replay.Start, clock.now
	c.view, _ = c.newView(f.viewFlags, speed > 0)
	replay.Pace = func(until time.Time) { clock.advance(ctx, until) }
	c.view.Covers(replay.Keys())
	results, err := replay.Run(ctx, options, c.view.Update)
	if err == nil && ctx.Err() == nil {
		err = reader.Finish()
	}
	if reader.Truncated {
		c.view.Notice(rollout.Notice{Reason: "TraceIncomplete", Message: "the trace breaks off, as it does when the recording process is killed"})
	}
	for i, t := range replay.Targets {
		c.summary.Results = append(c.summary.Results, rollout.Result{Result: wait.Result{Kind: t.Kind, Namespace: t.Namespace, Name: t.Name}})
		if err == nil {
			c.summary.Results[i] = rollout.Result{Result: results[i], Undo: rollout.UndoCommand(results[i], replay.Objects(), trace.KeyOf(t), options.Options)}
		}
	}
	if err != nil {
		return bad(err)
	}
	return nil
}

// A playback is the simulated clock as the views see it: running between a trace's lines, at its speed.
type playback struct {
	speed float64
	leg   atomic.Pointer[leg]
}

// A leg is the way from one simulated time to the next, begun at a real one.
type leg struct{ from, to, began time.Time }

func newPlayback(start time.Time, speed float64) *playback {
	p := &playback{speed: speed}
	p.leg.Store(&leg{from: start, to: start})
	return p
}

func (p *playback) now() time.Time {
	l := p.leg.Load()
	if run := time.Since(l.began).Seconds() * p.speed; p.speed > 0 && run < l.to.Sub(l.from).Seconds() {
		return l.from.Add(time.Duration(run * float64(time.Second)))
	}
	return l.to
}

func (p *playback) advance(ctx context.Context, until time.Time) {
	l := &leg{from: p.leg.Load().to, to: until, began: time.Now()}
	p.leg.Store(l)
	if p.speed == 0 {
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(min(float64(until.Sub(l.from))/p.speed, 1<<62))):
	}
}
