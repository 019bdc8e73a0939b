package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/session"
)

const statusHelp = `Show where SeldonDeployments stand or, with -w, block until they have converged. It never writes.

A plain -w follows the newest spec. With -f it first waits for the manifest's spec to arrive, so it
never passes on the previous release: use that where Helm, Argo CD or Flux applies.

` + exitCodesHelp

const statusExamples = `  # A table of all models, and one in detail
  kubectl seldon status -A
  kubectl seldon status churn

  # Block until a rollout has converged
  kubectl seldon status -w sdep/churn

  # Wait for the release that Helm has just installed
  helm get manifest churn | kubectl seldon status -w -f -

  # A dashboard
  kubectl seldon status --follow`

type statusFlags struct {
	sourceFlags
	waitFlags
	names                        []string
	selector                     string
	allNamespaces, watch, follow bool
}

func (c *command) statusCommand() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use: "status [NAME... | -l SELECTOR | -f FILE] [-w | --follow]", Short: "Show where SeldonDeployments stand, or wait for them",
		Long: statusHelp, Example: statusExamples, DisableFlagsInUseLine: true, ValidArgsFunction: c.completeNames,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if f.names, err = parseNames(args); err != nil {
				return err
			}
			if err := f.check(); err != nil {
				return err
			}
			if !f.watch && !f.follow {
				return c.report(cmd.Context(), &f)
			}
			return c.waiting(cmd.Context(), &f.waitFlags, func(ctx context.Context, w *waiter) error { return w.watchStatus(ctx, &f) })
		},
	}
	f.sourceFlags.addTo(cmd)
	f.waitFlags.addTo(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&f.watch, "watch", "w", false, "Block until converged")
	flags.BoolVar(&f.follow, "follow", false, "Never end: a dashboard")
	flags.StringVarP(&f.selector, "selector", "l", "", "Only SeldonDeployments with these `labels`")
	flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "Look in all namespaces")
	flags.Lookup("output").Usage = "The `format`: wide, json, yaml or name; for a wait, plain or json"
	completeWith(cmd, "output", output.ReportFormats...)
	return cmd
}

func (f *statusFlags) check() error {
	if _, err := labels.Parse(f.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	switch named := len(f.names) > 0; {
	case f.watch && f.follow:
		return errors.New("-w ends and --follow does not: give one of them")
	case named && (f.selector != "" || f.allNamespaces), f.given() && (named || f.selector != "" || f.allNamespaces):
		return errors.New("select SeldonDeployments in one way: by name, by manifest, or with -l and -A")
	case f.follow:
		for _, name := range []string{"timeout", "stall-timeout", "fail-fast", "trace-file"} {
			if f.set.Lookup(name).Changed {
				return fmt.Errorf("--%s is for a wait that ends, and needs -w", name)
			}
		}
	case !f.watch && f.format != "" && !slices.Contains(output.ReportFormats, f.format):
		return fmt.Errorf("the output is one of %s, not %q", strings.Join(output.ReportFormats, ", "), f.format)
	case !f.watch:
		return cmp.Or(f.refuse("-w"), f.validate())
	}
	return f.validate()
}

func (w *waiter) watchStatus(ctx context.Context, f *statusFlags) error {
	s, err := w.selection(ctx, f)
	if err != nil {
		return err
	}
	if w.options.Endless = f.follow; !f.follow {
		for _, t := range s.targets {
			w.expect(session.Key(t))
		}
	}
	if err := s.watcher.Prepare(ctx); err != nil {
		return err
	}
	if f.follow {
		if len(s.watcher.Store.SeldonDeployments()) == 0 {
			w.view.Notice(output.Notice{Message: s.nothing(f) + " yet"})
		}
		_, err = w.follow(ctx, s.watcher, w.session(s.client, s.watcher, s.targets))
		return cmp.Or(err, ctx.Err())
	}
	missing := s.resolve()
	switch {
	case len(s.targets) == 0:
		return errors.New(s.nothing(f) + ", so there is nothing to wait for")
	case missing != nil && len(s.targets) == 1:
		return missing
	}
	results, err := w.follow(ctx, s.watcher, w.session(s.client, s.watcher, s.targets))
	w.record(results...)
	return err
}
