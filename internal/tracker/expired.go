package tracker

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/pkg/status"
)

// hasTTL reports whether the object is a Job that is removed once it has finished. It may be nil.
func (t *trackedTarget) hasTTL(job *unstructured.Unstructured) bool {
	if t.Kind != kube.Job || job == nil {
		return false
	}
	ttl, _, _ := unstructured.NestedFieldNoCopy(job.Object, "spec", "ttlSecondsAfterFinished")
	return ttl != nil
}

// vanishedJob judges such a Job that has gone between two looks.
func (t *trackedTarget) vanishedJob(s status.Snapshot) *targetState {
	isCompletion := func(e *corev1.Event) bool { return e.InvolvedObject.UID == t.spec.GetUID() && e.Reason == "Completed" }
	if slices.ContainsFunc(s.Events, isCompletion) {
		return &targetState{outcome: Available, message: "complete, by its event; ttlSecondsAfterFinished has removed it"}
	}
	return &targetState{
		outcome: Superseded,
		reason:  status.Deleted,
		message: "the Job was deleted, perhaps by its ttlSecondsAfterFinished, and no event says that it completed",
	}
}

// noteEarlierJobs remembers the Jobs of the manifest's name whose events say nothing of it:
// those from before the wait, and those that were seen with another spec.
func (t *trackedTarget) noteEarlierJobs(s status.Snapshot) {
	firstLook := t.earlierJobs == nil
	if firstLook {
		t.earlierJobs = sets.New[types.UID]()
		for _, event := range s.Events {
			t.earlierJobs.Insert(event.InvolvedObject.UID)
		}
	}
	if s.Workload != nil && (firstLook || t.differsFromManifest(s.Workload) != "") {
		t.earlierJobs.Insert(s.Workload.GetUID())
	}
}

// missingJob judges such a Job by its events, which outlive it. Only a Job that came and went during the wait counts.
func (t *trackedTarget) missingJob(s status.Snapshot) *targetState {
	began := t.start.Add(s.ClockOffset).Truncate(time.Second)
	var last, completed *corev1.Event
	for _, event := range s.Events {
		if event.InvolvedObject.Kind != kube.Job {
			continue
		}
		last = event
		if event.LastTimestamp.Time.Before(began) { // an event may arrive late
			t.earlierJobs.Insert(event.InvolvedObject.UID)
		}
		if event.Reason == "Completed" {
			completed = event
		}
	}
	if completed == nil || completed.InvolvedObject.UID != last.InvolvedObject.UID {
		return notApplied("the Job does not exist: it has not been applied yet, or ttlSecondsAfterFinished has removed it, " +
			"and no event says that it completed")
	}
	when := completed.LastTimestamp.UTC().Format(time.RFC3339)
	if t.earlierJobs.Has(completed.InvolvedObject.UID) {
		return notApplied("the Job does not exist: one of this name completed at " + when + " and ttlSecondsAfterFinished has removed it, " +
			"but it may be an earlier release's; raise ttlSecondsAfterFinished, or start the wait before the apply")
	}
	return &targetState{outcome: Available, message: "complete at " + when +
		", by its event; ttlSecondsAfterFinished has removed it, so its spec could not be compared with the manifest"}
}
