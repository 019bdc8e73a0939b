package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/tracker"
)

const statusHelp = `Show the status of SeldonDeployments. With -w, wait until they are rolled out. This command never writes.

Without -f, -w waits for the spec that is in the cluster now, which may still be the previous release.
With -f, -w first waits until the cluster has the spec in the manifest. Use -f when Helm, Argo CD or Flux applies the manifest.

` + exitCodesHelp

const statusExamples = `  # A table of all models, and one in detail
  kubectl seldon status -A
  kubectl seldon status churn

  # Only the models that need attention
  kubectl seldon status -A --problems

  # Also the models whose callers get errors
  kubectl seldon status -A --problems --max-error-rate 1%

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
	problems, noHeaders, traffic bool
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
				return c.statusOnce(cmd.Context(), &f)
			}
			return c.watch(cmd.Context(), &f)
		},
	}
	f.waitFlags.addTo(cmd, tracker.Warnings())
	f.sourceFlags.addTo(cmd)
	f.addAllWorkloads(cmd, f.set)
	flags := cmd.Flags()
	flags.BoolVarP(&f.watch, "watch", "w", false, "Wait until the rollouts have finished or failed")
	flags.BoolVar(&f.follow, "follow", false, "Keep watching until interrupted, as a dashboard")
	flags.StringVarP(&f.selector, "selector", "l", "", "Show only the SeldonDeployments with these `labels`")
	flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "Look in all namespaces")
	flags.BoolVar(&f.problems, "problems", false, "List only the SeldonDeployments that are not Available")
	flags.BoolVar(&f.traffic, "traffic", false, "Count callers' requests for 5 seconds, and show their rate, errors and mean latency")
	flags.BoolVar(&f.noHeaders, "no-headers", false, "Do not print the table's column titles")
	flags.Lookup("output").Usage = "The output `format`: wide, json, yaml, name, jsonpath=… or go-template=…. With -w or --follow: plain or json"
	completeWith(cmd, "output", output.ReportFormats...)
	return cmd
}

func (f *statusFlags) check() error {
	if _, err := labels.Parse(f.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	switch named := len(f.names) > 0; {
	case f.watch && f.follow:
		return errors.New("-w cannot be used with --follow: -w waits for a verdict, and --follow runs until you quit")
	case (f.problems || f.noHeaders) && (f.watch || f.follow):
		return errors.New("--problems and --no-headers cannot be used with -w or --follow")
	case f.traffic && f.watch:
		return errors.New("--traffic cannot be used with -w: to judge callers' requests in a wait, pass --max-error-rate")
	case f.allWorkloads && !f.given():
		return errors.New("--all-workloads needs manifests: pass -f or -k")
	case named && f.selector != "", f.given() && (named || f.selector != "" || f.allNamespaces):
		return errors.New("select SeldonDeployments in one way: by name, by manifest, or with -l")
	case f.follow:
		for _, name := range []string{"timeout", "stall-timeout", "fail-fast", "trace-file", "predict", "min-requests", "max-slowdown"} {
			if f.set.Lookup(name).Changed {
				return fmt.Errorf("--%s needs -w", name)
			}
		}
	case !f.watch:
		return cmp.Or(output.CheckFormat(f.format, output.ReportFormats),
			f.refuse("-w", append(predictFlagNames, "max-error-rate")...), f.validate())
	}
	return f.validate()
}

// statusOptions reads the manifests, if there are any, and the kubeconfig.
func (c *command) statusOptions(ctx context.Context, f *statusFlags) (*cluster.Client, rollout.StatusOptions, error) {
	if f.given() {
		client, manifests, err := c.readManifests(ctx, f.sourceFlags)
		return client, rollout.StatusOptions{Manifests: &manifests, Traffic: f.traffic}, err
	}
	client, namespace, err := c.connect()
	if f.allNamespaces {
		namespace.Name = ""
	}
	selection := rollout.Selection{Namespace: namespace.Name, Names: f.names, Selector: f.selector}
	return client, rollout.StatusOptions{Selection: selection, Traffic: f.traffic}, err
}

func (c *command) watch(ctx context.Context, f *statusFlags) error {
	watch := rollout.Watch
	if f.follow {
		watch, f.endless = rollout.Follow, true
	}
	return c.run(ctx, &f.waitFlags, true, func(bounded context.Context) (*cluster.Client, verb, error) {
		client, o, err := c.statusOptions(bounded, f)
		return client, func(command rollout.Command) (report.Summary, error) { return watch(ctx, command, o) }, err
	})
}

func (c *command) statusOnce(ctx context.Context, f *statusFlags) error {
	client, o, err := c.statusOptions(ctx, f)
	if err != nil {
		return err
	}
	command := c.lookCommand(client, f.showEnvValues)
	if command.Waiting.Rules.Traffic, err = f.limits(f.set, nil); err != nil {
		return err
	}
	if command.Requests, err = f.requests(ctx, f.set); err != nil {
		return err
	}
	_ = output.Lines(c.ErrOut, f.notes...) // their loss is no error
	fleet, err := rollout.Status(ctx, command, o, output.IsData(f.format))
	if err != nil {
		return err
	}
	c.code = exitCode(fleet.Outcomes())
	if f.problems {
		fleet = fleet.Problems()
	}
	if fleet.Remark != "" {
		_ = output.Lines(c.ErrOut, fleet.Remark) // its loss is no error
	}
	layout := output.Report{
		Format: f.format, WithNamespace: f.allNamespaces, Tree: fleet.Single && !f.noHeaders, NoHeaders: f.noHeaders, ExitCode: c.code,
	}
	return cmp.Or(layout.Print(c.Out, fleet.Rows), fleet.Missing)
}
