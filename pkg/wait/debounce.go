package wait

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// An episode is one problem for as long as it lasts.
type episode struct {
	problem status.Problem
	// began is when it was first seen, and counting since when it has been of a kind that ends a wait.
	began    time.Duration
	counting since
}

// weighProblems runs the problems' timers, and returns the first problem whose time is up.
func (t *Tracker) weighProblems(u *Update) (failure *status.Problem) {
	u.Problems = nil
	ended := maps.Clone(t.problems)
	for _, p := range u.Report.Problems {
		delete(ended, p.Key)
		e := t.problems[p.Key]
		if e == nil {
			e = &episode{began: t.watched}
			t.problems[p.Key] = e
		} else if p.Vague && !e.problem.Vague {
			p = e.problem // a back-off hides the error behind it, and is the same problem
		}
		patience := time.Duration(p.Patience) * t.options.Debounce
		ends := !t.options.NoFailFast && (p.Reason != status.SelectorImmutable || !t.options.Recreates)
		if !p.Vague || e.problem.Key == "" {
			t.timeline.problem(u, p, patience, ends && !t.options.Endless)
		}
		e.problem = p
		e.counting.set(p.Patience != status.Never, t.watched)
		pending := Pending{Problem: p, Lasted: t.watched - e.began, Due: t.lasted(u, e.counting, patience, true)}
		if ends && pending.Due {
			failure = cmp.Or(failure, &p)
		} else if ends && e.counting.holds {
			pending.Fails = u.Time.Add(e.counting.at + patience - t.watched)
		}
		u.Problems = append(u.Problems, pending)
	}
	for _, key := range slices.Sorted(maps.Keys(ended)) {
		t.clear(u, ended[key])
		delete(t.problems, key)
	}
	return failure
}

func (t *Tracker) clear(u *Update, e *episode) {
	length := t.watched - e.began
	if e.problem.Reason != status.OperatorError && e.problem.Reason != status.SelectorImmutable {
		t.timeline.once(u, ProblemCleared, e.problem.Reason, "cleared: "+e.problem.Message)
		return
	}
	flip := Flip{At: max(u.Elapsed-length, 0), Length: length, Cause: cmp.Or(t.timeline.failure, e.problem.Message)}
	t.timeline.flips = append(t.timeline.flips, flip)
	u.add(Flipped, "", fmt.Sprintf("the operator's Failed cleared after %s (debounced): %s", words.Duration(length), flip.Cause))
}

// weighWarnings collects the warnings, and returns the first that was asked to be a failure.
func (t *Tracker) weighWarnings(u *Update) (failure *status.Problem) {
	warnings := u.Report.Warnings
	failsOn := func(reason status.Reason) bool { return slices.Contains(t.options.FailOn, reason) }
	t.silent.set(u.Report.Operator.Silence != "", t.watched)
	if t.lasted(u, t.silent, t.options.Debounce, failsOn(status.OperatorSilent)) {
		warnings = append(slices.Clip(warnings), status.Warning{Reason: status.OperatorSilent, Message: u.Report.Operator.Silence})
	}
	if t.options.Endless {
		u.Warnings = nil // a dashboard shows the present
	}
	for _, w := range warnings {
		if !slices.Contains(u.Warnings, w) {
			u.Warnings = append(slices.Clip(u.Warnings), w)
			t.timeline.once(u, Warned, w.Reason, w.Message)
		}
		if failsOn(w.Reason) && failure == nil {
			failure = &status.Problem{Reason: w.Reason, Message: w.Message, Details: []string{"This warning was asked to be a failure."}}
		}
	}
	return failure
}

// paused returns the problems with their countdowns stopped.
func paused(problems []Pending) []Pending {
	problems = slices.Clone(problems)
	for i := range problems {
		problems[i].Fails = time.Time{}
	}
	return problems
}

func likeliest(problems []Pending) *status.Problem {
	if len(problems) == 0 {
		return nil
	}
	p := problems[0].Problem
	return &p
}
