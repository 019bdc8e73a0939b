package preflight

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/preflight/preview"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/pkg/status"
)

// A Forecast is what a release would do to one model or workload.
type Forecast struct {
	Key kube.Key
	// Next is the object as the release would leave it.
	Next *unstructured.Unstructured
	// Preview has only warnings for a workload that is no model.
	preview.Preview
	// Services are those in the manifests that must select its pods.
	Services []status.Service
	// Stale has the ConfigMaps and Secrets whose old values some of its pods would keep.
	Stale release.StaleReader
}

// mergedSpecs returns what the apply would make of each model, without asking the server to work that out.
func (f *Findings) mergedSpecs(ctx context.Context, client *cluster.Client) (map[kube.Key]*unstructured.Unstructured, error) {
	specs := map[kube.Key]*unstructured.Unstructured{}
	for _, object := range f.Awaited {
		if !sdep.Is(object) {
			continue
		}
		next, err := f.merged(ctx, client, object.Unstructured)
		if err != nil {
			return nil, err
		}
		specs[kube.KeyOf(object)] = next
	}
	return specs, nil
}

func (f *Findings) merged(
	ctx context.Context, client *cluster.Client, manifest *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	key, apply := kube.KeyOf(manifest), f.Request.Apply
	next, err := release.Merged(manifest, f.Stored(key))
	if err != nil {
		return nil, cmderror.From(err, status.BadManifest)
	}
	kept := release.KeptSettings(manifest, next)
	if !apply.ServerSide || len(kept) == 0 {
		return next, nil
	}
	// A server-side apply removes what its manager owns, and the store has only a summary of that.
	whole, err := release.RefOf(key).Get(ctx, client, cluster.IsTransient)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, cmp.Or(ctx.Err(), error(client.Explain(err)))
	}
	for _, path := range kept {
		if whole != nil && apply.Removes(whole, path...) {
			unstructured.RemoveNestedField(next.Object, path...)
		}
	}
	return next, nil
}

// WithServerAnswers returns the findings with forecasts that go by a dry run on the server, which knows of defaults
// and webhooks. A model that the server has refused gets none.
func (f *Findings) WithServerAnswers(ctx context.Context, client *cluster.Client, outcomes []release.Outcome) (*Findings, error) {
	specs := map[kube.Key]*unstructured.Unstructured{}
	for _, o := range outcomes {
		if o.Err == nil && sdep.Is(o.Manifest) {
			specs[o.Key] = o.After
		}
	}
	answered := *f
	answered.Forecasts = nil
	if err := answered.forecast(ctx, client, specs); err != nil {
		return nil, err
	}
	return &answered, answered.addMissingReferences(ctx, client)
}

// forecast fills in the Forecasts, given the next spec of each model. It refuses a spec that would take another model down.
func (f *Findings) forecast(ctx context.Context, client *cluster.Client, specs map[kube.Key]*unstructured.Unstructured) error {
	r := f.Request
	forecasts, errs := make([]Forecast, len(f.Awaited)), make([]error, len(f.Awaited))
	inParallel(f.Awaited, func(i int, object manifest.Object) {
		forecasts[i], errs[i] = f.forecastOf(ctx, client, object, specs[kube.KeyOf(object)])
	})
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	f.Forecasts = slices.DeleteFunc(forecasts, func(forecast Forecast) bool { return forecast.Next == nil })
	if err := f.refuseNameClashes(ctx); err != nil {
		return err
	}
	for _, model := range f.Bystanders {
		f.Forecasts = append(f.Forecasts, Forecast{Key: kube.KeyOf(model), Next: model})
	}
	if err := f.addStaleConfig(ctx, client); err != nil {
		return err
	}
	switch {
	case r.Apply.DryRun == cmdutil.DryRunServer: // which looks once it has the server's answers
	case slices.Contains(r.Rules.FailOn, status.MissingReference):
		return f.addMissingReferences(ctx, client)
	default:
		f.objectWarnings = append(f.objectWarnings, r.RenameWarnings(ctx, client)...)
	}
	return nil
}

// forecastOf returns the zero Forecast for a model that has no next spec.
func (f *Findings) forecastOf(
	ctx context.Context, client *cluster.Client, object manifest.Object, next *unstructured.Unstructured,
) (Forecast, error) {
	key := kube.KeyOf(object)
	if !key.IsModel() {
		warnings := preview.KeptAccount(object.Unstructured, f.Stored(key))
		return Forecast{Key: key, Next: object.Unstructured, Preview: preview.Preview{Warnings: warnings}}, nil
	}
	if next == nil {
		return Forecast{}, nil
	}
	now := f.Cluster.Store.Snapshot(key)
	services, err := f.Request.ServicesOf(ctx, client, next, now)
	if err != nil {
		return Forecast{}, err
	}
	would, err := PreviewChange(next, now, f.Request.Rules, services...)
	if err != nil {
		return Forecast{}, cmderror.From(err, status.BadManifest)
	}
	return Forecast{Key: key, Next: next, Preview: would, Services: services}, nil
}

// refuseNameClashes looks at the other models' Deployments if a spec calls for a new one, as far as it may.
func (f *Findings) refuseNameClashes(ctx context.Context) error {
	creating := slices.DeleteFunc(slices.Clone(f.Forecasts), func(forecast Forecast) bool {
		return !slices.ContainsFunc(forecast.Effects, func(e preview.Effect) bool { return e.Action == preview.Create })
	})
	if len(creating) == 0 {
		return nil
	}
	deployments, err := f.Cluster.AllDeployments(ctx)
	if err != nil {
		return err
	}
	alongside := Contents(f.Awaited)
	for _, forecast := range creating {
		if err := preview.CheckNames(forecast.Next, deployments, alongside); err != nil {
			return err
		}
	}
	return nil
}
