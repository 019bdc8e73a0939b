package wait

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/joberr"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/internal/watch"
	"example.com/kubectl-seldon/pkg/status"
)

// For blocks until every pod runs the target's spec and nothing else does, or until it is clear that
// this will not happen. It only reads from the cluster, and rides out outages of the API server.
//
// The error is nil if, and only if, the Outcome is Available. The Result is filled in either way. If ctx
// ends first, the Outcome is Interrupted, or TimedOut for a deadline, and the error wraps that of ctx.
// If permissions are missing, the error is a [*ForbiddenError].
//
// Each function in observe is called with every Update, and must not block.
func For(ctx context.Context, config *rest.Config, target Target, o Options, observe ...func(Update)) (Result, error) {
	start := time.Now()
	tracker := NewTracker(target, nil, start, o)
	show := func(u Update) {
		for _, f := range observe {
			f(u)
		}
	}
	key := store.Key{Namespace: target.Namespace, Name: target.Name}
	client, watcher, err := prepare(ctx, config, target, o)
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		last := tracker.Abort(time.Now(), err)
		show(last)
		return *last.Result, verdictError(key, *last.Result, err)
	} else if err != nil {
		refusal := joberr.From(err, status.Usage)
		return Result{Namespace: target.Namespace, Name: target.Name, Outcome: Error, Applied: target.Applied != nil,
			Reason: refusal.Reason, Message: refusal.Message, Next: refusal.Next}, exposed(err)
	}

	source := watcher.Follow(ctx, false)
	defer source.Stop()
	masker := redact.Unless(o.ShowEnvValues, target.Previous)
	last, _ := engine.Engine[Update]{ // a cluster's source ends only with its context, which gives a result
		Source: source, Keys: []store.Key{key}, Show: show, Logs: engine.ClusterLogs(client, masker),
		NewTracker: func(store.Key, time.Time) engine.Tracker[Update] { return tracker },
	}.Run(ctx)
	result, cause := *last[0].Result, ctx.Err()
	if cause == nil && result.Outcome == TimedOut && o.Timeout > 0 && result.Elapsed >= o.Timeout {
		cause = context.DeadlineExceeded
	}
	return result, verdictError(key, result, cause)
}

func verdictError(key store.Key, result Result, cause error) error {
	verdict := fmt.Errorf("%s %s (%s): %s", key, result.Outcome, result.Reason, result.Message)
	switch {
	case result.Outcome == Available:
		return nil
	case cause != nil:
		return fmt.Errorf("%w: %w", verdict, cause)
	}
	return verdict
}

func prepare(ctx context.Context, config *rest.Config, target Target, o Options) (*cluster.Client, *watch.Watcher, error) {
	if target.Namespace == "" || target.Name == "" {
		return nil, nil, errors.New("the target needs a namespace and a name")
	}
	if err := o.Validate(); err != nil {
		return nil, nil, err
	}
	if o.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.Timeout)
		defer cancel()
	}
	client, err := cluster.Connect(config)
	if err != nil {
		return nil, nil, err
	}
	watcher := watch.New(client, watch.Scope{Namespace: target.Namespace, Names: []string{target.Name},
		Expected: []*unstructured.Unstructured{target.Applied, target.Previous}})
	err = watcher.Prepare(ctx)
	switch {
	case err != nil:
	case target.Applied != nil && target.Previous != nil:
		err = watcher.RequireProof(target.Previous, target.Applied, o.Options)
	case target.Manifest != nil:
		err = watcher.RequireProofOfManifest(store.Key{Namespace: target.Namespace, Name: target.Name}, target.Manifest, o.Options)
	}
	return client, watcher, err
}
