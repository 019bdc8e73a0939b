package rollout

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/harmless"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// copiesAtOnce is how many models are tried side by side.
const copiesAtOnce = 4

// TryOptions say how a release is tried on copies.
type TryOptions struct {
	AllowSharedStorage bool
	// Compare sends the requests to a live pod too.
	Compare bool
	predict.Limits
}

// A Trial is how the copy of one model was made and, unless that was a dry run, how it ended.
type Trial struct {
	Model kube.Key
	// Copy is its name.
	Copy       string
	Predictors []string
	Changes    []harmless.Change
	Result     *Result
	// Comparisons are by predictor.
	Comparisons map[string]*predict.Comparison
	// releaseChecks have, for each predictor, a request that its copy answered well.
	releaseChecks engine.Checks
}

// Key names the copy in a View.
func (t *Trial) Key() kube.Key {
	return kube.Key{Kind: kube.Copy, Namespace: t.Model.Namespace, Name: t.Model.Name}
}

func (t *Trial) hasFailed() bool { return t.Result.Outcome != wait.Available }

// Try runs copies of the SeldonDeployments in the manifests, judges them, and removes them. It changes nothing that is live.
func Try(ctx context.Context, client *cluster.Client, o ApplyOptions, view View) (Summary, error) {
	r := newRun(client, o.WaitOptions, view)
	o.onlyTries, r.Untouched = true, !o.isDryRun()
	bounded, cancel := o.Bound(ctx)
	defer cancel()
	a, err := r.prepareApply(bounded, o)
	if err == nil {
		err = a.try(ctx)
	}
	for _, t := range r.Trials {
		*r.result(t.Model) = *t.Result
	}
	return r.finish(err)
}

// tryFirst returns the application to go on with, or nil. The cluster is read again, since a try takes time.
func (a *application) tryFirst(ctx context.Context) (*application, error) {
	if err := a.try(ctx); err != nil {
		return nil, err
	} else if len(a.Trials) == 0 {
		return a, nil
	}
	var failed []Result
	for _, t := range a.Trials {
		if t.hasFailed() {
			failed = append(failed, *t.Result)
		}
	}
	if len(failed) > 0 {
		a.Results = failed
		return nil, nil
	}
	bounded, cancel := a.o.Bound(ctx)
	defer cancel()
	next, err := a.prepareApply(bounded, a.o)
	if err != nil {
		return nil, err
	}
	for _, model := range slices.DeleteFunc(slices.Concat(contentOf(a.awaited), a.bystandersToRestart()), func(o *unstructured.Unstructured) bool { return !sdep.Is(o) }) {
		before, now := a.stored(model), next.stored(model)
		if (before == nil) != (now == nil) || before != nil && !sameSpec(before, now) {
			a.Results = []Result{ended(kube.KeyOf(model), wait.Superseded, status.SpecChanged, "someone else changed it while its release was being tried")}
			return nil, nil
		}
	}
	for _, t := range a.Trials {
		if next.predictions != nil {
			next.predictions.Override(t.Model, t.releaseChecks)
		}
	}
	next.o.WaitOptions = a.o.fromNow()
	return next, nil
}

// fromNow is for a wait that follows another, under the same Timeout.
func (o WaitOptions) fromNow() WaitOptions {
	now := time.Now()
	if o.Timeout > 0 {
		o.Timeout = max(o.Timeout-now.Sub(o.Start), time.Nanosecond)
	}
	o.Start = now
	return o
}

// try fills in the Trials. Before a release, the first failure ends it.
func (a *application) try(ctx context.Context) error {
	bounded, cancel := a.o.Bound(ctx)
	defer cancel()
	all, err := a.planCopies(bounded)
	if err != nil {
		return nothingApplied(err)
	}
	if a.o.isDryRun() {
		for _, c := range all {
			a.view.Tried(c.Trial)
		}
		return nil
	}
	o := a.o.WaitOptions
	for batch := range slices.Chunk(all, copiesAtOnce) {
		if err := a.tryTogether(ctx, batch, o); err != nil {
			return err
		}
		failed := slices.ContainsFunc(batch, (*modelCopy).hasFailed)
		if o = o.fromNow(); failed && (!a.o.onlyTries || ctx.Err() != nil) {
			break
		} else if failed {
			o.Trace = nil // it keeps the failure
		}
	}
	return nil
}

func (a *application) tryTogether(ctx context.Context, batch []*modelCopy, o WaitOptions) error {
	bounded, cancel := o.Bound(ctx)
	defer cancel()
	for _, c := range batch {
		a.announce(c.Model, c.announcement())
	}
	var leases sync.WaitGroup
	keep, stopKeeping := context.WithCancel(ctx)
	live, writes, err := a.createCopies(bounded, batch, func(l *release.Lease) { leases.Go(func() { l.Keep(keep) }) })
	if err == nil {
		err = a.judgeCopies(ctx, batch, live, writes, o)
	}
	stopKeeping()
	leases.Wait()
	a.removeCopies(ctx, batch)
	if err != nil {
		return nothingApplied(err)
	}
	for _, c := range batch {
		a.Trials = append(a.Trials, c.Trial)
		a.view.Tried(c.Trial)
	}
	if !a.o.onlyTries && !slices.ContainsFunc(batch, (*modelCopy).hasFailed) {
		a.awaitGone(bounded, writes)
	}
	return nil
}

// judgeCopies is the usual wait, seen through a view that calls each copy by its model's name.
func (a *application) judgeCopies(ctx context.Context, batch []*modelCopy, live *engine.Cluster, writes []release.Write, o WaitOptions) error {
	view := copyView{a.view, batch}
	judge := *a.run
	judge.view, judge.predictions = view, engine.NewPredictions(a.client, a.masker)
	judge.predictions.NewExam = func(key kube.Key, predictor string) *predict.Exam { return a.newExam(view.find(key), predictor) }
	requests := map[kube.Key]*wait.Request{}
	for _, c := range batch {
		if len(c.checks) > 0 {
			requests[c.key()] = &wait.Request{}
			if err := judge.predictions.Add(c.key(), c.made.Model, c.checks, o.IgnoreFields); err != nil {
				return err
			}
		}
	}
	o.Recreates, o.Covers = false, nil
	if show := o.PodLogs.Show; show != nil {
		o.PodLogs.Show = func(l engine.LogLine) {
			l.Key = view.find(l.Key).Key()
			show(l)
		}
	}
	w := after(live, writes, o, requests)
	if !a.o.onlyTries {
		w.stopsAll = func(r wait.Result) bool { return r.Outcome != wait.Available }
	}
	for _, result := range judge.wait(ctx, w) {
		view.find(result.Key()).conclude(result.Result)
	}
	return nil
}

func (a *application) newExam(c *modelCopy, predictor string) *predict.Exam {
	exam := &predict.Exam{Limits: a.o.Try.Limits}
	if a.o.Try.Compare {
		exam.Live = func(ctx context.Context) (sdep.Entrypoint, string, error) {
			return engine.ServingPod(ctx, a.client, c.Model, predictor)
		}
	}
	c.exams[predictor] = exam
	return exam
}

// A copyView renames what it shows.
type copyView struct {
	View
	copies []*modelCopy
}

func (v copyView) find(key kube.Key) *modelCopy {
	return v.copies[slices.IndexFunc(v.copies, func(c *modelCopy) bool { return c.key() == key })]
}

func (v copyView) Update(u wait.Update) {
	c := v.find(kube.FromPublic(u.Kind, u.Namespace, u.Name))
	u.Kind, u.Name = kube.Copy, c.Model.Name
	v.View.Update(withResult(u, c.rename))
}

// rename also drops advice about objects that are about to be deleted.
func (c *modelCopy) rename(r *wait.Result) {
	r.Kind, r.Name, r.Applied, r.Changed = kube.Copy, c.Model.Name, false, false
	if strings.Contains(r.Next, c.Copy) || strings.Contains(r.Next, "seldon-") { // a long name becomes seldon-HASH
		r.Next = ""
	}
}

func (c *modelCopy) conclude(r wait.Result) {
	c.rename(&r)
	c.releaseChecks = engine.Checks{}
	for _, predictor := range c.Predictors {
		if exam := c.exams[predictor]; exam != nil && exam.Comparison != nil {
			check, _ := c.checks.Of(predictor)
			c.releaseChecks[predictor] = exam.CheckForRelease(check)
			c.Comparisons[predictor] = exam.Comparison
			r.Warnings = append(slices.Clip(r.Warnings), exam.Comparison.Warnings()...)
		}
	}
	c.Result = &Result{Result: r}
}
