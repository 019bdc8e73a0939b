package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/joberr"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/session"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/internal/watch"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/tui"
	"example.com/kubectl-seldon/pkg/wait"
)

const (
	formatPlain = "plain"
	formatJSON  = "json"
)

// waitFlags are the flags of every verb that waits.
type waitFlags struct {
	// set has those that make no sense without a wait.
	set *pflag.FlagSet

	timeout, stallTimeout, debounce, stableFor time.Duration
	maxRestarts                                int32
	failFast, ignoreTerminating                bool
	ignoreFields, failOn                       []string
	traceFile, format                          string
	showEnvValues                              bool
}

func (f *waitFlags) addTo(cmd *cobra.Command) {
	s := pflag.NewFlagSet("waiting", pflag.ContinueOnError)
	s.DurationVar(&f.timeout, "timeout", 0, "Bound everything, connecting included; 0 is no bound")
	s.DurationVar(&f.stallTimeout, "stall-timeout", wait.DefaultStallTimeout, "End a wait that has made no progress for this long; 0 is never")
	s.DurationVar(&f.debounce, "debounce", wait.DefaultDebounce, "How long a failure that may clear must last")
	s.DurationVar(&f.stableFor, "stable-for", 0, "How long Available must hold")
	s.Int32Var(&f.maxRestarts, "max-restarts", status.DefaultMaxRestarts, "How many restarts of a container make a crash loop")
	s.BoolVar(&f.failFast, "fail-fast", true, "End on a failure; with false, only the two timeouts end a bad rollout")
	s.BoolVar(&f.ignoreTerminating, "ignore-terminating", false, "Do not wait for old pods that are already shutting down")
	s.StringArrayVar(&f.ignoreFields, "ignore-field", nil, "Accept a difference at this `path`, as a drift message prints it; may be repeated")
	s.StringSliceVar(&f.failOn, "fail-on", nil, fmt.Sprintf("Turn these `warnings` into failures: %v", wait.Warnings()))
	if cmd.Name() != "replay" {
		s.StringVar(&f.traceFile, "trace-file", "", "Record the wait in this `file`, as gzipped JSON Lines, for replay")
	}
	cmd.Flags().AddFlagSet(s)
	f.set = s
	cmd.Flags().StringVarP(&f.format, "output", "o", "", "The `format` of a wait: plain or json; by default the live view on a terminal, else plain")
	cmd.Flags().BoolVar(&f.showEnvValues, "show-env-values", false, "Do not mask the values of environment variables, in the output or in a trace")
	var warnings []string
	for _, w := range wait.Warnings() {
		warnings = append(warnings, string(w))
	}
	completeWith(cmd, "fail-on", warnings...)
}

// refuse is for a command that does not wait: a flag that is passed over would let its user believe that it had.
func (f *waitFlags) refuse(needs string) error {
	var err error
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			err = joberr.New(status.Usage, "--%s is for waiting, and needs %s", flag.Name, needs)
		}
	})
	return err
}

// options returns base with the flags that were given.
func (f *waitFlags) options(base wait.Options) (wait.Options, error) {
	o := base
	orNone := func(d time.Duration) time.Duration {
		if d == 0 {
			return wait.None
		}
		return d
	}
	for name, set := range map[string]func(){
		"timeout":            func() { o.Timeout = f.timeout },
		"stall-timeout":      func() { o.StallTimeout = orNone(f.stallTimeout) },
		"debounce":           func() { o.Debounce = orNone(f.debounce) },
		"stable-for":         func() { o.StableFor = f.stableFor },
		"max-restarts":       func() { o.MaxRestarts = f.maxRestarts },
		"fail-fast":          func() { o.NoFailFast = !f.failFast },
		"ignore-terminating": func() { o.IgnoreTerminating = f.ignoreTerminating },
		"ignore-field":       func() { o.IgnoreFields = f.ignoreFields },
		"fail-on": func() {
			o.FailOn = nil
			for _, name := range f.failOn {
				o.FailOn = append(o.FailOn, status.Reason(name))
			}
		},
	} {
		if f.set.Lookup(name).Changed {
			set()
		}
	}
	o.ShowEnvValues = f.showEnvValues
	switch {
	case f.format != "" && f.format != formatPlain && f.format != formatJSON:
		return o, fmt.Errorf("the output of a wait is plain or json, not %q", f.format)
	case f.debounce < 0 || f.stallTimeout < 0:
		return o, errors.New("a duration must not be negative")
	case f.maxRestarts < 1:
		return o, errors.New("--max-restarts must be at least 1")
	}
	return o, o.Validate()
}

// newView picks the view for a format. With live, the default on a terminal is the TUI.
func (c *command) newView(format string, live bool) output.View {
	now := func() time.Time { return c.now() }
	var view output.View = output.NewPlain(c.Out, c.ErrOut)
	commands := c.Out
	switch {
	case format == formatJSON:
		view, commands = output.NewJSON(c.Out, c.ErrOut, now), c.ErrOut
	case live && c.interactive(format):
		options := tui.Options{Out: c.Out, Now: now}
		if output.IsTerminal(c.In) {
			options.In = c.In
		}
		view = output.NewTerminal(output.NewPlain(c.Out, c.ErrOut), options, c.quit)
	}
	if c.Getenv("GITHUB_ACTIONS") == "true" {
		view = output.GitHub{View: view, Commands: commands, SummaryFile: c.Getenv("GITHUB_STEP_SUMMARY"), Now: now}
	}
	return view
}

// interactive reports whether a person is watching. Some CI runners give a job a terminal, but keep a log.
func (c *command) interactive(format string) bool {
	ci := c.Getenv("CI")
	return format == "" && output.IsTerminal(c.Out) && c.Getenv("TERM") != "dumb" && (ci == "" || ci == "false")
}

// A waiter is a live wait that has been set up, before anything is read or written.
type waiter struct {
	*command
	options  wait.Options
	liveLogs bool
	// recorder is nil without --trace-file.
	recorder *trace.Writer
}

// waiting runs a verb that waits, under --timeout and with its trace.
func (c *command) waiting(ctx context.Context, f *waitFlags, verb func(context.Context, *waiter) error) error {
	options, err := f.options(wait.Options{})
	if err != nil {
		return err
	}
	c.view = c.newView(f.format, true)
	w := &waiter{command: c, options: options, liveLogs: c.interactive(f.format)}
	if f.traceFile != "" {
		if w.recorder, err = trace.Create(f.traceFile, f.showEnvValues); err != nil {
			return fmt.Errorf("--trace-file: %w", err)
		}
		defer w.closeTrace()
	}
	bounded, cancel := w.bound(ctx, c.start)
	defer cancel()
	if err = verb(bounded, w); errors.Is(err, context.DeadlineExceeded) {
		return timeoutError{fmt.Sprintf("the wait had not begun after %s: the manifest or the API server at %s is slow to answer", options.Timeout, c.server)}
	}
	return err
}

type timeoutError struct{ message string }

func (e timeoutError) Error() string { return e.message }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }

func (w *waiter) bound(ctx context.Context, from time.Time) (context.Context, context.CancelFunc) {
	if w.options.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, from.Add(w.options.Timeout))
}

// closeTrace warns of a trace that is incomplete. The verdict on the rollout stands all the same.
func (w *waiter) closeTrace() {
	if w.recorder == nil {
		return
	}
	if err := w.recorder.Close(time.Now()); err != nil {
		w.view.Notice(output.Notice{Reason: "TraceIncomplete", Message: "the trace could not be written: " + err.Error()})
	}
	w.recorder = nil
}

// session returns one for the targets, to be completed by the verb and then passed to follow.
func (w *waiter) session(client *cluster.Client, watcher *watch.Watcher, targets []wait.Target) *session.Session {
	s := &session.Session{
		View: w.view, Options: w.options, Start: w.start, Now: time.Now, Targets: targets, Before: map[store.Key]*status.Snapshot{}, LiveLogs: w.liveLogs,
		Logs: func(key store.Key, p status.Problem) func(context.Context) []string {
			return watcher.Logs(key, p, w.options.Options)
		},
	}
	if w.options.Recreates {
		s.Intervene = w.recreator(client)
	}
	for _, target := range targets {
		if key := session.Key(target); target.Applied != nil {
			before := watcher.Store.Snapshot(key)
			before.SeldonDeployment = target.Previous
			s.Before[key] = &before
		}
	}
	return s
}

// follow runs a session on the cluster. The watcher must hold what it read before any write.
func (w *waiter) follow(ctx context.Context, watcher *watch.Watcher, s *session.Session) ([]wait.Result, error) {
	var recorder watch.Recorder
	if w.recorder != nil {
		w.recorder.Begin(s.Start, s.Targets, s.Options, watcher.Store)
		recorder = w.recorder
		defer w.closeTrace()
	}
	return s.Run(ctx, watcher.Store, func(schedule *store.Schedule) error { return watcher.Run(ctx, schedule, recorder) })
}
