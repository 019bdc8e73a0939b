package cli

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/rollout"
)

const historyHelp = `List each predictor's revisions, oldest first, with what changed in each. It never writes.

They are read from the ReplicaSets, so this works whichever tool made the releases. "current" marks
the revision that the spec asks for, "serving" those that have a ready pod, and "reverted" those that were rolled back.
Any other revision has "served", is "unfinished" because it was replaced before its rollout finished, or is "unknown".`

const historyExamples = `  # What changed?
  kubectl seldon history churn`

type historyFlags struct {
	predictor, format string
	showEnvValues     bool
}

func (c *command) historyCommand() *cobra.Command {
	var f historyFlags
	cmd := &cobra.Command{
		Use: "history NAME [--predictor NAME]", Short: "List the revisions of a SeldonDeployment, and what changed in each",
		Long: historyHelp, Example: historyExamples, DisableFlagsInUseLine: true,
		Args: exactlyOne("SeldonDeployment"), ValidArgsFunction: c.completeNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := parseNames(args)
			if err != nil {
				return err
			}
			if err := output.CheckFormat(f.format, output.HistoryFormats); err != nil {
				return err
			}
			return c.history(cmd.Context(), f, names[0])
		},
	}
	c.addPredictorFlag(cmd, &f.predictor, "List only the predictor with this `name`")
	cmd.Flags().StringVarP(&f.format, "output", "o", "", "The `format`: json, yaml, jsonpath=… or go-template=…; by default a table")
	cmd.Flags().BoolVar(&f.showEnvValues, "show-env-values", false, "Do not mask the values of environment variables")
	completeWith(cmd, "output", output.HistoryFormats...)
	return cmd
}

func (c *command) history(ctx context.Context, f historyFlags, name string) error {
	client, namespace, err := c.connect()
	if err != nil {
		return err
	}
	key := kube.ModelKey(namespace.Name, name)
	revisions, err := rollout.History(ctx, c.lookCommand(client, f.showEnvValues), key, f.predictor)
	if err != nil {
		return err
	}
	return output.History{Key: key, Revisions: revisions, Now: client.Now()}.Print(c.Out, f.format)
}
