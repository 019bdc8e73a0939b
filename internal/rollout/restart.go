package rollout

import (
	"cmp"
	"context"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/pkg/status"
)

// RestartOptions are those of Restart.
type RestartOptions struct {
	Selection
	// Predictor, if set, is the only one to restart.
	Predictor string
	WaitOptions
}

// Restart replaces the pods of SeldonDeployments and, if asked to, waits for that.
func Restart(ctx context.Context, client *cluster.Client, o RestartOptions, view View) (Summary, error) {
	r := newRun(client, o.WaitOptions, view)
	return r.finish(r.restartAll(ctx, o))
}

func (r *run) restartAll(ctx context.Context, o RestartOptions) error {
	bounded, cancel := o.Bound(ctx)
	defer cancel()
	keys := o.named()
	if o.Wait {
		r.expect(keys...)
	}
	// Without a wait, the rights to get and patch a model by its name are enough.
	var c *engine.Cluster
	var err error
	if o.Wait || len(keys) == 0 {
		c, err = r.read(bounded, o.scope())
	}
	if c != nil && err == nil {
		keys, err = o.resolve(c.Store)
		if err == nil && len(keys) == 0 {
			return cmderror.New(status.NotFound, "%s", o.nothing())
		}
		err = cmp.Or(err, r.preparePredictions(stored(c, keys...)))
	}
	needs := o.Requests.needs(keys...)
	for _, key := range keys {
		needs = append(needs, release.RefOf(key).Needs()...)
	}
	if err := r.withDenials(bounded, err, needs...); err != nil {
		return err
	}
	writes, err := r.restartEach(bounded, keys, o.Predictor)
	if o.Wait {
		r.record(r.wait(ctx, after(c, writes, o.WaitOptions, r.requests))...)
	}
	return err
}

// restartEach goes on after a refusal, and returns the first with the others as its details.
func (r *run) restartEach(ctx context.Context, keys []kube.Key, predictor string) (writes []release.Write, err error) {
	var first *cmderror.Error
	for _, key := range keys {
		write, err := release.Restart(ctx, r.client, key, predictor)
		r.learn(write.Before)
		if ctx.Err() != nil {
			return writes, ctx.Err()
		}
		if err == nil {
			writes = append(writes, write)
			message := "restarted"
			if predictor != "" {
				message = "predictor " + predictor + " " + message
			}
			r.announce(key, message)
			continue
		}
		r.record(r.refused(key, err))
		if first == nil {
			first = cmderror.From(err, status.Unreachable)
		} else {
			first.Details = append(first.Details, err.Error())
		}
	}
	if first != nil {
		return writes, first
	}
	return writes, nil
}
