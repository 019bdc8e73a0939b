package wait

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/joberr"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/internal/watch"
	"example.com/kubectl-seldon/pkg/status"
)

// For blocks until every pod runs the target's spec and nothing else does, or until it is clear that
// this will not happen. It only reads from the cluster, and rides out outages of the API server.
//
// The error is nil if, and only if, the Outcome is Available. The Result is filled in either way. If ctx
// ends first, the Outcome is Interrupted, or TimedOut for a deadline, and the error wraps that of ctx.
//
// Each function in observe is called with every Update, and must not block.
func For(ctx context.Context, config *rest.Config, target Target, o Options, observe ...func(Update)) (Result, error) {
	if o.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.Timeout)
		defer cancel()
	}
	tracker := NewTracker(target, nil, time.Now(), o)
	var last Update
	publish := func(u Update) store.Interest {
		last = u
		for _, f := range observe {
			f(u)
		}
		return store.Interest{Wake: u.Wake, Decides: u.Decides, Done: u.Result != nil}
	}
	key := store.Key{Namespace: target.Namespace, Name: target.Name}
	watcher, err := prepare(ctx, config, target, o)
	if err == nil {
		err = watcher.Run(ctx, store.NewSchedule(watcher.Store, []store.Key{key}, func(_ store.Key, now time.Time, s status.Snapshot) store.Interest {
			return publish(tracker.Observe(now, s))
		}), nil)
	}
	switch {
	case err == nil:
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		publish(tracker.Stop(time.Now(), TimedOut))
	case ctx.Err() != nil:
		publish(tracker.Stop(time.Now(), Interrupted))
	default:
		refusal := joberr.From(err, status.Usage)
		return Result{Namespace: target.Namespace, Name: target.Name, Outcome: Error, Applied: target.Applied != nil,
			Reason: refusal.Reason, Message: refusal.Message, Next: refusal.Next}, err
	}
	result := *last.Result
	if result.Outcome == Available {
		return result, nil
	}
	if result.Problem != nil {
		problem := *result.Problem
		problem.Logs = watcher.Logs(key, problem, o.Options)(ctx)
		result.Problem = &problem
	}
	verdict := fmt.Errorf("%s %s (%s): %s", key, result.Outcome, result.Reason, result.Message)
	if err != nil {
		return result, fmt.Errorf("%w: %w", verdict, ctx.Err())
	}
	return result, verdict
}

func prepare(ctx context.Context, config *rest.Config, target Target, o Options) (*watch.Watcher, error) {
	if target.Namespace == "" || target.Name == "" {
		return nil, errors.New("the target needs a namespace and a name")
	}
	if err := o.Validate(); err != nil {
		return nil, err
	}
	client, err := cluster.Connect(config)
	if err != nil {
		return nil, err
	}
	watcher := watch.New(client, watch.Scope{Namespace: target.Namespace, Names: []string{target.Name}})
	if err := watcher.Prepare(ctx); err != nil {
		return nil, err
	}
	if target.Applied != nil && target.Previous != nil {
		if err := watcher.CanProve(target.Previous, target.Applied, o.Options); err != nil {
			return nil, err
		}
	}
	return watcher, nil
}
