package rollout

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// A Row is one SeldonDeployment as it stands. Its Update has a Result.
type Row struct {
	wait.Update
	Created time.Time
	// SinceServing leads from the revisions that serve to the spec. It is empty if they are the same.
	SinceServing []status.Change
	// Undo is as in Result.
	Undo string
}

// Key names what the row is about.
func (r Row) Key() kube.Key { return kube.FromPublic(r.Kind, r.Namespace, r.Name) }

// A Report is where SeldonDeployments stand.
type Report struct {
	Rows []Row
	// Single is set if one model was asked for, by its name or its manifest.
	Single bool
	// Missing is the error for names that are not there, and Remark says why there are no Rows. Both may be empty.
	Missing error
	Remark  string
}

// Status reports on the present. With details, or for a Single model, the Rows have logs too.
func Status(ctx context.Context, client *cluster.Client, o StatusOptions, details bool) (Report, error) {
	r := newRun(client, o.WaitOptions, nil)
	report, err := r.status(ctx, o, details)
	_, err = r.finish(err)
	return report, err
}

func (r *run) status(ctx context.Context, o StatusOptions, details bool) (Report, error) {
	o.Selection.withCopies = len(o.Requests) == 0
	s, err := r.prepareStatus(ctx, o)
	if err != nil {
		return Report{}, err
	}
	report := Report{Missing: s.missing, Single: len(s.targets) == 1 && (o.Manifests != nil || len(o.Selection.Names) == 1)}
	s.targets = slices.DeleteFunc(s.targets, func(t wait.Target) bool { return t.Manifest == nil && s.cluster.Store.Find(trace.KeyOf(t)) == nil })
	switch {
	case slices.ContainsFunc(s.targets, func(t wait.Target) bool {
		return o.Selection.Selector == "" || sdep.CopyOf(s.cluster.Store.Find(trace.KeyOf(t))) == ""
	}):
	case s.missing != nil:
		return report, s.missing
	case o.Selection.Selector != "":
		return report, cmderror.New(status.NotFound, "%s", o.Selection.nothing()) // a mistyped label must not pass for health
	default:
		report.Remark = o.Selection.nothing()
	}
	report.Rows = r.rows(s)
	if r.predictions != nil {
		reports := map[kube.Key]status.Report{}
		for i, row := range report.Rows {
			reports[trace.KeyOf(s.targets[i])] = row.Report
		}
		r.predictions.AskOnce(ctx, s.cluster.Store, reports)
		report.Rows = r.rows(s)
	}
	if slices.ContainsFunc(report.Rows, func(r Row) bool { return r.Outcome != wait.Available }) {
		if err := s.cluster.ReadExplanations(ctx); err != nil {
			return report, err
		}
		report.Rows = r.rows(s)
	}
	if report.Single && report.Rows[0].Key().IsModel() {
		row := &report.Rows[0]
		row.Warnings = slices.Concat(row.Warnings, r.configWarnings(ctx, s.cluster.Store.Snapshot(row.Key())))
		row.Result.Warnings = row.Warnings
	}
	slices.SortStableFunc(report.Rows, func(a, b Row) int { return describe.TrueFirst(a.Report.NotServing, b.Report.NotServing) })
	if details || report.Single {
		r.addLogs(ctx, s, report.Rows)
		for i := range report.Rows {
			row := &report.Rows[i]
			row.SinceServing, row.Undo = r.sinceServing(s, *row), UndoCommand(*row.Result, s.cluster.Store, row.Key(), o.Options.Options)
		}
	}
	return report, nil
}

func (r *run) rows(s selected) (rows []Row) {
	now := r.client.Now()
	for _, target := range s.targets {
		key := trace.KeyOf(target)
		row := Row{Update: wait.Now(target, now, s.cluster.Store.Snapshot(key), r.options.Options)}
		if object := s.cluster.Store.Find(key); object != nil {
			row.Created = object.GetCreationTimestamp().Time
		}
		rows = append(rows, row)
	}
	return rows
}

func (r *run) sinceServing(s selected, row Row) (all []status.Change) {
	if !row.Key().IsModel() || len(describe.StillServing(row.Report)) == 0 {
		return nil
	}
	snapshot := s.cluster.Store.Snapshot(row.Key())
	revisions, err := revision.SinceServing(snapshot, r.options.Options.Options)
	if err != nil {
		return nil // the spec cannot be read, which the verdict says already
	}
	r.learn(snapshot.SeldonDeployment)
	for _, one := range revisions {
		for _, change := range r.shownChanges(one.Changes) {
			if !slices.Contains(all, change) {
				all = append(all, change)
			}
		}
	}
	return all
}

func (r *run) addLogs(ctx context.Context, s selected, rows []Row) {
	read := engine.ClusterLogs(r.client, r.masker)
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for _, row := range rows {
		cause, key := row.Result.Problem, row.Key()
		if cause == nil || !cause.Crashed {
			continue
		}
		snapshot := s.cluster.Store.Snapshot(key)
		group.Go(func() error {
			cause.Logs = read(ctx, key, snapshot, *cause)
			for j := range row.Problems {
				if p := &row.Problems[j]; p.Key == cause.Key {
					p.Logs = cause.Logs
				}
			}
			return nil
		})
	}
	_ = group.Wait() // none of them fails
}
