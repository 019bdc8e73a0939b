package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/trial"
)

const tryHelp = `Run each SeldonDeployment in the manifests as a copy that no caller can reach, test the copy, and remove it.
The live model is not changed. To apply a release after its copies have passed, use apply --try-first.

A copy has one replica of each pod, and its own copies of the ConfigMaps and Secrets in the manifests.
A copy runs with the live model's ServiceAccount and other Secrets, so try only code that you trust.

` + exitCodesHelp

const tryExamples = `  # Check that the model starts, and answers every request in a file
  kubectl seldon try -f model.yaml --predict requests.jsonl

  # Compare its answers and its latency with the live model's
  kubectl seldon try -f model.yaml --predict requests.jsonl --compare

  # Check the accuracy of a retrained model, and save the rows where it differs from the live model
  kubectl seldon try -f model.yaml --predict rows.csv --label-column churned --min-accuracy 95% --save-differences differences.jsonl

  # List how the copy would differ from the manifest
  kubectl seldon try -f model.yaml --dry-run`

// tryFlags are those of try, and of apply --try-first.
type tryFlags struct {
	set                          *pflag.FlagSet
	options                      trial.Options
	minAccuracy, differencesFile string
}

func (f *tryFlags) addTo(cmd *cobra.Command) {
	f.set = pflag.NewFlagSet("trying", pflag.ContinueOnError)
	f.set.BoolVar(&f.options.Compare, "compare", false,
		"Also send each request to a live pod, and report how the copy's answers and latency differ from that pod's")
	f.set.String("max-changed", "",
		"Fail if more than this `percent` of the copy's answers differ from the live model's, such as 2%. Implies --compare")
	f.set.String("max-class-changed", "",
		"Fail if the copy predicts another class than the live model for more than this `percent` of the rows, such as 2%. Implies --compare")
	f.set.StringVar(&f.minAccuracy, "min-accuracy", "",
		"Fail if the copy predicts the label for less than this `percent` of the rows, such as 95%. Needs --label-column")
	f.set.StringVar(&f.differencesFile, "save-differences", "",
		"Write each request that fails, or that the copy and the live model answer differently, to this `file`, "+
			"as JSON Lines. Implies --compare")
	f.set.BoolVar(&f.options.AllowSharedStorage, "allow-shared-storage", false,
		"Let a copy mount a writable volume that the live pods use too")
	cmd.Flags().AddFlagSet(f.set)
}

// complete returns the options, or nil if there is to be no try.
func (f *tryFlags) complete(tries bool, waiting *waitFlags) (*trial.Options, error) {
	o := &f.options
	if err := f.completeGates(tries, waiting); err != nil {
		return nil, err
	}
	o.Limits.FailOn = waiting.failOnReasons()
	o.Canary, waiting.comparesCopy = waiting.canary, tries && len(waiting.requestFiles) > 0
	if waiting.comparesCopy {
		o.Limits.MaxSlowdown = waiting.maxSlowdown
	}
	limited := o.Limits.NeedComparison()
	switch {
	case !tries && (limited || o.Compare || o.AllowSharedStorage):
		return nil, errors.New("--compare, its limits and --allow-shared-storage apply to a copy, so they need --try-first")
	case !tries:
		return nil, nil
	case limited && !o.Compare && f.set.Changed("compare"):
		return nil, errors.New("--compare=false cannot be used with a limit on the comparison")
	case (limited || o.Compare) && len(waiting.requestFiles) == 0:
		return nil, errors.New("a comparison needs requests: pass --predict FILE")
	}
	return o, nil
}

// completeGates reads the flags that judge, or save, a copy's answers.
func (f *tryFlags) completeGates(tries bool, waiting *waitFlags) (err error) {
	o := &f.options
	if o.Limits.MaxChanged, err = f.percent("max-changed", "2%"); err != nil {
		return err
	}
	if o.Limits.MaxClassChanged, err = f.percent("max-class-changed", "2%"); err != nil {
		return err
	}
	if o.Limits.MinAccuracy, err = f.percent("min-accuracy", "95%"); err != nil {
		return err
	}
	o.KeepFindings = f.set.Changed("save-differences")
	switch least := o.Limits.MinAccuracy; {
	case !tries && (least != nil || o.KeepFindings):
		return errors.New("--min-accuracy and --save-differences apply to a copy, so they need --try-first")
	case least != nil && waiting.labelColumn == "":
		return errors.New("--min-accuracy needs the right answers: name their column with --label-column")
	case least != nil && *least > 0 && *least <= 1 && !strings.HasSuffix(f.minAccuracy, "%"): // nearly any model would pass
		return fmt.Errorf("--min-accuracy takes a percentage: write %.6g%%, or %g%% if that is meant", 100**least, *least)
	case o.KeepFindings && (f.differencesFile == "" || f.differencesFile == "-" || len(waiting.requestFiles) == 0):
		return errors.New("--save-differences needs the name of a file, and --predict FILE")
	}
	if o.KeepFindings && !f.set.Changed("compare") {
		o.Compare = true
	}
	return nil
}

// percent returns nil if the flag is not given.
func (f *tryFlags) percent(flag, example string) (*float64, error) {
	if !f.set.Changed(flag) {
		return nil, nil
	}
	percent, err := parsePercent(flag, f.set.Lookup(flag).Value.String(), example)
	return &percent, err
}

func (c *command) tryCommand() *cobra.Command {
	var f releaseFlags
	cmd := &cobra.Command{
		Use: "try (-f FILE | -k FOLDER) [--predict FILE] [--compare]", Short: "Test a release on a copy that no caller can reach",
		Long: tryHelp, Example: tryExamples, Args: cobra.NoArgs, DisableFlagsInUseLine: true, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.completeRelease(cmd, &f); err != nil {
				return err
			}
			o, err := f.trying.complete(true, &f.waitFlags)
			if err != nil {
				return err
			}
			return c.try(cmd.Context(), &f, rollout.TryOptions{Apply: f.apply, Trial: *o})
		},
	}
	f.addTo(cmd, slices.Concat(tracker.Warnings(), predict.Warnings()))
	cmd.Flags().Lookup("dry-run").Usage = "Create nothing, and list how the copy would differ from the manifest. " +
		"The `mode` is none, client or server; server also has the API server check the copy"
	return cmd
}

func (c *command) try(ctx context.Context, f *releaseFlags, o rollout.TryOptions) error {
	c.keepRunningWithoutOutput()
	return c.run(ctx, &f.waitFlags, !o.Apply.IsDryRun(), func(bounded context.Context) (client *cluster.Client, _ verb, err error) {
		client, o.Manifests, err = c.readManifests(bounded, f.sourceFlags)
		try := func(command rollout.Command) (report.Summary, error) { return rollout.Try(ctx, command, o) }
		return client, c.savingDifferences(bounded, f, try), err
	})
}
