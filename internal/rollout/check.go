package rollout

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/apply"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/preview"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// EarlyWarnings lists the warnings that only an apply gives, before it writes. ApplyOptions.RefuseOn takes them.
func EarlyWarnings() []status.Reason {
	return []status.Reason{status.StaleExport, status.ConfigChanged, status.NotWaitedFor}
}

// A forecast is what an apply would do to one SeldonDeployment.
type forecast struct {
	key  kube.Key
	next *unstructured.Unstructured
	preview.Preview
}

func (a *application) forecast(object manifest.Object, next *unstructured.Unstructured) (forecast, error) {
	f := forecast{key: kube.KeyOf(object), next: next}
	var err error
	f.Preview, err = preview.Of(next, a.watcher.Store.Snapshot(f.key), a.Options.Options)
	if err != nil {
		return f, cmderror.From(err, status.BadManifest)
	}
	f.Warnings = append(f.Warnings, staleExport(object, a.stored(f.key), f.Changes)...)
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

// checkBeforeApply gives the warnings of a preview, and reports whether none of them is to stop the apply.
// It refuses a spec that would take another model down, and a change that the wait could not see through.
func (a *application) checkBeforeApply(ctx context.Context) (proceed bool, err error) {
	var forecasts []forecast
	for _, object := range a.awaited {
		if !sdep.Is(object) {
			continue
		}
		stored := a.stored(kube.KeyOf(object))
		next, err := apply.Merged(object.Unstructured, stored)
		if err != nil {
			return false, cmderror.From(err, status.BadManifest)
		}
		f, err := a.forecast(object, next)
		if err == nil && a.Wait && stored != nil {
			err = a.watcher.RequireProof(stored, next, a.Options.Options)
		}
		if err != nil {
			return false, err
		}
		forecasts = append(forecasts, f)
	}
	if err := a.refuseNameClashes(ctx, forecasts); err != nil {
		return false, err
	}
	forecasts = a.addSettingsWarnings(forecasts)
	if a.Wait && len(a.others) > 0 {
		forecasts = append(forecasts, forecast{Preview: preview.Preview{Warnings: []status.Warning{notWaitedFor(a.others)}}})
	}
	for _, f := range forecasts {
		for _, warning := range f.Warnings {
			a.warn(f.key, warning)
			a.keepForResults(f.key, warning)
		}
	}
	if !a.failOnWarnings(forecasts) {
		return true, nil
	}
	a.results = slices.DeleteFunc(a.results, func(r Result) bool { return r.Outcome == "" })
	a.announce(kube.Key{}, "Nothing was applied.")
	return false, nil
}

// keepForResults passes over the warnings that the wait itself gives, if they come true.
func (r *run) keepForResults(key kube.Key, w status.Warning) {
	for _, result := range r.results {
		if slices.Contains(EarlyWarnings(), w.Reason) && (key == kube.Key{} || key == result.Key()) {
			r.warnings[result.Key()] = append(r.warnings[result.Key()], status.Warning{Reason: w.Reason, Message: r.masker.Text(w.Message)})
		}
	}
}

// failOnWarnings records a failure for each model with a warning in RefuseOn, and reports whether there is one.
func (a *application) failOnWarnings(forecasts []forecast) (failed bool) {
	for _, f := range forecasts {
		i := slices.IndexFunc(f.Warnings, func(w status.Warning) bool { return slices.Contains(a.RefuseOn, w.Reason) })
		if i >= 0 {
			failed = true
			a.result(f.key).Result = wait.Result{Namespace: f.key.Namespace, Name: f.key.Name, Outcome: wait.Failed,
				Reason: f.Warnings[i].Reason, Message: a.masker.Text(f.Warnings[i].Message), Changes: f.Changes}
		}
	}
	return failed
}

// previewAll is a dry run on the server.
func (a *application) previewAll(ctx context.Context) error {
	outcomes := a.applyObjects(ctx)
	var forecasts []forecast
	for _, o := range outcomes {
		if o.Err != nil || !sdep.Is(o.Manifest) {
			continue
		}
		f, err := a.forecast(o.Manifest, o.Answer)
		if err != nil {
			return err
		}
		forecasts = append(forecasts, f)
	}
	if err := a.refuseNameClashes(ctx, forecasts); err != nil {
		return err
	}
	if err := a.addMissingReferences(ctx, forecasts); err != nil {
		return err
	}
	forecasts = a.addSettingsWarnings(forecasts)
	for _, f := range forecasts {
		for i := range f.Warnings {
			f.Warnings[i].Message = a.masker.Text(f.Warnings[i].Message)
		}
		a.view.Previewed(f.key, f.Preview)
	}
	a.failOnWarnings(forecasts)
	return a.applyError(ctx, outcomes, true)
}

// refuseNameClashes looks at the other models' Deployments if a spec calls for a new one, as far as it may.
func (a *application) refuseNameClashes(ctx context.Context, forecasts []forecast) error {
	creating := slices.DeleteFunc(slices.Clone(forecasts), func(f forecast) bool {
		return !slices.ContainsFunc(f.Effects, func(e preview.Effect) bool { return e.Action == preview.Create })
	})
	if len(creating) == 0 {
		return nil
	}
	deployments, err := a.watcher.AllDeployments(ctx)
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
