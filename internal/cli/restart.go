package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/tracker"
)

const restartHelp = `Replace the pods of a SeldonDeployment by a rolling update. Use this instead of kubectl rollout restart,
which the operator undoes.

The command sets the annotation ` + sdep.RestartAnnotation + ` in spec.annotations, and the next apply keeps that annotation.
If there are several predictors, --predictor sets the annotation on one predictor instead. The next apply
then removes the annotation, and so replaces the pods of that predictor once more.

` + exitCodesHelp

const restartExamples = `  # Pull a moved tag, or download the model again
  kubectl seldon restart churn --wait`

type restartFlags struct {
	waitFlags
	predictor, selector string
	wait                bool
}

func (c *command) restartCommand() *cobra.Command {
	var f restartFlags
	cmd := &cobra.Command{
		Use:   "restart (NAME... | -l SELECTOR) [--predictor NAME] [--wait]",
		Short: "Replace the pods of a SeldonDeployment by a rolling update",
		Long:  restartHelp, Example: restartExamples, DisableFlagsInUseLine: true, ValidArgsFunction: c.completeNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := parseNames(args)
			if err != nil {
				return err
			}
			if err := f.check(names); err != nil {
				return err
			}
			return c.restart(cmd.Context(), &f, names)
		},
	}
	f.addTo(cmd, tracker.Warnings())
	c.addPredictorFlag(cmd, &f.predictor, "Restart only the predictor with this `name`")
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "Restart the SeldonDeployments with these `labels`")
	cmd.Flags().BoolVar(&f.wait, "wait", false, "Wait until the new pods have replaced the old")
	completeWith(cmd, "output", formatPlain, formatJSON)
	return cmd
}

func (f *restartFlags) check(names []string) error {
	if _, err := labels.Parse(f.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	switch {
	case (len(names) == 0) == (strings.TrimSpace(f.selector) == ""):
		return errors.New("give either the names of SeldonDeployments or -l")
	case f.wait:
		return nil
	case f.format != "":
		return errors.New("--output needs --wait")
	}
	return f.refuse("--wait")
}

func (c *command) restart(ctx context.Context, f *restartFlags, names []string) error {
	c.keepRunningWithoutOutput()
	return c.run(ctx, &f.waitFlags, f.wait, func(context.Context) (*cluster.Client, verb, error) {
		client, namespace, err := c.connect()
		selection := rollout.Selection{Namespace: namespace.Name, Names: names, Selector: f.selector}
		o := rollout.RestartOptions{Selection: selection, Predictor: f.predictor, Wait: f.wait}
		return client, func(command rollout.Command) (report.Summary, error) { return rollout.Restart(ctx, command, o) }, err
	})
}

func exactlyOne(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one %s", what)
		}
		return nil
	}
}
