package watch

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// RequireProof refuses a change that shows only in a kind that cannot be read, and keeps such a kind from being
// skipped later on. A change that also rolls a Deployment is proved there, since the operator then gives its state afresh.
func (w *Watcher) RequireProof(previous, next *unstructured.Unstructured, o status.Options) error {
	from, err := sdep.Decode(previous)
	if err != nil {
		return nil //nolint:nilerr // an unreadable previous spec has made nothing that could pass for the new one
	}
	to, err := sdep.Decode(next)
	if err != nil {
		return err
	}
	key := kube.KeyOf(previous)
	snapshot := w.Store.Snapshot(key)
	for _, s := range w.streams {
		if s.importance != optional || s.absent || !s.covers(key.Namespace) {
			continue
		}
		path := changeShownIn(s.name, from, to, snapshot, o)
		if path == "" || rolls(to, snapshot, o) {
			continue
		}
		s.needed = true
		if s.unusable == nil {
			continue
		}
		what := "the change to " + path + " of " + key.Name + " shows only in " + s.name + "s"
		if !cluster.IsDenied(s.unusable) {
			return cmderror.New(status.Unreachable, "%s, which the API server fails to list: %v", what, s.unusable).
				Advise("try again later, or go on without this proof: --ignore-field %s", path)
		}
		resource := s.resource.GroupResource()
		refusal := cluster.Missing([]cluster.Need{{Verb: "list", Resource: resource, Namespace: key.Namespace}, {Verb: "watch", Resource: resource, Namespace: key.Namespace}})
		refusal.Explained.Message = what + ", and " + refusal.Explained.Message
		refusal.Explained.Next = "add that rule, or go on without this proof: --ignore-field " + path
		return refusal
	}
	return nil
}

func rolls(to *sdep.SeldonDeployment, snapshot status.Snapshot, o status.Options) bool {
	return slices.ContainsFunc(to.Workloads(), func(workload *sdep.Workload) bool {
		for _, d := range snapshot.Deployments {
			if workload.Is(d.Name) {
				return heeds(o, drift.Template(drift.Input{Want: workload, Deployment: d, Operator: drift.OperatorVersion(snapshot.Deployments)}).Differences)
			}
		}
		return true
	})
}

func heeds(o status.Options, differences []fieldpath.Difference) bool {
	return slices.ContainsFunc(differences, func(d fieldpath.Difference) bool { return !fieldpath.MatchesAny(o.IgnoreFields, d.Path) })
}

// changeShownIn returns the field whose change would show in a kind, or "".
func changeShownIn(kind string, from, to *sdep.SeldonDeployment, snapshot status.Snapshot, o status.Options) string {
	i := slices.IndexFunc(drift.Companions, func(c drift.Companion) bool { return c.Kind == kind })
	if i < 0 {
		routedElsewhere := slices.ContainsFunc(snapshot.Others, func(other *unstructured.Unstructured) bool {
			isRoute := other.GetKind() == drift.VirtualService || other.GetKind() == drift.Mapping || other.GetAnnotations()[drift.AmbassadorAnnotation] != ""
			return isRoute && other.GetKind() != kind
		})
		if !routedElsewhere && heeds(o, fieldpath.Diff(drift.TrafficPath, drift.Split(to), drift.Split(from))) {
			return drift.TrafficPath
		}
		return ""
	}
	companion := drift.Companions[i]
	for _, workload := range to.Workloads() {
		old := sdep.Find(from.Workloads(), workload.Name)
		if old != nil && heeds(o, fieldpath.Diff(companion.Field, companion.Wanted(workload.Component), companion.Wanted(old.Component))) {
			return companion.Field
		}
	}
	return ""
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
