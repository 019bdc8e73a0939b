package tracker

import (
	"example.com/kubectl-seldon/internal/traffic/judge"
	"example.com/kubectl-seldon/pkg/status"
)

// A TrafficGate says what callers' requests mean for one wait. Traces store these values.
type TrafficGate string

// The gates. With none, callers are not counted.
const (
	// TrafficWatched fails on evidence against the new pods, and passes without any.
	TrafficWatched TrafficGate = "watched"
	// TrafficSampled also needs the callers to have been counted for a few seconds, however few they are.
	TrafficSampled TrafficGate = "sampled"
	// TrafficRequired also needs enough requests to pass.
	TrafficRequired TrafficGate = "required"
)

// evaluate returns the Report, with the problems that callers have.
func (t *Tracker) evaluate(s status.Snapshot) status.Report {
	report := t.evaluator.Evaluate(s)
	if s.Traffic != nil && s.Traffic.Fault != "" {
		report.Notes = append(report.Notes, s.Traffic.Fault)
	}
	problems := t.trafficProblems(s)
	report.Problems = append(report.Problems, problems...)
	switch {
	case !report.Available:
	case len(problems) > 0:
		report.Available, report.Awaiting, report.Message = false, problems[0].Reason, problems[0].Message
	case t.oneShot && t.options.Traffic != nil && s.Traffic != nil && s.Traffic.Fault != "": // a wait tries again
		report.Available, report.Awaiting, report.Message = false, status.Unreachable, s.Traffic.Fault
	}
	return report
}

func (t *Tracker) trafficProblems(s status.Snapshot) []status.Problem {
	switch {
	case t.options.Traffic == nil:
		return nil
	case t.oneShot || t.options.Endless:
		return t.options.Traffic.PresentProblems(s.Traffic)
	}
	return t.options.Traffic.Problems(s.Traffic)
}

// awaitsTraffic is for a rollout that would pass otherwise. It keeps the wait open, or ends it, if too few requests have
// been counted, and reports whether it has. Callers get the debounce to make up the number, if --stable-for was shorter.
func (t *Tracker) awaitsTraffic(u *Update) bool {
	isGated := t.target.Traffic == TrafficRequired || t.target.Traffic == TrafficSampled
	if !isGated || t.options.Traffic == nil || t.hasEnoughTraffic(u) {
		return false
	}
	patience := t.options.Debounce
	if t.target.Traffic == TrafficSampled {
		patience += judge.ShortSample
	}
	if until := t.stable.since.Add(patience); u.Time.Before(until) {
		u.Reason, u.Message = status.NoTraffic, u.Message+"; waiting for callers' requests"
		t.decideAt(u, until)
		return true
	}
	t.endWithoutTraffic(u)
	return true
}

func (t *Tracker) hasEnoughTraffic(u *Update) bool {
	traffic := u.Report.Traffic
	enough := traffic != nil && traffic.Fault == ""
	if t.target.Traffic == TrafficSampled {
		enough = enough && traffic.Duration >= judge.ShortSample
	} else {
		enough = enough && t.options.Traffic.Shortfall(traffic) == ""
	}
	t.unread.set(t.unread.holds && !enough, t.watched)
	return enough
}

// endWithoutTraffic ends a wait whose time is up. Counters that cannot be read get the debounce first.
func (t *Tracker) endWithoutTraffic(u *Update) {
	traffic := u.Report.Traffic
	if traffic != nil && traffic.Fault == "" {
		t.end(u, TimedOut, status.NoTraffic, t.options.Traffic.Shortfall(traffic), nil)
		u.Result.Next = "allow more time, or lower --min-requests. A caller that holds its connection never moves to a new pod"
		return
	}
	u.Reason, u.Message = status.Unreachable, "the executors' metrics have not been read yet"
	if traffic != nil {
		u.Message = traffic.Fault
	}
	t.unread.set(true, t.watched)
	if t.lasted(u, t.unread, t.options.Debounce, true) {
		t.end(u, TimedOut, u.Reason, u.Message, nil)
	}
}
