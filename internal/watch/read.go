// Package watch fills a store from the API server, once or continuously, with
// lists and watches that are narrowed on the server.
package watch

import (
	"cmp"
	"context"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster"
	podfacts "example.com/kubectl-seldon/internal/pods"
	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/internal/store"
)

// A Watcher keeps a Store in step with the cluster. It is not safe for concurrent use.
type Watcher struct {
	Store *store.Store

	client   *cluster.Client
	streams  []*stream
	recorder Recorder
}

// New makes no request yet.
func New(client *cluster.Client, scopes ...Scope) *Watcher {
	w := &Watcher{Store: store.New(), client: client}
	for _, s := range scopes {
		narrowed := newScope(s)
		for _, k := range kinds {
			w.streams = append(w.streams, &stream{kind: k, scope: narrowed, members: sets.New[types.UID]()})
		}
	}
	return w
}

// Denied is the error of a read that the user may not make.
type Denied []cluster.Need

func (d Denied) Error() string { return d.Unwrap().Error() }

// Unwrap returns the error for the user.
func (d Denied) Unwrap() error { return cluster.Missing(d) }

// Prepare reads everything once, and finds out which kinds can be watched. It comes before Run, and before any write.
func (w *Watcher) Prepare(ctx context.Context) error {
	return w.read(ctx, reading{toWatch: true}, func(*stream) bool { return true })
}

// ListOnce reads everything but events, for a report on the present.
func (w *Watcher) ListOnce(ctx context.Context) error {
	// Picking a few pods out of thousands is slow in etcd, and quick in the API server's
	// cache. The cache may be behind, so it is believed only if the ReplicaSets bear it out.
	err := w.read(ctx, reading{cachedPods: true}, func(s *stream) bool { return s.importance != explanatory })
	if err != nil || w.podsAddUp() {
		return err
	}
	return w.read(ctx, reading{}, func(s *stream) bool { return s.resource == pods })
}

// ReadEvents adds the events that ListOnce leaves out.
func (w *Watcher) ReadEvents(ctx context.Context) error {
	return w.read(ctx, reading{}, func(s *stream) bool { return s.importance == explanatory })
}

func (w *Watcher) podsAddUp() bool {
	type tally struct{ pods, ready int32 }
	counted, claimed := map[types.UID]tally{}, map[types.UID]tally{}
	for _, object := range w.Store.Objects() {
		switch o := object.(type) {
		case *appsv1.ReplicaSet:
			claimed[o.UID] = tally{o.Status.Replicas, o.Status.ReadyReplicas}
		case *corev1.Pod:
			finished := o.Status.Phase == corev1.PodFailed || o.Status.Phase == corev1.PodSucceeded
			if owner := metav1.GetControllerOfNoCopy(o); owner != nil && o.DeletionTimestamp == nil && !finished {
				t := counted[owner.UID]
				t.pods++
				if podfacts.IsReady(o) {
					t.ready++
				}
				counted[owner.UID] = t
			}
		}
	}
	for uid, t := range claimed {
		if counted[uid] != t {
			return false
		}
	}
	return true
}

type reading struct{ toWatch, cachedPods bool }

// A listing is what came of reading one stream.
type listing struct {
	objects []store.Object
	err     error
	denied  []cluster.Need
	// absent is set for a kind that is not installed, or of no use here.
	absent bool
}

func (w *Watcher) read(ctx context.Context, how reading, wanted func(*stream) bool) error {
	var denied Denied
	// The SeldonDeployments come first, since they say which labels the rest have.
	for _, first := range []bool{true, false} {
		streams := slices.DeleteFunc(slices.Clone(w.streams), func(s *stream) bool { return !wanted(s) || (s.name == sdep.Kind) != first })
		listings := make([]listing, len(streams))
		var group sync.WaitGroup
		for i, s := range streams {
			group.Go(func() { listings[i] = w.list(ctx, s, how) })
		}
		group.Wait()
		for i, s := range streams {
			if err := w.accept(s, listings[i]); err != nil {
				return cmp.Or(ctx.Err(), err)
			}
			if s.importance == required {
				denied = append(denied, listings[i].denied...)
			}
		}
	}
	if len(denied) > 0 {
		return denied
	}
	return nil
}

func (w *Watcher) request(s *stream) request {
	return request{kind: s.kind, listWatcher: s.source(w.client, s.scope.Namespace), options: s.scope.options(s.kind)}
}

func (w *Watcher) list(ctx context.Context, s *stream, how reading) listing {
	var l listing
	mayWatch := make(chan bool, 1)
	need := cluster.Need{Verb: "watch", Resource: s.resource.GroupResource(), Namespace: s.scope.Namespace}
	if s.name == sdep.Kind {
		need.Name = s.scope.onlyName()
	}
	go func() { mayWatch <- !how.toWatch || w.client.Allows(ctx, need) }()

	worthIt := cluster.RetryFirstRequest()
	if s.name != sdep.Kind { // by now the server is known to be there
		worthIt = func(err error) bool { return cluster.IsTransient(err) && s.importance != explanatory }
	}
	l.err = cluster.Retry(ctx, worthIt, func() (err error) {
		r := w.request(s)
		if how.cachedPods && s.resource == pods {
			r.options.ResourceVersion = "0"
		}
		if l.objects, _, err = r.listAll(ctx); apierrors.IsNotFound(err) && s.olderVersion != "" {
			s.resource.Version, s.olderVersion = s.olderVersion, ""
			l.objects, _, err = w.request(s).listAll(ctx)
		}
		return err
	})
	if apierrors.IsForbidden(l.err) {
		l.err, l.denied = nil, []cluster.Need{{Verb: "list", Resource: need.Resource, Namespace: need.Namespace}}
	}
	if l.err == nil && !<-mayWatch {
		l.denied = append(l.denied, need)
	}
	l.absent = apierrors.IsNotFound(l.err)
	if len(l.denied) > 0 && s.importance == optional {
		// The server refuses a request before it looks whether there is such a kind.
		served, err := w.client.Resources(ctx, cmp.Or(s.usedWith, s.resource.GroupVersion()))
		l.absent = err == nil && len(served) == 0
	}
	return l
}

func (w *Watcher) accept(s *stream, l listing) error {
	// A kind that the server itself fails on, as when its conversion webhook is down, is as good as forbidden.
	unusable := l.absent || len(l.denied) > 0 || apierrors.IsInternalError(l.err) && s.importance == optional
	switch {
	case l.absent && s.name == sdep.Kind:
		return w.client.NotInstalled()
	case s.importance == required && l.err != nil, s.importance == optional && l.err != nil && !unusable:
		return w.client.Explain(l.err)
	case unusable && s.importance != required:
		w.streams = slices.DeleteFunc(w.streams, func(other *stream) bool { return other == s })
		if namespace := s.scope.Namespace; !l.absent && s.importance == optional {
			w.Store.SetConnection(namespace, store.Connection{Unreadable: append(w.Store.Connections()[namespace].Unreadable, s.name)})
		}
	default:
		w.replace(s, l.objects)
		for _, object := range l.objects {
			if s.name == sdep.Kind {
				s.scope.learn(object.(*unstructured.Unstructured), true)
			}
		}
	}
	return nil
}

// replace makes a list the stream's whole content.
func (w *Watcher) replace(s *stream, objects []store.Object) {
	gone := s.members.Clone()
	for _, object := range objects {
		gone.Delete(object.GetUID())
	}
	for _, uid := range sets.List(gone) {
		w.apply(s, store.Change{Object: w.Store.Get(uid), Deleted: true})
	}
	for _, object := range objects {
		if known := w.Store.Get(object.GetUID()); known == nil || known.GetResourceVersion() != object.GetResourceVersion() {
			w.apply(s, store.Change{Object: object})
		}
	}
}

func (w *Watcher) apply(s *stream, change store.Change) {
	if change.Deleted {
		s.members.Delete(change.Object.GetUID())
	} else {
		s.members.Insert(change.Object.GetUID())
	}
	w.Store.Apply(change)
	if w.recorder != nil {
		w.recorder.Change(change)
	}
}
