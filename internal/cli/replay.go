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
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

const replayHelp = `Replay the waits that --trace-file recorded, and exit with the same code. No cluster is needed.

Each waiting flag defaults to its value in the recorded command. A wait that is still open at the end of the trace
counts as timed out. On a terminal, the trace plays in the live view. Otherwise the result is printed at once.

` + exitCodesHelp

const replayExamples = `  # Record in CI, and watch at a desk
  kubectl seldon apply -f model.yaml --wait --trace-file rollout.jsonl.gz
  kubectl seldon replay rollout.jsonl.gz --speed 5

  # See whether the release would have passed with a longer debounce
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
	f.addTo(cmd, tracker.Warnings())
	cmd.Flags().Float64Var(&speed, "speed", 1,
		"Play the trace this many `times` as fast as it was recorded. 0 prints the result at once, as happens without a terminal")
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
	if _, err := f.options(reader.Header.Options()); err != nil {
		return err
	}
	clock := &playback{speed: speed}
	clock.leg.Store(&leg{from: c.start, to: c.start})
	begun := false
	c.now = clock.now
	c.view, _ = c.newView(f.viewFlags, speed > 0)
	c.summary, err = rollout.Replay(ctx, reader, c.view, rollout.ReplayOptions{
		Rules: func(recorded tracker.Options) (tracker.Options, error) {
			recorded.KubectlFlags = c.kubectlFlags()
			return f.options(recorded)
		},
		Pace: func(until time.Time) {
			if !begun {
				c.start, begun = until, true
				clock.leg.Store(&leg{from: until, to: until})
			}
			clock.advance(ctx, until)
		},
	})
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
