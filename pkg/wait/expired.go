package wait

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	if slices.ContainsFunc(s.Events, func(e *corev1.Event) bool { return e.InvolvedObject.UID == t.spec.GetUID() && e.Reason == "Completed" }) {
		return &targetState{outcome: Available, message: "complete, by its event; ttlSecondsAfterFinished has removed it"}
	}
	return &targetState{outcome: Superseded, reason: status.Deleted, message: "the Job was deleted, perhaps by its ttlSecondsAfterFinished, and no event says that it completed"}
}

// missingJob judges such a Job by its events, which outlive it. Only those of the last Job of that name count.
func missingJob(s status.Snapshot) *targetState {
	var last, completed *corev1.Event
	for _, event := range s.Events {
		if event.InvolvedObject.Kind != kube.Job {
			continue
		}
		last = event
		if event.Reason == "Completed" {
			completed = event
		}
	}
	if completed == nil || completed.InvolvedObject.UID != last.InvolvedObject.UID {
		return notApplied("the Job does not exist: it has not been applied yet, or ttlSecondsAfterFinished has removed it, and no event says that it completed")
	}
	return &targetState{outcome: Available, message: "complete at " + completed.LastTimestamp.UTC().Format(time.RFC3339) +
		", by its event; ttlSecondsAfterFinished has removed it, so its spec could not be compared with the manifest"}
}
