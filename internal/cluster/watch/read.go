// Package watch fills a store from the API server, once or continuously, with
// lists and watches that are narrowed on the server.
package watch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

const (
	// With more than fewNamespaces, a kind is read across the cluster if the user may do that.
	fewNamespaces = 3
	// skipAfter is how long the server may fail on an optional kind, as when its conversion webhook is down, before it is skipped.
	skipAfter = 4 * time.Second
)

// A Watcher keeps a Store in step with the cluster. It is not safe for concurrent use.
type Watcher struct {
	Store *store.Store

	client  *cluster.Client
	scope   *scope
	streams []*stream
	aside   []eventAside
	// quotasRead has the namespaces with streams of quotaKinds.
	quotasRead sets.Set[string]
	// learnt is set when a spec has come that may widen the scope.
	learnt bool
}

// New makes no request yet. There is one Scope for each namespace.
func New(client *cluster.Client, scopes ...Scope) *Watcher {
	return &Watcher{Store: store.New(), client: client, scope: newScope(scopes), quotasRead: sets.New[string]()}
}

// Prepare reads everything once, and finds out which kinds can be watched. It comes before Follow, and before any write.
// If a required kind may not be read, the error is a *cluster.DeniedError.
func (w *Watcher) Prepare(ctx context.Context) error {
	if err := w.readAll(ctx, reading{toWatch: true}); err != nil {
		return err
	}
	return w.ReadExplanations(ctx)
}

// ListOnce reads what a report on the present needs, but for ReadExplanations' part.
func (w *Watcher) ListOnce(ctx context.Context) error {
	// Picking a few pods out of thousands is slow in etcd, and quick in the API server's
	// cache. The cache may be behind, so it is believed only if the ReplicaSets bear it out.
	err := w.readAll(ctx, reading{cachedPods: true})
	if err != nil || podsAddUp(w.Store) {
		return err
	}
	return w.read(ctx, reading{}, w.where(func(s *stream) bool { return s.resource == podResource && s.inUse() }))
}

// ReadExplanations adds past events where something is amiss, and quotas where pods are refused.
func (w *Watcher) ReadExplanations(ctx context.Context) error {
	wanted := w.where(func(s *stream) bool { return s.about != "" && s.unusable == nil && w.needsHistory(s) })
	return w.read(ctx, reading{history: true}, append(wanted, w.addQuotaStreams()...))
}

// Namespaces lists those of the Scopes.
func (w *Watcher) Namespaces() []string { return slices.Sorted(maps.Keys(w.scope.byNamespace)) }

func (w *Watcher) where(wanted func(*stream) bool) []*stream {
	return slices.DeleteFunc(slices.Clone(w.streams), func(s *stream) bool { return !wanted(s) })
}

func (w *Watcher) readAll(ctx context.Context, how reading) error {
	if w.streams == nil {
		w.addStreams(ctx)
	}
	wanted := func(s *stream) bool { return !s.absent && s.unusable == nil && (how.toWatch || s.about == "") }
	// The rest need not wait if manifests foretell their labels, or if all labels are read.
	first := w.where(func(s *stream) bool { return wanted(s) && (w.leads(s) || w.scope.foreseen || !w.scope.narrow()) })
	how.first = true
	denied := w.read(ctx, how, first)
	if denied != nil && !cluster.IsDenied(denied) {
		return denied
	}
	rest := w.where(func(s *stream) bool { return wanted(s) && (w.outdated(s) || !slices.Contains(first, s)) })
	how.first = false
	return cluster.JoinDenials(denied, w.read(ctx, how, rest))
}

// leads reports whether a stream waits for no other. SeldonDeployments, if any are read, say which labels the rest have.
func (w *Watcher) leads(s *stream) bool {
	return s.name == sdep.Kind || !slices.ContainsFunc(w.streams, func(other *stream) bool { return other.name == sdep.Kind })
}

func (w *Watcher) addStreams(ctx context.Context) {
	all := w.Namespaces()
	withModels := slices.DeleteFunc(slices.Clone(all), func(namespace string) bool { return !w.scope.byNamespace[namespace].hasModels() })
	shared := append(slices.Clone(kinds), podEvents)
	where := make([][]string, len(shared))
	var group sync.WaitGroup
	for i, k := range shared {
		where[i] = withModels
		if k.about == podEvents.about {
			where[i] = all
		}
		group.Go(func() {
			if len(where[i]) > fewNamespaces && w.mayReadEverywhere(ctx, k) {
				where[i] = []string{""}
			}
		})
	}
	group.Wait()
	for i, k := range shared {
		for _, namespace := range where[i] {
			w.addStream(k, namespace)
		}
	}
	for _, namespace := range all {
		for _, workload := range w.scope.byNamespace[namespace].Workloads {
			for _, k := range workloadKinds(workload) {
				w.addStream(k, namespace)
			}
		}
	}
}

func (w *Watcher) mayReadEverywhere(ctx context.Context, k kind) bool {
	return !slices.ContainsFunc([]string{"list", "watch"}, func(verb string) bool {
		allowed, _ := w.client.Review(ctx, cluster.Need{Verb: verb, Resource: k.resource.GroupResource()})
		return !allowed
	})
}

func (w *Watcher) addQuotaStreams() (added []*stream) {
	for _, namespace := range w.Store.PodsRefusedIn() {
		if !w.quotasRead.Has(namespace) {
			w.quotasRead.Insert(namespace)
			for _, k := range quotaKinds {
				added = append(added, w.addStream(k, namespace))
			}
		}
	}
	return added
}

type reading struct {
	// first is set while the server is not yet known to be there. Then the leading lists decide when to give up.
	first bool
	// toWatch asks whether the user may also watch. Without history, events are only prepared for that.
	toWatch, history bool
	cachedPods       bool
	specs            *podSpecs
}

// A listing is what came of reading one stream.
type listing struct {
	*list
	err    error
	denied []cluster.Need
	// absent is set for a kind that is not installed, or of no use here.
	absent bool
}

// read lists the streams side by side.
func (w *Watcher) read(ctx context.Context, how reading, streams []*stream) error {
	listings := make([]listing, len(streams))
	how.specs = &podSpecs{}
	others, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var group sync.WaitGroup
	for i, s := range streams {
		s.selected, s.after, listings[i].list = s.narrow(w.scope, s.namespace), "", &list{}
		switch {
		case s.selected.none:
		case how.first && w.leads(s):
			group.Go(func() {
				listings[i] = w.list(ctx, s, how, cluster.RetryFirstRequest())
				if listings[i].err != nil && s.name == sdep.Kind {
					giveUp()
				}
			})
		default:
			group.Go(func() { listings[i] = w.list(others, s, how, worthRetrying(s)) })
		}
	}
	group.Wait()
	var denied []cluster.Need
	for i, s := range streams {
		if err := w.accept(s, listings[i]); err != nil || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		if s.importance == required {
			denied = append(denied, listings[i].denied...)
		}
		if s.about != "" && !how.history {
			s.after = s.version
		}
	}
	w.setConnections(time.Now(), "")
	if len(denied) > 0 {
		return cluster.Missing(denied)
	}
	return nil
}

func (w *Watcher) list(ctx context.Context, s *stream, how reading, retry func(error) bool) listing {
	var l listing
	mayWatch := make(chan bool, 1)
	need := cluster.Need{Verb: "watch", Resource: s.resource.GroupResource(), Namespace: s.namespace}
	if s.name == sdep.Kind {
		need.Name = w.scope.onlyName(s.namespace)
	}
	go func() { mayWatch <- !how.toWatch || w.client.Allows(ctx, need) }()

	l.err = cluster.Retry(ctx, retry, func() (err error) {
		l.list, err = w.listAs(ctx, s, how)
		if apierrors.IsNotFound(err) && s.olderVersion != "" {
			s.resource.Version, s.olderVersion = s.olderVersion, ""
			l.list, err = w.listAs(ctx, s, how)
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

func (w *Watcher) listAs(ctx context.Context, s *stream, how reading) (*list, error) {
	r := w.request(s)
	r.specs = how.specs
	if s.about != "" && !how.history {
		return r.listNone(ctx)
	}
	if how.cachedPods && s.resource == podResource && w.scope.narrow() { // the cache answers in one page, however long
		r.options.ResourceVersion = "0"
	}
	return r.listAll(ctx)
}

func worthRetrying(s *stream) func(error) bool {
	skipAt := time.Now().Add(skipAfter)
	return func(err error) bool {
		skipped := s.importance == explanatory || s.importance == optional && cluster.IsServerFault(err) && time.Now().After(skipAt)
		return cluster.IsTransient(err) && !skipped
	}
}

func (w *Watcher) accept(s *stream, l listing) error {
	switch {
	case l.absent && s.name == sdep.Kind:
		return w.client.NotInstalled()
	case l.absent && s.importance != required:
		s.absent = true
	case l.err != nil && (s.importance == required || s.importance == optional && !cluster.IsServerFault(l.err)):
		return w.client.Explain(l.err)
	case l.err != nil:
		s.unusable = l.err
	case len(l.denied) > 0:
		s.unusable = cluster.Missing(l.denied)
	default:
		w.replace(s, l.list)
	}
	return nil
}
