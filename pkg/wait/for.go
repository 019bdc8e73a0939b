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
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/tracker"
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
	live, extras, err := prepare(ctx, config, &target, o)
	waiting := tracker.New(target, nil, start, o.forTracker())
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		show(waiting.Stop(time.Now(), engine.OutcomeOf(err)))
		return *last.Result, verdictError(*last.Result, err)
	}
	if err != nil {
		return errorResult(target, err), exposed(err)
	}

	awaitClosed := live.Run(ctx, engine.Engine{
		Keys:       []kube.Key{target.Key()},
		NewTracker: func(kube.Key, time.Time) *tracker.Tracker { return waiting },
		Show:       show,
	}, extras)
	awaitClosed()

	result, cause := *last.Result, ctx.Err()
	if cause == nil && result.Outcome == TimedOut && o.Timeout > 0 && result.Elapsed >= o.Timeout {
		cause = context.DeadlineExceeded
	}
	return result, verdictError(result, cause)
}

func errorResult(target Target, err error) Result {
	refusal := cmderror.From(err, status.Usage)
	return Result{
		Kind: target.Kind, Namespace: target.Namespace, Name: target.Name, Applied: target.Applied != nil,
		Outcome: Error, Reason: refusal.Reason, Message: refusal.Message, Next: refusal.Next,
	}
}

func verdictError(result Result, cause error) error {
	verdict := fmt.Errorf("%s %s (%s): %s", result.Key(), result.Outcome, result.Reason, result.Message)
	switch {
	case result.Outcome == Available:
		return nil
	case cause != nil:
		return fmt.Errorf("%w: %w", verdict, cause)
	}
	return verdict
}

func validate(t Target) error {
	switch spec := cmp.Or(t.Applied, t.Manifest); {
	case t.Namespace == "" || t.Name == "":
		return errors.New("the target needs a namespace and a name")
	case t.Key().IsModel():
		return nil
	case spec == nil || spec.GetKind() != t.Kind || !kube.IsWorkload(spec):
		return errors.New("a target with a Kind needs a Deployment, StatefulSet, DaemonSet or Job of that kind as Applied or Manifest")
	case t.Predict != nil:
		return errors.New("only a SeldonDeployment can be asked for a prediction")
	}
	return nil
}

func scopeOf(t Target) watch.Scope {
	if !t.Key().IsModel() {
		return watch.Scope{Namespace: t.Namespace, Workloads: []*unstructured.Unstructured{cmp.Or(t.Applied, t.Manifest)}}
	}
	expected := []*unstructured.Unstructured{t.Applied, t.Previous, t.Manifest}
	return watch.Scope{Namespace: t.Namespace, Names: []string{t.Name}, Expected: expected, AllServices: len(t.Services) > 0}
}

// prepare reads the cluster, and completes the target.
func prepare(ctx context.Context, config *rest.Config, target *Target, o Options) (*engine.Cluster, engine.Extras, error) {
	extras := engine.Extras{Masker: redact.Unless(o.ShowEnvValues, target.Previous)}
	if err := cmp.Or(validate(*target), o.forTracker().Validate()); err != nil {
		return nil, extras, err
	}
	if o.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.Timeout)
		defer cancel()
	}
	client, err := cluster.Connect(config)
	if err != nil {
		return nil, extras, err
	}

	key, live := target.Key(), engine.NewCluster(client, scopeOf(*target))
	err = live.Prepare(ctx)
	if r := target.Predict; r != nil {
		checks := predict.Checks{"": {Request: r.Request, Expect: r.Expect, Tolerance: r.Tolerance, Timeout: r.Timeout, Path: r.Path}}
		unfit := checks.Suit(cmp.Or(target.Applied, target.Manifest, live.Store.Find(key)), o.IgnoreFields)
		err = cluster.JoinDenials(err, unfit, client.Require(ctx, cluster.PortForwardNeeds(target.Namespace)...))
		extras.Probes = append(extras.Probes, predict.NewProbe(client, extras.Masker, predict.Plan{key: checks}))
	}
	switch {
	case err != nil, !key.IsModel():
	case target.Applied != nil && target.Previous != nil:
		err = live.RequireProof(target.Previous, target.Applied, o.Options)
	case target.Manifest != nil && target.Dropped == nil:
		target.Dropped = &tracker.DroppedFields{Paths: live.Dropped(ctx, key, target.Manifest)}
	}
	return live, extras, err
}
