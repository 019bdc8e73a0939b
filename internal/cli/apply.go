package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"
	kubectlapply "k8s.io/kubectl/pkg/cmd/apply"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/validation"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

const applyHelp = `Apply manifests as kubectl apply does and, with --wait, wait until every SeldonDeployment
in them is rolled out or has failed. If a manifest cannot be read, nothing is applied.
What pods read, such as ConfigMaps, is written before the models.

` + exitCodesHelp

const applyExamples = `  # In a pipeline: the whole release, or nothing
  kubectl seldon apply -f model.yaml --atomic --timeout 30m

  # The same, but only if a copy that no user can reach answers these requests first
  kubectl seldon apply -f model.yaml --atomic --try-first --predict requests.jsonl --max-changed 2%

  # Let one pod of that copy serve real callers for five minutes first
  kubectl seldon apply -f model.yaml --atomic --predict requests.jsonl --canary 5m

  # What would that do to the running model?
  kubectl seldon apply -f model.yaml --atomic --timeout 30m --dry-run=server

  # Only wait, and also fail on a crash within a minute
  kubectl seldon apply -k overlays/prod --wait --stable-for 1m`

// releaseFlags are those that apply and try share.
type releaseFlags struct {
	sourceFlags
	waitFlags
	trying tryFlags
	apply  release.Options
}

func (f *releaseFlags) addTo(cmd *cobra.Command, warnings []status.Reason) {
	f.waitFlags.addTo(cmd, warnings)
	f.sourceFlags.addTo(cmd)
	f.trying.addTo(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.apply.ServerSide, "server-side", false, "The release uses server-side apply")
	flags.String("field-manager", kubectlapply.FieldManagerClientSideApply, "The `name` of the release's field manager")
	flags.String("dry-run", "none", "The `mode` of a dry run: none, client, or server, which previews what would happen to each model")
	flags.Lookup("dry-run").NoOptDefVal = "client"
	flags.String("validate", "strict", "The `mode` for unknown fields: strict, warn or ignore")
	flags.Lookup("validate").NoOptDefVal = "strict"
	completeWith(cmd, "output", formatPlain, formatJSON)
	completeWith(cmd, "dry-run", "server", "client", "none")
}

// completeRelease reads the flags that kubectl's own code knows, and checks those that the two verbs share.
func (c *command) completeRelease(cmd *cobra.Command, f *releaseFlags) (err error) {
	o := &f.apply
	if o.DryRun, err = cmdutil.GetDryRunStrategy(cmd); err != nil {
		return err
	}
	if o.Validation, err = cmdutil.GetValidationDirective(cmd); err != nil {
		return err
	}
	o.FieldManager = kubectlapply.GetApplyFieldManagerFlag(cmd, o.ServerSide)
	o.Validator = func() (validation.Schema, error) { return cmdutil.NewFactory(c.kube).Validator(o.Validation) }
	switch {
	case !f.given():
		return errors.New("name a manifest, with -f or -k")
	case o.ForceConflicts && !o.ServerSide:
		return errors.New("--force-conflicts needs --server-side")
	case o.DryRun == cmdutil.DryRunClient && o.ServerSide:
		return errors.New("--server-side goes with --dry-run=server, not client")
	}
	return f.validate()
}

// applyFlags are those of apply.
type applyFlags struct {
	releaseFlags
	wait, rollback, atomic, tryFirst bool
	recreate, restartOnConfigChange  bool
}

func (c *command) applyCommand() *cobra.Command {
	var f applyFlags
	cmd := &cobra.Command{
		Use: "apply (-f FILE | -k FOLDER) [--wait | --atomic] [--try-first | --canary DURATION]", Short: "Apply manifests, and wait for their SeldonDeployments",
		Long: applyHelp, Example: applyExamples, Args: cobra.NoArgs, DisableFlagsInUseLine: true, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o, err := c.applyOptions(cmd, &f)
			if err != nil {
				return err
			}
			return c.apply(cmd.Context(), &f, o)
		},
	}
	f.addTo(cmd, sets.List(sets.New(slices.Concat(tracker.Warnings(), preflight.Warnings(), predict.Warnings())...)))
	flags := cmd.Flags()
	flags.BoolVar(&f.wait, "wait", false, "Wait until the rollout has finished or failed")
	flags.BoolVar(&f.atomic, "atomic", false, "Wait for all workloads, restart those whose ConfigMaps or Secrets have changed, and roll everything back on a failure or a signal")
	flags.BoolVar(&f.tryFirst, "try-first", false, "Apply nothing unless a copy of each changed model, which no user can reach, passes first; then wait")
	flags.DurationVar(&f.canary, "canary", 0, "Let one pod of the copy serve callers beside the live pods for this long, and apply nothing unless they get good answers; implies --try-first")
	f.set.BoolVar(&f.rollback, "rollback-on-failure", false, "If a rollout fails or times out, restore its previous spec and the ConfigMaps and Secrets that it reads")
	f.set.BoolVar(&f.recreate, "recreate", false, "If a Deployment's selector cannot be changed, delete the Deployment, which takes the model down")
	f.set.BoolVar(&f.restartOnConfigChange, "restart-on-config-change", false, "Restart the models and awaited workloads whose pods have old values of a ConfigMap or Secret")
	f.addAllWorkloads(cmd, f.set)
	flags.BoolVar(&f.apply.ForceConflicts, "force-conflicts", false, "With --server-side, take fields over from other managers")
	return cmd
}

// applyOptions returns all but the manifests, which are read later.
func (c *command) applyOptions(cmd *cobra.Command, f *applyFlags) (o rollout.ApplyOptions, err error) {
	if err := c.completeRelease(cmd, &f.releaseFlags); err != nil {
		return o, err
	}
	o = rollout.ApplyOptions{Apply: f.apply, RestartOnConfigChange: f.restartOnConfigChange}
	if o.Apply.Mode, err = f.mode(cmd.Flags()); err != nil {
		return o, err
	}
	if o.TryFirst, err = f.trying.complete(f.tryFirst || f.canary > 0, &f.waitFlags); err != nil {
		return o, err
	}
	switch {
	case o.Apply.Mode.Waits():
		return o, nil
	case o.Apply.IsDryRun(): // it takes the pipeline's own flags
		return o, nil
	case f.format != "":
		return o, errors.New("--output is for waiting, and needs --wait or --dry-run")
	}
	return o, f.refuse("--wait", "fail-on")
}

// mode refuses a flag that is turned off although another implies it.
func (f *applyFlags) mode(flags *pflag.FlagSet) (release.Mode, error) {
	implies := func(flag string, others ...string) error {
		for _, name := range others {
			if other := flags.Lookup(name); other.Changed && other.Value.String() == "false" {
				return fmt.Errorf("--%s implies --%s", flag, name)
			}
		}
		return nil
	}
	mode := release.Wait
	if f.rollback {
		mode = release.RollBackOnFailure
	}
	if flags.Changed("canary") && f.canary <= 0 { // an unset variable in a script must not turn a gate off
		return mode, errors.New("--canary takes a duration, such as 5m")
	}
	if err := implies("canary", "try-first", "wait"); err != nil && f.canary > 0 {
		return mode, err
	}
	switch {
	case f.atomic:
		return release.Atomic, implies("atomic", "wait", "all-workloads", "restart-on-config-change", "rollback-on-failure")
	case f.canary > 0:
		return mode, nil
	case f.tryFirst:
		return mode, implies("try-first", "wait")
	case f.wait:
		return mode, nil
	}
	return release.NoWait, nil
}

func (c *command) apply(ctx context.Context, f *applyFlags, o rollout.ApplyOptions) error {
	c.keepRunningWithoutOutput()
	f.quitRollsBack = o.Apply.Mode == release.Atomic
	waits := o.Apply.Mode.Waits() && !o.Apply.IsDryRun()
	return c.run(ctx, &f.waitFlags, waits, func(bounded context.Context) (client *cluster.Client, _ verb, err error) {
		client, o.Manifests, err = c.readManifests(bounded, f.sourceFlags)
		return client, c.savingDifferences(bounded, &f.releaseFlags, func(command rollout.Command) (report.Summary, error) {
			command.Waiting.Rules.Recreates = f.recreate
			return rollout.Apply(ctx, command, o)
		}), err
	})
}
