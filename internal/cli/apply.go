package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"
	kubectlapply "k8s.io/kubectl/pkg/cmd/apply"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/validation"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/release/preview"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

const applyHelp = `Apply manifests as kubectl apply does and, with --wait, wait until every SeldonDeployment
in them is rolled out or has failed. If a manifest cannot be read, nothing is applied.
What pods read, such as ConfigMaps, is written before the models.

` + exitCodesHelp

const applyExamples = `  # In a pipeline: the whole release, or nothing
  kubectl seldon apply -f model.yaml --atomic --timeout 30m

  # The same, but only if a copy that no user can reach answers these requests first
  kubectl seldon apply -f model.yaml --atomic --try-first --predict requests.jsonl --max-changed 2%

  # What would that do to the running model?
  kubectl seldon apply -f model.yaml --atomic --timeout 30m --dry-run=server

  # Only wait, and also fail on a crash within a minute
  kubectl seldon apply -k overlays/prod --wait --stable-for 1m`

// applyFlags are those of apply. Try has a part of them.
type applyFlags struct {
	sourceFlags
	wouldWait bool
	waitFlags
	release.Options
	trying                                                    tryFlags
	wait, rollback, recreate, restartOnConfigChange, tryFirst bool
	// warnings are all that --fail-on takes.
	warnings, refuseOn []status.Reason
	try                *rollout.TryOptions
}

// addTo adds the flags that the two verbs share.
func (f *applyFlags) addTo(cmd *cobra.Command) {
	f.waitFlags.addTo(cmd, f.warnings)
	f.sourceFlags.addTo(cmd)
	f.trying.addTo(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.ServerSide, "server-side", false, "The release uses server-side apply")
	flags.String("field-manager", kubectlapply.FieldManagerClientSideApply, "The `name` of the release's field manager")
	flags.String("dry-run", "none", "The `mode` of a dry run: none, client, or server, which previews what would happen to each model")
	flags.Lookup("dry-run").NoOptDefVal = "client"
	flags.String("validate", "strict", "The `mode` for unknown fields: strict, warn or ignore")
	flags.Lookup("validate").NoOptDefVal = "strict"
	completeWith(cmd, "output", formatPlain, formatJSON)
	completeWith(cmd, "dry-run", "server", "client", "none")
}

func (c *command) applyCommand() *cobra.Command {
	f := applyFlags{warnings: sets.List(sets.New(slices.Concat(wait.Warnings(), rollout.EarlyWarnings(), preview.Warnings(), predict.Warnings())...))}
	cmd := &cobra.Command{
		Use: "apply (-f FILE | -k FOLDER) [--wait | --atomic] [--try-first]", Short: "Apply manifests, and wait for their SeldonDeployments",
		Long: applyHelp, Example: applyExamples, Args: cobra.NoArgs, DisableFlagsInUseLine: true, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.completeApply(cmd, &f); err != nil {
				return err
			}
			return c.apply(cmd.Context(), &f, rollout.Apply)
		},
	}
	f.addTo(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.wait, "wait", false, "Wait until the rollout has finished or failed")
	flags.BoolVar(&f.Atomic, "atomic", false, "Wait for all workloads and, on the first failure, put back all that was changed; also restart models for changed ConfigMaps and Secrets")
	flags.BoolVar(&f.tryFirst, "try-first", false, "Apply nothing unless a copy of each changed model, which no user can reach, passes first; then wait")
	f.set.BoolVar(&f.rollback, "rollback-on-failure", false, "If the rollout fails or times out, put back its previous spec and the ConfigMaps and Secrets that it reads")
	f.set.BoolVar(&f.recreate, "recreate", false, "If a Deployment's selector cannot be changed, delete the Deployment, which takes the model down")
	f.set.BoolVar(&f.restartOnConfigChange, "restart-on-config-change", false, "Restart the models whose pods read a ConfigMap or Secret that this apply changes")
	f.addAllWorkloads(cmd, f.set)
	flags.BoolVar(&f.ForceConflicts, "force-conflicts", false, "With --server-side, take fields over from other managers")
	return cmd
}

func (c *command) completeApply(cmd *cobra.Command, f *applyFlags) (err error) {
	f.DryRun, err = cmdutil.GetDryRunStrategy(cmd)
	if err != nil {
		return err
	}
	f.Validation, err = cmdutil.GetValidationDirective(cmd)
	if err != nil {
		return err
	}
	f.FieldManager = kubectlapply.GetApplyFieldManagerFlag(cmd, f.ServerSide)
	f.Validator = func() (validation.Schema, error) { return cmdutil.NewFactory(c.kube).Validator(f.Validation) }
	if f.Atomic {
		for _, name := range []string{"wait", "all-workloads", "restart-on-config-change", "rollback-on-failure"} {
			if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "false" {
				return fmt.Errorf("--atomic implies --%s", name)
			}
		}
		f.wait, f.allWorkloads, f.restartOnConfigChange, f.rollback = true, true, true, true
	}
	if f.tryFirst && !f.wait && cmd.Flags().Changed("wait") {
		return errors.New("--try-first implies --wait")
	}
	f.wouldWait = (f.wait || f.tryFirst) && f.DryRun != cmdutil.DryRunNone
	f.wait = (f.wait || f.tryFirst) && !f.wouldWait // a dry run takes the pipeline's own command, and waits for nothing
	if err := f.takeRefuseOn(); err != nil {
		return err
	}
	f.try, err = f.trying.complete(f.tryFirst, len(f.requestFiles) > 0)
	switch {
	case err != nil:
		return err
	case !f.given():
		return errors.New("name a manifest, with -f or -k")
	case f.ForceConflicts && !f.ServerSide:
		return errors.New("--force-conflicts needs --server-side")
	case f.DryRun == cmdutil.DryRunClient && f.ServerSide:
		return errors.New("--server-side goes with --dry-run=server, not client")
	case f.DryRun != cmdutil.DryRunNone:
	case !f.wait && f.format != "":
		return errors.New("--output is for waiting, and needs --wait or --dry-run")
	case !f.wait:
		return cmp.Or(f.refuse("--wait", "fail-on"), f.validate())
	}
	return f.validate()
}

func (c *command) apply(ctx context.Context, f *applyFlags,
	do func(context.Context, *cluster.Client, rollout.ApplyOptions, rollout.View) (rollout.Summary, error),
) error {
	c.keepRunningWithoutOutput()
	return c.run(ctx, &f.waitFlags, f.wait, func(bounded context.Context) (verb, error) {
		client, manifests, err := c.readManifests(bounded, f.sourceFlags)
		return func(o rollout.WaitOptions) (rollout.Summary, error) {
			o.Recreates = f.recreate
			return do(ctx, client, rollout.ApplyOptions{Manifests: manifests, Try: f.try, Apply: f.Options, WaitOptions: o,
				WouldWait: f.wouldWait, RefuseOn: f.refuseOn, Rollback: f.rollback, RestartOnConfigChange: f.restartOnConfigChange}, c.view)
		}, err
	})
}

// takeRefuseOn moves the warnings that are known before a write, or from a comparison, out of --fail-on, which keeps those of the wait.
func (f *applyFlags) takeRefuseOn() error {
	var rest []string
	for _, name := range f.failOn {
		switch reason := status.Reason(name); {
		case !slices.Contains(f.warnings, reason):
			return fmt.Errorf("%q is not a warning; the warnings are %v", name, f.warnings)
		case slices.Contains(predict.Warnings(), reason):
			f.trying.options.FailOn = append(f.trying.options.FailOn, reason)
		case f.wait && slices.Contains(wait.Warnings(), reason):
			rest = append(rest, name)
		default:
			f.refuseOn = append(f.refuseOn, reason)
		}
	}
	f.failOn = rest
	return nil
}
