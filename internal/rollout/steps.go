package rollout

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/cluster/watch"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// A verb takes three steps: prepare, write, wait. Each is a method of what the step before returns, so the cluster
// is always read before a write, which tells the old objects from the new, and again after it.

// A prepared run has read the cluster, and has written nothing.
type prepared struct {
	*run
	watcher *engine.Cluster
}

// prepare returns what it could read even with a *cluster.DeniedError, since a verb that does not wait can do without.
func (r *run) prepare(ctx context.Context, scopes ...watch.Scope) (*prepared, error) {
	if r.options.Covers != nil {
		r.options.Covers(namespacesOf(scopes))
	}
	p := &prepared{run: r, watcher: engine.NewCluster(r.client, scopes...)}
	if r.options.Wait {
		return p, p.watcher.Prepare(ctx)
	}
	return p, p.watcher.ListOnce(ctx)
}

func namespacesOf(scopes []watch.Scope) (keys []kube.Key) {
	for _, scope := range scopes {
		keys = append(keys, kube.Key{Namespace: scope.Namespace})
	}
	return keys
}

// stored returns an object as it was read, or nil.
func (p *prepared) stored(key kube.Key) *unstructured.Unstructured { return p.watcher.Store.Find(key) }

// A written run has made its writes, if it has any to make.
type written struct {
	*run
	watcher *engine.Cluster
	targets []wait.Target
	// before has the cluster before each target's write.
	before map[kube.Key]*status.Snapshot

	// tasks run beside the wait, and rephrase, if set, changes the message of each result.
	tasks    []engine.Task
	rephrase func(string) string
	// goesBack is set for a rollback or an undo.
	goesBack bool
}

// write calls do, which returns the writes that it has made even with an error.
func (p *prepared) write(do func() ([]Write, error)) (*written, error) {
	writes, err := do()
	w := p.writeNothing(nil)
	for _, write := range writes {
		key := kube.KeyOf(write.Answer)
		before := p.watcher.Store.Snapshot(key)
		if key.IsModel() {
			before.SeldonDeployment = write.Previous
		} else {
			before.Workload = write.Previous
		}
		w.before[key] = &before
		w.targets = append(w.targets, wait.Target{Kind: key.PublicKind(), Namespace: key.Namespace, Name: key.Name,
			Applied: write.Answer, Previous: write.Previous, Predict: p.options.Requests.of(key)})
	}
	return w, err
}

// writeNothing is the step for a verb that only reads.
func (p *prepared) writeNothing(targets []wait.Target) *written {
	return &written{run: p.run, watcher: p.watcher, targets: targets, before: map[kube.Key]*status.Snapshot{}}
}

// wait returns a result for each target. Its context is the whole command's: the Trackers keep the Timeout, so that it ends no wait without a fresh read.
func (w *written) wait(ctx context.Context) []wait.Result {
	if len(w.targets) == 0 && !w.options.Endless {
		return nil
	}
	e := engine.Engine{Endless: w.options.Endless, Tasks: w.tasks, LiveLogs: w.options.LiveLogs}
	for _, target := range w.targets {
		e.Keys = append(e.Keys, trace.KeyOf(target))
	}
	if w.options.Covers != nil {
		w.options.Covers(e.Keys)
	}
	results := make([]wait.Result, len(w.targets))
	e.NewTracker = func(key kube.Key, now time.Time) engine.Tracker {
		i := slices.Index(e.Keys, key)
		if i < 0 {
			return engine.Track(wait.NewTracker(wait.Target{Namespace: key.Namespace, Name: key.Name}, nil, now, w.options.Options), w.view.Update)
		}
		return engine.Track(wait.NewTracker(w.targets[i], w.before[key], w.options.Start, w.options.Options), func(u wait.Update) {
			u = w.shown(u)
			results[i] = ptr.Deref(u.Result, wait.Result{})
			w.view.Update(u)
		})
	}
	if recorder := w.options.Trace; recorder != nil {
		recorder.Begin(w.options.Start, w.targets, w.options.Options, w.watcher.Store)
		e.Recorder = recorder
		defer func() { recorder.End(time.Now()) }()
	}
	// Waiting for the watches to close would delay the exit.
	w.watcher.Run(ctx, e, engine.Extras{Masker: w.masker, Predictions: w.predictions, PodLogs: w.options.PodLogs, AfterWrite: len(w.before) > 0, AwaitRemoval: w.goesBack})
	return results
}

func (w *written) shown(u wait.Update) wait.Update {
	if w.hasSecrets {
		u = redact.Quotes(w.masker, u) // a Tracker knows the secrets in the spec, but has never seen a Secret
	}
	if u.Result != nil && w.rephrase != nil {
		result := *u.Result
		result.Message = w.rephrase(result.Message)
		u.Result, u.Message = &result, result.Message
	}
	return u
}
