package watch

import (
	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// maxEventsAside is how many events are kept whose object is not in the store. Most are about pods of no concern.
const maxEventsAside = 1000

type eventAside struct {
	*corev1.Event
	stream *stream
}

// holdsEvents is true of the kinds whose events count only while the object is there. A Job's last event outlives it.
func (s *stream) holdsEvents() bool { return s.name == "Pod" || s.name == sdep.Kind }

// setAside keeps an event out of the store until its pod is there, and reports whether it has.
func (w *Watcher) setAside(s *stream, object kube.Object) bool {
	event, ok := object.(*corev1.Event)
	if !ok || s.about != "Pod" || w.Store.Get(event.InvolvedObject.UID) != nil {
		return false
	}
	w.keepAside(s, event)
	return true
}

func (w *Watcher) keepAside(s *stream, event *corev1.Event) {
	w.aside = append(w.aside[max(0, len(w.aside)-maxEventsAside):], eventAside{event, s})
}

func (w *Watcher) admitEventsOf(from *stream, object kube.Object) {
	if !from.holdsEvents() {
		return
	}
	for _, e := range w.aside {
		if e.InvolvedObject.UID == object.GetUID() {
			w.apply(e.stream, store.Change{Object: e.Event})
		}
	}
}

// dismissEventsOf keeps a long watch from growing, since the server has events for an hour.
// They are set aside, because an object may only have left a selector.
func (w *Watcher) dismissEventsOf(from *stream, object kube.Object) {
	if !from.holdsEvents() {
		return
	}
	for _, event := range w.Store.EventsAbout(object) {
		for _, s := range w.where(func(s *stream) bool { return s.members.Has(event.UID) }) {
			w.apply(s, store.Change{Object: event, Deleted: true})
			w.keepAside(s, event)
		}
	}
}
