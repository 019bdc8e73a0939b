package wait

import (
	"fmt"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// awaitsOperator keeps a rollout that looks Available waiting while the operator may not have read the
// spec. An operator with nothing to do may leave no trace, so after the debounce it is taken on trust.
func (t *Tracker) awaitsOperator(u *Update) bool {
	written := u.Report.Operator.Unseen
	if written.IsZero() {
		return false
	}
	from := written.Add(time.Second - t.clockOffset) // the API server rounds the time down
	if t.evaluator.Changed() {
		// This spec was seen to arrive, which shows how far the server's clock is from ours.
		from = t.specArrived.Add(time.Second + written.Sub(drift.SpecWrite(t.target.spec).Time))
	}
	if from.After(t.specArrived) {
		from = t.specArrived
	}
	due := from.Add(t.options.Debounce)
	if u.Time.Before(due) {
		t.decideAt(u, due)
		u.Reason, u.Message = status.NotReconciled, "the pods match the spec, but the operator has not shown that it has read the last change"
		return true
	}
	u.Report.Notes = append(u.Report.Notes, fmt.Sprintf(
		"the operator has not shown that it has read the change of %s; that is taken on trust, since the pods match the spec and %s have passed",
		written.UTC().Format(time.RFC3339), words.Duration(t.options.Debounce)))
	return false
}

// refusesUnreadableShift is true of a wait for someone else's apply. The caller's own is refused before it is written.
func (t *Tracker) refusesUnreadableShift() bool {
	return t.target.Manifest != nil && !t.options.Endless && !t.oneShot
}

func (t *Tracker) refuseShift(u *Update) {
	kind := u.Report.UnreadableShift
	t.end(u, Error, status.Forbidden, fmt.Sprintf("a change to traffic shows only in %ss, which may not be read", kind), nil)
	u.Result.Next = fmt.Sprintf("allow list and watch on %ss, or go on without this proof: --ignore-field traffic", strings.ToLower(kind))
}
