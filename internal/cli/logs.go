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

const logsHelp = `Show the logs of a model's containers, in all its pods. Each line names its pod and container,
and the secrets of its spec and of the Secrets that it reads are masked. It never writes.`

const logsExamples = `  # Follow what the canary logs, in new pods too
  kubectl seldon logs churn --predictor canary -f --tail 10

  # Why did it crash, or fail to download?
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
		Long: logsHelp, Example: logsExamples, DisableFlagsInUseLine: true, Args: exactlyOne("SeldonDeployment"), ValidArgsFunction: c.completeNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := parseNames(args)
			switch {
			case err != nil:
				return err
			case o.Follow && o.Previous:
				return errors.New("a previous run has ended, so there is nothing to follow")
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
	c.addPredictorFlag(cmd, &o.Predictor, "Only the pods of the predictor with this `name`")
	flags.BoolVarP(&o.Follow, "follow", "f", false, "Keep reading until interrupted, also from pods that start later")
	flags.BoolVarP(&o.Previous, "previous", "p", false, "Show each container's run before its last restart")
	flags.Int64Var(&tail, "tail", -1, "Only the last `n` lines of each container; -1 is all")
	flags.DurationVar(&since, "since", 0, "Only lines that are newer than this, such as 10m")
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
