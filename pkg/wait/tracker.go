package wait

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

const heartbeatInterval = 30 * time.Second

// A Tracker follows one wait. It reads no clock: the caller brings the time with each
// Snapshot, so that a recording gives the same Result. It is not safe for concurrent use.
type Tracker struct {
	target  Target
	options Options
	start   time.Time

	aim      aim
	timeline timeline
	// last is the previous Update. Between two calls of Observe, the world is taken to have stayed as it says.
	last Update
	// watched is the clock of debounces: it stands still during an outage.
	watched time.Duration

	problems map[string]*episode
	// reacted, silent and stable are when, by that clock, each condition began.
	reacted, silent, stable since
	// restarts is the pods' total as Available began to hold.
	restarts    int32
	sawOldPods  bool
	unreachable time.Duration
	reconciling time.Duration
}

// since is the start of a condition, if it holds.
type since struct {
	holds bool
	at    time.Duration
}

func (s *since) set(holds bool, now time.Duration) {
	if holds != s.holds {
		*s = since{holds, now}
	}
}

// NewTracker starts a wait. Before is the cluster as it was just before the write
// that Target.Applied answers; if it is nil, the first Snapshot stands in for it.
func NewTracker(target Target, before *status.Snapshot, start time.Time, o Options) *Tracker {
	t := &Tracker{target: target, options: o.withDefaults(), start: start, problems: map[string]*episode{}}
	t.aim = aim{Target: target, options: o.Options, before: before}
	t.timeline = newTimeline(start)
	t.last = Update{Namespace: target.Namespace, Name: target.Name, Time: start, Outcome: Progressing,
		Reason: status.Unreachable, Message: "the cluster has not been read yet"}
	return t
}

// Observe takes the next Snapshot, or the same one again at Update.Wake. Once
// an Update has a Result, it returns that Update, without its Transitions.
func (t *Tracker) Observe(now time.Time, s status.Snapshot) Update {
	if t.last.Result != nil {
		return t.last
	}
	u := t.advance(now)
	t.timeline.connection(&u, t.last.Outage, s.Outage)
	if u.Outage = s.Outage; u.Outage != "" {
		u.Outcome, u.Reason, u.Message = Progressing, status.Unreachable, u.Outage
		u.Problems = paused(u.Problems)
		t.stable.set(false, t.watched)
	} else {
		t.judge(&u, s)
	}
	if u.Result == nil && !t.options.Endless {
		t.checkTimeouts(&u)
	}
	if u.Result == nil && !t.options.Endless {
		u.wakeBy(t.timeline.heartbeat(&u))
	}
	t.last = u
	t.last.Transitions = nil
	return u
}

// Stop ends the wait from outside, as Interrupted, or as TimedOut or an Error that the caller knows of.
func (t *Tracker) Stop(now time.Time, outcome Outcome) Update {
	if t.last.Result == nil {
		u := t.advance(now)
		t.options.Endless = false
		t.end(&u, outcome, u.Reason, u.Message, likeliest(u.Problems))
		t.last = u
	}
	return t.last
}

// advance moves the clocks on, and starts the next Update from the last.
func (t *Tracker) advance(now time.Time) Update {
	u := t.last
	passed := max(now.Sub(u.Time), 0)
	if u.Outage != "" {
		t.unreachable += passed
	} else {
		t.watched += passed
	}
	if t.stable.holds { // being stable is not being stalled
		t.timeline.progressed = t.timeline.progressed.Add(passed)
	}
	if u.Reason == status.NotApplied || u.Reason == status.NotReconciled && !t.timeline.reconciled {
		t.reconciling += passed
	}
	u.Time, u.Wake, u.Decides = u.Time.Add(passed), time.Time{}, time.Time{}
	u.Elapsed = u.Time.Sub(t.start)
	return u
}

func (u *Update) wakeBy(when time.Time) {
	if !when.IsZero() && (u.Wake.IsZero() || when.Before(u.Wake)) {
		u.Wake = when
	}
}

// lasted reports whether a condition has held for long enough. If not, it asks to be woken when it will have.
func (t *Tracker) lasted(u *Update, s since, long time.Duration, decides bool) bool {
	left := s.at + long - t.watched
	if !s.holds || left <= 0 {
		return s.holds
	}
	when := u.Time.Add(left)
	u.wakeBy(when)
	if decides && !t.options.Endless && (u.Decides.IsZero() || when.Before(u.Decides)) {
		u.Decides = when
	}
	return false
}

func (t *Tracker) judge(u *Update, s status.Snapshot) {
	switch turn := t.aim.follow(s); {
	case turn.outcome == Progressing || turn.outcome != "" && t.options.Endless:
		u.Outcome, u.Reason, u.Message, u.Report, u.Problems = Progressing, status.NotApplied, turn.message, status.Report{}, nil
		u.Report.Next = "check that the tool that applies this manifest has done so, in this namespace"
		t.timeline.progress(u)
		return
	case turn.outcome != "":
		t.end(u, turn.outcome, turn.reason, turn.message, nil)
		return
	case turn.began:
		u.Changes, u.Warnings = t.aim.evaluator.Changes(), nil
		t.problems, t.reacted, t.silent, t.stable = map[string]*episode{}, since{}, since{}, since{}
		t.timeline.begin(u)
	}
	u.Report = t.aim.evaluator.Evaluate(s)
	t.reacted.set(u.Report.Operator.Reacted, t.watched)
	if len(u.Report.Unproven) > 0 && t.lasted(u, t.reacted, t.options.Debounce, true) {
		t.aim.evaluator.AcceptUnproven()
		u.Report = t.aim.evaluator.Evaluate(s)
	}
	u.Outcome, u.Reason, u.Message = Progressing, u.Report.Awaiting, u.Report.Message
	t.sawOldPods = t.sawOldPods || u.Report.Counts.Old > 0
	t.timeline.operator(u)
	failure := cmp.Or(t.weighProblems(u), t.weighWarnings(u))
	switch {
	case failure != nil:
		t.end(u, Failed, failure.Reason, failure.Message, failure)
	case t.holds(u):
		t.end(u, Available, "", t.success(u), nil)
	}
	t.timeline.progress(u)
}

// holds reports whether Available has held for as long as was asked.
func (t *Tracker) holds(u *Update) bool {
	var restarts int32
	for _, d := range u.Report.Deployments {
		for _, rs := range d.ReplicaSets {
			for _, pod := range rs.Pods {
				restarts += pod.Restarts
			}
		}
	}
	// A container can restart, and be ready again, between two looks.
	t.stable.set(u.Report.Available && restarts <= t.restarts, t.watched)
	t.stable.set(u.Report.Available, t.watched)
	t.restarts = restarts
	if t.lasted(u, t.stable, t.options.StableFor, true) {
		return true
	}
	if u.Report.Available {
		u.Reason, u.Message = status.NotStable, fmt.Sprintf("%s; that must hold for %s", u.Message, words.Duration(t.options.StableFor))
	}
	return false
}

func (t *Tracker) success(u *Update) string {
	if t.target.Applied == nil || t.aim.evaluator.Changed() {
		return u.Message
	}
	if t.sawOldPods {
		return "unchanged, and its earlier rollout has finished; " + u.Message
	}
	return "unchanged, no pods replaced; " + u.Message
}

func (t *Tracker) checkTimeouts(u *Update) {
	limits := []struct {
		from  time.Time
		limit time.Duration
		why   string
	}{
		{t.start, t.options.Timeout, ""},
		{t.timeline.progressed, t.options.StallTimeout, "no progress for " + words.Duration(t.options.StallTimeout) + "; "},
	}
	if t.stable.holds {
		limits = limits[:1]
	}
	for _, l := range limits {
		if l.limit == 0 {
			continue
		}
		if deadline := l.from.Add(l.limit); u.Time.Before(deadline) {
			u.wakeBy(deadline)
			continue
		}
		t.end(u, TimedOut, u.Reason, l.why+u.Message, likeliest(u.Problems))
		return
	}
}

func (t *Tracker) end(u *Update, outcome Outcome, reason status.Reason, message string, problem *status.Problem) {
	u.Outcome, u.Reason, u.Message = outcome, reason, message
	if t.options.Endless {
		return
	}
	r := &Result{
		Namespace: u.Namespace, Name: u.Name, Outcome: outcome, Reason: reason, Message: message,
		Applied: t.target.Applied != nil, Changes: u.Changes, Problem: problem, Report: u.Report,
		Flips: t.timeline.flips, Warnings: u.Warnings,
		Elapsed: u.Elapsed, Unreachable: t.unreachable, Reconciling: t.reconciling,
	}
	r.Changed = r.Applied && t.aim.changed()
	switch {
	case problem != nil:
		r.Next = problem.Next
	case (outcome == TimedOut || outcome == Progressing) && reason != status.Unreachable:
		r.Next = u.Report.Next
	}
	// A timeout may come before a silence has lasted long enough for its warning, and needs the diagnosis all the same.
	silence := u.Report.Operator.Silence
	if outcome == TimedOut && silence != "" && !slices.ContainsFunc(r.Warnings, func(w status.Warning) bool { return w.Reason == status.OperatorSilent }) {
		r.Warnings = append(slices.Clip(r.Warnings), status.Warning{Reason: status.OperatorSilent, Message: silence})
	}
	u.Result, u.Wake, u.Decides = r, time.Time{}, time.Time{}
}
