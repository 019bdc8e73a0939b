package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// maxEventsShown is how many of a pod's warnings a Problem has.
const maxEventsShown = 3

// events are those of one pod, oldest first.
type events []*corev1.Event

type eventFilter func(*corev1.Event) bool

func eventsByObject(all []*corev1.Event) map[types.UID]events {
	index := map[types.UID]events{}
	for _, event := range all {
		index[event.InvolvedObject.UID] = append(index[event.InvolvedObject.UID], event)
	}
	for _, list := range index {
		slices.SortStableFunc(list, compareEvents)
	}
	return index
}

// compareEvents falls back on the resource version, since a pull may start and fail within one second.
func compareEvents(a, b *corev1.Event) int {
	return cmp.Or(a.LastTimestamp.Compare(b.LastTimestamp.Time),
		cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)), cmp.Compare(a.ResourceVersion, b.ResourceVersion))
}

func (all events) where(matches eventFilter) events {
	var kept events
	for _, event := range all {
		if matches(event) {
			kept = append(kept, event)
		}
	}
	return kept
}

// last returns the newest event that matches, or nil.
func (all events) last(matches eventFilter) *corev1.Event {
	for _, event := range slices.Backward(all) {
		if matches(event) {
			return event
		}
	}
	return nil
}

// of keeps the events about one container, and those that name none.
func (all events) of(container string) events {
	return all.where(func(e *corev1.Event) bool { return containerOf(e) == "" || containerOf(e) == container })
}

// count includes repetitions, which the kubelet folds into one event.
func (all events) count() int32 {
	var n int32
	for _, event := range all {
		n += max(event.Count, 1)
	}
	return n
}

// span returns when the first and the last of the events happened, or zero.
func (all events) span() (first, last time.Time) {
	for _, event := range all {
		last = event.LastTimestamp.Time
		began := cmp.Or(event.FirstTimestamp.Time, last)
		if first.IsZero() || began.Before(first) {
			first = began
		}
	}
	return first, last
}

// explain adds the last warnings to a problem.
func (all events) explain(p *Problem) {
	warnings := all.where(func(e *corev1.Event) bool { return e.Type == corev1.EventTypeWarning && !isExecutorWaiting(e) })
	for _, event := range warnings[max(0, len(warnings)-maxEventsShown):] {
		p.PodEvents = append(p.PodEvents, Event{event.Reason, event.Message})
		p.Events = append(p.Events, event.Reason+": "+event.Message)
	}
}

func reasonIs(reasons ...string) eventFilter {
	return func(e *corev1.Event) bool { return slices.Contains(reasons, e.Reason) }
}

// containerOf reads a field path such as spec.containers{classifier}.
func containerOf(event *corev1.Event) string {
	_, name, _ := strings.Cut(event.InvolvedObject.FieldPath, "{")
	return strings.TrimSuffix(name, "}")
}

// isExecutorWaiting matches the 503 with which the executor fails its probe until the model listens. It is never the cause.
func isExecutorWaiting(e *corev1.Event) bool {
	return e.Reason == "Unhealthy" && containerOf(e) == sdep.ExecutorContainer && strings.Contains(e.Message, "statuscode: 503")
}
