package tracker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// shortestGap is the least that is allowed for the cluster's next try.
const shortestGap = 15 * time.Second

// An episode is one problem for as long as it lasts. Its times are by the Tracker's clock of debounces.
type episode struct {
	problem status.Problem
	// began and seen are when it was first and last seen, and counting since when it has been of a kind that ends a wait.
	began, seen time.Duration
	counting    since
	// lastTry is the newest failed try so far, and confirmed is set once one has come after the problem's patience.
	lastTry   time.Time
	confirmed bool
}

// weighProblems runs the problems' timers, and returns the first problem whose time is up.
func (t *Tracker) weighProblems(u *Update, s status.Snapshot) (failure *status.Problem) {
	u.Problems = nil
	ended := maps.Clone(t.problems)
	failed := t.failedInOneLook(u, s)
	for _, p := range u.Report.Problems {
		delete(ended, p.Key)
		i := slices.IndexFunc(failed, func(other status.Problem) bool { return other.Key == p.Key })
		if i >= 0 {
			p = failed[i]
		}
		pending := t.weigh(u, p, i >= 0)
		if pending.Due && t.mayEnd(p) {
			failure = cmp.Or(failure, &pending.Problem)
		}
		u.Problems = append(u.Problems, pending)
	}
	for _, key := range slices.Sorted(maps.Keys(ended)) {
		t.clear(u, ended[key])
		delete(t.problems, key)
	}
	return failure
}

func (t *Tracker) mayEnd(p status.Problem) bool {
	return !t.options.NoFailFast && (p.Reason != status.SelectorImmutable || !t.options.Recreates)
}

func (t *Tracker) patience(p status.Problem) time.Duration {
	return time.Duration(p.Patience) * t.options.Debounce
}

// weigh runs one problem's timer. One that is overdue has failed whatever the timer says.
func (t *Tracker) weigh(u *Update, p status.Problem, overdue bool) Pending {
	e := t.problems[p.Key]
	if e == nil {
		e = &episode{problem: p, began: t.watched, seen: t.watched, lastTry: p.Tries.Last}
		t.problems[p.Key] = e
	}
	p = t.extend(e, p)
	pending := Pending{Problem: p, Lasted: t.watched - e.began}
	limit, limited := t.patience(p), true
	if p.Tries.Needed {
		patienceEnds := u.Time.Add(t.clockOffset + e.counting.at + limit - t.watched)
		limit, limited = limit+nextTryWithin(p.Tries, patienceEnds), p.Tries.LongestGap > 0
	}
	if overdue {
		pending.Due = true
	} else if e.counting.holds && !p.Tries.UnderWay {
		pending.Due = e.confirmed || limited && t.lasted(u, e.counting, limit, true)
		if limited && !pending.Due && t.mayEnd(p) {
			pending.Fails = u.Time.Add(e.counting.at + limit - t.watched)
		}
	}
	ends := t.mayEnd(p) && !t.options.Endless
	if !pending.Due || !ends { // otherwise the Result tells of it
		t.timeline.problem(u, p, t.outlook(u, pending, ends))
	}
	return pending
}

// extend brings an episode up to date, and returns its problem.
func (t *Tracker) extend(e *episode, p status.Problem) status.Problem {
	if e.problem.Tries.UnderWay {
		e.counting.at += t.watched - e.seen
	}
	if p.Vague && !e.problem.Vague { // a back-off hides the error behind it, and is the same problem
		tries := p.Tries
		tries.Needed, tries.LongestGap = e.problem.Tries.Needed, e.problem.Tries.LongestGap
		p = e.problem
		p.Tries = tries
	}
	e.problem, e.seen = p, t.watched
	e.counting.set(p.Patience != status.Never && !p.Tries.Past, t.watched)
	if p.Tries.Last.After(e.lastTry) {
		// The first failure often shows in an event well before it does in the pod's status.
		patience := t.patience(p)
		e.lastTry, e.confirmed = p.Tries.Last, t.watched-t.specBegan >= patience && p.Tries.Last.Sub(p.Tries.First) >= patience
	}
	e.confirmed = e.confirmed && e.counting.holds && p.Tries.Needed
	return p
}

// nextTryWithin bounds the wait for the first try after a time.
// Back-offs double, so it depends on how long the tries have been failing.
func nextTryWithin(tries status.Tries, after time.Time) time.Duration {
	failingFor := time.Duration(0)
	if !tries.First.IsZero() {
		failingFor = min(after.Sub(tries.First), tries.LongestGap)
	}
	return min(max(2*failingFor, shortestGap), tries.LongestGap)
}

// outlook says what will decide a problem, or is empty.
func (t *Tracker) outlook(u *Update, p Pending, ends bool) string {
	switch tries, now := p.Tries, u.Time.Add(t.clockOffset); {
	case p.Due && t.options.Endless:
		return ""
	case tries.UnderWay && tries.Past:
		return "this happened before the wait began, and a retry is under way"
	case tries.Past && tries.Next.After(now):
		return "this happened before the wait began; the next retry is due in about " + words.Duration(tries.Next.Sub(now).Round(time.Second))
	case tries.Past:
		return "this happened before the wait began, so the next retry decides"
	case !ends || p.Patience <= status.AtOnce:
		return ""
	case tries.Needed && tries.LongestGap > shortestGap && !p.Fails.IsZero():
		return "the wait fails if the next retry does, which is due within " + words.Duration(p.Fails.Sub(u.Time))
	}
	return "the wait fails if this lasts " + words.Duration(t.patience(p.Problem))
}

func (t *Tracker) clear(u *Update, e *episode) {
	length := t.watched - e.began
	if e.problem.Reason != status.OperatorError && e.problem.Reason != status.SelectorImmutable {
		t.timeline.cleared(u, e.problem)
		return
	}
	flip := Flip{At: max(u.Elapsed-length, 0), Length: length, Cause: cmp.Or(t.timeline.failure, e.problem.Message)}
	t.timeline.flips = append(t.timeline.flips, flip)
	u.add(Flipped, "", fmt.Sprintf("the operator reported Failed for %s, then recovered: %s", words.Duration(length), flip.Cause))
}

// weighWarnings collects the warnings, and returns the first that was asked to be a failure.
func (t *Tracker) weighWarnings(u *Update) (failure *status.Problem) {
	warnings := slices.Concat(u.Report.Warnings, restarting(u.Report, u.Time.Add(t.clockOffset)))
	failsOn := func(reason status.Reason) bool { return slices.Contains(t.options.FailOn, reason) }
	t.silent.set(u.Report.Operator.Silence != "", t.watched)
	if t.lasted(u, t.silent, t.options.Debounce, failsOn(status.OperatorSilent)) {
		warnings = append(warnings, status.Warning{Reason: status.OperatorSilent, Message: u.Report.Operator.Silence})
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
			failure = &status.Problem{Reason: w.Reason, Message: w.Message, Details: []string{"This warning is a failure because of --fail-on."}}
		}
	}
	return failure
}

// StandingWarnings returns those that a wait would give at its first look.
func StandingWarnings(s status.Snapshot, now time.Time, o status.Options) []status.Warning {
	report := status.Evaluate(s, o)
	return slices.Concat(report.Warnings, restarting(report, now.Add(s.ClockOffset)))
}

// recentCrash is for how long a pod's last crash counts as recent.
const recentCrash = 10 * time.Minute

// restarting warns of a pod that may only be between two crashes.
func restarting(report status.Report, now time.Time) []status.Warning {
	var all []status.Warning
	for _, d := range report.Deployments {
		crashed := func(pod status.Pod) bool { return pod.Ready && pod.Stale == "" && now.Sub(pod.LastCrash) < recentCrash }
		hasCrashedPod := func(rs status.ReplicaSet) bool { return slices.ContainsFunc(rs.Pods, crashed) }
		if d.CarriesSpec && slices.ContainsFunc(d.ReplicaSets, hasCrashedPod) {
			all = append(all, status.Warning{Reason: status.Restarting,
				Message: fmt.Sprintf("a pod of %s is Ready now, but has restarted several times in the last 10 minutes", d.Name)})
		}
	}
	return all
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
