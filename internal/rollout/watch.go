package rollout

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/waiter"
)

// StatusOptions are those of Watch and Status, which are about the Manifests if there are any, and else about the Selection.
type StatusOptions struct {
	Selection Selection
	Manifests *preflight.Manifests
	// Traffic has a status or a dashboard count callers' requests. A limit on those implies it.
	Traffic bool
}

// Watch waits for what someone else has applied, or is about to.
func Watch(ctx context.Context, c Command, o StatusOptions) (report.Summary, error) {
	s := c.begin()
	expected := o.Selection.named()
	if o.Manifests != nil {
		awaited, _, _ := o.Manifests.Awaited() // the selection reports the error
		expected = preflight.Keys(awaited)
	}
	results, err := s.watch(ctx, o)
	return s.finish(report.Summary{Results: results}, expected, err)
}

func (s session) watch(ctx context.Context, o StatusOptions) (report.Results, error) {
	bounded, cancel := s.Deadline.Bound(ctx)
	defer cancel()
	found, err := s.selectTargets(bounded, o, true)
	switch {
	case err != nil:
		return nil, err
	case found.missing != nil && (len(found.job.Targets) <= 1 || o.Selection.Namespace == ""):
		return nil, found.missing
	case len(found.job.Targets) == 0:
		return nil, errors.New(o.Selection.nothing() + ", so there is nothing to wait for")
	}
	if err := s.requireCounters(bounded, found.specs()...); err != nil {
		return nil, err
	}
	var warnings []report.Notice
	if len(found.others) > 0 {
		warnings = append(warnings, s.out.Warn(kube.Key{}, preflight.NotWaitedFor(found.others)))
	}
	if o.Manifests != nil {
		for _, w := range o.Manifests.RenameWarnings(bounded, s.Client) {
			s.out.Warn(w.Key, w.Warning)
		}
	}
	return s.wait(ctx, s.withTraffic(found.job, alwaysRequired)).WithWarnings(warnings), nil
}

// Follow is a dashboard: it goes on watching, and only returns with an error.
func Follow(ctx context.Context, c Command, o StatusOptions) (report.Summary, error) {
	c.Waiting.Rules.Endless = true
	s := c.begin()
	found, err := s.selectTargets(ctx, o, true)
	if err == nil {
		found.job, err = s.withPresentTraffic(ctx, found.job, o)
	}
	if err != nil {
		return s.finish(report.Summary{}, nil, err)
	}
	if o.Manifests == nil && len(found.job.Cluster.Store.SeldonDeployments()) == 0 {
		s.out.Announce(kube.Key{}, o.Selection.nothing()+" yet")
	}
	if o.Manifests == nil && len(o.Selection.named()) == 0 {
		found.job.Targets = nil // it takes in those that appear
	}
	s.wait(ctx, found.job)
	return report.Summary{}, ctx.Err()
}

// selected is what a status is about, on a cluster that has been read.
type selected struct {
	job waiter.Job
	// missing is the error for names that are not there, or nil.
	missing error
	// others are the workloads in the manifests that are left out.
	others []manifest.Object
}

// specs returns the manifest of each target, or else the stored object, or nil.
func (found selected) specs() (all []*unstructured.Unstructured) {
	for _, target := range found.job.Targets {
		all = append(all, cmp.Or(target.Manifest, found.job.Cluster.Store.Find(target.Key())))
	}
	return all
}

func (s session) selectTargets(ctx context.Context, o StatusOptions, toWait bool) (selected, error) {
	if o.Manifests != nil {
		return s.selectManifests(ctx, *o.Manifests, toWait)
	}
	c, err := s.read(ctx, toWait, o.Selection.scope())
	if err != nil {
		return selected{}, s.Client.RequireAlso(ctx, err, s.Requests.Needs(o.Selection.named()...)...)
	}
	keys, missing := o.Selection.resolve(c.Store)
	job := waiter.Job{Stage: report.Release, Cluster: c, Deadline: s.Deadline}
	for _, key := range keys {
		job.Targets = append(job.Targets, tracker.Target{Namespace: key.Namespace, Name: key.Name})
	}
	if missing != nil && len(keys) <= 1 {
		return selected{job: job, missing: missing}, nil
	}
	plan, err := s.Requests.Plan(stored(c, keys), nil, s.judging().IgnoreFields)
	err = s.Client.RequireAlso(ctx, err, s.Requests.Needs(keys...)...)
	return selected{job: job.WithPredictions(s.predictions(plan)), missing: missing}, err
}

func (s session) selectManifests(ctx context.Context, m preflight.Manifests, toWait bool) (selected, error) {
	awaited, others, err := m.Awaited()
	if err != nil {
		return selected{}, err
	}
	if len(awaited) == 0 {
		return selected{}, m.NothingToWaitFor(others)
	}
	s.out.Learn(preflight.Contents(m.Objects)...)
	specs := preflight.Contents(awaited)
	plan, unfit := s.Requests.Plan(specs, nil, s.judging().IgnoreFields)
	c, err := s.read(ctx, toWait, m.Scopes(specs)...)
	if err := s.Client.RequireAlso(ctx, cmp.Or(unfit, err), s.Requests.Needs(preflight.Keys(awaited)...)...); err != nil {
		return selected{}, err
	}
	job := waiter.Job{Stage: report.Release, Cluster: c, Deadline: s.Deadline}
	for _, spec := range specs {
		key := kube.KeyOf(spec)
		target := tracker.Target{Kind: key.PublicKind(), Namespace: key.Namespace, Name: key.Name, Manifest: spec}
		if key.IsModel() {
			target.Dropped = &tracker.DroppedFields{Paths: c.Dropped(ctx, key, spec)}
			target.Services, err = m.ServicesOf(ctx, s.Client, spec, c.Store.Snapshot(key))
			if err != nil {
				return selected{}, err
			}
		}
		job.Targets = append(job.Targets, target)
	}
	return selected{job: job.WithPredictions(s.predictions(plan)), others: others}, nil
}
