package release

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// A Reversal is a rollback, of which all has been decided and checked, and nothing written.
//
// A model and the ConfigMaps and Secrets that it reads are rolled back together, or not at all.
type Reversal struct {
	client *cluster.Client
	// steps has one for each entry of the journal.
	steps []*step
}

type step struct {
	*Entry
	// live is the object as it was read for the plan. It is nil if it is gone, or was not read.
	live *unstructured.Unstructured
	// wanted is set if it is to be rolled back, unless the Entry says Why not.
	wanted bool
	// reads are the changed ConfigMaps and Secrets of a model or another workload.
	reads []*step
}

// Reverse plans the rollback of the models and workloads that have failed or, with whole, for every object.
func (j *Journal) Reverse(ctx context.Context, client *cluster.Client, failed []kube.Key, whole bool) *Reversal {
	r := &Reversal{client: client}
	for _, e := range j.entries {
		r.steps = append(r.steps, &step{Entry: e})
	}
	r.each(func(s *step) { s.read(ctx, client) })
	for _, s := range r.steps {
		versions := append(s.Versions(), s.live)
		for _, other := range r.steps {
			if s.RunsPods() && other.IsReadBy(versions...) {
				s.reads = append(s.reads, other)
			}
		}
	}
	// Whoever has changed a workload or its settings since builds on this release, and may need any part of it.
	// The wait may have seen that already, and otherwise the checks find it.
	whole = whole && !slices.ContainsFunc(r.steps, (*step).isOverwrittenConfig)
	r.want(failed, whole)
	r.keepNeededKeys(ctx)
	r.each(func(s *step) { s.check(ctx, client) })
	if whole && slices.ContainsFunc(r.steps, (*step).isHotfix) {
		r.want(failed, false)
		r.keepNeededKeys(ctx)
	}
	for r.holdTogether() { // each round may hold back more
	}
	return r
}

func (r *Reversal) want(failed []kube.Key, whole bool) {
	for _, s := range r.steps {
		s.wanted = whole || s.RunsPods() && slices.Contains(failed, s.Key)
	}
	for _, s := range r.steps {
		for _, config := range s.reads {
			config.wanted = config.wanted || s.wanted && s.Kind != kube.Job
		}
	}
}

func (r *Reversal) each(do func(*step)) {
	var group errgroup.Group
	group.SetLimit(cluster.ParallelRequests)
	for _, s := range r.steps {
		group.Go(func() error {
			do(s)
			return nil
		})
	}
	_ = group.Wait() // none of them fails
}

// read finds out what became of a write that had no answer, and whether someone else has changed a workload since.
func (s *step) read(ctx context.Context, client *cluster.Client) {
	if !s.RunsPods() && s.State != report.Unknown {
		return
	}
	var err error
	s.live, err = s.Get(ctx, client, cluster.IsTransient)
	if err != nil || len(s.writes) == 0 {
		return // if it is wanted, its check meets the error again
	}
	last := &s.writes[len(s.writes)-1]
	if last.After == nil {
		last.After = cmp.Or(s.live, last.Before)
		s.settle()
	}
	switch {
	case last.After == nil:
		s.State, s.writes = report.NotApplied, nil
	case s.RunsPods() && s.Kind != kube.Job && s.superseded(s.live) != nil:
		s.State, s.Why = report.Superseded, s.superseded(s.live)
	}
}

func (s *step) isOverwrittenConfig() bool { return !s.RunsPods() && s.State == report.Superseded }

func (s *step) isHotfix() bool {
	return s.RunsPods() && s.live != nil && (s.State == report.Superseded || slices.ContainsFunc(s.reads, func(config *step) bool {
		return config.Why != nil && config.Why.Reason == status.SpecChanged
	}))
}

// superseded says what someone else has done to the object since the last write, if that rules out a rollback.
func (e *Entry) superseded(live *unstructured.Unstructured) *cmderror.Error {
	switch written := e.writes[len(e.writes)-1].After; {
	case live == nil || live.GetUID() != written.GetUID() || live.GetDeletionTimestamp() != nil:
		return cmderror.New(status.Deleted, "the %s has been deleted meanwhile", e.Kind)
	case e.RunsPods() && !SameSpec(live, written):
		return cmderror.New(status.SpecChanged, "someone else has changed the spec meanwhile")
	}
	return nil
}

// reverted returns live without the release's changes, and who should then own its fields.
func (e *Entry) reverted(live *unstructured.Unstructured, now time.Time) (*unstructured.Unstructured, owners, error) {
	if err := e.superseded(live); err != nil {
		return nil, nil, err
	}
	owned, present := ownersOf(live), live
	for i, w := range slices.Backward(e.writes) {
		t := w.transfer()
		r := t.reverter()
		ours := w.Before.GetGeneration() + max(w.requests, 1)
		if r.theirs.Has(smd.MakePathOrDie("spec", "replicas")) { // an autoscaler may have taken a generation too
			ours++
		}
		if e.RunsPods() && (w.After.GetGeneration() > ours || i > 0 && !SameSpec(e.writes[i-1].After, w.Before)) {
			return nil, nil, cmderror.New(status.SpecChanged, "someone else changed the spec during this apply, and that version was not seen")
		}
		live, owned = r.object(w.Before, w.After, live), t.revert(owned, now)
		if len(r.conflicts) > 0 {
			slices.Sort(r.conflicts)
			return nil, nil, cmderror.New(status.SpecChanged, "someone else has changed %s meanwhile", words.Some(r.conflicts, 3))
		}
	}
	podconfig.CopyKeys(live, present, e.keptKeys)
	return live, owned, nil
}

// check tries the write as a dry run, which also finds what has become immutable, and what a policy forbids.
func (s *step) check(ctx context.Context, client *cluster.Client) {
	switch {
	case !s.wanted || s.Why != nil:
	case s.State == report.Unknown:
		s.Why = cmderror.New(status.Unreachable, "it is not known whether it was applied")
	case s.State != report.Updated:
	case s.Kind == kube.Job:
		s.Why = cmderror.New(status.Rejected, "what a Job has done cannot be undone")
	case s.writes[0].unread:
		s.Why = cmderror.New(status.Forbidden, "you may not get it, so its previous version is not known")
	default:
		_, err := rewrite(ctx, client, s.Ref, metav1.PatchOptions{FieldManager: s.writes[0].Manager, DryRun: []string{metav1.DryRunAll}},
			func(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
				next, _, err := s.reverted(live, time.Time{})
				return next, err
			})
		s.failed(err)
	}
}

func (s *step) failed(err error) {
	if err == nil {
		return
	}
	s.Why = cmderror.From(err, status.Unreachable)
	if _, inDoubt := errors.AsType[InDoubtError](err); inDoubt {
		s.State = report.Unknown
	} else if s.Why.Reason == status.SpecChanged || s.Why.Reason == status.Deleted {
		s.State = report.Superseded
	}
}

// stays reports whether the object keeps a version that its partners cannot be taken away from.
// One whose past cannot be read holds up nothing, since that needs a right which an apply does not.
func (s *step) stays() bool {
	return s.Why != nil && s.Why.Reason != status.Deleted && s.State != report.Restored && s.Kind != kube.Job &&
		(s.State != report.Updated || !s.writes[0].unread)
}

func (s *step) isRolledBack() bool { return s.wanted && s.Why == nil && s.State == report.Updated }

// holdTogether keeps back the partners of what stays, and reports whether it found any.
func (r *Reversal) holdTogether() (found bool) {
	for _, reader := range r.steps {
		for _, config := range reader.reads {
			switch {
			case reader.stays() && config.isRolledBack():
				config.Why, found = cmderror.New(reader.Why.Reason, "%s reads it, and stays as it is", reader.Label()), true
			case config.stays() && reader.isRolledBack():
				reader.Why, found = cmderror.New(status.Rejected, "it reads %s, which cannot be rolled back: %v", config.Label(), config.Why), true
			}
		}
	}
	return found
}

// Run makes the writes, in the order in which the release went out. It announces each, and updates the journal.
// It returns a Write for each model or other workload that has been rolled back, or whose ConfigMaps or Secrets have.
func (r *Reversal) Run(ctx context.Context, announce func(*Entry)) (writes []Write) {
	for _, s := range r.steps {
		switch {
		case s.isRolledBack():
			announce(s.Entry)
			w, err := s.restore(ctx, r.client)
			if w.After != nil {
				s.State = report.Restored
			}
			if w.After != nil && s.RunsPods() {
				writes = append(writes, w)
			}
			s.failed(err)
			if w.After == nil {
				r.holdTogether()
			}
		case s.wanted && s.Why == nil && s.State == report.Unchanged && s.live != nil && s.Kind != kube.Job &&
			slices.ContainsFunc(s.reads, func(config *step) bool { return config.State == report.Restored }):
			writes = append(writes, Write{Ref: s.Ref, Before: s.live, After: s.live})
		}
	}
	return writes
}

// restore takes two writes if the first leaves fields with the wrong manager, as it does after a server-side apply: the
// API server gives whoever changes a value its field, and only a write that changes none can say who owns what.
func (s *step) restore(ctx context.Context, client *cluster.Client) (Write, error) {
	var owned owners
	manager := s.writes[0].Manager
	if s.writes[0].wasServerSide() {
		manager = rollbackManager
	}
	w, err := Rewrite(ctx, client, s.Ref, manager, func(live *unstructured.Unstructured) (next *unstructured.Unstructured, err error) {
		next, owned, err = s.reverted(live, client.Now())
		return next, err
	})
	if err != nil || owned.equal(ownersOf(w.After)) {
		return w, err
	}
	t := transfer{owned, ownersOf(w.After), s.writes[0].Manager}
	for id, s := range t.after { // the times are no sign of another's write here
		if planned, ok := owned[id]; ok {
			owned[id] = share{planned.fields, s.time}
		}
	}
	_, err = Rewrite(ctx, client, s.Ref, manager, func(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if live != nil && live.GetUID() == w.After.GetUID() {
			t.revert(ownersOf(live), client.Now()).store(live)
		}
		return live, nil
	})
	if err != nil {
		return w, cmderror.New(status.Rejected,
			"its fields have other managers than before, so the next server-side apply may need --force-conflicts: %v", err)
	}
	return w, nil
}
