package rollout

import (
	"context"
	"errors"

	"example.com/kubectl-seldon/internal/cluster"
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
func Watch(ctx context.Context, client *cluster.Client, o StatusOptions, view View) ([]Result, error) {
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
		if len(s.watcher.Store.SeldonDeployments()) == 0 && o.Manifests == nil {
			r.announce(kube.Key{}, o.Selection.nothing()+" yet")
		}
		if o.Manifests == nil && len(o.Selection.named()) == 0 {
			s.targets = nil // it takes in those that appear
		}
		s.writeNothing(s.targets).wait(ctx)
		return ctx.Err()
	case s.missing != nil && (len(s.targets) <= 1 || o.Selection.Namespace == ""):
		return s.missing
	case len(s.targets) == 0:
		return errors.New(o.Selection.nothing() + ", so there is nothing to wait for")
	}
	r.record(s.writeNothing(s.targets).wait(ctx)...)
	return nil
}

// selected is a prepared run with what it is about.
type selected struct {
	*prepared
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
	p, err := r.prepare(ctx, o.Selection.scope())
	if err != nil {
		return selected{}, err
	}
	keys, missing := o.Selection.resolve(p.watcher.Store)
	s := selected{prepared: p, missing: missing}
	for _, key := range keys {
		s.targets = append(s.targets, wait.Target{Namespace: key.Namespace, Name: key.Name, Predict: o.Requests.of(key)})
	}
	if missing != nil && len(keys) <= 1 {
		return s, nil
	}
	return s, p.requirePredictionsOfStored(ctx, keys...)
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
	p, err := r.prepare(ctx, scopesOf(contentOf(awaited))...)
	if err != nil {
		return selected{}, err
	}
	s := selected{prepared: p}
	for _, object := range awaited {
		key := kube.KeyOf(object)
		target := wait.Target{Kind: key.PublicKind(), Namespace: key.Namespace, Name: key.Name, Manifest: object.Unstructured, Predict: r.options.Requests.of(key)}
		if key.IsModel() {
			target.Dropped = &wait.DroppedFields{Paths: p.watcher.Dropped(ctx, key, object.Unstructured)}
		}
		s.targets = append(s.targets, target)
	}
	if err := r.requirePredictions(ctx, contentOf(awaited)); err != nil {
		return s, err
	}
	if ends && len(others) > 0 {
		r.warn(kube.Key{}, notWaitedFor(others))
		r.keepForResults(kube.Key{}, notWaitedFor(others))
	}
	return s, nil
}
