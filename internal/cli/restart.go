package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/mend"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/internal/watch"
	"example.com/kubectl-seldon/pkg/wait"
)

const restartHelp = `Replace the pods of a SeldonDeployment by a rolling update.

The operator undoes kubectl rollout restart, so this sets the annotation ` + sdep.RestartAnnotation + `
in spec.annotations, which the next apply leaves alone. With --predictor it is set on that predictor,
if there are several; the next apply takes it away again, and so replaces that predictor's pods once more.

` + exitCodesHelp

const restartExamples = `  # Pull a moved tag, or download the model again
  kubectl seldon restart churn --wait`

type restartFlags struct {
	waitFlags
	predictor string
	wait      bool
}

func (c *command) restartCommand() *cobra.Command {
	var f restartFlags
	cmd := &cobra.Command{
		Use: "restart NAME [--predictor NAME] [--wait]", Short: "Replace all pods, in a way that the operator does not undo",
		Long: restartHelp, Example: restartExamples, Args: exactlyOne("SeldonDeployment"), DisableFlagsInUseLine: true, ValidArgsFunction: c.completeNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := parseNames(args)
			if err != nil {
				return err
			}
			if f.wait {
				return c.waiting(cmd.Context(), &f.waitFlags, func(ctx context.Context, w *waiter) error { return w.restartAndWait(ctx, names[0], f.predictor) })
			}
			if f.format != "" {
				return errors.New("--output is for waiting, and needs --wait")
			}
			if err := f.refuse("--wait"); err != nil {
				return err
			}
			client, namespace, err := c.connect()
			if err == nil {
				c.view = c.newView(formatPlain, false)
				_, err = c.restart(cmd.Context(), client, store.Key{Namespace: namespace.Name, Name: names[0]}, f.predictor)
			}
			return err
		},
	}
	f.addTo(cmd)
	cmd.Flags().StringVar(&f.predictor, "predictor", "", "Restart only the predictor with this `name`")
	cmd.Flags().BoolVar(&f.wait, "wait", false, "Block until the new pods have replaced the old")
	completeWith(cmd, "output", formatPlain, formatJSON)
	return cmd
}

func exactlyOne(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one %s", what)
		}
		return nil
	}
}

func (c *command) restart(ctx context.Context, client *cluster.Client, key store.Key, predictor string) (mend.Write, error) {
	for _, verb := range []string{"get", "patch"} {
		if need := (cluster.Need{Verb: verb, Resource: sdep.Resource.GroupResource(), Namespace: key.Namespace, Name: key.Name}); !client.Allows(ctx, need) {
			return mend.Write{}, cluster.Missing([]cluster.Need{need})
		}
	}
	write, err := mend.Restart(ctx, client, key, predictor, c.now())
	if err != nil {
		return write, cmp.Or(ctx.Err(), err)
	}
	message := "restarted, by setting " + sdep.RestartAnnotation + " in its spec"
	if predictor != "" {
		message = "predictor " + predictor + " " + message
	}
	c.view.Notice(output.Notice{Key: key, Message: message})
	return write, nil
}

func (w *waiter) restartAndWait(ctx context.Context, name, predictor string) error {
	client, namespace, err := w.connect()
	if err != nil {
		return err
	}
	key := store.Key{Namespace: namespace.Name, Name: name}
	w.expect(key)
	watcher := watch.New(client, watch.Scope{Namespace: key.Namespace, Names: []string{name}})
	if err := watcher.Prepare(ctx); err != nil {
		return err
	}
	write, err := w.restart(ctx, client, key, predictor)
	if err != nil {
		return err
	}
	target := wait.Target{Namespace: key.Namespace, Name: name, Applied: write.Answer, Previous: write.Previous}
	results, err := w.follow(ctx, watcher, w.session(client, watcher, []wait.Target{target}))
	w.record(results...)
	return err
}
