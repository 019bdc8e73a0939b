package tracker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

const (
	maxChangesShown = 8
	slowAfter       = 5 * time.Second
)

// A timeline reports each transition once, and knows when a wait last made progress.
type timeline struct {
	// reported and reached are the lines and the states so far. Progress is a state that is new,
	// so that a crash loop or a looping operator, which only repeat theirs, make none.
	reported, reached map[string]bool
	progressed        time.Time
	nextHeartbeat     time.Time
	reconciled, down  bool

	// activity is the last message, and activityBegan when it was first given.
	activity      string
	activityBegan time.Time

	state, failure string
	flips          []Flip
}

func newTimeline(start time.Time) timeline {
	return timeline{
		reported:      map[string]bool{},
		reached:       map[string]bool{},
		progressed:    start,
		nextHeartbeat: start.Add(heartbeatInterval),
	}
}

func (u *Update) add(kind TransitionKind, reason status.Reason, message string) {
	u.record(Transition{Kind: kind, Reason: reason, Message: message})
}

func (u *Update) record(t Transition) {
	t.Elapsed = u.Elapsed
	u.Transitions = append(u.Transitions, t)
}

func (l *timeline) once(u *Update, kind TransitionKind, reason status.Reason, message string) {
	l.recordOnce(u, Transition{Kind: kind, Reason: reason, Message: message})
}

func (l *timeline) recordOnce(u *Update, t Transition) {
	if !l.reported[t.Message] {
		l.reported[t.Message] = true
		u.record(t)
	}
}

// begin starts on a spec.
func (l *timeline) begin(u *Update) {
	clear(l.reported)
	clear(l.reached)
	for i, change := range u.Changes {
		if i == maxChangesShown {
			u.add(SpecChanged, "", "and "+words.Count(len(u.Changes)-i, "more change"))
			break
		}
		u.record(Transition{Kind: SpecChanged, Message: change.String(), Change: change})
	}
}

// reopen starts again on a wait that had ended.
func (l *timeline) reopen(now time.Time) {
	clear(l.reported)
	clear(l.reached)
	l.progressed, l.nextHeartbeat = now, now.Add(heartbeatInterval)
}

func (l *timeline) reach(u *Update, state string) {
	if !l.reached[state] {
		l.reached[state], l.progressed = true, u.Time
	}
}

func (l *timeline) progress(u *Update) {
	if u.Outcome == Progressing {
		step := strings.TrimSuffix(u.Message, ": "+u.Report.Activity)
		l.recordOnce(u, Transition{Kind: Progressed, Reason: u.Reason, Message: step, Minor: isRoutine(u)})
		if u.Reason == status.NotPredicted && u.Report.Activity != "" {
			l.countRequests(u)
		} else {
			l.slowActivity(u)
		}
	} else if u.Result == nil { // a dashboard goes on, and may see the same again
		if verdict := string(u.Outcome) + ": " + u.Message; !l.reported[verdict] {
			clear(l.reported)
			clear(l.reached)
			l.once(u, Progressed, u.Reason, verdict)
		}
		return
	}
	l.reconciled = l.reconciled || u.Reason != status.NotApplied && u.Reason != status.NotReconciled
	l.reach(u, fmt.Sprint(u.Reason, u.Report.Counts, len(u.Report.Drift)))
	for _, d := range u.Report.Deployments {
		for _, rs := range d.ReplicaSets {
			for _, pod := range rs.Pods {
				l.reach(u, rs.Name+pod.State)
			}
		}
	}
}

// countRequests takes each answer for progress, and tells of that now and then.
func (l *timeline) countRequests(u *Update) {
	l.reach(u, u.Message)
	if u.Time.Sub(l.activityBegan) >= slowAfter {
		l.activityBegan = u.Time
		l.once(u, Progressed, u.Reason, u.Message)
	}
}

// isRoutine reports whether what is awaited usually takes only a moment.
func isRoutine(u *Update) bool {
	if u.Reason == status.PodsNotReady {
		return slices.ContainsFunc(u.Report.Deployments, func(d status.Deployment) bool {
			return d.CarriesSpec && d.Kind == "" && !slices.ContainsFunc(d.ReplicaSets, func(rs status.ReplicaSet) bool { return rs.Current })
		})
	}
	return u.Reason == status.NotReconciled || u.Reason == status.StalePods || u.Reason == status.OperatorNotReady
}

// slowActivity adds what a pod is doing, or repeats a routine step, once that has taken a while. So a quick start stays one line.
func (l *timeline) slowActivity(u *Update) {
	if u.Message != l.activity {
		l.activity, l.activityBegan = u.Message, u.Time
	}
	t, key := Transition{Kind: Progressed, Reason: u.Reason, Message: u.Message}, u.Message
	switch {
	case u.Report.Activity != "": // between two tries, the problem's own line has said it all
		t.Minor = len(u.Report.Problems) > 0 && !u.Report.Problems[0].Tries.UnderWay
	case isRoutine(u):
		t.Kind, key = Delayed, string(Delayed)+key
	default:
		return
	}
	switch due := l.activityBegan.Add(slowAfter); {
	case l.reported[key]:
	case u.Time.Before(due):
		u.wakeBy(due)
	default:
		l.reported[key] = true
		u.record(t)
	}
}

// outage tells when one begins and ends.
func (l *timeline) outage(u *Update) {
	switch down := u.Report.NotServing; {
	case down && !l.down:
		l.down = true
		u.add(ServingChanged, "", describe.NotServing)
	case !down && l.down && len(describe.Serving(u.Report)) > 0:
		l.down = false
		u.add(ServingChanged, "", "a pod is serving again")
	}
}

func (l *timeline) operator(u *Update) {
	operator, counts := u.Report.Operator, u.Report.Counts
	if operator.State == sdep.StateFailed {
		l.failure = operator.Description // reported as a problem
	}
	if operator.State == l.state {
		return
	}
	l.state = operator.State
	if operator.State == "" || operator.State == sdep.StateFailed || u.Report.Available {
		return
	}
	message := "the operator says " + operator.State
	if operator.State == sdep.StateAvailable && counts.Old > 0 {
		message += ", but " + words.OldPods(counts.Old, counts.Updated)
	}
	l.recordOnce(u, Transition{Kind: StateChanged, Message: message, Minor: true})
}

func (l *timeline) problem(u *Update, p status.Problem, outlook string) {
	message := p.Message
	if len(p.Details) > 0 {
		message += ": " + p.Details[0]
	}
	// Each pod words the same problem with its own name, and each restart with another count.
	key := p.Key + p.Message
	if p.Reason == status.OperatorError {
		key += u.Report.Operator.Description
	}
	if l.reported[key] {
		return
	}
	l.reported[key] = true
	if outlook != "" {
		message += " (" + outlook + ")"
	}
	// The operator retries these by itself, and the flip is reported when it has.
	routine := p.Reason == status.OperatorError && p.Patience == status.Never
	u.record(Transition{Kind: ProblemFound, Reason: p.Reason, Message: message, Minor: routine})
}

// cleared is no good news if another problem of the same Deployment has taken this one's place.
func (l *timeline) cleared(u *Update, p status.Problem) {
	replaced := slices.ContainsFunc(u.Report.Problems, func(other status.Problem) bool { return other.Deployment == p.Deployment })
	l.recordOnce(u, Transition{Kind: ProblemCleared, Reason: p.Reason, Message: "cleared: " + p.Message, Minor: replaced})
}

func (l *timeline) connection(u *Update, was, is string) {
	switch {
	case was == "" && is != "":
		u.add(ConnectionChanged, status.Unreachable, is+"; the wait is paused until the connection is back")
	case was != "" && is == "":
		u.add(ConnectionChanged, "", "the API server answers again")
	}
}

func (l *timeline) connectionNote(u *Update, note string) {
	if note != "" {
		l.once(u, ConnectionChanged, "", note)
	}
}

// heartbeat adds one if it is due, and returns when the next is.
func (l *timeline) heartbeat(u *Update) time.Time {
	if !u.Time.Before(l.nextHeartbeat) {
		u.add(Heartbeat, u.Reason, fmt.Sprintf("still waiting after %s: %s", words.Duration(u.Elapsed), u.Message))
		l.reported[string(Delayed)+u.Message] = true
		l.nextHeartbeat = l.nextHeartbeat.Add((u.Time.Sub(l.nextHeartbeat)/heartbeatInterval + 1) * heartbeatInterval)
	}
	return l.nextHeartbeat
}
