package status

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// An operator that has nothing to do leaves only an event, and not always that.
// This file tells its silence from that of one that is down.

// client-go lets a controller record eventBurst events of one type about one object, and then one each eventRefill.
const (
	eventBurst  = 25
	eventRefill = 5 * time.Minute
)

func (ev *evaluation) doubt(object, path string) {
	if !ev.options.ignores(path) {
		ev.doubtful = append(ev.doubtful, Drift{Object: object, Path: path})
	}
}

// weighSilence sets Operator.Doubt. An event that is missing counts against the operator
// only if it had to be there. Otherwise the Deployments decide, by what they leave in doubt.
func (ev *evaluation) weighSilence() {
	operator := &ev.report.Operator
	write := specWrite{ev.current.source, ev.report.SpecWrite.Time}
	unseen := !operator.Unseen.IsZero() && !write.seenInEvents(ev.snapshot)
	unproven := len(ev.report.Unproven) > 0 && !operator.Reacted
	if !unseen && !unproven || ev.options.ignores(drift.ObservedPath) {
		return
	}
	excuse := write.excuseForNoEvent(ev.snapshot)
	if excuse == "" {
		operator.Doubt = "it has recorded no event since"
		return
	}
	firstSpec := ev.current.Generation == 1
	for _, d := range ev.doubtful {
		mayBeLeftOver := unseen && (!firstSpec || drift.FollowsMetadata(d.Path))
		if mayBeLeftOver || slices.Contains(ev.report.Unproven, d) {
			operator.Doubt = fmt.Sprintf("%s, and %s of %s may be left over from an earlier spec", excuse, d.Path, d.Object)
			return
		}
	}
	if firstSpec && !ev.Changed() && !ev.current.HasSettings() && ev.current.Status.State == sdep.StateAvailable {
		operator.Unseen = time.Time{} // the write changed no spec, and there has never been another
	}
}

// excuseForNoEvent says why an operator that has read the write may show no event for it. It is empty if there would be one.
func (w specWrite) excuseForNoEvent(s Snapshot) string {
	if slices.Contains(s.Unreadable, "Event") {
		return "its events cannot be read"
	}
	all := operatorEvents(s, w.object)
	// A write of the status comes with an event too.
	if len(all) == 0 && w.time.Sub(drift.StatusWrite(w.object).Time) < drift.EventTTL {
		return "none of its events is on record"
	}
	var count int32
	var last time.Time
	for _, event := range all {
		if event.Type == corev1.EventTypeWarning {
			continue
		}
		count += event.Count
		if event.LastTimestamp.After(last) {
			last = event.LastTimestamp.Time
		}
	}
	if count >= eventBurst && w.time.Sub(last) <= eventRefill {
		return "its events are rate-limited"
	}
	// Events are dated by the operator's clock, and some clusters keep them in an etcd with resource versions of its own.
	if slices.ContainsFunc(all, w.cannotOrder) {
		return "its last event may be about an earlier change"
	}
	return ""
}

// maxClockSkew is how far the operator's clock is taken to be behind the API server's at most.
const maxClockSkew = 10 * time.Second

func (w specWrite) cannotOrder(event *corev1.Event) bool {
	earlier := w.time.Sub(event.LastTimestamp.Time)
	return earlier <= 0 || earlier <= maxClockSkew && w.storedBefore(event)
}
