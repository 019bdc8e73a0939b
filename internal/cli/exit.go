package cli

import (
	"context"
	"errors"
	"slices"

	"example.com/kubectl-seldon/internal/joberr"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// ErrTerminated is the cause with which to cancel the context on SIGTERM.
var ErrTerminated = errors.New("terminated")

const exitCodesHelp = `Exit codes:
  0         Available
  1         Error: the job could not be done
  3         Failed
  4         TimedOut, or Progressing from a one-shot status
  5         Superseded: the SeldonDeployment was deleted, or someone else changed its spec
  130, 143  interrupted; the rollout goes on
With several SeldonDeployments, the code is the first that occurs of 1, 3, 5, 4.`

const (
	exitError      = 1
	exitTerminated = 143
)

// exitCodes is in the order of precedence. 2 is left out, because a Go panic exits with it.
var exitCodes = []struct {
	outcome wait.Outcome
	code    int
}{
	{wait.Interrupted, 130}, {wait.Error, exitError}, {wait.Failed, 3}, {wait.Superseded, 5}, {wait.TimedOut, 4}, {wait.Progressing, 4},
}

// exitCode is 0 only if every outcome is Available.
func exitCode(outcomes []wait.Outcome) int {
	for _, e := range exitCodes {
		if slices.Contains(outcomes, e.outcome) {
			return e.code
		}
	}
	if slices.ContainsFunc(outcomes, func(o wait.Outcome) bool { return o != wait.Available }) {
		return exitError
	}
	return 0
}

// expect notes SeldonDeployments that must have a result, however the command ends.
func (c *command) expect(keys ...store.Key) {
	for _, key := range keys {
		c.result(key)
	}
}

func (c *command) result(key store.Key) *output.Result {
	i := slices.IndexFunc(c.results, func(r output.Result) bool { return r.Namespace == key.Namespace && r.Name == key.Name })
	if i < 0 {
		i, c.results = len(c.results), append(c.results, output.Result{Result: wait.Result{Namespace: key.Namespace, Name: key.Name}})
	}
	return &c.results[i]
}

func (c *command) record(results ...wait.Result) {
	for _, r := range results {
		c.result(store.Key{Namespace: r.Namespace, Name: r.Name}).Result = r
	}
}

// finish gives a result to whatever has none, has the view say the last word, and returns the exit code.
func (c *command) finish(ctx context.Context, err error) int {
	var ending output.Ending
	var outcomes []wait.Outcome
	if err != nil {
		cut := wait.Result{Elapsed: c.now().Sub(c.start)}
		switch {
		case errors.Is(err, context.Canceled):
			cut.Outcome, cut.Message = wait.Interrupted, "stopped by a signal, or from the keyboard"
		case errors.Is(err, context.DeadlineExceeded):
			cut.Outcome, cut.Reason, cut.Message = wait.TimedOut, status.Unreachable, err.Error()
		default:
			ending.Err = joberr.From(err, status.Usage)
			cut.Outcome, cut.Reason, cut.Message, cut.Next = wait.Error, ending.Err.Reason, ending.Err.Message, ending.Err.Next
		}
		if outcomes = append(outcomes, cut.Outcome); len(c.results) == 0 {
			c.expect(store.Key{})
		}
		for i, r := range c.results {
			if cut.Namespace, cut.Name = r.Namespace, r.Name; r.Outcome == "" {
				c.results[i].Result = cut
			}
		}
	}
	for _, r := range c.results {
		if outcomes = append(outcomes, r.Outcome); r.Rollback != nil && r.Rollback.Outcome == wait.Interrupted {
			outcomes = append(outcomes, wait.Interrupted)
		}
	}
	ending.Results, ending.ExitCode = c.results, exitCode(outcomes)
	if slices.Contains(outcomes, wait.Interrupted) && errors.Is(context.Cause(ctx), ErrTerminated) {
		ending.ExitCode = exitTerminated
	}
	if err := c.view.Finish(ending); err != nil {
		_ = output.Lines(c.ErrOut, "✗ Error: the output could not be written: "+err.Error()) // nothing more can be done
		return max(ending.ExitCode, exitError)
	}
	return ending.ExitCode
}
