package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/release/preview"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// EarlyWarnings lists the warnings that only an apply gives, before it writes. ApplyOptions.RefuseOn takes them, and those of a preview.
func EarlyWarnings() []status.Reason {
	return []status.Reason{status.StaleExport, status.ConfigChanged, status.NotWaitedFor, status.ServiceRemoved, status.NeverCalled}
}

// A forecast is what an apply would do to one SeldonDeployment.
type forecast struct {
	key  kube.Key
	next *unstructured.Unstructured
	preview.Preview
	// stale are the changed ConfigMaps and Secrets whose old values some of its pods would keep.
	stale []*configChange
}

func (a *application) forecast(object manifest.Object, next *unstructured.Unstructured) (forecast, error) {
	f := forecast{key: kube.KeyOf(object), next: next}
	var err error
	f.Preview, err = preview.Of(next, a.cluster.Store.Snapshot(f.key), a.o.Options.Options)
	if err != nil {
		return f, cmderror.From(err, status.BadManifest)
	}
	f.Warnings = append(f.Warnings, staleExport(object, a.stored(object), f.Changes)...)
	return f, nil
}

// staleExport warns of a manifest that was saved from this very object, before a change that it would now undo.
func staleExport(object manifest.Object, stored *unstructured.Unstructured, changes []status.Change) []status.Warning {
	export := object.Export
	if stored == nil || export.UID != stored.GetUID() || export.Generation == 0 || export.Generation >= stored.GetGeneration() || len(changes) == 0 {
		return nil
	}
	var paths []string
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	return []status.Warning{{Reason: status.StaleExport, Message: fmt.Sprintf(
		"%s was exported at generation %d, and the spec has been changed since (it is at %d). Applying it overwrites %s",
		object.Source, export.Generation, stored.GetGeneration(), words.Some(paths, 10))}}
}

// merged returns what the apply would make of a SeldonDeployment.
func (a *application) merged(ctx context.Context, object manifest.Object) (*unstructured.Unstructured, error) {
	next, err := release.Merged(object.Unstructured, a.stored(object))
	if err != nil {
		return nil, cmderror.From(err, status.BadManifest)
	}
	kept := release.KeptSettings(object.Unstructured, next)
	if !a.o.Apply.ServerSide || len(kept) == 0 {
		return next, nil
	}
	// A server-side apply removes what its manager owns, and the store has only a summary of that.
	whole, err := release.RefOf(kube.KeyOf(object)).Get(ctx, a.client, cluster.IsTransient)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, cmp.Or(ctx.Err(), error(a.client.Explain(err)))
	}
	for _, path := range kept {
		if whole != nil && a.o.Apply.Removes(whole, path...) {
			unstructured.RemoveNestedField(next.Object, path...)
		}
	}
	return next, nil
}

// requireProof refuses a change that the wait could not see through.
func (a *application) requireProof(ctx context.Context) (denied error) {
	for _, object := range a.awaited {
		if !sdep.Is(object) || a.stored(object) == nil {
			continue
		}
		next, err := a.merged(ctx, object)
		if err == nil {
			err = a.cluster.RequireProof(a.stored(object), next, a.o.Options.Options)
		}
		denied = cluster.JoinDenials(denied, err)
	}
	return denied
}

// foresee works out what the apply would do to each model, without asking the server.
func (a *application) foresee(ctx context.Context) (forecasts []forecast, err error) {
	for _, object := range a.awaited {
		if !sdep.Is(object) {
			continue
		}
		next, err := a.merged(ctx, object)
		if err != nil {
			return nil, err
		}
		f, err := a.forecast(object, next)
		if err != nil {
			return nil, err
		}
		forecasts = append(forecasts, f)
	}
	return a.completed(ctx, forecasts, slices.Contains(a.o.RefuseOn, status.MissingReference))
}

// check gives the warnings of a preview before a real apply.
func (a *application) check(ctx context.Context) ([]forecast, error) {
	forecasts, err := a.foresee(ctx)
	forecasts = append(forecasts, a.workloadWarnings()...)
	for _, f := range forecasts {
		for _, warning := range f.Warnings {
			a.warn(f.key, warning)
			a.keepForResults(f.key, warning)
		}
	}
	return forecasts, err
}

// workloadWarnings are about the workloads that are no models.
func (a *application) workloadWarnings() (all []forecast) {
	add := func(key kube.Key, warnings ...status.Warning) {
		for _, w := range warnings {
			all = append(all, forecast{key: key, Preview: preview.Preview{Warnings: []status.Warning{w}}})
		}
	}
	if (a.o.Wait || a.o.WouldWait) && len(a.others) > 0 {
		add(kube.Key{}, notWaitedFor(a.others))
	}
	for _, object := range a.awaited {
		add(kube.KeyOf(object), preview.KeptAccount(object.Unstructured, a.stored(object))...)
		add(kube.KeyOf(object), a.keptValues(object.Unstructured)...)
	}
	return all
}

// completed adds what depends on other objects. It refuses a spec that would take another model down.
func (a *application) completed(ctx context.Context, forecasts []forecast, withReferences bool) ([]forecast, error) {
	if err := a.refuseNameClashes(ctx, forecasts); err != nil {
		return nil, err
	}
	forecasts = a.withStaleConfig(forecasts)
	if withReferences {
		return forecasts, a.addMissingReferences(ctx, forecasts)
	}
	return forecasts, nil
}

// keepForResults passes over the warnings that the wait itself gives, if they come true.
func (r *run) keepForResults(key kube.Key, w status.Warning) {
	for _, result := range r.Results {
		if (slices.Contains(EarlyWarnings(), w.Reason) || !key.IsModel()) && (key == kube.Key{} || key == result.Key()) {
			r.warnings[result.Key()] = append(r.warnings[result.Key()], status.Warning{Reason: w.Reason, Message: r.masker.Text(w.Message)})
		}
	}
}

// failOnWarnings records a failure for each model with a warning in RefuseOn, and reports whether there is one.
func (a *application) failOnWarnings(forecasts []forecast) (failed bool) {
	for _, f := range forecasts {
		i := slices.IndexFunc(f.Warnings, func(w status.Warning) bool {
			return slices.Contains(a.o.RefuseOn, w.Reason) || !f.key.IsModel() && slices.Contains(a.o.FailOn, w.Reason) // the wait repeats only a model's
		})
		if i >= 0 {
			failed = true
			result := ended(f.key, wait.Failed, f.Warnings[i].Reason, a.masker.Text(f.Warnings[i].Message))
			result.Changes = f.Changes
			*a.result(result.Key()) = result
		}
	}
	return failed
}

// preview is a dry run on the server.
func (a *application) preview(ctx context.Context) error {
	outcomes := a.plan.Apply(ctx, a.masker, a.view.Applied)
	var forecasts []forecast
	for _, o := range outcomes {
		if o.Err != nil || !sdep.Is(o.Manifest) {
			continue
		}
		f, err := a.forecast(o.Manifest, o.After)
		if err != nil {
			return err
		}
		forecasts = append(forecasts, f)
	}
	forecasts, err := a.completed(ctx, forecasts, true)
	if err != nil {
		return err
	}
	for _, f := range forecasts {
		for i := range f.Warnings {
			f.Warnings[i].Message = a.masker.Text(f.Warnings[i].Message)
		}
		a.view.Previewed(f.key, f.Preview)
	}
	for _, f := range a.workloadWarnings() {
		a.warn(f.key, f.Warnings[0])
		forecasts = append(forecasts, f)
	}
	a.failOnWarnings(forecasts)
	return a.applyError(ctx, outcomes)
}

// refuseNameClashes looks at the other models' Deployments if a spec calls for a new one, as far as it may.
func (a *application) refuseNameClashes(ctx context.Context, forecasts []forecast) error {
	creating := slices.DeleteFunc(slices.Clone(forecasts), func(f forecast) bool {
		return !slices.ContainsFunc(f.Effects, func(e preview.Effect) bool { return e.Action == preview.Create })
	})
	if len(creating) == 0 {
		return nil
	}
	deployments, err := a.cluster.AllDeployments(ctx)
	if err != nil {
		return err
	}
	alongside := contentOf(a.awaited)
	for _, f := range creating {
		if err := preview.CheckNames(f.next, deployments, alongside); err != nil {
			return err
		}
	}
	return nil
}
