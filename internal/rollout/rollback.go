package rollout

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/waiter"
	"example.com/kubectl-seldon/pkg/status"
)

// How long the writes of a rollback may go on after a signal. A CI runner kills a cancelled job after about 7 s,
// and an atomic release must have said what is live by then.
const (
	signalGrace       = 10 * time.Second
	atomicSignalGrace = 3500 * time.Millisecond
)

// A failedRelease is all that a rollback goes by. It may turn out that nothing has failed.
type failedRelease struct {
	found   *preflight.Findings
	journal *release.Journal
	// before and running are the cluster and its containers as they were before the release.
	before  map[kube.Key]*status.Snapshot
	running release.ContainerRuns
	ending  release.Ending
}

// rollBack takes back as much of a release as its results call for, and says what is live.
func (s session) rollBack(ctx context.Context, r failedRelease) report.Summary {
	summary := report.Summary{Results: r.ending.Results}
	choice := release.Choose(s.out, r.found.Request.Apply.Mode, r.ending)
	var newValues []report.Notice
	// An unfinished rollout of a model that was only restarted is someone else's release.
	ours := maps.Clone(r.before)
	maps.DeleteFunc(ours, func(key kube.Key, _ *status.Snapshot) bool { return !r.found.IsAwaited(key) })
	r.journal.StartFromServing(s.out, ours, choice, s.judging())
	for _, key := range choice.Superseded {
		r.journal.Supersede(changedByOthers(*summary.Results.Find(key), r.found.Cluster.Store))
	}
	if !choice.IsEmpty() {
		rollbacks, started := s.reverse(ctx, r, choice)
		newValues = r.journal.WarnOfNewValues(s.out, r.found.Watched, started, s.judging())
		summary.Results = summary.Results.WithRollbacks(rollbacks).WithWarnings(newValues)
		summary.Interrupted = ctx.Err() != nil
	}
	if !r.ending.Incomplete && summary.Results.AllAvailable() {
		return summary
	}
	summary.Live = r.journal.Live(s.out, release.Account{
		Results: summary.Results, Objects: r.found.Cluster.Store, RollbackBegun: !choice.IsEmpty(),
		Namespace: r.found.Request.Namespace.Name, Advice: s.judging(),
	})
	for _, warning := range newValues {
		summary.Live.NewValues = append(summary.Live.NewValues, warning.Key)
	}
	return summary
}

// changedByOthers returns the object whose change has superseded a wait: the model or workload itself, or what it reads.
func changedByOthers(r report.Result, objects *store.Store) kube.Key {
	overwrites := objects.Snapshot(r.Key()).Overwrites
	if len(overwrites) == 0 || len(r.SupersededChanges) > 0 || r.Reason != status.SpecChanged {
		return r.Key()
	}
	return kube.Key{Kind: overwrites[0].Kind, Namespace: r.Namespace, Name: overwrites[0].Name}
}

// reverse makes the writes of a rollback, and waits for them with a fresh timeout, unless a signal has come.
// It returns their results, and the containers that started during the release and still run.
func (s session) reverse(ctx context.Context, r failedRelease, choice release.Choice) (report.Results, release.ContainerRuns) {
	deadline := waiter.Deadline{Start: time.Now(), Timeout: s.Deadline.Timeout}
	grace := signalGrace
	if r.found.Request.Apply.Mode == release.Atomic {
		grace = atomicSignalGrace
	}
	writing, stopWriting := cluster.Outlasting(ctx, grace)
	defer stopWriting()
	writing, giveUp := cluster.Patient(writing, cmp.Or(deadline.Timeout, tracker.DefaultStallTimeout))
	defer giveUp()

	c := r.found.Cluster
	if ctx.Err() == nil {
		var err error
		if c, err = s.readForRollback(writing, r); err != nil {
			return notRolledBack(s.out, choice, err), nil
		}
	}
	started := release.RunningContainers(c.Store, r.found.Watched).Difference(r.running)
	writes, results := r.journal.RollBack(writing, s.Client, s.out, choice)
	if ctx.Err() != nil {
		return results.With(notWaitedForRollback(writes)...), release.WithoutReplaced(started, writes)
	}
	results = results.With(s.wait(ctx, waiter.After(report.Rollback, c, writes, deadline))...)
	return results, started.Intersection(release.RunningContainers(c.Store, r.found.Watched))
}

// readForRollback reads the cluster with the labels of every version that the pods may have.
func (s session) readForRollback(ctx context.Context, r failedRelease) (c *engine.Cluster, err error) {
	specs := slices.Clone(r.found.Watched)
	for _, e := range r.journal.Entries() {
		if e.IsModel() {
			specs = append(specs, e.Versions()...)
		}
	}
	// Unlike a command's first requests, these go to a server that is known to be there.
	isOutage := func(err error) bool { return cmderror.From(err, "").Reason == status.Unreachable }
	err = cluster.Retry(ctx, isOutage, func() (err error) {
		c, err = preflight.ReadToWait(ctx, s.Client, s.out, preflight.ScopesOf(specs)...)
		return err
	})
	return c, err
}

func notRolledBack(out *report.Reporter, choice release.Choice, err error) (results report.Results) {
	for _, key := range choice.Failed {
		results = append(results, release.NotRolledBack(out, key, err))
	}
	return results
}

func notWaitedForRollback(writes []release.Write) (results report.Results) {
	for _, write := range writes {
		result := report.Ended(write.Key, tracker.Interrupted, "", "the rollback has been written, and was not waited for")
		result.Applied = true
		results = append(results, result)
	}
	return results
}
