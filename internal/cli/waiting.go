package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/session"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/internal/watch"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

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
