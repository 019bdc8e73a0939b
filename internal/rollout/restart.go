package rollout

import (
	"context"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/waiter"
	"example.com/kubectl-seldon/pkg/status"
)

// RestartOptions are those of Restart.
type RestartOptions struct {
	Selection Selection
	// Predictor, if set, is the only one to restart.
	Predictor string
	Wait      bool
}

// Restart replaces the pods of SeldonDeployments and, if asked to, waits for that.
func Restart(ctx context.Context, c Command, o RestartOptions) (report.Summary, error) {
	s := c.begin()
	results, err := s.restart(ctx, o)
	if !o.Wait {
		return s.finish(report.Summary{Results: results}, nil, err)
	}
	return s.finish(report.Summary{Results: results}, o.Selection.named(), err)
}

func (s session) restart(ctx context.Context, o RestartOptions) (report.Results, error) {
	bounded, cancel := s.Deadline.Bound(ctx)
	defer cancel()
	found, err := s.inspectRestart(bounded, o)
	if err != nil {
		return nil, err
	}
	if len(found.refusals) > 0 {
		s.out.Announce(kube.Key{}, "Nothing was restarted.")
		return found.refusals, nil
	}
	if err := s.requireTime(0); err != nil {
		return nil, err
	}

	writes, refused, err := s.restartEach(bounded, found.keys, o.Predictor)
	err = waiter.During("writing the restart", waiter.OutOfTime, err)
	if !o.Wait {
		return refused, err
	}
	job := waiter.After(report.Release, found.cluster, writes, s.Deadline).WithPredictions(s.predictions(found.predictions))
	return refused.With(s.wait(ctx, s.withTraffic(job, alwaysRequired))...), err
}

// toRestart is what is found out before a restart. The cluster is nil if it did not have to be read.
type toRestart struct {
	keys        []kube.Key
	cluster     *engine.Cluster
	predictions predict.Plan
	refusals    report.Results
}

func (s session) inspectRestart(ctx context.Context, o RestartOptions) (found toRestart, err error) {
	found.keys = o.Selection.named()
	// Without a wait, the rights to get and patch a model by its name are enough.
	if o.Wait || len(found.keys) == 0 {
		found.cluster, err = s.read(ctx, o.Wait, o.Selection.scope())
	}
	if found.cluster != nil && err == nil {
		found.keys, err = o.Selection.resolve(found.cluster.Store)
		if err == nil && len(found.keys) == 0 {
			err = cmderror.New(status.NotFound, "%s", o.Selection.nothing())
		}
		if err != nil {
			return found, err
		}
		found.predictions, err = s.Requests.Plan(stored(found.cluster, found.keys), nil, s.judging().IgnoreFields)
		err = cluster.JoinDenials(err, s.requireCounters(ctx, stored(found.cluster, found.keys)...))
		found.refusals = s.restartRefusals(found.cluster, found.keys, o.Predictor)
	}
	needs := s.Requests.Needs(found.keys...)
	for _, key := range found.keys {
		needs = append(needs, release.RefOf(key).Needs()...)
	}
	return found, s.Client.RequireAlso(ctx, err, needs...)
}

// restartRefusals applies --fail-on to what each restart would do.
func (s session) restartRefusals(c *engine.Cluster, keys []kube.Key, predictor string) (refusals report.Results) {
	for _, key := range keys {
		next, err := release.Restarted(c.Store.Find(key).DeepCopy(), predictor)
		if err != nil {
			continue // the write reports it
		}
		s.out.Learn(next)
		would, _ := preflight.PreviewChange(next, c.Store.Snapshot(key), s.Waiting.Rules) // the wait reports a spec that cannot be read
		refusals = append(refusals, preflight.Refusal(s.out, key, would, s.Waiting.Rules.FailOn)...)
	}
	return refusals
}

// restartEach goes on after a refusal. Its error is the first, with the others as its details.
func (s session) restartEach(ctx context.Context, keys []kube.Key, predictor string) ([]release.Write, report.Results, error) {
	var writes []release.Write
	var refused report.Results
	var errs []error
	done := "restarted"
	if predictor != "" {
		done = "predictor " + predictor + " restarted"
	}
	for _, key := range keys {
		write, err := release.Restart(ctx, s.Client, key, predictor)
		s.out.Learn(write.Before)
		switch {
		case ctx.Err() != nil:
			return writes, refused, ctx.Err()
		case err != nil:
			refused, errs = append(refused, s.out.Refused(key, err)), append(errs, err)
		default:
			writes = append(writes, write)
			s.out.Announce(key, done)
		}
	}
	if len(errs) == 0 {
		return writes, nil, nil
	}
	first := cmderror.From(errs[0], status.Unreachable)
	for _, err := range errs[1:] {
		first.Details = append(first.Details, err.Error())
	}
	return writes, refused, first
}
