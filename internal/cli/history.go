package cli

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/rollout"
)

const historyHelp = `List the revisions of each predictor, oldest first, with what changed in each. This command never writes.
The revisions are read from the ReplicaSets, so it does not matter which tool made the releases.

The STATE of a revision:
  current      The spec asks for this revision
  serving      It has a ready pod
  reverted     It was rolled back
  served       Its rollout finished, and it was replaced later
  unfinished   It was replaced before its rollout finished
  unknown      Nothing shows whether its rollout finished`

const historyExamples = `  # See what each release changed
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
