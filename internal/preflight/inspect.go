// Package preflight finds out all that can be known of a release before its first write, and only reads to do so:
// rights, references, changed ConfigMaps and Secrets, what would happen to each model, and the gates on those.
package preflight

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/watch"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// A Request is a release to inspect.
type Request struct {
	Manifests
	Apply release.Options
	// Rules are those of the wait that would follow. Their FailOn may have any warning.
	Rules    tracker.Options
	Requests predict.Requests
	// RestartOnConfigChange restarts what reads a changed ConfigMap or Secret, where otherwise it is warned of.
	RestartOnConfigChange bool
	Purpose               Purpose
}

// A Purpose is what the manifests are inspected for.
type Purpose int

// The purposes.
const (
	// ForRelease needs the rights to write the manifests.
	ForRelease Purpose = iota
	// ForTry only makes copies of them.
	ForTry
)

// waits reports whether the manifests will really be waited for, which they are not in a dry run.
func (r Request) waits() bool { return r.Apply.Mode.Waits() && !r.Apply.IsDryRun() }

// needsRunningModels reports whether the Deployments and pods must be read. A gate that has not seen them has not passed.
func (r Request) needsRunningModels() bool {
	needsOnlyManifests := []status.Reason{status.StaleExport, status.NotWaitedFor, status.MissingReference, status.NeverCalled}
	hasGate := slices.ContainsFunc(r.Rules.FailOn, func(w status.Reason) bool { return !slices.Contains(needsOnlyManifests, w) })
	return r.waits() || r.Apply.DryRun == cmdutil.DryRunServer || hasGate
}

// Findings are how the cluster stands, and what a release would do to it.
type Findings struct {
	Request Request
	Plan    *release.Plan
	Cluster *engine.Cluster
	// Awaited are the models and workloads that the release waits for.
	Awaited []manifest.Object
	// Bystanders are the models that read a changed ConfigMap or Secret, and are not in the manifests.
	Bystanders []*unstructured.Unstructured
	// Watched has the specs of all that may be waited for, or be left with values that a rollback takes away.
	Watched     []*unstructured.Unstructured
	Config      Config
	Predictions predict.Plan
	// Forecasts has one for each of the Awaited and of the Bystanders.
	Forecasts []Forecast
	// objectWarnings are about the manifests' objects of any kind, or about the release as a whole.
	objectWarnings []Warning
}

// Stored returns a model or workload as it was read, or nil.
func (f *Findings) Stored(key kube.Key) *unstructured.Unstructured { return f.Cluster.Store.Find(key) }

// IsAwaited tells the models and workloads in the manifests from bystanders.
func (f *Findings) IsAwaited(key kube.Key) bool {
	return slices.ContainsFunc(f.Awaited, func(o manifest.Object) bool { return kube.KeyOf(o) == key })
}

// IsLiveAlready reports whether the cluster has the release's spec of a model or workload, and its values for all that it reads.
func (f *Findings) IsLiveAlready(key kube.Key) bool {
	i := slices.IndexFunc(f.Forecasts, func(forecast Forecast) bool { return forecast.Key == key })
	if i < 0 || f.Stored(key) == nil {
		return false
	}
	forecast := f.Forecasts[i]
	changedConfig := f.Config.changesReadThrough(key.Namespace, podconfig.OfObject(forecast.Next))
	return len(forecast.Changes)+len(changedConfig) == 0 && (key.IsModel() || !f.mayChangeTemplate(forecast))
}

// LiveAlready returns the part of the release that an earlier run has written.
func (f *Findings) LiveAlready() release.Stored {
	stored := release.Stored{Before: map[kube.Key]*status.Snapshot{}}
	for _, key := range Keys(f.Awaited) {
		if key.Kind != kube.Job && f.IsLiveAlready(key) {
			stored.Before[key] = new(f.Cluster.Store.Snapshot(key))
		}
	}
	for _, object := range f.Request.Objects {
		config := f.Config.stored[kube.KeyOf(object)]
		if config != nil && len(f.Config.changedKeys(config, object.Unstructured)) == 0 {
			stored.Config = append(stored.Config, config)
		}
	}
	return stored
}

// Inspect returns an error if the release cannot be made at all. It names all the missing rights at once.
func Inspect(ctx context.Context, client *cluster.Client, out *report.Reporter, r Request) (*Findings, error) {
	awaited, others, err := r.Awaited()
	if err != nil {
		return nil, err
	}
	if len(awaited) == 0 && (r.waits() || r.Purpose == ForTry) && !r.RestartOnConfigChange {
		return nil, r.NothingToWaitFor(others)
	}
	out.Learn(Contents(r.Objects)...)
	f := &Findings{Request: r, Awaited: awaited}

	configErr := f.readConfig(ctx, client, out)
	if configErr != nil && !cluster.IsDenied(configErr) {
		return nil, configErr
	}
	clusterErr := f.readCluster(ctx, client, out)
	if clusterErr != nil && !cluster.IsDenied(clusterErr) {
		return nil, clusterErr
	}
	var unfit error
	f.Predictions, unfit = r.Requests.Plan(Contents(awaited), f.bystandersToRestart(), r.Rules.IgnoreFields)
	specs, mergeErr := f.mergedSpecs(ctx, client)
	if err := cluster.JoinDenials(configErr, clusterErr, mergeErr, f.requireProof(specs), unfit); err != nil {
		return nil, err
	}

	if err := f.forecast(ctx, client, specs); err != nil {
		return nil, err
	}
	if r.Purpose == ForTry {
		return f, nil
	}
	if r.Apply.Mode.Waits() && len(others) > 0 {
		f.objectWarnings = append(f.objectWarnings, Warning{Warning: NotWaitedFor(others)})
	}
	return f, f.findStaleExports(ctx, client)
}

// readCluster makes the plan and checks the rights while it reads the models, the workloads and their pods.
func (f *Findings) readCluster(ctx context.Context, client *cluster.Client, out *report.Reporter) error {
	r := f.Request
	f.Watched = slices.Concat(Contents(f.Awaited), f.bystandersToWatch())
	scopes := r.Scopes(f.Watched)
	var denied, unread error
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		f.Plan, err = release.NewPlan(groupCtx, client, r.Objects, r.Namespace, r.Apply)
		if err != nil {
			return err
		}
		if r.Purpose == ForRelease {
			denied = f.Plan.Require(groupCtx)
		}
		denied = client.RequireAlso(groupCtx, denied, f.furtherNeeds(scopes)...)
		return nil
	})
	if r.waits() {
		f.Cluster, unread = ReadToWait(groupCtx, client, out, scopes...)
	} else {
		f.Cluster, unread = ReadOnce(groupCtx, client, out, scopes...)
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if cluster.IsDenied(unread) && !r.needsRunningModels() {
		unread = nil // a plain apply needs no more rights than kubectl's
	}
	var stored []*unstructured.Unstructured
	for _, object := range f.Watched {
		stored = append(stored, f.Stored(kube.KeyOf(object)))
	}
	out.Learn(stored...)
	return cluster.JoinDenials(denied, unread)
}

// furtherNeeds are those beyond the apply and the watches. A rollback needs no more than the apply.
func (f *Findings) furtherNeeds(scopes []watch.Scope) (needs []cluster.Need) {
	r := f.Request
	if r.Apply.IsDryRun() {
		return nil
	}
	for _, scope := range scopes {
		if r.Rules.Recreates && len(scope.Names) > 0 {
			deployments := kube.Resource(kube.Deployment).GroupResource()
			needs = append(needs, cluster.Need{Verb: "delete", Resource: deployments, Namespace: scope.Namespace})
		}
	}
	for _, model := range f.bystandersToRestart() {
		needs = append(needs, release.RefOf(kube.KeyOf(model)).Needs()...)
		needs = append(needs, r.Requests.Named().Needs(kube.KeyOf(model))...)
	}
	return append(needs, r.Requests.Needs(Keys(f.Awaited)...)...)
}

// requireProof refuses a change whose proof needs a kind that may not be listed.
func (f *Findings) requireProof(specs map[kube.Key]*unstructured.Unstructured) (denied error) {
	if !f.Request.waits() || f.Request.Purpose == ForTry {
		return nil
	}
	for _, key := range Keys(f.Awaited) {
		if stored := f.Stored(key); stored != nil && specs[key] != nil {
			denied = cluster.JoinDenials(denied, f.Cluster.RequireProof(stored, specs[key], f.Request.Rules.Options))
		}
	}
	return denied
}

// Release returns what the next stage is to write.
func (f *Findings) Release() release.Release {
	r := release.Release{Plan: f.Plan, Awaited: map[kube.Key]*unstructured.Unstructured{}, Advice: f.Request.Rules.Options}
	for _, key := range Keys(f.Awaited) {
		r.Awaited[key] = f.Stored(key)
	}
	for _, forecast := range f.Forecasts {
		if f.Request.RestartOnConfigChange && len(forecast.Stale.Reads) > 0 {
			r.Restarts = append(r.Restarts, forecast.Stale)
		}
	}
	return r
}
