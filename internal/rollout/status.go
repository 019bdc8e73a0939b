package rollout

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/waiter"
	"example.com/kubectl-seldon/pkg/status"
)

// A Fleet is where SeldonDeployments stand.
type Fleet struct {
	Rows []report.Row
	// Single is set if one model was asked for, by its name or its manifest.
	Single bool
	// Missing is the error for names that are not there, and Remark says why there are no Rows. Both may be empty.
	Missing error
	Remark  string
	// named is set if the models were asked for by name. Only then does a copy that is being tried count.
	named bool
}

// Outcomes returns those that decide the exit code.
func (f Fleet) Outcomes() (all []tracker.Outcome) {
	for _, row := range f.Rows {
		if f.counts(row) {
			all = append(all, row.Outcome)
		}
	}
	if f.Missing != nil {
		all = append(all, tracker.Error)
	}
	return all
}

func (f Fleet) counts(row report.Row) bool { return f.named || row.Report.CopyOf == "" }

// Problems leaves out the rows that need no attention.
func (f Fleet) Problems() Fleet {
	if len(f.Rows) == 0 {
		return f
	}
	f.Rows = slices.DeleteFunc(slices.Clone(f.Rows), func(row report.Row) bool {
		return row.Outcome == tracker.Available || !f.counts(row)
	})
	if len(f.Rows) == 0 && f.Missing == nil {
		f.Remark = "all are Available"
	}
	return f
}

// Status reports on the present. With details, or for a Single model, the Rows have logs and advice too.
func Status(ctx context.Context, c Command, o StatusOptions, details bool) (Fleet, error) {
	s := c.begin()
	fleet, err := s.status(ctx, o, details)
	return fleet, s.out.MaskError(err)
}

func (s session) status(ctx context.Context, o StatusOptions, details bool) (Fleet, error) {
	o.Selection.withCopies = len(s.Requests) == 0
	found, err := s.selectTargets(ctx, o, false)
	if err != nil {
		return Fleet{}, err
	}
	job, err := s.withPresentTraffic(ctx, found.job, o)
	if err != nil {
		return Fleet{}, err
	}
	objects := job.Cluster.Store
	fleet := Fleet{Missing: found.missing, named: len(o.Selection.Names) > 0}
	fleet.Single = len(job.Targets) == 1 && (o.Manifests != nil || len(o.Selection.Names) == 1)
	job.Targets = slices.DeleteFunc(job.Targets, func(t tracker.Target) bool { return t.Manifest == nil && !objects.Has(t.Key()) })
	isMatch := func(t tracker.Target) bool {
		return o.Selection.Selector == "" || sdep.CopyOf(objects.Find(t.Key())) == ""
	}
	switch {
	case slices.ContainsFunc(job.Targets, isMatch):
	case found.missing != nil:
		return fleet, found.missing
	case o.Selection.Selector != "": // a mistyped label must not pass for health
		return fleet, cmderror.New(status.NotFound, "%s", o.Selection.nothing())
	default:
		fleet.Remark = o.Selection.nothing()
	}

	if fleet.Rows, err = s.lookOnce(ctx, job); err != nil {
		return fleet, err
	}
	if fleet.Single {
		row := &fleet.Rows[0]
		row.Warnings = slices.Concat(row.Warnings,
			preflight.ConfigWarnings(ctx, s.Client, objects.Snapshot(row.Key()), s.judging(), preflight.Untested))
		row.Result.Warnings = row.Warnings
	}
	slices.SortStableFunc(fleet.Rows, func(a, b report.Row) int { return describe.TrueFirst(a.Report.NotServing, b.Report.NotServing) })
	if details || fleet.Single {
		s.addDetails(ctx, objects, fleet.Rows)
	}
	return fleet, nil
}

// lookOnce judges each target, and again whenever a probe or the events of a failure have added to what is known.
func (s session) lookOnce(ctx context.Context, job waiter.Job) ([]report.Row, error) {
	objects := job.Cluster.Store
	judge := func() (updates []tracker.Update) {
		now := s.Client.Now()
		for _, target := range job.Targets {
			updates = append(updates, tracker.Now(target, now, objects.Snapshot(target.Key()), s.Waiting.Rules))
		}
		return updates
	}
	updates := judge()
	for _, probe := range job.Probes { // in turn, so that the plugin's own requests are not counted as callers'
		if engine.SampleOnce(ctx, objects, probe, updates) {
			updates = judge()
		}
	}
	if slices.ContainsFunc(updates, func(u tracker.Update) bool { return u.Outcome != tracker.Available }) {
		if err := job.Cluster.ReadExplanations(ctx); err != nil {
			return nil, err
		}
		updates = judge()
	}
	rows := make([]report.Row, len(updates))
	for i, u := range updates {
		rows[i].Update = u
		if object := objects.Find(u.Key()); object != nil {
			rows[i].Created = object.GetCreationTimestamp().Time
		}
	}
	return rows, nil
}

func (s session) addDetails(ctx context.Context, objects *store.Store, rows []report.Row) {
	s.addLogs(ctx, objects, rows)
	for i := range rows {
		rows[i].SinceServing = s.sinceServing(objects, rows[i])
		rows[i].Undo = release.UndoCommand(*rows[i].Result, objects, s.judging())
	}
}

func (s session) sinceServing(objects *store.Store, row report.Row) (all []status.Change) {
	if !row.Key().IsModel() || len(describe.StillServing(row.Report)) == 0 {
		return nil
	}
	snapshot := objects.Snapshot(row.Key())
	revisions, err := revision.SinceServing(snapshot, s.judging())
	if err != nil {
		return nil // the spec cannot be read, which the verdict says already
	}
	s.out.Learn(snapshot.SeldonDeployment)
	for _, one := range revisions {
		for _, change := range s.shownChanges(one.Changes) {
			if !slices.Contains(all, change) {
				all = append(all, change)
			}
		}
	}
	return all
}

func (s session) addLogs(ctx context.Context, objects *store.Store, rows []report.Row) {
	read := engine.ClusterLogs(s.Client, s.out.Masker())
	var group errgroup.Group
	group.SetLimit(cluster.ParallelRequests)
	for _, row := range rows {
		cause, key := row.Result.Problem, row.Key()
		if cause == nil || !cause.Crashed {
			continue
		}
		snapshot := objects.Snapshot(key)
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
