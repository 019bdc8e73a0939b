package cli

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/spf13/cobra"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/rollout"
)

const logsHelp = `Show the logs of a SeldonDeployment's model containers, in all its pods. Each line names its pod and container.
Secret values from the spec, and from the Secrets that the pods read, are masked. This command never writes.`

const logsExamples = `  # Follow what the canary logs, in new pods too
  kubectl seldon logs churn --predictor canary -f --tail 10

  # See why a container crashed, or why the model could not be downloaded
  kubectl seldon logs churn --previous --all-containers`

func (c *command) logsCommand() *cobra.Command {
	var (
		o             rollout.LogsOptions
		tail          int64
		since         time.Duration
		showEnvValues bool
	)
	cmd := &cobra.Command{
		Use: "logs NAME [--predictor NAME] [-f | --previous] [--tail N] [--since DURATION]", Short: "Show the logs of all a model's pods",
		Long: logsHelp, Example: logsExamples, DisableFlagsInUseLine: true, Args: exactlyOne("SeldonDeployment"),
		ValidArgsFunction: c.completeNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := parseNames(args)
			switch {
			case err != nil:
				return err
			case o.Follow && o.Previous:
				return errors.New("--previous cannot be used with --follow: the previous container has stopped")
			case tail < -1 || since < 0:
				return errors.New("--tail and --since must not be negative")
			}
			if tail >= 0 {
				o.TailLines = &tail
			}
			if since > 0 {
				o.SinceSeconds = new(int64(math.Ceil(since.Seconds())))
			}
			return c.logs(cmd.Context(), o, names[0], showEnvValues)
		},
	}
	flags := cmd.Flags()
	c.addPredictorFlag(cmd, &o.Predictor, "Show only the pods of the predictor with this `name`")
	flags.BoolVarP(&o.Follow, "follow", "f", false, "Keep reading until interrupted, including from pods that start later")
	flags.BoolVarP(&o.Previous, "previous", "p", false, "Show what each container logged before its last restart")
	flags.Int64Var(&tail, "tail", -1, "Show only the last `n` lines of each container; -1 shows all")
	flags.DurationVar(&since, "since", 0, "Show only the lines that are newer than this, such as 10m")
	flags.BoolVar(&o.AllContainers, "all-containers", false, "Also show the executor, the model initializers and sidecars")
	flags.BoolVar(&showEnvValues, "show-env-values", false, "Do not mask secrets")
	return cmd
}

func (c *command) logs(ctx context.Context, o rollout.LogsOptions, name string, showEnvValues bool) error {
	client, namespace, err := c.connect()
	if err != nil {
		return err
	}
	o.Key = kube.ModelKey(namespace.Name, name)
	reading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err = rollout.Logs(reading, c.lookCommand(client, showEnvValues), o, func(line describe.LogLine) {
		if err := output.PrintLog(c.Out, line); err != nil {
			stop(err)
		}
	})
	if signal, ok := errors.AsType[Signal](context.Cause(ctx)); ok { // the usual way to end it, which needs no last word
		c.code = 128 + int(signal)
		return nil
	}
	return cmp.Or(context.Cause(reading), err)
}
