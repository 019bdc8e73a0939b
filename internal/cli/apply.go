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

const applyHelp = `Apply manifests, as kubectl apply does. With --wait or --atomic, also wait until every SeldonDeployment
in the manifests is rolled out or has failed.

ConfigMaps, Secrets and other objects that pods need are applied first. If a manifest cannot be read, nothing is applied.

` + exitCodesHelp

const applyExamples = `  # In a pipeline: apply the whole release, or roll it back
  kubectl seldon apply -f model.yaml --atomic --timeout 30m

  # First test the release on a copy, and compare its answers with the live model's
  kubectl seldon apply -f model.yaml --atomic --try-first --predict requests.jsonl --max-changed 2%

  # Let one pod of that copy serve real callers for five minutes first
  kubectl seldon apply -f model.yaml --atomic --predict requests.jsonl --canary 5m

  # Preview what a release would do to the running model
  kubectl seldon apply -f model.yaml --atomic --timeout 30m --dry-run=server

  # Wait without a rollback, and also fail if a pod crashes within a minute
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
	flags.BoolVar(&f.apply.ServerSide, "server-side", false, "Use server-side apply, as kubectl apply --server-side does")
	flags.String("field-manager", kubectlapply.FieldManagerClientSideApply, "The `name` of the field manager that owns the applied fields")
	flags.String("dry-run", "none",
		"Store nothing. The `mode` is none, client or server; server also previews what would happen to each SeldonDeployment")
	flags.Lookup("dry-run").NoOptDefVal = "client"
	flags.String("validate", "strict", "What to do about unknown fields in a manifest. The `mode` is strict, warn or ignore")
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
		return errors.New("give the manifests with -f or -k")
	case o.ForceConflicts && !o.ServerSide:
		return errors.New("--force-conflicts needs --server-side")
	case o.DryRun == cmdutil.DryRunClient && o.ServerSide:
		return errors.New("--server-side cannot be used with --dry-run=client: use --dry-run=server")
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
		Use:   "apply (-f FILE | -k FOLDER) [--wait | --atomic] [--try-first | --canary DURATION]",
		Short: "Apply manifests, and wait for their SeldonDeployments",
		Long:  applyHelp, Example: applyExamples, Args: cobra.NoArgs, DisableFlagsInUseLine: true, ValidArgsFunction: cobra.NoFileCompletions,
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
	flags.BoolVar(&f.atomic, "atomic", false,
		"Roll the whole release back on a failure, a timeout or a signal. Implies --wait, --all-workloads and --restart-on-config-change")
	flags.BoolVar(&f.tryFirst, "try-first", false,
		"First test each changed SeldonDeployment as a copy that no caller can reach, "+
			"and apply nothing unless every copy passes. Implies --wait")
	flags.DurationVar(&f.canary, "canary", 0,
		"First let one new pod serve real callers beside the live pods for this long, "+
			"and apply nothing unless the callers get good answers. Implies --try-first")
	f.set.BoolVar(&f.rollback, "rollback-on-failure", false,
		"Roll back only the SeldonDeployments and workloads that fail or time out, together with their ConfigMaps and Secrets")
	f.set.BoolVar(&f.recreate, "recreate", false,
		"Delete a Deployment whose selector the operator cannot change, so that the operator creates it again. The model is down meanwhile")
	f.set.BoolVar(&f.restartOnConfigChange, "restart-on-config-change", false,
		"Restart the pods that have read old values of a ConfigMap or Secret. "+
			"To restart Deployments, StatefulSets and DaemonSets too, add --all-workloads")
	f.addAllWorkloads(cmd, f.set)
	flags.BoolVar(&f.apply.ForceConflicts, "force-conflicts", false, "With --server-side, take fields over from other field managers")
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
		return o, errors.New("--output needs --wait or --dry-run")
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
