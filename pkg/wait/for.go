package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/watch"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/redact"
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
	var last Update
	show := func(u Update) {
		last = u
		for _, f := range observe {
			f(u)
		}
	}
	key := target.key()
	live, extras, err := prepare(ctx, config, &target, o)
	tracker := NewTracker(target, nil, start, o)
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		show(tracker.Abort(time.Now(), err))
		return *last.Result, verdictError(key, *last.Result, err)
	} else if err != nil {
		refusal := cmderror.From(err, status.Usage)
		return Result{Kind: target.Kind, Namespace: target.Namespace, Name: target.Name, Outcome: Error, Applied: target.Applied != nil,
			Reason: refusal.Reason, Message: refusal.Message, Next: refusal.Next}, exposed(err)
	}

	e := engine.Engine{Keys: []kube.Key{key}, NewTracker: func(kube.Key, time.Time) engine.Tracker { return engine.Track(tracker, show) }}
	awaitClosed := live.Run(ctx, e, extras)
	awaitClosed()
	result, cause := *last.Result, ctx.Err()
	if cause == nil && result.Outcome == TimedOut && o.Timeout > 0 && result.Elapsed >= o.Timeout {
		cause = context.DeadlineExceeded
	}
	return result, verdictError(key, result, cause)
}

func verdictError(key kube.Key, result Result, cause error) error {
	verdict := fmt.Errorf("%s %s (%s): %s", key, result.Outcome, result.Reason, result.Message)
	switch {
	case result.Outcome == Available:
		return nil
	case cause != nil:
		return fmt.Errorf("%w: %w", verdict, cause)
	}
	return verdict
}

func (t Target) key() kube.Key { return kube.FromPublic(t.Kind, t.Namespace, t.Name) }

func (t Target) validate() error {
	switch spec := cmp.Or(t.Applied, t.Manifest); {
	case t.Namespace == "" || t.Name == "":
		return errors.New("the target needs a namespace and a name")
	case t.key().IsModel():
		return nil
	case spec == nil || spec.GetKind() != t.Kind || !kube.IsWorkload(spec):
		return errors.New("a target with a Kind needs a Deployment, StatefulSet, DaemonSet or Job of that kind as Applied or Manifest")
	case t.Predict != nil:
		return errors.New("only a SeldonDeployment can be asked for a prediction")
	}
	return nil
}

func (t Target) scope() watch.Scope {
	if !t.key().IsModel() {
		return watch.Scope{Namespace: t.Namespace, Workloads: []*unstructured.Unstructured{cmp.Or(t.Applied, t.Manifest)}}
	}
	return watch.Scope{Namespace: t.Namespace, Names: []string{t.Name}, Expected: []*unstructured.Unstructured{t.Applied, t.Previous, t.Manifest}}
}

// prepare reads the cluster, and completes the target.
func prepare(ctx context.Context, config *rest.Config, target *Target, o Options) (live *engine.Cluster, x engine.Extras, err error) {
	if err := cmp.Or(target.validate(), o.Validate()); err != nil {
		return nil, x, err
	}
	if o.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.Timeout)
		defer cancel()
	}
	client, err := cluster.Connect(config)
	if err != nil {
		return nil, x, err
	}
	live, x.Masker = engine.NewCluster(client, target.scope()), redact.Unless(o.ShowEnvValues, target.Previous)
	err = live.Prepare(ctx)
	if target.Predict != nil {
		x.Predictions = engine.NewPredictions(client, x.Masker)
		r := target.Predict
		checks := engine.Checks{"": {Request: r.Request, Expect: r.Expect, Tolerance: r.Tolerance, Timeout: r.Timeout, Path: r.Path}}
		unfit := x.Predictions.Add(target.key(), cmp.Or(target.Applied, target.Manifest, live.Store.Find(target.key())), checks, o.IgnoreFields)
		err = cluster.JoinDenials(err, unfit, client.Require(ctx, engine.PredictionNeeds(target.Namespace)...))
	}
	switch {
	case err != nil, !target.key().IsModel():
	case target.Applied != nil && target.Previous != nil:
		err = live.RequireProof(target.Previous, target.Applied, o.Options)
	case target.Manifest != nil && target.Dropped == nil:
		target.Dropped = &DroppedFields{Paths: live.Dropped(ctx, target.key(), target.Manifest)}
	}
	return live, x, err
}
