package watch

import (
	"context"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/store"
)

const (
	pageSize   = 500
	retryPause = 400 * time.Millisecond
	// watchLife bounds how long a watch that a proxy has silently stopped serving goes unnoticed.
	watchLife = 5 * time.Minute
)

// A stream is one kind in one namespace. It does a reflector's job without a reflector's habits,
// which suit a controller: a first list that may be stale, and long back-offs that nobody hears of.
type stream struct {
	kind
	scope *scope
	// members are the objects in the store that came from here.
	members sets.Set[types.UID]

	// run identifies the goroutine whose messages count, and stop ends it.
	run  int
	stop context.CancelFunc
	// synced is set while the store is up to date with the stream. Otherwise err may say why not.
	synced bool
	err    error
}

// A message is a stream's news: a whole list, one change, or, with neither, that its watch has ended.
type message struct {
	stream *stream
	run    int
	listed bool
	list   []store.Object
	change *store.Change
	err    error
}

// A request is what a stream's goroutine needs. It shares nothing that the Watcher changes.
type request struct {
	kind
	listWatcher
	options metav1.ListOptions
}

// listAll reads the newest state, unless the options' ResourceVersion allows an older one.
func (r request) listAll(ctx context.Context) (objects []store.Object, version string, err error) {
	options := r.options
	options.Limit = pageSize
	for {
		page, err := r.list(ctx, options)
		if err != nil {
			return nil, "", err
		}
		if err := meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			objects = append(objects, r.keep(item))
			return nil
		}); err != nil {
			return nil, "", err
		}
		list, err := meta.ListAccessor(page)
		if err != nil {
			return nil, "", err
		}
		if options.Continue, options.ResourceVersion = list.GetContinue(), ""; options.Continue == "" {
			return objects, list.GetResourceVersion(), nil
		}
	}
}

// follow lists and watches until ctx ends. After any break it lists afresh, since
// a watch that is resumed does not say when it has caught up.
func (r request) follow(ctx context.Context, send func(message)) {
	for ctx.Err() == nil {
		began := time.Now()
		err := r.listAndWatch(ctx, send)
		send(message{err: err})
		if r.importance == explanatory && apierrors.IsForbidden(err) {
			return
		}
		pause := retryPause + rand.N(retryPause/2) - time.Since(began) //nolint:gosec // jitter
		if seconds, asked := apierrors.SuggestsClientDelay(err); asked {
			pause = time.Duration(seconds) * time.Second
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (r request) listAndWatch(ctx context.Context, send func(message)) error {
	life := watchLife + rand.N(watchLife/5) //nolint:gosec // jitter
	ctx, cancel := context.WithTimeout(ctx, life+time.Minute)
	defer cancel()
	objects, version, err := r.listAll(ctx)
	if err != nil {
		return err
	}
	options := r.options
	options.ResourceVersion, options.TimeoutSeconds = version, ptr.To(int64(life.Seconds()))
	watcher, err := r.watch(ctx, options)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	send(message{listed: true, list: objects})
	return r.relay(watcher.ResultChan(), send)
}

// relay returns nil if the watch has merely ended or expired.
func (r request) relay(events <-chan apiwatch.Event, send func(message)) error {
	loops := churn{objects: map[types.UID]*churning{}}
	for {
		select {
		case <-loops.due:
			for _, change := range loops.release() {
				send(message{change: change})
			}
		case event, open := <-events:
			switch {
			case !open:
				return nil
			case event.Type == apiwatch.Error:
				if err := apierrors.FromObject(event.Object); !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
					return err
				}
				return nil
			case event.Type != apiwatch.Bookmark:
				if change := (store.Change{Object: r.keep(event.Object), Deleted: event.Type == apiwatch.Deleted}); !loops.holds(change) {
					send(message{change: &change})
				}
			}
		}
	}
}
