package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/joberr"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/session"
	"example.com/kubectl-seldon/internal/watch"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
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

// A selection is the SeldonDeployments that status is about.
type selection struct {
	client  *cluster.Client
	watcher *watch.Watcher
	// targets is empty until the cluster has been read, unless they are named or come from a manifest.
	targets []wait.Target
	// where is the namespace, or all of them, for messages.
	where string
}

func (c *command) selection(ctx context.Context, f *statusFlags) (*selection, error) {
	if f.given() {
		m, err := c.readManifests(ctx, f.sourceFlags)
		if err == nil && len(m.sdeps) == 0 {
			err = errors.New("there is no SeldonDeployment in the manifests")
		}
		if err != nil {
			return nil, err
		}
		s := &selection{client: m.client, watcher: watch.New(m.client, scopesOf(m.sdeps)...)}
		for _, o := range m.sdeps {
			s.targets = append(s.targets, wait.Target{Namespace: o.GetNamespace(), Name: o.GetName(), Manifest: o.Unstructured})
		}
		return s, nil
	}
	client, namespace, err := c.connect()
	if err != nil {
		return nil, err
	}
	s := &selection{client: client, where: "namespace " + namespace.Name}
	if f.allNamespaces {
		namespace.Name, s.where = "", "any namespace"
	}
	s.watcher = watch.New(client, watch.Scope{Namespace: namespace.Name, Names: f.names, Selector: f.selector})
	for _, name := range f.names {
		s.targets = append(s.targets, wait.Target{Namespace: namespace.Name, Name: name})
	}
	return s, nil
}

// resolve fills in the targets from what has been read, and returns an error for named ones that are not there.
func (s *selection) resolve() error {
	if len(s.targets) == 0 {
		for _, key := range s.watcher.Store.Keys() {
			s.targets = append(s.targets, wait.Target{Namespace: key.Namespace, Name: key.Name})
		}
	}
	var missing []string
	for _, t := range s.targets {
		if t.Manifest == nil && s.watcher.Store.SeldonDeployment(session.Key(t)) == nil {
			missing = append(missing, t.Name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return joberr.New(status.NotFound, "there is no SeldonDeployment %s in %s", words.Some(missing, 5), s.where).
		Advise("check the name and the namespace; to wait for one that is yet to be created, use status -w -f FILE")
}

func (s *selection) nothing(f *statusFlags) string {
	if f.selector != "" {
		return fmt.Sprintf("no SeldonDeployment in %s matches %s", s.where, f.selector)
	}
	return "there is no SeldonDeployment in " + s.where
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
		if len(s.watcher.Store.Keys()) == 0 {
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

// report is the one-shot status.
func (c *command) report(ctx context.Context, f *statusFlags) error {
	s, err := c.selection(ctx, f)
	if err != nil {
		return err
	}
	if err := s.watcher.Glance(ctx); err != nil {
		return err
	}
	missing := s.resolve()
	if len(s.targets) == 0 && f.selector != "" {
		return joberr.New(status.NotFound, "%s", s.nothing(f)) // a mistyped label must not pass for health
	}
	options := wait.Options{Options: status.Options{ShowEnvValues: f.showEnvValues}}
	rows, outcomes := c.rows(s, options)
	if slices.ContainsFunc(rows, func(r output.Row) bool { return r.Outcome != wait.Available }) {
		if err := s.watcher.ReadEvents(ctx); err != nil {
			return err
		}
		rows, outcomes = c.rows(s, options)
	}
	c.code = exitCode(outcomes)
	report := output.Report{Format: f.format, WithNamespace: f.allNamespaces, Tree: len(s.targets) == 1 && (len(f.names) == 1 || f.given()), ExitCode: c.code}
	if report.Tree || f.format == "json" || f.format == "yaml" {
		addLogs(ctx, s.watcher, rows, options.Options)
	}
	if len(s.targets) == 0 {
		_ = output.Lines(c.ErrOut, s.nothing(f)) // a remark, whose loss is no error
	}
	if len(rows) == 0 && missing != nil {
		return missing
	}
	return cmp.Or(report.Print(c.Out, rows), missing)
}

func (c *command) rows(s *selection, o wait.Options) (rows []output.Row, outcomes []wait.Outcome) {
	for _, target := range s.targets {
		snapshot := s.watcher.Store.Snapshot(session.Key(target))
		row := output.Row{Update: wait.Now(target, c.now(), snapshot, o)}
		if outcomes = append(outcomes, row.Outcome); row.Outcome == wait.Error && snapshot.SeldonDeployment == nil {
			continue
		}
		if snapshot.SeldonDeployment != nil {
			row.Created = snapshot.SeldonDeployment.GetCreationTimestamp().Time
		}
		rows = append(rows, row)
	}
	return rows, outcomes
}

func addLogs(ctx context.Context, watcher *watch.Watcher, rows []output.Row, o status.Options) {
	var group errgroup.Group
	group.SetLimit(8)
	for _, row := range rows {
		if p := row.Result.Problem; p != nil {
			read := watcher.Logs(session.Key(wait.Target{Namespace: row.Namespace, Name: row.Name}), *p, o)
			group.Go(func() error {
				p.Logs = read(ctx)
				if i := slices.IndexFunc(row.Problems, func(other wait.Pending) bool { return other.Key == p.Key }); i >= 0 {
					row.Problems[i].Logs = p.Logs
				}
				return nil
			})
		}
	}
	_ = group.Wait() // none of them fails
}
