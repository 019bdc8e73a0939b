package watch

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/drift"
	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/pkg/status"
)

// CanProve refuses a change that shows only in a kind that may not be read. One that also
// rolls a Deployment is proved there, since the operator then gives its state afresh.
func (w *Watcher) CanProve(previous, next *unstructured.Unstructured, o status.Options) error {
	snapshot := w.Store.Snapshot(store.KeyOf(previous))
	if len(snapshot.Unreadable) == 0 {
		return nil
	}
	from, err := sdep.Decode(previous)
	if err != nil {
		return nil //nolint:nilerr // an unreadable previous spec has made nothing that could pass for the new one
	}
	to, err := sdep.Decode(next)
	if err != nil {
		return err
	}
	rolls := slices.ContainsFunc(to.Workloads(), func(workload *sdep.Workload) bool {
		for _, d := range snapshot.Deployments {
			if workload.Is(d.Name) {
				return heeds(o, drift.Template(drift.Input{Want: workload, Deployment: d, Operator: drift.OperatorVersion(snapshot.Deployments)}).Differences)
			}
		}
		return true
	})
	if rolls {
		return nil
	}
	for _, kind := range snapshot.Unreadable {
		if path := changeShownIn(kind, from, to, snapshot, o); path != "" {
			need := cluster.Need{Verb: "list", Resource: Resource(kind), Namespace: to.Namespace}
			watch := need
			watch.Verb = "watch"
			refusal := cluster.Missing([]cluster.Need{need, watch}).Explained
			refusal.Message = "the change to " + path + " of " + to.Name + " shows only in " + kind + "s, and " + refusal.Message
			return refusal.Advise("add that rule, or go on without this proof: --ignore-field %s", path)
		}
	}
	return nil
}

func heeds(o status.Options, differences []fieldpath.Difference) bool {
	return slices.ContainsFunc(differences, func(d fieldpath.Difference) bool { return !fieldpath.MatchesAny(o.IgnoreFields, d.Path) })
}

// changeShownIn returns the field whose change would show in a kind, or "".
func changeShownIn(kind string, from, to *sdep.SeldonDeployment, snapshot status.Snapshot, o status.Options) string {
	i := slices.IndexFunc(drift.Companions, func(c drift.Companion) bool { return c.Kind == kind })
	if i < 0 {
		routedElsewhere := slices.ContainsFunc(snapshot.Others, func(other *unstructured.Unstructured) bool {
			return other.GetKind() == drift.VirtualService || other.GetKind() == drift.Mapping || other.GetAnnotations()[drift.AmbassadorAnnotation] != ""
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

// Logs returns a function that fetches the last lines of a problem's container, if it has run.
// Unlike the Watcher, the function may be used on any goroutine, and after ctx has ended.
func (w *Watcher) Logs(key store.Key, p status.Problem, o status.Options) func(context.Context) []string {
	object := w.Store.Find(key)
	return func(ctx context.Context) []string {
		if !p.Crashed || object == nil {
			return nil
		}
		var masker *redact.Masker
		if !o.ShowEnvValues {
			masker = redact.New(object)
		}
		return w.client.LastLogs(context.WithoutCancel(ctx), cluster.Container{Namespace: key.Namespace, Pod: p.Pod, Name: p.Container}, true, masker)
	}
}
