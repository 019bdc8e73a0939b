package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// ApplyOptions are those of Apply.
type ApplyOptions struct {
	Manifests
	// Apply.Atomic makes it the whole release or nothing. It goes with all of AllWorkloads, Wait, Rollback and RestartOnConfigChange.
	Apply release.Options
	WaitOptions
	// WouldWait is set in the dry run of a command that waits.
	WouldWait bool
	// RefuseOn has the warnings that fail the command before anything is stored.
	RefuseOn []status.Reason
	// Rollback puts back what failed. Options.Recreates deletes a Deployment whose selector is refused.
	Rollback bool
	// RestartOnConfigChange restarts the models whose pods read a ConfigMap or Secret that the apply changes.
	RestartOnConfigChange bool
	// Try, if set, applies nothing unless copies of the models pass first. Try, the verb, stops there.
	Try       *TryOptions
	onlyTries bool
}

func (o ApplyOptions) isDryRun() bool { return o.Apply.DryRun != cmdutil.DryRunNone }

// An application is one call of Apply, with all that is found out before its first write.
type application struct {
	*run
	o       ApplyOptions
	plan    *release.Plan
	cluster *engine.Cluster
	// awaited are the SeldonDeployments and workloads, and others the workloads that are not waited for.
	awaited, others []manifest.Object
	config          configChanges
	// watched has the specs of all that may be waited for, or be left with values that a rollback takes away.
	watched []*unstructured.Unstructured
}

// Apply applies manifests and, if asked to, waits for them and rolls them back.
func Apply(ctx context.Context, client *cluster.Client, o ApplyOptions, view View) (Summary, error) {
	r := newRun(client, o.WaitOptions, view)
	return r.finish(r.apply(ctx, o))
}

func (r *run) apply(ctx context.Context, o ApplyOptions) error {
	bounded, cancel := o.Bound(ctx)
	defer cancel()
	r.Untouched = o.Try != nil && !o.isDryRun()
	a, err := r.prepareApply(bounded, o)
	if err == nil && o.Try != nil && o.isDryRun() {
		err = a.try(ctx)
	}
	if err != nil {
		return err
	} else if o.Apply.DryRun == cmdutil.DryRunServer {
		return a.preview(bounded)
	}
	forecasts, err := a.check(bounded)
	if err != nil {
		return nothingApplied(err)
	} else if a.failOnWarnings(forecasts) {
		a.giveUp()
		return nil
	}
	if r.Untouched {
		if a, err = a.tryFirst(ctx); a == nil {
			return err
		} else if forecasts, err = a.foresee(bounded); err != nil {
			return nothingApplied(err)
		}
	}
	r.Untouched = false
	journal, writes, err := a.write(bounded, forecasts)
	if !o.Wait {
		return err
	}
	podsBefore := a.startedContainers(a.cluster)
	a.waitFor(ctx, writes, err)
	if o.Rollback {
		a.rollBack(ctx, journal, podsBefore, err != nil)
	}
	return err
}

// giveUp ends an apply that has written nothing, and has the results that say why.
func (a *application) giveUp() {
	a.Results = slices.DeleteFunc(a.Results, func(r Result) bool { return r.Outcome == "" })
	if !a.Untouched {
		a.announce(kube.Key{}, "Nothing was applied.")
	}
}

// prepareApply finds out, side by side, whether the manifests can be applied and how the cluster stands.
func (r *run) prepareApply(ctx context.Context, o ApplyOptions) (a *application, err error) {
	a = &application{run: r, o: o}
	a.awaited, a.others, err = o.awaited()
	if err != nil {
		return nil, err
	}
	if (o.Wait || o.onlyTries) && len(a.awaited) == 0 && !o.RestartOnConfigChange {
		return nil, nothingApplied(o.nothingToWaitFor(a.others))
	}
	if o.Wait {
		r.expect(keysOf(a.awaited)...)
	}
	r.learn(contentOf(o.Objects)...)
	configDenied := a.readConfig(ctx)
	if configDenied != nil && !cluster.IsDenied(configDenied) {
		return nil, nothingApplied(configDenied)
	}
	a.watched = slices.Concat(contentOf(a.awaited), a.bystandersToWatch())
	var denied, unread error
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		options := o.Apply
		options.Reversible = o.Rollback && !o.isDryRun()
		a.plan, err = release.NewPlan(groupCtx, r.client, o.Objects, o.Namespace, options)
		if err == nil && !o.onlyTries {
			denied = a.plan.Require(groupCtx)
		}
		if err == nil {
			denied = r.withDenials(groupCtx, denied, a.furtherNeeds()...)
		}
		return err
	})
	a.cluster, unread = r.read(groupCtx, scopesOf(a.watched)...)
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	if cluster.IsDenied(unread) && !o.Wait && o.Apply.DryRun != cmdutil.DryRunServer {
		unread = nil
	}
	for _, object := range a.watched {
		r.learn(a.stored(object))
	}
	if unread == nil && o.Wait && !o.onlyTries {
		unread = a.requireProof(ctx)
	}
	unfit := r.preparePredictions(contentOf(a.awaited), a.bystandersToRestart()...)
	return a, nothingApplied(cluster.JoinDenials(configDenied, denied, unread, unfit))
}

// isAwaited tells the models and workloads in the manifests from bystanders.
func (a *application) isAwaited(key kube.Key) bool { return slices.Contains(keysOf(a.awaited), key) }

// stored returns an object as it was read, or nil.
func (a *application) stored(object kube.Object) *unstructured.Unstructured {
	return a.cluster.Store.Find(kube.KeyOf(object))
}

// furtherNeeds are those beyond the apply and the watches. A rollback needs no more than the apply.
func (a *application) furtherNeeds() (needs []cluster.Need) {
	if a.o.isDryRun() {
		return nil
	}
	for _, scope := range scopesOf(a.watched) {
		if a.o.Recreates && len(scope.Names) > 0 {
			needs = append(needs, cluster.Need{Verb: "delete", Resource: kube.Resource(kube.Deployment).GroupResource(), Namespace: scope.Namespace})
		}
	}
	for _, model := range a.bystandersToRestart() {
		needs = append(needs, release.RefOf(kube.KeyOf(model)).Needs()...)
		needs = append(needs, a.o.Requests.named().needs(kube.KeyOf(model))...)
	}
	return append(needs, a.o.Requests.needs(keysOf(a.awaited)...)...)
}

// write applies the plan, and restarts the models that would keep old values. It also returns the writes to wait for.
func (a *application) write(ctx context.Context, forecasts []forecast) (*release.Journal, []release.Write, error) {
	outcomes := a.plan.Apply(ctx, a.masker, a.view.Applied)
	journal := release.NewJournal(outcomes)
	var writes []release.Write
	for _, o := range outcomes {
		switch {
		case !slices.ContainsFunc(a.awaited, func(awaited manifest.Object) bool { return awaited.Unstructured == o.Manifest.Unstructured }):
		case o.Err == nil:
			writes = append(writes, release.Write{Ref: o.Ref, Before: a.stored(o.Manifest), After: o.After})
		case ctx.Err() == nil && a.o.Wait:
			a.record(a.refused(o.Key, o.Err))
		}
	}
	err := a.applyError(ctx, outcomes)
	if !a.o.RestartOnConfigChange || err != nil && a.o.Apply.Atomic && !errors.Is(err, context.Canceled) {
		return journal, writes, err
	}
	writes, restartErr := a.restartReaders(ctx, forecasts, outcomes, journal, writes)
	return journal, writes, cmp.Or(err, restartErr)
}

// waitFor records the results of the writes. An atomic release ends with its first failure, which may be the error of a write.
func (a *application) waitFor(ctx context.Context, writes []release.Write, err error) {
	w := after(a.cluster, writes, a.o.WaitOptions, a.requests)
	if a.o.Apply.Atomic {
		w.stopsAll = callsForGoingBack
	}
	if !a.o.Apply.Atomic || err == nil || ctx.Err() != nil {
		a.record(a.wait(ctx, w)...)
		return
	}
	for _, write := range writes {
		result := ended(write.Key, wait.Progressing, "", "not waited for, since the release could not be applied whole")
		result.Applied = true
		a.record(result)
	}
}

func nothingApplied(err error) error {
	if known, ok := errors.AsType[*cmderror.Error](err); ok {
		known.Details = append(known.Details, "Nothing was applied.")
	}
	return err
}
