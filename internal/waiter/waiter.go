// Package waiter is the stage that waits: for copies, for a release, or for a rollback.
package waiter

import (
	"context"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/traffic"
	"example.com/kubectl-seldon/pkg/status"
)

// Options are the same for all the waits of a command.
type Options struct {
	// Rules decide the verdict. Their Timeout is not read: each Job has a Deadline. FailOn may have any warning.
	Rules tracker.Options
	// LiveLogs fetches the logs of a container that crashes while the wait goes on, and not only for its result.
	LiveLogs bool
	// PodLogs says which logs of new pods are shown. The Sink gets them, so their Show is not read.
	PodLogs engine.LogOptions
	// Trace records the waits. It may be nil.
	Trace *trace.Writer
}

// A Job is what to wait for, side by side.
type Job struct {
	Stage report.Stage
	// Cluster has been read, before any write.
	Cluster *engine.Cluster
	Targets []tracker.Target
	// Before has the cluster before each target's write.
	Before   map[kube.Key]*status.Snapshot
	Probes   []engine.Probe
	Deadline Deadline
	// StopsAll, if set, picks the results after which the other waits are pointless.
	StopsAll func(tracker.Result) bool
	// Ended are told of each target as soon as it has a verdict. They must not block.
	Ended []func(kube.Key)
}

// After returns the Job for writes that were made since the cluster was read.
func After(stage report.Stage, c *engine.Cluster, writes []release.Write, deadline Deadline) Job {
	job := Job{Stage: stage, Cluster: c, Before: map[kube.Key]*status.Snapshot{}, Deadline: deadline}
	for _, write := range writes {
		before := c.Store.Snapshot(write.Key)
		if write.IsModel() {
			before.SeldonDeployment = write.Before
		} else {
			before.Workload = write.Before
		}
		job.Before[write.Key] = &before
		job.Targets = append(job.Targets, tracker.Target{
			Kind: write.PublicKind(), Namespace: write.Namespace, Name: write.Name,
			Applied: write.After, Previous: write.Before,
		})
	}
	return job
}

// WithPredictions returns the Job with a probe, for whose predictions each model that it asks must wait.
func (j Job) WithPredictions(probe *predict.Probe) Job {
	j.Targets = slices.Clone(j.Targets)
	asksAny := false
	for i, target := range j.Targets {
		if probe.Asks(target.Key()) {
			j.Targets[i].Predict = &tracker.Request{}
			asksAny = true
		}
	}
	if asksAny {
		j.Probes = append(slices.Clip(j.Probes), probe)
	}
	return j
}

// A TrafficCheck says how one model's callers are judged. With no Gate, they are not.
type TrafficCheck struct {
	Gate tracker.TrafficGate
	// Canary has the counts from the model's canary, if it had one.
	Canary *status.Traffic
}

// WithTraffic returns the Job with a probe that counts the callers of each model for which checkOf returns a gate.
func (j Job) WithTraffic(source traffic.Source, checkOf func(model kube.Key) TrafficCheck) Job {
	j.Targets = slices.Clone(j.Targets)
	counted := map[kube.Key]*status.Traffic{}
	for i, target := range j.Targets {
		key := target.Key()
		if check := checkOf(key); key.IsModel() && check.Gate != "" {
			j.Targets[i].Traffic, counted[key] = check.Gate, check.Canary
		}
	}
	j.Probes = append(slices.Clip(j.Probes), traffic.OfRollouts(source, counted))
	return j
}

// Run returns a result for each target. The context must not end at the Deadline: the Trackers keep that, so that
// it ends no wait without a fresh read.
func Run(ctx context.Context, client *cluster.Client, out *report.Reporter, o Options, job Job) report.Results {
	if len(job.Targets) == 0 && !o.Rules.Endless {
		return nil
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	w := &waiting{job: job, out: out, rules: rulesFor(job, o.Rules), results: make(report.Results, len(job.Targets)), stop: stop}
	for _, target := range job.Targets {
		w.keys = append(w.keys, target.Key())
	}
	out.Send(func(sink report.Sink) { sink.Covers(w.keys) })

	e := engine.Engine{
		Keys: w.keys, NewTracker: w.newTracker, Show: w.show, Endless: w.rules.Endless, LiveLogs: o.LiveLogs, Ended: job.Ended,
	}
	if w.rules.Recreates {
		e.Tasks = append(e.Tasks, recreator(client, out))
	}
	if o.Trace != nil {
		o.Trace.Begin(job.Stage, job.Deadline.Start, job.Targets, w.rules, job.Cluster.Store)
		e.Recorder = o.Trace
		defer func() { o.Trace.End(time.Now()) }()
	}
	o.PodLogs.Show = w.showLog
	// Whoever lists the pods right after a rollback, or after a release by canary, checks that the others have gone.
	awaitRemoval := job.Stage.IsReturn() || job.Stage == report.Release && w.rules.Traffic != nil
	// Waiting for the watches to close would delay the exit.
	job.Cluster.Run(ctx, e, engine.Extras{
		Masker: out.Masker(), Probes: job.Probes, PodLogs: o.PodLogs,
		AfterWrite: len(job.Before) > 0 || job.Stage == report.Canary, AwaitRemoval: awaitRemoval,
	})
	if job.Stage == report.Release {
		for i := range w.results {
			w.results[i].Undo = release.UndoCommand(w.results[i].Result, job.Cluster.Store, w.rules.Options)
		}
	}
	return w.results
}

// rulesFor returns the command's rules as they apply to one stage.
func rulesFor(job Job, rules tracker.Options) tracker.Options {
	rules.Timeout = job.Deadline.Timeout
	rules.FailOn = slices.DeleteFunc(slices.Clone(rules.FailOn), func(reason status.Reason) bool {
		return !slices.Contains(tracker.Warnings(), reason)
	})
	switch job.Stage {
	case report.TryFirst:
		rules.StableFor = 0 // the release has to be stable, and needs the time for that
	case report.Canary:
		rules.NoFailFast = false // callers pay for every second
		rules.StallTimeout = tracker.None
	case report.Rollback:
		rules.FailOn = nil // a warning about the spec that ran before is no reason to call its return a failure
	default:
	}
	rules.Recreates = rules.Recreates && !job.Stage.IsOfCopies()
	return rules
}

// waiting is the state of one Run. Keys and results are in the order of the job's targets.
type waiting struct {
	job     Job
	out     *report.Reporter
	rules   tracker.Options
	keys    []kube.Key
	results report.Results
	// stop ends the waits that are still open, and stoppedBy names the one whose result has done so.
	stop      func()
	stoppedBy string
}

func (w *waiting) newTracker(key kube.Key, now time.Time) *tracker.Tracker {
	if i := slices.Index(w.keys, key); i >= 0 {
		return tracker.New(w.job.Targets[i], w.job.Before[key], w.job.Deadline.Start, w.rules)
	}
	// A dashboard takes in the models that appear.
	return tracker.New(tracker.Target{Namespace: key.Namespace, Name: key.Name}, nil, now, w.rules)
}

func (w *waiting) show(u tracker.Update) {
	if i := slices.Index(w.keys, u.Key()); i >= 0 {
		u = w.present(w.job.Targets[i], u)
		w.results[i].Result = ptr.Deref(u.Result, tracker.Result{})
	}
	w.out.Send(func(sink report.Sink) { sink.Update(u) })
	if u.Result != nil && w.stoppedBy == "" && w.job.StopsAll != nil && u.Outcome != tracker.Interrupted && w.job.StopsAll(*u.Result) {
		w.stoppedBy = u.Key().Label()
		w.stop()
	}
}

// present returns a target's Update as it is shown.
func (w *waiting) present(target tracker.Target, u tracker.Update) tracker.Update {
	u = w.out.MaskUpdate(u)
	u.Gone = false // it was asked for by name
	if u.Outcome == tracker.Interrupted && w.stoppedBy != "" {
		u = report.EditResult(u, func(r *tracker.Result) {
			r.Outcome, r.Message = tracker.Progressing, "stopped because of "+w.stoppedBy+"; "+r.Message
			r.Problem, r.Next = nil, ""
		})
	}
	return w.job.Stage.Present(target, u)
}

func (w *waiting) showLog(line describe.LogLine) {
	if i := slices.Index(w.keys, line.Key); i >= 0 {
		line.Key = w.job.Stage.KeyOf(w.job.Targets[i])
	}
	w.out.Send(func(sink report.Sink) { sink.Log(line) })
}
