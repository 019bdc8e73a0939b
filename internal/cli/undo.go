package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/tracker"
)

const undoHelp = `Roll a SeldonDeployment back to an earlier revision, whichever tool made the release.

By default, undo takes the revision that still serves, or else the newest earlier revision that finished its rollout.
If that revision was itself rolled back, or is not known to have served, pass --to.
Replica counts and traffic stay as they are. The spec is recovered from the old ReplicaSet, and nothing is
written unless that spec is sure to give the same pod template again.

To abort a canary, name it with --predictor. A predictor that has no earlier revision is removed, and
the other predictors get its traffic.

` + exitCodesHelp

const undoExamples = `  # Roll back, and wait until that has finished
  kubectl seldon undo churn --wait

  # Preview a rollback to a revision that history lists
  kubectl seldon undo churn --to 5b6fb859df --dry-run`

type undoFlags struct {
	waitFlags
	predictor, to string
	dryRun, wait  bool
}

func (c *command) undoCommand() *cobra.Command {
	var f undoFlags
	cmd := &cobra.Command{
		Use: "undo NAME [--predictor NAME] [--to HASH] [--dry-run | --wait]", Short: "Roll back to an earlier revision",
		Long: undoHelp, Example: undoExamples, DisableFlagsInUseLine: true,
		Args: exactlyOne("SeldonDeployment"), ValidArgsFunction: c.completeNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := parseNames(args)
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("to") && f.to == "" { // an unset variable in a script must not choose another revision
				return errors.New("--to needs a hash from the history")
			}
			if err := f.check(); err != nil {
				return err
			}
			return c.undo(cmd.Context(), &f, names[0])
		},
	}
	f.addTo(cmd, tracker.Warnings())
	c.addPredictorFlag(cmd, &f.predictor, "The `name` of the predictor to roll back, or of a canary predictor to remove")
	cmd.Flags().StringVar(&f.to, "to", "", "Roll back to the revision with this `hash`, as history lists it")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "Show the changes, and write nothing")
	cmd.Flags().BoolVar(&f.wait, "wait", false, "Wait until the rollout has finished or failed")
	c.completeRevisions(cmd, &f.predictor)
	completeWith(cmd, "output", formatPlain, formatJSON)
	return cmd
}

func (f *undoFlags) check() error {
	switch {
	case f.wait && f.dryRun:
		return errors.New("a dry run stores nothing, so there is nothing to wait for")
	case f.wait:
		return nil
	case f.format != "" && !f.dryRun:
		return errors.New("--output needs --wait or --dry-run")
	}
	return f.refuse("--wait", "ignore-field")
}

func (f *undoFlags) mode() rollout.UndoMode {
	switch {
	case f.dryRun:
		return rollout.UndoDryRun
	case f.wait:
		return rollout.UndoAndWait
	}
	return rollout.UndoAndExit
}

func (c *command) undo(ctx context.Context, f *undoFlags, name string) error {
	c.keepRunningWithoutOutput()
	return c.run(ctx, &f.waitFlags, f.wait, func(context.Context) (*cluster.Client, verb, error) {
		client, namespace, err := c.connect()
		o := rollout.UndoOptions{Key: kube.ModelKey(namespace.Name, name), Predictor: f.predictor, Hash: f.to, Mode: f.mode()}
		return client, func(command rollout.Command) (report.Summary, error) { return rollout.Undo(ctx, command, o) }, err
	})
}
