package tracker

import (
	"cmp"
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

const (
	heartbeatInterval = 30 * time.Second
	// goneAfter is how long a dashboard shows that a model was deleted.
	goneAfter = 5 * time.Second
)

// A Tracker follows one wait. It reads no clock: the caller brings the time with each
// Snapshot, so that a recording gives the same Result. It is not safe for concurrent use.
type Tracker struct {
	target  trackedTarget
	options Options
	start   time.Time

	// evaluator is that of the spec which the timers below are about.
	evaluator   *status.Evaluator
	specArrived time.Time
	// clockOffset turns the time of an Update into that of the cluster's timestamps.
	clockOffset time.Duration
	// oneShot is set for a verdict on a single Snapshot.
	oneShot  bool
	timeline timeline
	// last is the previous Update. Between two calls of Observe, the cluster is taken to be unchanged.
	last Update
	// watched is the clock of debounces: it stands still during an outage.
	watched time.Duration
	// specBegan is when, by that clock, the wait began on this spec.
	specBegan time.Duration

	problems map[string]*episode
	// These are when, by that clock, each condition began. Settling is that time alone will settle Report.Unproven.
	settling, silent, refusing, gone since
	// canary is since when the canaries have served, and unjudged since when their counters could not be read.
	canary, unjudged since
	// unread is since when callers' counts have been lacking at the end of the wait.
	unread      since
	stable      stability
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

// New starts a wait. Before is the cluster as it was just before the write
// that Target.Applied answers; if it is nil, the first Snapshot stands in for it.
func New(target Target, before *status.Snapshot, start time.Time, o Options) *Tracker {
	o.RequirePredictions = o.RequirePredictions || target.Predict != nil
	t := &Tracker{options: o.withDefaults(), start: start, problems: map[string]*episode{}}
	t.target = trackedTarget{Target: target, options: o.Options, before: before, start: start}
	t.timeline = newTimeline(start)
	t.last = Update{Kind: target.Kind, Namespace: target.Namespace, Name: target.Name, Time: start, Outcome: Progressing,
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
	t.timeline.connectionNote(&u, s.ConnectionNote)
	u.Outage, t.clockOffset = s.Outage, s.ClockOffset
	if u.Outage != "" {
		u.Outcome, u.Reason, u.Message = Progressing, status.Unreachable, u.Outage
		u.Problems = paused(u.Problems)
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

// Fail ends the wait from outside, because the problem that was due could not be fixed.
func (t *Tracker) Fail(now time.Time, cause error) Update {
	if t.last.Result != nil {
		return t.last
	}
	u := t.advance(now)
	problem := likeliest(u.Problems)
	if due := u.DueProblems(); len(due) > 0 {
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

// advance moves the clocks on, and starts the next Update from the last.
func (t *Tracker) advance(now time.Time) Update {
	u := t.last
	passed := max(now.Sub(u.Time), 0)
	if u.Outage != "" {
		t.unreachable += passed
	} else {
		t.watched += passed
	}
	if t.stable.holds() && u.Outage == "" { // being stable is not being stalled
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
	if decides {
		t.decideAt(u, when)
	}
	return false
}

// decideAt asks to be woken, with a fresh Snapshot, when time alone would end the wait.
func (t *Tracker) decideAt(u *Update, when time.Time) {
	u.wakeBy(when)
	if !t.options.Endless && (u.Decides.IsZero() || when.Before(u.Decides)) {
		u.Decides = when
	}
}

func (t *Tracker) beginSpec(u *Update) {
	t.evaluator, t.specArrived = t.target.evaluator, u.Time
	u.Changes, u.Warnings = t.evaluator.Changes(), nil
	t.problems, t.settling, t.silent, t.stable = map[string]*episode{}, since{}, since{}, stability{}
	t.specBegan = t.watched
	t.timeline.begin(u)
}

func (t *Tracker) reportMissingSpec(u *Update, state targetState) {
	t.stable = stability{}
	if state.outcome != Progressing && !t.options.Endless {
		t.end(u, state.outcome, state.reason, state.message, nil)
		u.Result.SupersededBy, u.Result.SupersededChanges = state.manager, state.changes
		return
	}
	u.Outcome, u.Reason, u.Message, u.Report, u.Problems = state.outcome, state.reason, state.message, status.Report{}, nil
	if state.wasThere {
		u.Outcome, u.Reason, u.Warnings = Superseded, status.Deleted, nil
	} else if state.outcome != Superseded {
		u.Outcome, u.Reason = Progressing, status.NotApplied
		u.Report.Next = "check that the tool that applies this manifest has done so, in this namespace"
	}
	t.timeline.progress(u)
}

func (t *Tracker) judge(u *Update, s status.Snapshot) {
	state := t.target.observe(s)
	if t.evaluator != t.target.evaluator {
		t.beginSpec(u)
	}
	t.gone.set(t.options.Endless && state != nil && state.wasThere && s.SeldonDeployment == nil, t.watched)
	u.Gone = t.lasted(u, t.gone, goneAfter, false)
	if state != nil {
		t.reportMissingSpec(u, *state)
		return
	}
	if len(t.target.Canaries) > 0 {
		t.judgeCanaries(u, s)
		return
	}
	u.Report = t.evaluate(s)
	operator, unproven := u.Report.Operator, len(u.Report.Unproven) > 0
	t.settling.set(operator.Reacted || unproven && operator.Doubt == "", t.watched)
	if unproven && t.lasted(u, t.settling, t.options.Debounce, true) {
		t.evaluator.AcceptUnproven()
		u.Report = t.evaluate(s)
	}
	t.explainUnseen(u)
	u.Report.Notes = append(u.Report.Notes, t.target.notes()...)
	u.Outcome, u.Reason, u.Message = Progressing, u.Report.Awaiting, u.Report.Message
	t.sawOldPods = t.sawOldPods || u.Report.Counts.Old > 0
	t.timeline.operator(u)
	t.timeline.outage(u)
	failure := cmp.Or(t.weighProblems(u, s), t.weighWarnings(u))
	stable := t.isStable(u, s)
	switch {
	case failure != nil:
		t.end(u, Failed, failure.Reason, failure.Message, failure)
	case u.Report.Available && u.Report.UnreadableShift != "" && t.refusesUnreadableShift():
		t.refuseShift(u)
	case t.cannotAsk(u):
	case u.Report.Available && t.awaitsOperator(u):
	case stable && t.awaitsTraffic(u):
	case stable:
		t.end(u, Available, "", t.success(u), nil)
	}
	t.timeline.progress(u)
}

func (t *Tracker) success(u *Update) string {
	if t.target.Applied == nil || t.evaluator.Changed() {
		return u.Message
	}
	if t.target.Kind == kube.Job {
		return "unchanged; " + u.Message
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
	if t.stable.holds() && u.Outage == "" {
		limits = limits[:1]
	}
	for _, l := range limits {
		if l.limit == 0 {
			continue
		}
		if deadline := l.from.Add(l.limit); u.Time.Before(deadline) {
			t.decideAt(u, deadline)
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
		Kind: u.Kind, Namespace: u.Namespace, Name: u.Name, Outcome: outcome, Reason: reason, Message: message,
		Applied: t.target.Applied != nil, Changes: u.Changes, Problem: problem, Report: u.Report,
		Flips: t.timeline.flips, Warnings: u.Warnings,
		Elapsed: u.Elapsed, Unreachable: t.unreachable, Reconciling: t.reconciling,
	}
	r.Changed = r.Applied && t.target.changed()
	switch {
	case problem != nil:
		r.Next = problem.Next
	case (outcome == TimedOut || outcome == Progressing) && reason != status.Unreachable:
		r.Next = u.Report.Next
	}
	// A timeout may come before a silence has lasted long enough for its warning, and needs the diagnosis all the same.
	silence := u.Report.Operator.Silence
	if outcome == TimedOut && silence != "" &&
		!slices.ContainsFunc(r.Warnings, func(w status.Warning) bool { return w.Reason == status.OperatorSilent }) {
		r.Warnings = append(slices.Clip(r.Warnings), status.Warning{Reason: status.OperatorSilent, Message: silence})
	}
	u.Result, u.Wake, u.Decides = r, time.Time{}, time.Time{}
}
