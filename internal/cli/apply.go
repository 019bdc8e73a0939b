package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	kubectlapply "k8s.io/kubectl/pkg/cmd/apply"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/validation"

	"example.com/kubectl-seldon/internal/apply"
	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/joberr"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/preview"
	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/internal/watch"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

const applyHelp = `Apply manifests as kubectl apply does and, with --wait, block until every SeldonDeployment
in them is rolled out or has failed. If a manifest cannot be read, nothing is applied.

` + exitCodesHelp

const applyExamples = `  # In a pipeline
  kubectl seldon apply -f model.yaml --wait --timeout 30m

  # What would this do to the running model?
  kubectl seldon apply -f model.yaml --dry-run=server

  # Go back to the previous spec if the new one fails, or crashes within a minute
  kubectl seldon apply -k overlays/prod --wait --stable-for 1m --rollback-on-failure`

type applyFlags struct {
	sourceFlags
	waitFlags
	apply.Options
	wait, rollback, recreate bool
}

func (c *command) applyCommand() *cobra.Command {
	var f applyFlags
	cmd := &cobra.Command{
		Use: "apply (-f FILE | -k FOLDER) [--wait]", Short: "Apply manifests, and wait for their SeldonDeployments",
		Long: applyHelp, Example: applyExamples, Args: cobra.NoArgs, DisableFlagsInUseLine: true, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.completeApply(cmd, &f); err != nil {
				return err
			}
			if !f.wait {
				c.view = c.newView(formatPlain, false)
				return c.applyOnly(cmd.Context(), &f)
			}
			return c.waiting(cmd.Context(), &f.waitFlags, func(ctx context.Context, w *waiter) error { return w.applyAndWait(ctx, cmd.Context(), &f) })
		},
	}
	f.sourceFlags.addTo(cmd)
	f.waitFlags.addTo(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.wait, "wait", false, "Block until the rollout has converged, or cannot")
	f.set.BoolVar(&f.rollback, "rollback-on-failure", false, "If the rollout fails or times out, put the previous SeldonDeployment back, and wait for that")
	f.set.BoolVar(&f.recreate, "recreate", false, "If a Deployment's selector cannot be changed, delete the Deployment, which takes the model down")
	flags.AddFlagSet(f.set)
	flags.BoolVar(&f.ServerSide, "server-side", false, "Apply on the server")
	flags.BoolVar(&f.ForceConflicts, "force-conflicts", false, "With --server-side, take fields over from other managers")
	flags.String("field-manager", kubectlapply.FieldManagerClientSideApply, "The `name` under which fields are owned")
	flags.String("dry-run", "none", "With server, store nothing, and preview what would happen to each model; the other `modes` are client and none")
	flags.Lookup("dry-run").NoOptDefVal = "client"
	flags.String("validate", "strict", "The `mode` for unknown fields: strict, warn or ignore")
	flags.Lookup("validate").NoOptDefVal = "strict"
	completeWith(cmd, "output", formatPlain, formatJSON)
	completeWith(cmd, "dry-run", "server", "client", "none")
	return cmd
}

func (c *command) completeApply(cmd *cobra.Command, f *applyFlags) (err error) {
	if f.DryRun, err = cmdutil.GetDryRunStrategy(cmd); err != nil {
		return err
	}
	if f.Validation, err = cmdutil.GetValidationDirective(cmd); err != nil {
		return err
	}
	f.FieldManager = kubectlapply.GetApplyFieldManagerFlag(cmd, f.ServerSide)
	f.Validator = func() (validation.Schema, error) { return cmdutil.NewFactory(c.kube).Validator(f.Validation) }
	switch {
	case !f.given():
		return errors.New("name a manifest, with -f or -k")
	case f.ForceConflicts && !f.ServerSide:
		return errors.New("--force-conflicts needs --server-side")
	case f.DryRun == cmdutil.DryRunClient && f.ServerSide:
		return errors.New("--server-side goes with --dry-run=server, not client")
	case f.wait && f.DryRun != cmdutil.DryRunNone:
		return errors.New("a dry run stores nothing to --wait for")
	case !f.wait && f.format != "":
		return errors.New("--output is for waiting, and needs --wait")
	case !f.wait:
		return cmp.Or(f.refuse("--wait"), f.validate())
	}
	return f.validate()
}

// prepare finds out, side by side and before anything is written, whether the manifests can be applied and what read says.
// It returns what the user may not read apart from the error, since an apply that does not wait can do without.
func prepare(ctx context.Context, m manifests, o apply.Options, read func(context.Context) error) (plan *apply.Plan, denied []cluster.Need, unread watch.Denied, err error) {
	readDone := make(chan error, 1)
	go func() { readDone <- read(ctx) }()
	if plan, err = apply.NewPlan(ctx, m.client, m.objects, m.namespace, o); err != nil {
		return nil, nil, nil, cmp.Or(ctx.Err(), err)
	}
	denied = plan.Denied(ctx)
	if err = <-readDone; errors.As(err, &unread) {
		err = nil
	}
	return plan, denied, unread, err
}

func (c *command) applyOnly(ctx context.Context, f *applyFlags) error {
	m, err := c.readManifests(ctx, f.sourceFlags)
	if err != nil {
		return err
	}
	watcher := watch.New(m.client, scopesOf(m.sdeps)...)
	plan, denied, unread, err := prepare(ctx, m, f.Options, watcher.ListOnce)
	if err != nil {
		return err
	}
	options, previews := status.Options{ShowEnvValues: f.showEnvValues}, f.DryRun == cmdutil.DryRunServer
	if previews {
		denied = append(denied, unread...)
	}
	if len(denied) > 0 {
		return nothingApplied(cluster.Missing(denied).Explained)
	}
	if !previews {
		if err := c.warnOfTraps(m, watcher, options, false); err != nil {
			return err
		}
	}
	outcomes := plan.Apply(ctx, c.view.Applied)
	for _, o := range outcomes {
		if !previews || o.Err != nil || !sdep.Is(o.Manifest) {
			continue
		}
		p, err := preview.Of(o.Answer, watcher.Store.Snapshot(store.KeyOf(o.Answer)), options)
		if err == nil {
			err = output.Preview(c.Out, o.Answer.GetName(), p)
		}
		if err != nil {
			return joberr.From(err, status.BadManifest)
		}
	}
	return c.applyError(ctx, outcomes, f.DryRun != cmdutil.DryRunNone)
}

// warnOfTraps gives the warnings of a preview. With prove, it also refuses a change that the wait could not see through.
func (c *command) warnOfTraps(m manifests, watcher *watch.Watcher, o status.Options, prove bool) error {
	for _, object := range m.sdeps {
		key := store.KeyOf(object)
		now := watcher.Store.Snapshot(key)
		next, err := apply.Predict(object.Unstructured, now.SeldonDeployment)
		var p preview.Preview
		if err == nil {
			p, err = preview.Of(next, now, o)
		}
		if err == nil && prove && now.SeldonDeployment != nil {
			err = watcher.CanProve(now.SeldonDeployment, next, o)
		}
		if err != nil {
			return nothingApplied(joberr.From(err, status.BadManifest))
		}
		for _, trap := range p.Warnings {
			c.view.Notice(output.Notice{Key: key, Reason: trap.Reason, Message: trap.Message})
		}
	}
	return nil
}

// applyAndWait takes the context of the whole command too, since a rollback outlives --timeout.
func (w *waiter) applyAndWait(ctx, unbounded context.Context, f *applyFlags) error {
	m, err := w.readManifests(ctx, f.sourceFlags)
	if err != nil {
		return err
	}
	if len(m.sdeps) == 0 {
		return nothingApplied(joberr.New(status.Usage, "there is no SeldonDeployment in the manifests to wait for"))
	}
	w.expect(keysOf(m.sdeps)...)
	watcher := watch.New(m.client, scopesOf(m.sdeps)...)
	plan, denied, unread, err := prepare(ctx, m, f.Options, watcher.Prepare)
	if err != nil {
		return err
	}
	if denied = slices.Concat(denied, unread, deniedMends(ctx, m, f)); len(denied) > 0 {
		return nothingApplied(cluster.Missing(denied).Explained)
	}
	if err := w.warnOfTraps(m, watcher, w.options.Options, true); err != nil {
		return err
	}

	outcomes := plan.Apply(ctx, w.view.Applied)
	var targets []wait.Target
	for _, o := range outcomes {
		switch key := store.KeyOf(o.Manifest); {
		case !sdep.Is(o.Manifest):
		case o.Err == nil:
			targets = append(targets, wait.Target{Namespace: key.Namespace, Name: key.Name, Applied: o.Answer, Previous: watcher.Store.Find(key)})
		case ctx.Err() == nil:
			w.record(wait.Result{Namespace: key.Namespace, Name: key.Name, Outcome: wait.Error, Reason: o.Err.Reason, Message: o.Err.Message, Next: o.Err.Next})
		}
	}
	applyErr := w.applyError(ctx, outcomes, false)
	if len(targets) == 0 {
		return applyErr
	}
	w.options.Recreates = f.recreate
	results, err := w.follow(ctx, watcher, w.session(m.client, watcher, targets))
	if w.record(results...); err == nil && f.rollback {
		w.rollBack(unbounded, m, f.Options, targets)
	}
	return cmp.Or(applyErr, err)
}
