package status

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// The operator fills in no observedGeneration, so this file works out whether it has seen a spec.

const (
	operatorComponent = "seldon-controller-manager"
	// The reasons of the events that end a pass of the operator.
	passSucceeded = "Updated"
	passFailed    = "InternalError"
)

// operatorEvidence is what the operator has shown during one rollout. Nothing in it is ever taken back.
type operatorEvidence struct {
	// unseen is the time of a write to the spec that the operator may still be working on, or
	// may not have read. Matching Deployments prove nothing meanwhile. It is zero without managedFields.
	unseen time.Time
	// statusIsCurrent is proof that the status is about this spec: the
	// operator's write of it would have been refused as a conflict otherwise.
	statusIsCurrent bool
	// failureIsCurrent is set if the operator had failed again, with the same error, on this spec.
	failureIsCurrent bool
	// reacted is only a sign that it has run since the Origin.
	reacted bool
}

// evidenceAtOrigin finds the write that is in doubt as a wait begins. After an apply it is the one before:
// the apply's own changes are known, and those that content cannot show are in Report.Unproven.
func evidenceAtOrigin(origin Origin, changed bool) operatorEvidence {
	s, applied := origin.Before, origin.Applied
	stored := s.SeldonDeployment
	if applied != nil && (stored == nil || stored.GetUID() != applied.GetUID() || applied.GetGeneration() > stored.GetGeneration()+1) {
		return operatorEvidence{unseen: drift.SpecWrite(applied).Time}
	}
	if stored == nil {
		return operatorEvidence{}
	}
	write := specWrite{stored, drift.SpecWrite(stored).Time}
	if write.time.IsZero() {
		return operatorEvidence{}
	}
	evidence := operatorEvidence{
		statusIsCurrent:  !changed && write.seenInStatus(),
		failureIsCurrent: !changed && write.failedAgain(s),
	}
	if !write.seenInStatus() && !write.seenInChildren(s) && !write.seenInEvents(s) {
		evidence.unseen = write.time
	}
	return evidence
}

// operatorEvidence adds what this Snapshot shows.
func (ev *evaluation) operatorEvidence() operatorEvidence {
	evidence, live := ev.evidence, ev.current.source
	start := cmp.Or(ev.origin.Applied, ev.origin.Before.SeldonDeployment)
	if start == nil || !reflect.DeepEqual(start.Object["status"], live.Object["status"]) {
		evidence.statusIsCurrent = ev.current.Status.State != ""
		evidence.reacted = evidence.reacted || evidence.statusIsCurrent
	}
	evidence.reacted = evidence.reacted || ev.hasNewEvent() ||
		slices.ContainsFunc(ev.rollouts, func(r *rollout) bool { return r.rewritten })
	if evidence.unseen.IsZero() {
		return evidence
	}
	write, eventsCount := specWrite{live, evidence.unseen}, true
	if ev.Changed() {
		// The event that ends the pass over the earlier spec looks the same as one for this spec.
		write.time, eventsCount = drift.SpecWrite(live).Time, false
	}
	if evidence.statusIsCurrent || write.seenInStatus() || write.seenInChildren(ev.snapshot) ||
		eventsCount && write.seenInEvents(ev.snapshot) {
		evidence.unseen = time.Time{}
	}
	return evidence
}

func (ev *evaluation) hasNewEvent() bool {
	// Events arrive late, so after a change of operator one may still be the previous operator's.
	if ev.previous != nil && ev.previous.Labels[sdep.ControllerIDLabel] != ev.applied.Labels[sdep.ControllerIDLabel] {
		return false
	}
	// The operator sends the events of all models through one queue, so one may arrive long after the pass that it is dated by.
	earliest := drift.SpecWrite(cmp.Or(ev.origin.Applied, ev.current.source)).Time
	if !ev.Changed() {
		earliest = slices.MaxFunc([]time.Time{earliest.Add(time.Second), ev.origin.Began.Truncate(time.Second)}, time.Time.Compare)
	}
	return slices.ContainsFunc(operatorEvents(ev.snapshot, ev.current.source), func(event *corev1.Event) bool {
		known := slices.ContainsFunc(ev.origin.Before.Events, func(old *corev1.Event) bool {
			return old.UID == event.UID && old.Count == event.Count
		})
		return !known && !event.LastTimestamp.Time.Before(earliest)
	})
}

func operatorEvents(s Snapshot, about metav1.Object) []*corev1.Event {
	var all []*corev1.Event
	for _, event := range s.Events {
		if event.InvolvedObject.UID == about.GetUID() && cmp.Or(event.Source.Component, event.ReportingController) == operatorComponent {
			all = append(all, event)
		}
	}
	return all
}

// A specWrite is a write to a SeldonDeployment's spec. Its time, like all that it is compared with, is in whole seconds.
type specWrite struct {
	object *unstructured.Unstructured
	time   time.Time
}

// precedes reports whether another object was written later. Within one second, the resource versions decide.
func (w specWrite) precedes(written time.Time, other metav1.Object) bool {
	if written.IsZero() || !written.Equal(w.time) {
		return written.After(w.time)
	}
	return w.storedBefore(other)
}

func (w specWrite) storedBefore(other metav1.Object) bool {
	order, err := resourceversion.CompareResourceVersion(other.GetResourceVersion(), w.object.GetResourceVersion())
	return err == nil && order > 0
}

// follows reports whether another object has not been written since. That cannot be told once the status has been.
func (w specWrite) follows(other metav1.Object) bool {
	order, err := resourceversion.CompareResourceVersion(other.GetResourceVersion(), w.object.GetResourceVersion())
	return err == nil && order < 0 && drift.StatusWrite(w.object).Time.Before(w.time)
}

func (w specWrite) seenInStatus() bool { return drift.StatusWrite(w.object).Time.After(w.time) }

func (w specWrite) seenInChildren(s Snapshot) bool {
	inDeployment := func(d *appsv1.Deployment) bool {
		// Its own controller writes to it as well, so its resource version can only show that the operator wrote first.
		written := drift.OperatorWrite(d).Time
		return controller(d) == w.object.GetUID() && (written.After(w.time) || !written.IsZero() && written.Equal(w.time) && !w.follows(d))
	}
	inOther := func(object *unstructured.Unstructured) bool {
		return controller(object) == w.object.GetUID() && w.precedes(drift.OperatorWrite(object).Time, object)
	}
	return slices.ContainsFunc(s.Deployments, inDeployment) || slices.ContainsFunc(s.Others, inOther)
}

// seenInEvents looks for a pass that left the Deployments alone. If the operator reports
// that it wrote one, that is the evidence, and the watch may not have shown it yet.
func (w specWrite) seenInEvents(s Snapshot) bool {
	passed := false
	for _, event := range operatorEvents(s, w.object) {
		if !w.precedes(event.LastTimestamp.Time, event) {
			continue
		}
		if strings.HasSuffix(event.Reason, "Deployment") {
			return false
		}
		passed = passed || event.Reason == passSucceeded
	}
	return passed
}

// failedAgain looks for the status's error in a later event. The operator does not write the same status twice.
func (w specWrite) failedAgain(s Snapshot) bool {
	description, _, _ := unstructured.NestedString(w.object.Object, "status", "description")
	return slices.ContainsFunc(operatorEvents(s, w.object), func(event *corev1.Event) bool {
		return event.Reason == passFailed && event.Message == description && w.precedes(event.LastTimestamp.Time, event)
	})
}
