package watch

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
)

const (
	// pageSize bounds the memory of a list on its way in, which is several times what is kept of it.
	pageSize   = 250
	retryPause = 400 * time.Millisecond
	// watchLife bounds how long one watch that a proxy has silently stopped serving goes unnoticed.
	watchLife = 5 * time.Minute
	// A watch that ends within shortLife with nothing delivered has failed, though client-go gives no error.
	// After maxShortLives of them in a row, each from a fresh list, watches are of no use here.
	shortLife     = time.Second
	maxShortLives = 3
)

var errEndedAtOnce = errors.New("the watch ended at once")

// A request is what a stream's goroutine needs. It shares nothing that the Watcher changes.
type request struct {
	kind
	listWatcher
	options metav1.ListOptions
	// after leaves the objects up to this resource version out of a list.
	after string
	// specs, if set, are shared with the other lists of one read.
	specs *podSpecs
}

// A list is all that a request selects, as of a resource version.
type list struct {
	objects []kube.Object
	version string
}

// newer reports whether a resource version is later than another. One that cannot be ordered is, if it differs.
func newer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return order > 0 || err != nil && version != than
}

// listAll reads the newest state, unless the options' ResourceVersion allows an older one.
func (r request) listAll(ctx context.Context) (*list, error) {
	all, options := &list{}, r.options
	options.Limit = pageSize
	for {
		page, err := r.list(ctx, options)
		if err != nil {
			return nil, err
		}
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			object := r.trim(item)
			if r.specs != nil {
				r.specs.share(object)
			}
			all.objects = append(all.objects, object)
			return nil
		})
		if err != nil {
			return nil, err
		}
		info := page.(metav1.ListInterface)
		all.version, options.Continue, options.ResourceVersion = info.GetResourceVersion(), info.GetContinue(), ""
		if options.Continue == "" {
			all.objects = slices.DeleteFunc(all.objects, func(o kube.Object) bool { return !newer(o.GetResourceVersion(), r.after) })
			return all, nil
		}
	}
}

// listNone only finds the version to watch from. That is quick, whereas the server reads all of a namespace's events to select some.
func (r request) listNone(ctx context.Context) (*list, error) {
	page, err := r.list(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	return &list{version: page.(metav1.ListInterface).GetResourceVersion()}, nil
}

// A message is a stream's news. Exactly one of its parts is set, but for the err of a break or a check.
type message struct {
	list   *list
	change *store.Change
	// bookmark is a version up to which there is nothing more to tell.
	bookmark string
	// broken says that the stream is being read anew. Without err, that is not yet worth a word.
	broken bool
	// checked is the answer to a list made beside the watch.
	checked *checkResult
	err     error

	stream *stream
	run    int
}

// follow watches from a version, or else from a list, until ctx ends. After a break it lists
// afresh, since a watch that is resumed does not say when it has caught up.
func (r request) follow(ctx context.Context, version string, send func(message)) {
	failures, shortLives := 0, 0
	for ctx.Err() == nil {
		began := time.Now()
		var opened time.Time
		err := r.listAndWatch(ctx, version, failures > 0, send, func() { opened = time.Now() })
		if !opened.IsZero() && time.Since(opened) >= shortLife {
			failures, shortLives = 0, 0
		}
		version, failures = "", failures+1
		if errors.Is(err, errEndedAtOnce) {
			shortLives++
		} else {
			shortLives = 0
		}
		if failures == 1 || shortLives > 0 && shortLives < maxShortLives {
			send(message{broken: true})
		} else {
			send(message{broken: true, err: err})
		}
		if failures > 1 {
			pause(ctx, retryPause-time.Since(began), err)
		}
	}
}

// listAndWatch returns what broke it. While in doubt, a list counts only once its watch is open.
func (r request) listAndWatch(ctx context.Context, version string, inDoubt bool, send func(message), opened func()) error {
	var held *list
	if version == "" {
		all, err := r.listAll(ctx)
		if err != nil {
			return err
		}
		version, held = all.version, all
	}
	announce := func() {
		if held != nil {
			send(message{list: held})
			held = nil
		}
	}
	if !inDoubt {
		announce()
	}
	loops := &churn{objects: map[types.UID]*churning{}}
	for first := true; ; first = false {
		var err error
		version, err = r.watchOnce(ctx, version, loops, send, func() {
			if first {
				announce()
				opened()
			}
		})
		if err != nil {
			return err
		}
	}
}

// watchOnce returns the version to resume from, if the watch has ended cleanly.
func (r request) watchOnce(ctx context.Context, from string, loops *churn, send func(message), opened func()) (string, error) {
	life := watchLife + rand.N(watchLife/5) //nolint:gosec // jitter
	ctx, cancel := context.WithTimeout(ctx, life+time.Minute)
	defer cancel()
	options := r.options
	options.ResourceVersion, options.TimeoutSeconds, options.AllowWatchBookmarks = from, new(int64(life.Seconds())), true
	watcher, err := r.watch(ctx, options)
	if err != nil {
		return "", err
	}
	defer watcher.Stop()
	opened()
	began := time.Now()
	version, err := r.relay(watcher.ResultChan(), from, loops, send)
	expired := apierrors.IsResourceExpired(err) || apierrors.IsGone(err)
	if (err == nil || expired) && version == from && time.Since(began) < shortLife {
		return "", errEndedAtOnce
	}
	return version, err
}

// relay passes a watch's events on, and returns the version of the last.
func (r request) relay(events <-chan apiwatch.Event, version string, loops *churn, send func(message)) (string, error) {
	for {
		select {
		case <-loops.due:
			for _, change := range loops.release() {
				send(message{change: change})
			}
		case event, open := <-events:
			if !open {
				return version, nil
			}
			object, isObject := event.Object.(metav1.Object)
			if event.Type == apiwatch.Error || !isObject {
				return version, apierrors.FromObject(event.Object)
			}
			version = object.GetResourceVersion()
			if event.Type == apiwatch.Bookmark {
				send(message{bookmark: version})
				continue
			}
			change := store.Change{Object: r.trim(event.Object), Deleted: event.Type == apiwatch.Deleted}
			if !loops.holds(change) {
				send(message{change: &change})
			}
		}
	}
}

// poll lists again and again until ctx ends.
func (r request) poll(ctx context.Context, every time.Duration, send func(message)) {
	for ctx.Err() == nil {
		all, err := r.listAll(ctx)
		send(message{list: all, broken: err != nil, err: err})
		if err == nil {
			pause(ctx, every, nil)
		} else {
			pause(ctx, retryPause, err)
		}
	}
}

// pause waits for about as long as it is told, unless the server has asked for another time.
func pause(ctx context.Context, long time.Duration, err error) {
	long += rand.N(retryPause / 2) //nolint:gosec // jitter
	if seconds, asked := apierrors.SuggestsClientDelay(err); asked {
		long = time.Duration(seconds) * time.Second
	}
	select {
	case <-ctx.Done():
	case <-time.After(long):
	}
}
