package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/apply"
	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// ApplyOptions are those of Apply.
type ApplyOptions struct {
	Manifests
	Apply apply.Options
	WaitOptions
	// RefuseOn has the warnings that fail the command before anything is stored.
	RefuseOn []status.Reason
	// Rollback puts back what failed. Options.Recreates deletes a Deployment whose selector is refused.
	Rollback bool
	// RestartOnConfigChange restarts the models whose pods read a ConfigMap or Secret that the apply changes.
	RestartOnConfigChange bool
}

// An application is one call of Apply.
type application struct {
	*prepared
	ApplyOptions
	plan *apply.Plan
	// awaited are the SeldonDeployments and workloads, and others the workloads that are not waited for.
	awaited, others []manifest.Object
	settings        settingsChanges
	// restarted has the restarts of models for their settings.
	restarted map[kube.Key]Write
}

// Apply applies manifests and, if asked to, waits for them and rolls them back.
func Apply(ctx context.Context, client *cluster.Client, o ApplyOptions, view View) ([]Result, error) {
	r := newRun(client, o.WaitOptions, view)
	return r.finish(r.apply(ctx, o))
}

func (r *run) apply(ctx context.Context, o ApplyOptions) error {
	bounded, cancel := o.Bound(ctx)
	defer cancel()
	a, err := r.prepareApply(bounded, o)
	if err != nil {
		return err
	}
	if o.Apply.DryRun == cmdutil.DryRunServer {
		return a.previewAll(bounded)
	}
	proceed, err := a.checkBeforeApply(bounded)
	if err != nil {
		return nothingApplied(err)
	} else if !proceed {
		return nil
	}
	w, err := a.write(func() ([]Write, error) { return a.applyAll(bounded) })
	if !o.Wait {
		return err
	}
	if o.Recreates {
		w.tasks = append(w.tasks, r.recreator())
	}
	r.record(w.wait(ctx)...)
	if o.Rollback {
		a.rollBack(ctx, w.targets)
	}
	return err
}

// prepareApply finds out, side by side, whether the manifests can be applied and how the cluster stands.
func (r *run) prepareApply(ctx context.Context, o ApplyOptions) (*application, error) {
	a := &application{ApplyOptions: o, restarted: map[kube.Key]Write{}}
	var err error
	a.awaited, a.others, err = o.awaited()
	if err != nil {
		return nil, err
	}
	if o.Wait && len(a.awaited) == 0 && !o.RestartOnConfigChange {
		return nil, nothingApplied(o.nothingToWaitFor(a.others))
	}
	if o.Wait {
		r.expect(keysOf(a.awaited)...)
	}
	r.learn(contentOf(o.Objects)...)
	a.settings, err = r.readSettings(ctx, o, a.awaited)
	if err != nil {
		return nil, nothingApplied(err)
	}
	watched := slices.Concat(contentOf(a.awaited), a.settings.modelsToRestart(o))

	var denied, unread error
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		a.plan, err = apply.NewPlan(groupCtx, r.client, o.Objects, o.Namespace, o.Apply)
		if err == nil {
			denied = cluster.JoinDenials(a.plan.Require(groupCtx), r.client.Require(groupCtx, a.furtherNeeds(watched)...))
		}
		return err
	})
	a.prepared, unread = r.prepare(groupCtx, scopesOf(watched)...)
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	if cluster.IsDenied(unread) && !o.Wait && o.Apply.DryRun != cmdutil.DryRunServer {
		unread = nil
	}
	if err := cluster.JoinDenials(denied, unread); err != nil {
		return nil, nothingApplied(err)
	}
	var stored []*unstructured.Unstructured
	for _, object := range watched {
		stored = append(stored, a.stored(kube.KeyOf(object)))
	}
	r.learn(stored...)
	return a, nothingApplied(r.requirePredictions(ctx, watched))
}

// furtherNeeds are those beyond the apply and the watches. A rollback needs no more than the apply.
func (a *application) furtherNeeds(watched []*unstructured.Unstructured) []cluster.Need {
	var needs []cluster.Need
	for _, scope := range scopesOf(watched) {
		if a.Recreates && len(scope.Names) > 0 {
			needs = append(needs, cluster.Need{Verb: "delete", Resource: kube.Resource(kube.Deployment).GroupResource(), Namespace: scope.Namespace})
		}
	}
	for _, model := range a.settings.modelsToRestart(a.ApplyOptions) {
		needs = append(needs, rewriteNeeds(kube.KeyOf(model))...)
	}
	return needs
}

// applyObjects shows each outcome, and notes the settings that have been written.
func (a *application) applyObjects(ctx context.Context) []apply.Outcome {
	outcomes := a.plan.Apply(ctx, a.masker, a.view.Applied)
	a.settings.noteWrites(outcomes)
	return outcomes
}

// applyAll returns the writes to wait for.
func (a *application) applyAll(ctx context.Context) ([]Write, error) {
	outcomes, awaited := a.applyObjects(ctx), keysOf(a.awaited)
	var writes []Write
	for _, o := range outcomes {
		switch key := kube.KeyOf(o.Manifest); {
		case !slices.Contains(awaited, key) || !isAwaitable(o.Manifest):
		case o.Err == nil:
			writes = append(writes, Write{Previous: a.stored(key), Answer: o.Answer})
		case ctx.Err() == nil && a.Wait:
			a.record(a.refused(key, o.Err))
		}
	}
	err := a.applyError(ctx, outcomes, a.Apply.DryRun != cmdutil.DryRunNone)
	if !a.RestartOnConfigChange {
		return writes, err
	}
	writes, restartErr := a.restartReaders(ctx, writes)
	return writes, cmp.Or(err, restartErr)
}

// isAwaitable tells a workload from another API's kind of the same name.
func isAwaitable(object manifest.Object) bool {
	return sdep.Is(object) || kube.IsWorkload(object.Unstructured)
}

func nothingApplied(err error) error {
	if known, ok := errors.AsType[*cmderror.Error](err); ok {
		known.Details = append(known.Details, "Nothing was applied.")
	}
	return err
}
