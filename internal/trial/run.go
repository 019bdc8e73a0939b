package trial

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/traffic"
	"example.com/kubectl-seldon/internal/waiter"
)

// copiesAtOnce is how many models are tried side by side.
const copiesAtOnce = 4

// A Run is the trying of planned copies.
type Run struct {
	// Stage is report.Try, or report.TryFirst, in which the first failure ends the run.
	Stage    report.Stage
	Copies   []*Copy
	Options  Options
	Waiting  waiter.Options
	Deadline waiter.Deadline
	// NewProbe returns the probe that sends a plan's requests.
	NewProbe func(predict.Plan) *predict.Probe
	// Counters is read while canaries serve.
	Counters traffic.Source
}

// Failures returns the results of the copies that have not passed.
func Failures(trials []*report.Trial) (failed report.Results) {
	for _, t := range trials {
		if t.Result.Outcome != tracker.Available {
			failed = append(failed, *t.Result)
		}
	}
	return failed
}

// Try creates the copies, judges them and removes them, some at a time. It returns a Trial for each that was created,
// and another for its canary.
func (r Run) Try(ctx context.Context, client *cluster.Client, out *report.Reporter) ([]*report.Trial, error) {
	var trials []*report.Trial
	for copies := range slices.Chunk(r.Copies, copiesAtOnce) {
		b := &batch{client: client, out: out, advice: r.Waiting.Rules.Options, copies: copies, leases: map[*Copy]*lease{}}
		tried, err := r.tryBatch(ctx, b)
		trials = append(trials, tried...)
		if err != nil {
			return trials, err
		}
		hasFailed := len(Failures(trials)) > 0
		// A release must not compete with its copies for room. And the pods of a canary keep their whole grace period.
		if r.Stage == report.TryFirst && !hasFailed || slices.ContainsFunc(tried, (*report.Trial).IsOfCanary) {
			bounded, cancel := r.Deadline.Bound(ctx)
			b.awaitGone(bounded)
			cancel()
		}
		if hasFailed && (r.Stage == report.TryFirst || ctx.Err() != nil) {
			break
		}
		r.Deadline = r.Deadline.FromNow()
	}
	return trials, nil
}

func (r Run) tryBatch(ctx context.Context, b *batch) ([]*report.Trial, error) {
	defer b.remove(ctx)
	copies, err := r.testCopies(ctx, b)
	if err != nil {
		return nil, err
	}
	var trials []*report.Trial
	for _, c := range b.copies {
		trials = append(trials, c.trial)
	}
	show(b.out, trials)
	if r.Options.Canary == 0 || len(Failures(trials)) > 0 {
		return trials, nil
	}
	canaries, err := r.serveCanaries(ctx, b, copies)
	show(b.out, canaries)
	return append(trials, canaries...), err
}

func show(out *report.Reporter, trials []*report.Trial) {
	for _, t := range trials {
		out.Send(func(sink report.Sink) { sink.Tried(t) })
	}
}

// testCopies creates the copies and gives each its result. It returns the cluster as that wait has ended.
func (r Run) testCopies(ctx context.Context, b *batch) (*store.Store, error) {
	bounded, cancel := r.Deadline.Bound(ctx)
	defer cancel()
	before, writes, err := b.create(bounded)
	if err != nil {
		return nil, waiter.During("creating the copies", waiter.OutOfTime, err)
	}

	exams := r.newExams(b)
	job := waiter.After(r.Stage, before, writes, r.Deadline).WithPredictions(exams.probe)
	if r.Stage == report.TryFirst {
		job.StopsAll = func(r tracker.Result) bool { return r.Outcome != tracker.Available }
	}
	results := waiter.Run(ctx, b.client, b.out, r.Waiting, job)
	for _, c := range b.copies {
		if result := results.Find(c.trial.Key()); result != nil {
			c.trial.Result = result
			c.trial.Startup = startupOf(before.Store.Snapshot(c.key()).Pods)
			exams.addComparisons(c)
		}
	}
	return before.Store, nil
}

// startupOf returns how long the slowest pod took at least to get ready, once its image and its model were there.
func startupOf(pods []*corev1.Pod) (longest time.Duration) {
	for _, pod := range pods {
		var started time.Time
		for _, c := range pod.Status.ContainerStatuses {
			if running := c.State.Running; running != nil && running.StartedAt.After(started) {
				started = running.StartedAt.Time
			}
		}
		if kube.IsReady(pod) && !started.IsZero() {
			ready := kube.PodCondition(pod, corev1.PodReady).LastTransitionTime
			longest = max(longest, ready.Sub(started)-time.Second) // both times are rounded
		}
	}
	return longest
}
