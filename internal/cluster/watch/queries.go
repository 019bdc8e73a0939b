package watch

import (
	"cmp"
	"context"
	"iter"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// OptionalKinds yields the installed kinds whose checks are skipped if they cannot be read in a namespace.
func (w *Watcher) OptionalKinds(namespace string) iter.Seq2[string, schema.GroupResource] {
	return func(yield func(string, schema.GroupResource) bool) {
		for _, s := range w.streams {
			if s.importance == optional && !s.absent && s.covers(namespace) && !yield(s.name, s.resource.GroupResource()) {
				return
			}
		}
	}
}

// NeverSkip has verdicts wait for one of those kinds. It returns why that cannot be read, or nil.
func (w *Watcher) NeverSkip(kind, namespace string) (unusable error) {
	for _, s := range w.where(func(s *stream) bool { return s.name == kind && s.covers(namespace) }) {
		s.needed, unusable = true, cmp.Or(unusable, s.unusable)
	}
	return unusable
}

// AllDeployments lists those of every SeldonDeployment in the namespaces, also of those outside the Scopes.
func (w *Watcher) AllDeployments(ctx context.Context) ([]*appsv1.Deployment, error) {
	streams := w.where(func(s *stream) bool { return s.resource == deployments && s.inUse() && s.selected.fields == "" })
	lists := make([]*list, len(streams))
	var group errgroup.Group
	for i, s := range streams {
		r := w.request(s)
		r.options.LabelSelector = sdep.IDLabel
		group.Go(func() error {
			return cluster.Retry(ctx, cluster.IsTransient, func() (err error) {
				lists[i], err = r.listAll(ctx)
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, cmp.Or(ctx.Err(), error(w.client.Explain(err)))
	}
	var all []*appsv1.Deployment
	for _, l := range lists {
		for _, object := range l.objects {
			all = append(all, object.(*appsv1.Deployment))
		}
	}
	return all, nil
}
