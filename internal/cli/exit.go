package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/waiter"
	"example.com/kubectl-seldon/pkg/status"
)

// A Signal is the cause with which to cancel the context when one is received.
type Signal syscall.Signal

func (s Signal) Error() string { return syscall.Signal(s).String() }

// Unwrap is for net/http, which returns a context's cause in place of its error.
func (Signal) Unwrap() error { return context.Canceled }

const exitCodesHelp = `Exit codes:
  0         Available
  1         Error: a bad flag or manifest, a missing permission, or no connection
  3         Failed: the spec does not work
  4         TimedOut, or Progressing from status without -w
  5         Superseded: someone else changed or deleted a part of the release
  128 + N   interrupted by signal N (129, 130 or 143); without --atomic, the rollout continues
If several SeldonDeployments end differently, the code is the first of 1, 3, 5 and 4 that applies.`

const exitError = 1

// exitCodes is in the order of precedence. 2 is left out, because a Go panic exits with it.
var exitCodes = []struct {
	outcome tracker.Outcome
	code    int
}{
	{tracker.Interrupted, 130}, {tracker.Error, exitError}, {tracker.Failed, 3},
	{tracker.Superseded, 5}, {tracker.TimedOut, 4}, {tracker.Progressing, 4},
}

// exitCode is 0 only if every outcome is Available.
func exitCode(outcomes []tracker.Outcome) int {
	for _, e := range exitCodes {
		if slices.Contains(outcomes, e.outcome) {
			return e.code
		}
	}
	if slices.ContainsFunc(outcomes, func(o tracker.Outcome) bool { return o != tracker.Available }) {
		return exitError
	}
	return 0
}

// finish gives a result to whatever has none, has the view say the last word, and returns the exit code.
func (c *command) finish(ctx context.Context, err error) int {
	ending := output.Ending{Summary: c.summary}
	var outcomes []tracker.Outcome
	if err != nil {
		var cut tracker.Result
		cut, ending.Err = c.resultOf(err)
		outcomes = append(outcomes, cut.Outcome)
		if len(ending.Results) == 0 {
			ending.Results = report.Results{{}}
		}
		for i, r := range ending.Results {
			if r.Outcome == "" {
				cut.Kind, cut.Namespace, cut.Name = r.Kind, r.Namespace, r.Name
				ending.Results[i].Result = cut
			}
		}
	}
	for _, r := range ending.Results {
		outcomes = append(outcomes, r.Outcome)
	}
	if ending.Interrupted {
		outcomes = append(outcomes, tracker.Interrupted)
	}
	ending.ExitCode = exitCode(outcomes)
	if signal, ok := errors.AsType[Signal](context.Cause(ctx)); ok && slices.Contains(outcomes, tracker.Interrupted) {
		ending.ExitCode = 128 + int(signal)
	}
	err = c.view.Finish(ending)
	if err != nil && !errors.Is(err, syscall.EPIPE) { // a reader such as head may leave early
		_ = output.Lines(c.ErrOut, "✗ Error: the output could not be written: "+err.Error()) // nothing more can be done
		return max(ending.ExitCode, exitError)
	}
	return ending.ExitCode
}

// resultOf returns the result of the waits that an error kept from beginning and, unless that was a signal or a timeout,
// the error to show.
func (c *command) resultOf(err error) (tracker.Result, *cmderror.Error) {
	elapsed := c.now().Sub(c.start)
	switch {
	case errors.Is(err, context.Canceled):
		return tracker.Result{Elapsed: elapsed, Outcome: tracker.Interrupted, Message: "stopped by a signal, or from the keyboard"}, nil
	case errors.Is(err, context.DeadlineExceeded):
		timeout := waiter.TimeoutOf(err)
		return tracker.Result{Elapsed: elapsed, Outcome: tracker.TimedOut, Reason: timeout.Reason, Message: timeout.Message}, nil
	}
	shown := cmderror.From(err, status.Usage)
	if shown.Kubectl != "" {
		shown.Next += strings.TrimRight(": kubectl "+shown.Kubectl+" "+c.kubectlFlags(), " ")
	}
	return tracker.Result{Elapsed: elapsed, Outcome: tracker.Error, Reason: shown.Reason, Message: shown.Message, Next: shown.Next}, shown
}
