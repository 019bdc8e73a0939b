package wait

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/pkg/status"
)

// jobTTL reports whether the target is the manifest of a Job that is removed once it has finished.
func (t *trackedTarget) jobTTL() bool {
	if t.Kind != kube.Job || t.Manifest == nil {
		return false
	}
	ttl, _, _ := unstructured.NestedFieldNoCopy(t.Manifest.Object, "spec", "ttlSecondsAfterFinished")
	return ttl != nil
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
