package rollout

import (
	"context"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/watch"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// read returns what it could read even with a *cluster.DeniedError, since a verb that does not wait can do without.
func (r *run) read(ctx context.Context, scopes ...watch.Scope) (*engine.Cluster, error) {
	if r.options.Covers != nil {
		var namespaces []kube.Key
		for _, scope := range scopes {
			namespaces = append(namespaces, kube.Key{Namespace: scope.Namespace})
		}
		r.options.Covers(namespaces)
	}
	c := engine.NewCluster(r.client, scopes...)
	if r.options.Wait {
		return c, c.Prepare(ctx)
	}
	return c, c.ListOnce(ctx)
}

// A waiting is what to wait for, side by side, on a cluster that has been read.
type waiting struct {
	cluster *engine.Cluster
	options WaitOptions
	targets []wait.Target
	// before has the cluster before each target's write.
	before map[kube.Key]*status.Snapshot
	// goesBack is set for a rollback or an undo.
	goesBack bool
	// stopsAll, if set, picks the results after which the other waits are pointless.
	stopsAll func(wait.Result) bool
	// rephrase, if set, changes each Update before it is shown.
	rephrase func(wait.Update) wait.Update
}

// after returns the waiting for writes that were made since the cluster was read.
func after(c *engine.Cluster, writes []release.Write, o WaitOptions, requests map[kube.Key]*wait.Request) waiting {
	w := waiting{cluster: c, options: o, before: map[kube.Key]*status.Snapshot{}}
	for _, write := range writes {
		before := c.Store.Snapshot(write.Key)
		if write.IsModel() {
			before.SeldonDeployment = write.Before
		} else {
			before.Workload = write.Before
		}
		w.before[write.Key] = &before
		w.targets = append(w.targets, wait.Target{Kind: write.PublicKind(), Namespace: write.Namespace, Name: write.Name,
			Applied: write.After, Previous: write.Before, Predict: requests[write.Key]})
	}
	return w
}

// wait returns a result for each target. Its context is the whole command's: the Trackers keep the Timeout, so that it ends no wait without a fresh read.
func (r *run) wait(ctx context.Context, w waiting) []Result {
	o := w.options
	if len(w.targets) == 0 && !o.Endless {
		return nil
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	e := engine.Engine{Endless: o.Endless, LiveLogs: o.LiveLogs}
	for _, target := range w.targets {
		e.Keys = append(e.Keys, trace.KeyOf(target))
	}
	if o.Covers != nil {
		o.Covers(e.Keys)
	}
	if o.Recreates {
		e.Tasks = append(e.Tasks, r.recreator())
	}
	results := make([]Result, len(w.targets))
	var stoppedBy string
	show := func(i int, u wait.Update) {
		u = r.shown(w, u, stoppedBy)
		u.Gone = false // it was asked for by name
		results[i].Result = ptr.Deref(u.Result, wait.Result{})
		r.view.Update(u)
		if u.Result != nil && w.stopsAll != nil && ctx.Err() == nil && w.stopsAll(*u.Result) {
			stoppedBy = results[i].Key().Label()
			if u.Report.CopyOf != "" {
				stoppedBy = "the copy of " + u.Report.CopyOf
			}
			stop()
		}
	}
	e.NewTracker = func(key kube.Key, now time.Time) engine.Tracker {
		if i := slices.Index(e.Keys, key); i >= 0 {
			return engine.Track(wait.NewTracker(w.targets[i], w.before[key], o.Start, o.Options), func(u wait.Update) { show(i, u) })
		}
		return engine.Track(wait.NewTracker(wait.Target{Namespace: key.Namespace, Name: key.Name}, nil, now, o.Options), r.view.Update)
	}
	if o.Trace != nil {
		o.Trace.Begin(o.Start, w.targets, o.Options, w.cluster.Store)
		e.Recorder = o.Trace
		defer func() { o.Trace.End(time.Now()) }()
	}
	// Waiting for the watches to close would delay the exit.
	w.cluster.Run(ctx, e, engine.Extras{Masker: r.masker, Predictions: r.predictions, PodLogs: o.PodLogs, AfterWrite: len(w.before) > 0, AwaitRemoval: w.goesBack})
	for i, key := range e.Keys {
		if !w.goesBack {
			results[i].Undo = UndoCommand(results[i].Result, w.cluster.Store, key, o.Options.Options)
		}
	}
	return results
}

func (r *run) shown(w waiting, u wait.Update, stoppedBy string) wait.Update {
	if r.hasSecrets {
		u = redact.Quotes(r.masker, u) // a Tracker knows the secrets in the spec, but has never seen a Secret
	}
	if u.Outcome == wait.Interrupted && stoppedBy != "" {
		u = withResult(u, func(result *wait.Result) {
			result.Outcome, result.Message, result.Problem, result.Next = wait.Progressing, "stopped because of "+stoppedBy+"; "+result.Message, nil, ""
		})
	}
	if w.rephrase != nil {
		return w.rephrase(u)
	}
	return u
}

// withResult changes a copy of the Update's result, if it has one.
func withResult(u wait.Update, change func(*wait.Result)) wait.Update {
	if u.Result != nil {
		u.Result = new(*u.Result)
		change(u.Result)
		u.Outcome, u.Message = u.Result.Outcome, u.Result.Message
	}
	return u
}

// withDenials adds the needs that are not met to an error of a read, so that all missing permissions are named at once.
func (r *run) withDenials(ctx context.Context, err error, needs ...cluster.Need) error {
	if err != nil && !cluster.IsDenied(err) {
		return err
	}
	return cluster.JoinDenials(err, r.client.Require(ctx, needs...))
}
