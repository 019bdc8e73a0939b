package watch

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// A stream is one kind in one namespace, or in all. It does a reflector's job without a reflector's habits,
// which suit a controller: a first list that may be stale, and long back-offs that nobody hears of.
type stream struct {
	kind
	namespace string
	// members are the objects in the store that came from here. They were selected by selected, and are as of version.
	members  sets.Set[types.UID]
	selected selectors
	version  string
	// after is set for events whose history was not read, to the version at which they begin.
	after string

	// absent is set for a kind that is not installed, and unusable says why one that is cannot be read.
	absent   bool
	unusable error
	// needed is set for an optional kind that alone shows a change, and skipped for another while the server keeps failing on it.
	needed, skipped bool

	// run identifies the goroutine whose messages count, and stop ends it.
	run  int
	stop context.CancelFunc
	// behind is since when the store has not been up to date with the stream, or zero. Then err may say why.
	behind time.Time
	err    error
	check  *check
	// breaks counts how often it has fallen behind since its namespace could last be judged.
	breaks int
}

func (w *Watcher) addStream(k kind, namespace string) *stream {
	s := &stream{kind: k, namespace: namespace, members: sets.New[types.UID](), selected: selectors{none: true}}
	w.streams = append(w.streams, s)
	return s
}

func (s *stream) inUse() bool { return !s.absent && s.unusable == nil && !s.selected.none }

func (s *stream) covers(namespace string) bool { return s.namespace == "" || s.namespace == namespace }

// outdated reports whether the scope has widened since the stream was read.
func (w *Watcher) outdated(s *stream) bool {
	return !s.absent && s.unusable == nil && s.selected != s.narrow(w.scope, s.namespace)
}

func (w *Watcher) request(s *stream) request {
	return request{kind: s.kind, listWatcher: s.source(w.client, s.namespace), after: s.after,
		options: metav1.ListOptions{LabelSelector: s.selected.labels, FieldSelector: s.selected.fields}}
}

// replace makes a list the stream's whole content.
func (w *Watcher) replace(s *stream, all *list) {
	gone := s.members.Clone()
	for _, object := range all.objects {
		gone.Delete(object.GetUID())
	}
	for _, uid := range sets.List(gone) {
		w.apply(s, store.Change{Object: w.Store.Get(uid), Deleted: true})
	}
	for _, object := range all.objects {
		w.apply(s, store.Change{Object: object})
	}
	s.version = all.version
}

func (w *Watcher) apply(s *stream, change store.Change) {
	object, uid := change.Object, change.Object.GetUID()
	if !w.scope.holds(object) || !s.members.Has(uid) && (change.Deleted || w.setAside(s, object)) {
		return
	}
	// Selectors may overlap. Then the stream that is ahead counts, and the last one to lose the object removes it.
	known := w.Store.Get(uid)
	shared := known != nil && slices.ContainsFunc(w.streams, func(other *stream) bool { return other != s && other.members.Has(uid) })
	if change.Deleted {
		s.members.Delete(uid)
		if !shared {
			w.Store.Apply(change)
			w.dismissEventsOf(s, object)
		}
		return
	}
	s.members.Insert(uid)
	if known != nil && (known.GetResourceVersion() == object.GetResourceVersion() ||
		shared && newer(known.GetResourceVersion(), object.GetResourceVersion())) {
		return
	}
	w.Store.Apply(change)
	if s.name == sdep.Kind && (known == nil || known.GetGeneration() != object.GetGeneration()) {
		w.scope.learn(object.(*unstructured.Unstructured))
		w.learnt = true
	}
	if known == nil {
		w.admitEventsOf(s, object)
	}
}
