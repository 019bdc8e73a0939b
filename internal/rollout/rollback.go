package rollout

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// gracePeriod is how long the writes of a rollback may go on after a signal.
const gracePeriod = 10 * time.Second

// rollBack reverses the journal as far as the results call for that, and says what is live. Incomplete is set if not all could be applied.
func (a *application) rollBack(ctx context.Context, journal *release.Journal, podsBefore containerRuns, incomplete bool) {
	var failed []kube.Key
	for _, r := range a.Results {
		switch {
		case r.Outcome == wait.Superseded:
			journal.Supersede(r.Key())
		case callsForGoingBack(r.Result), r.Outcome == wait.Error && !r.Applied:
			failed = append(failed, r.Key())
		case hasFailed(r.Result):
			a.announce(r.Key(), "not rolled back: "+whyNotGoBack(r.Result))
		}
	}
	goesBack := ctx.Err() == nil && (len(failed) > 0 || incomplete && a.o.Apply.Atomic)
	var leftRunning []kube.Key
	if goesBack {
		leftRunning = a.reverse(ctx, journal, failed, podsBefore)
		a.Interrupted = errors.Is(ctx.Err(), context.Canceled)
	}
	if incomplete || slices.ContainsFunc(a.Results, func(r Result) bool { return r.Outcome != wait.Available }) {
		a.Live = a.account(journal, leftRunning, goesBack)
	}
}

// reverse makes the writes, and waits for them with a fresh Timeout. It returns what is left running with values that have been put back.
func (a *application) reverse(ctx context.Context, journal *release.Journal, failed []kube.Key, podsBefore containerRuns) []kube.Key {
	// A warning about the spec that ran before is no reason to call its return a failure.
	o := a.o.WaitOptions
	o.Start, o.Timeout, o.Trace, o.FailOn = time.Now(), a.options.Timeout, nil, nil
	writing, cancel := outlasting(ctx, gracePeriod)
	defer cancel()

	specs := slices.Clone(a.watched)
	for _, e := range journal.Entries() {
		a.learn(e.Versions()...)
		if e.IsModel() {
			specs = append(specs, e.Versions()...)
		}
	}
	// Unlike a command's first requests, these go to a server that is known to be there.
	var c *engine.Cluster
	err := cluster.Retry(writing, func(err error) bool { return cmderror.From(err, "").Reason == status.Unreachable }, func() (err error) {
		c, err = a.read(writing, scopesOf(specs)...)
		return err
	})
	if err != nil {
		for _, key := range failed {
			a.notRolledBack(key, err)
		}
		return nil
	}
	exposed := a.startedContainers(c).Difference(podsBefore)

	writes := journal.Reverse(writing, a.client, failed, a.o.Apply.Atomic).Run(writing, func(e *release.Entry) {
		if e.RunsPods() {
			a.announce(e.Key, "rolling back to the previous spec")
		} else {
			a.announce(kube.Key{}, "putting back "+e.Kind+" "+e.Name)
		}
	})
	a.explainWhatStays(journal, failed, writes)
	w := after(c, writes, o, nil)
	w.goesBack = true
	w.rephrase = func(u wait.Update) wait.Update {
		return withResult(u, func(r *wait.Result) { r.Message = "after the rollback, " + r.Message })
	}
	for _, rollback := range a.wait(ctx, w) {
		a.result(rollback.Key()).rolledBack(rollback.Result)
	}
	return a.warnOfNewValues(journal, exposed.Intersection(a.startedContainers(c)))
}

// outlasting returns a context that ends only some time after its parent has.
func outlasting(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		select {
		case <-time.After(grace):
			cancel()
		case <-ctx.Done():
		}
	})
	return ctx, func() {
		stop()
		cancel()
	}
}

func (a *application) explainWhatStays(journal *release.Journal, failed []kube.Key, writes []release.Write) {
	for _, e := range journal.Entries() {
		if !e.RunsPods() || !slices.Contains(failed, e.Key) || slices.ContainsFunc(writes, func(w release.Write) bool { return w.Key == e.Key }) {
			continue
		}
		switch {
		case e.Kind == kube.Job:
			a.announce(e.Key, "not rolled back: what a Job has done cannot be undone")
		case e.Why != nil:
			a.notRolledBack(e.Key, e.Why)
		case e.State == release.Created:
			a.announce(e.Key, "not rolled back: this was a first apply, so there is nothing to go back to, and nothing is deleted")
		case e.State == release.Unchanged:
			a.announce(e.Key, "not rolled back: this apply changed nothing")
		}
	}
}

func (a *application) notRolledBack(key kube.Key, err error) {
	rollback := a.refused(key, err).Result
	rollback.Message = "not rolled back: " + rollback.Message
	a.announce(key, rollback.Message)
	a.result(key).Rollback, a.result(key).Undo = &rollback, ""
}

// rolledBack adds the result of a rollback, and takes out the pods that it has replaced.
func (r *Result) rolledBack(rollback wait.Result) {
	r.Rollback, r.Undo = &rollback, ""
	if len(rollback.Report.Deployments) == 0 {
		return // it ended before it saw any
	}
	r.Report.NotServing = rollback.Report.NotServing
	isGone := func(pod status.Pod) bool {
		for _, still := range describe.Pods(rollback.Report) {
			if still.Name == pod.Name && !still.Terminating && !still.Finished {
				return false
			}
		}
		if strings.Contains(r.Next, pod.Name) {
			r.Next = ""
		}
		return true
	}
	r.Report.StalePods = slices.DeleteFunc(slices.Clone(r.Report.StalePods), isGone)
	for _, d := range r.Report.Deployments {
		for i, rs := range d.ReplicaSets {
			d.ReplicaSets[i].Pods = slices.DeleteFunc(slices.Clone(rs.Pods), isGone)
		}
	}
}
