package engine

import (
	"context"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/tracker"
)

// A Probe finds out what no watch shows, such as whether a pod answers. Its samples go into the Snapshot, and so into
// the trace. Only rules that read the Snapshot judge them.
type Probe interface {
	// Sample is called in the loop, after each look at a wait that is still open. It must not block: it starts
	// slow work with [Look.Go], and hands in what that finds with [Look.Record].
	Sample(Look)
}

// Record puts a sample into the next Snapshot of the wait that it belongs to.
// The functions in then are called in the loop, before the look that sees the sample.
func (l Look) Record(sample *store.Sample, then ...func()) {
	l.InLoop(func() {
		l.objects.Apply(store.Change{Object: sample})
		for _, f := range then {
			f()
		}
	})
}

// SampleOnce is for a one-shot status. It returns once a probe's samples for these Updates are in the store,
// and reports whether there are any.
func SampleOnce(ctx context.Context, objects *store.Store, probe Probe, updates []tracker.Update) bool {
	jobs := newJobs(ctx)
	defer jobs.stop()
	for _, u := range updates {
		look := Look{Key: u.Key(), Update: u, Snapshot: objects.Snapshot(u.Key()), Only: true, jobs: jobs, objects: objects}
		probe.Sample(look)
	}
	jobs.group.Wait()
	sampled := len(jobs.reports) > 0
	jobs.takeReports()
	return sampled
}
