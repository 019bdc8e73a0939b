package rollout

import (
	"cmp"
	"context"
	"errors"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/pkg/wait"
)

// StatusOptions are those of Watch and Status, which are about the Manifests if there are any, and else about the Selection.
type StatusOptions struct {
	Selection Selection
	Manifests *Manifests
	WaitOptions
}

// Watch waits for what someone else has applied, or is about to. With Endless, it only returns with an error.
func Watch(ctx context.Context, client *cluster.Client, o StatusOptions, view View) (Summary, error) {
	r := newRun(client, o.WaitOptions, view)
	return r.finish(r.watch(ctx, o))
}

func (r *run) watch(ctx context.Context, o StatusOptions) error {
	bounded, cancel := o.Bound(ctx)
	defer cancel()
	s, err := r.prepareStatus(bounded, o)
	switch {
	case err != nil:
		return err
	case o.Endless:
		if len(s.cluster.Store.SeldonDeployments()) == 0 && o.Manifests == nil {
			r.announce(kube.Key{}, o.Selection.nothing()+" yet")
		}
		if o.Manifests == nil && len(o.Selection.named()) == 0 {
			s.targets = nil // it takes in those that appear
		}
		r.wait(ctx, waiting{cluster: s.cluster, options: o.WaitOptions, targets: s.targets})
		return ctx.Err()
	case s.missing != nil && (len(s.targets) <= 1 || o.Selection.Namespace == ""):
		return s.missing
	case len(s.targets) == 0:
		return errors.New(o.Selection.nothing() + ", so there is nothing to wait for")
	}
	r.record(r.wait(ctx, waiting{cluster: s.cluster, options: o.WaitOptions, targets: s.targets})...)
	return nil
}

// selected is what a status is about, on a cluster that has been read.
type selected struct {
	cluster *engine.Cluster
	targets []wait.Target
	// missing is the error for names that are not there, or nil.
	missing error
}

func (r *run) prepareStatus(ctx context.Context, o StatusOptions) (selected, error) {
	if o.Manifests != nil {
		return r.prepareManifests(ctx, *o.Manifests)
	}
	if o.Wait && !o.Endless {
		r.expect(o.Selection.named()...)
	}
	c, err := r.read(ctx, o.Selection.scope())
	if err != nil {
		return selected{}, r.withDenials(ctx, err, o.Requests.needs(o.Selection.named()...)...)
	}
	keys, missing := o.Selection.resolve(c.Store)
	s := selected{cluster: c, missing: missing}
	if missing == nil || len(keys) > 1 {
		err = r.withDenials(ctx, r.preparePredictions(stored(c, keys...)), o.Requests.needs(keys...)...)
	}
	for _, key := range keys {
		s.targets = append(s.targets, wait.Target{Namespace: key.Namespace, Name: key.Name, Predict: r.requests[key]})
	}
	return s, err
}

func (r *run) prepareManifests(ctx context.Context, m Manifests) (selected, error) {
	awaited, others, err := m.awaited()
	if err != nil {
		return selected{}, err
	} else if len(awaited) == 0 {
		return selected{}, m.nothingToWaitFor(others)
	}
	r.learn(contentOf(m.Objects)...)
	ends := r.options.Wait && !r.options.Endless
	if ends {
		r.expect(keysOf(awaited)...)
	}
	c, err := r.read(ctx, scopesOf(contentOf(awaited))...)
	if err := r.withDenials(ctx, cmp.Or(r.preparePredictions(contentOf(awaited)), err), r.options.Requests.needs(keysOf(awaited)...)...); err != nil {
		return selected{}, err
	}
	s := selected{cluster: c}
	for _, object := range awaited {
		key := kube.KeyOf(object)
		target := wait.Target{Kind: key.PublicKind(), Namespace: key.Namespace, Name: key.Name, Manifest: object.Unstructured, Predict: r.requests[key]}
		if key.IsModel() {
			target.Dropped = &wait.DroppedFields{Paths: c.Dropped(ctx, key, object.Unstructured)}
		}
		s.targets = append(s.targets, target)
	}
	if ends && len(others) > 0 {
		r.warn(kube.Key{}, notWaitedFor(others))
		r.keepForResults(kube.Key{}, notWaitedFor(others))
	}
	return s, nil
}
