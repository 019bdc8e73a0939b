package tracker

import (
	"fmt"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/pkg/status"
)

// unseenUntil returns when the wait stops asking for a sign that the operator has read the last write, or zero if it asks for none.
func (t *Tracker) unseenUntil(operator status.Operator) time.Time {
	if operator.Unseen.IsZero() {
		return time.Time{}
	}
	from := operator.Unseen.Add(time.Second - t.clockOffset) // the API server rounds the time down
	if t.evaluator.Changed() {
		// This spec was seen to arrive, which shows how far the server's clock is from ours.
		from = t.specArrived.Add(time.Second + operator.Unseen.Sub(drift.SpecWrite(t.target.spec).Time))
	}
	if from.After(t.specArrived) {
		from = t.specArrived
	}
	if operator.Doubt == "" {
		return from.Add(t.options.Debounce)
	}
	// Once its event would have expired, a write that was read looks just like one that was not.
	return from.Add(max(drift.EventTTL, t.options.Debounce))
}

// awaitsOperator keeps a rollout that looks Available waiting while the operator may not have read the spec.
func (t *Tracker) awaitsOperator(u *Update) bool {
	operator := u.Report.Operator
	due := t.unseenUntil(operator)
	if !u.Time.Before(due) {
		return false
	}
	t.decideAt(u, due)
	u.Reason, u.Message = status.NotReconciled, "the pods match the spec, but the operator has not shown that it has read the last change"
	if operator.Doubt != "" {
		t.stable = stability{} // these may be the old pods, and the wait for the operator can stall
		u.Message += fmt.Sprintf(": %s (--ignore-field %s skips this check)", operator.Doubt, drift.ObservedPath)
		u.Report.Next = "check that the operator is running, or pass --ignore-field " + drift.ObservedPath
	}
	return true
}

// explainUnseen tells of a write that the operator has shown no sign of, under pods that match the spec.
func (t *Tracker) explainUnseen(u *Update) {
	operator := &u.Report.Operator
	if !u.Report.Available || operator.Unseen.IsZero() {
		return
	}
	written := "the change of " + operator.Unseen.UTC().Format(time.RFC3339)
	switch {
	case u.Time.Before(t.unseenUntil(*operator)):
		if operator.Doubt != "" {
			operator.Silence = "the operator has not reacted to " + written + ": it may be down or busy"
		}
	case operator.Doubt != "":
		u.Report.Notes = append(u.Report.Notes, written+" is too old for the operator's event to be on record; the pods match the spec")
	default:
		u.Report.Notes = append(u.Report.Notes, "the operator has left no sign of "+written+"; the pods match the spec")
	}
}

// refusesUnreadableShift is true of a wait for someone else's apply. The caller's own is refused before it is written.
func (t *Tracker) refusesUnreadableShift() bool {
	return t.target.Manifest != nil && !t.options.Endless && !t.oneShot
}

func (t *Tracker) refuseShift(u *Update) {
	kind := u.Report.UnreadableShift
	t.end(u, Error, status.Forbidden, fmt.Sprintf("a change to traffic shows only in %ss, which may not be read", kind), nil)
	u.Result.Next = fmt.Sprintf("allow list and watch on %ss, or skip this check with --ignore-field traffic", strings.ToLower(kind))
}
