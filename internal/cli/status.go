package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/pkg/wait"
)

const statusHelp = `Show the status of SeldonDeployments or, with -w, wait until they are rolled out. It never writes.

On its own, -w waits for the spec that is in the cluster, which may still be the previous release.
With -f it first waits until the cluster has the manifest's spec: use that when Helm, Argo CD or Flux applies it.

` + exitCodesHelp

const statusExamples = `  # A table of all models, and one in detail
  kubectl seldon status -A
  kubectl seldon status churn

  # Only the models that need attention
  kubectl seldon status -A --problems

  # Wait until a rollout has finished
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
	problems, noHeaders          bool
}

func (c *command) statusCommand() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use: "status [NAME... | -l SELECTOR | -f FILE] [-w | --follow]", Short: "Show the status of SeldonDeployments, or wait for them",
		Long: statusHelp, Example: statusExamples, DisableFlagsInUseLine: true, ValidArgsFunction: c.completeNames,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			f.names, err = parseNames(args)
			if err != nil {
				return err
			}
			if err := f.check(); err != nil {
				return err
			}
			if !f.watch && !f.follow {
				return c.report(cmd.Context(), &f)
			}
			return c.watch(cmd.Context(), &f)
		},
	}
	f.waitFlags.addTo(cmd, wait.Warnings())
	f.sourceFlags.addTo(cmd)
	f.addAllWorkloads(cmd, f.set)
	flags := cmd.Flags()
	flags.BoolVarP(&f.watch, "watch", "w", false, "Wait until the rollouts have finished or failed")
	flags.BoolVar(&f.follow, "follow", false, "Keep watching until interrupted, as a dashboard")
	flags.StringVarP(&f.selector, "selector", "l", "", "Only SeldonDeployments with these `labels`")
	flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "Look in all namespaces")
	flags.BoolVar(&f.problems, "problems", false, "List only the SeldonDeployments that are not Available")
	flags.BoolVar(&f.noHeaders, "no-headers", false, "Do not print the table's column titles")
	flags.Lookup("output").Usage = "The `format`: wide, json, yaml, name, jsonpath=… or go-template=…; for a wait, plain or json"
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
	case (f.problems || f.noHeaders) && (f.watch || f.follow):
		return errors.New("--problems and --no-headers are for the table, and go with neither -w nor --follow")
	case f.allWorkloads && !f.given():
		return errors.New("--all-workloads is for manifests, and needs -f or -k")
	case named && f.selector != "", f.given() && (named || f.selector != "" || f.allNamespaces):
		return errors.New("select SeldonDeployments in one way: by name, by manifest, or with -l")
	case f.follow:
		for _, name := range []string{"timeout", "stall-timeout", "fail-fast", "trace-file", "predict"} {
			if f.set.Lookup(name).Changed {
				return fmt.Errorf("--%s is for a wait that ends, and needs -w", name)
			}
		}
	case !f.watch:
		return cmp.Or(output.CheckFormat(f.format, output.ReportFormats), f.refuse("-w", predictFlagNames...), f.validate())
	}
	return f.validate()
}

// statusOptions reads the manifests, if there are any, and the kubeconfig.
func (c *command) statusOptions(ctx context.Context, f *statusFlags) (*cluster.Client, rollout.StatusOptions, error) {
	if f.given() {
		client, manifests, err := c.readManifests(ctx, f.sourceFlags)
		return client, rollout.StatusOptions{Manifests: &manifests}, err
	}
	client, namespace, err := c.connect()
	if f.allNamespaces {
		namespace.Name = ""
	}
	return client, rollout.StatusOptions{Selection: rollout.Selection{Namespace: namespace.Name, Names: f.names, Selector: f.selector}}, err
}

func (c *command) watch(ctx context.Context, f *statusFlags) error {
	f.endless = f.follow
	return c.run(ctx, &f.waitFlags, true, func(bounded context.Context) (verb, error) {
		client, options, err := c.statusOptions(bounded, f)
		return func(o rollout.WaitOptions) (rollout.Summary, error) {
			o.Endless = f.follow
			options.WaitOptions = o
			return rollout.Watch(ctx, client, options, c.view)
		}, err
	})
}

// report is the one-shot status.
func (c *command) report(ctx context.Context, f *statusFlags) error {
	client, o, err := c.statusOptions(ctx, f)
	if err != nil {
		return err
	}
	o.Requests, err = f.requests(ctx, f.set)
	if err != nil {
		return err
	}
	o.ShowEnvValues, o.KubectlFlags = f.showEnvValues, c.kubectlFlags()
	report, err := rollout.Status(ctx, client, o, output.IsData(f.format))
	if err != nil {
		return err
	}
	var outcomes []wait.Outcome
	for _, row := range report.Rows {
		if row.Report.CopyOf == "" || len(f.names) > 0 {
			outcomes = append(outcomes, row.Outcome)
		}
	}
	if report.Missing != nil {
		outcomes = append(outcomes, wait.Error)
	}
	c.code = exitCode(outcomes)
	if f.problems && len(report.Rows) > 0 {
		report.Rows = slices.DeleteFunc(report.Rows, func(r rollout.Row) bool {
			return r.Outcome == wait.Available || r.Report.CopyOf != "" && len(f.names) == 0
		})
		if len(report.Rows) == 0 && report.Missing == nil {
			report.Remark = "all are Available"
		}
	}
	if report.Remark != "" {
		_ = output.Lines(c.ErrOut, report.Remark) // its loss is no error
	}
	layout := output.Report{Format: f.format, WithNamespace: f.allNamespaces, Tree: report.Single && !f.noHeaders, NoHeaders: f.noHeaders, ExitCode: c.code}
	return cmp.Or(layout.Print(c.Out, report.Rows), report.Missing)
}
