package cli

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/kubectl-seldon/internal/joberr"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/session"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/internal/watch"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// report is the one-shot status.
func (c *command) report(ctx context.Context, f *statusFlags) error {
	s, err := c.selection(ctx, f)
	if err != nil {
		return err
	}
	if err := s.watcher.ListOnce(ctx); err != nil {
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
			read := watcher.Logs(store.Key{Namespace: row.Namespace, Name: row.Name}, *p, o)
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
