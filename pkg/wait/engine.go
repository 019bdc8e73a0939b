package wait

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/pkg/status"
)

// Abort ends the wait from outside: as Interrupted if the cause is context.Canceled, as TimedOut if it is
// context.DeadlineExceeded, and else as Failed, because the problem that was due could not be fixed.
//
// Deprecated: it is for the loop behind [For]. Use [Tracker.Stop].
func (t *Tracker) Abort(now time.Time, cause error) Update {
	switch {
	case errors.Is(cause, context.Canceled):
		return t.Stop(now, Interrupted)
	case errors.Is(cause, context.DeadlineExceeded), t.last.Result != nil:
		return t.Stop(now, TimedOut)
	}
	u := t.advance(now)
	problem := likeliest(u.Problems)
	if due := u.State().Due; len(due) > 0 {
		problem = &due[0]
	}
	reason := u.Reason
	if problem != nil {
		reason = problem.Reason
	}
	t.end(&u, Failed, reason, cause.Error(), problem)
	t.last = u
	return u
}

// State returns what the loop behind [For] acts on.
//
// Deprecated: the Update's fields have the same.
func (u Update) State() engine.State {
	state := engine.State{Wake: u.Wake, Decides: u.Decides, Gone: u.Gone, Report: u.Report}
	state.Heartbeat = slices.ContainsFunc(u.Transitions, func(t Transition) bool { return t.Kind == Heartbeat })
	for _, p := range u.Problems {
		if p.Due {
			state.Due = append(state.Due, p.Problem)
		}
	}
	if r := u.Result; r != nil {
		state.Ended, state.Passed = true, r.Outcome == Available
		if r.Outcome != Interrupted {
			state.Cause = r.Problem
		}
	}
	return state
}

// WithLogs returns a copy in which each problem has the log lines that logs returns for it.
//
// Deprecated: it is for the loop behind [For], whose Updates have their logs already.
func (u Update) WithLogs(logs func(status.Problem) []string) Update {
	u.Problems = slices.Clone(u.Problems)
	for i := range u.Problems {
		u.Problems[i].Logs = logs(u.Problems[i].Problem)
	}
	if u.Result != nil && u.Result.Problem != nil {
		result, problem := *u.Result, *u.Result.Problem
		problem.Logs = logs(problem)
		result.Problem, u.Result = &problem, &result
	}
	return u
}
