package rollout

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/preflight/preview"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/waiter"
	"example.com/kubectl-seldon/pkg/status"
)

// undoManager must not start with "kubectl": Flux takes over the fields of every such manager.
const undoManager = "seldon-undo"

// An UndoMode says how far an undo goes.
type UndoMode int

// The modes of an undo.
const (
	UndoAndExit UndoMode = iota
	UndoAndWait
	UndoDryRun
)

// UndoOptions are those of Undo.
type UndoOptions struct {
	Key kube.Key
	// Predictor and Hash choose the revision. Both may be empty: see revision.Recover.
	Predictor, Hash string
	Mode            UndoMode
}

// Undo writes the spec of an earlier revision and, if asked to, waits for that.
func Undo(ctx context.Context, c Command, o UndoOptions) (report.Summary, error) {
	s := c.begin()
	results, err := s.undo(ctx, o)
	if o.Mode != UndoAndWait {
		return s.finish(report.Summary{Results: results}, nil, err)
	}
	return s.finish(report.Summary{Results: results}, []kube.Key{o.Key}, err)
}

func (s session) undo(ctx context.Context, o UndoOptions) (report.Results, error) {
	bounded, cancel := s.Deadline.Bound(ctx)
	defer cancel()
	plan, err := s.planUndo(bounded, o)
	if err != nil {
		return nil, err
	}
	warnings := s.showUndo(bounded, o, plan)
	if o.Mode == UndoDryRun {
		return nil, nil
	}

	job := waiter.Job{Stage: report.Undo, Cluster: plan.cluster, Deadline: s.Deadline}
	job.Targets = []tracker.Target{{Namespace: o.Key.Namespace, Name: o.Key.Name}}
	if len(plan.Changes) > 0 {
		if refusal := preflight.Refusal(s.out, o.Key, plan.preview, s.Waiting.Rules.FailOn); len(refusal) > 0 {
			s.out.Announce(kube.Key{}, "Nothing was undone.")
			return refusal, nil
		}
		write, err := s.writeUndo(bounded, plan)
		if err != nil {
			return s.supersededOrError(o.Key, waiter.During("writing the earlier spec", waiter.OutOfTime, err))
		}
		job = waiter.After(report.Undo, plan.cluster, []release.Write{write}, s.Deadline)
	}
	if o.Mode != UndoAndWait {
		return nil, nil
	}
	job = s.withTraffic(job.WithPredictions(s.predictions(plan.predictions)), alwaysRequired)
	return s.wait(ctx, job).WithWarnings(warnings), nil
}

// supersededOrError turns someone else's change into a result, and leaves any other error one.
func (s session) supersededOrError(key kube.Key, err error) (report.Results, error) {
	if refused := s.out.Refused(key, err); refused.Outcome == tracker.Superseded {
		return report.Results{refused}, nil
	}
	return nil, err
}

// An undoPlan is the spec to write, and all that was found out with it.
type undoPlan struct {
	revision.Undo
	cluster     *engine.Cluster
	snapshot    status.Snapshot
	preview     preview.Preview
	predictions predict.Plan
}

func (s session) planUndo(ctx context.Context, o UndoOptions) (plan undoPlan, err error) {
	plan.cluster, plan.snapshot, err = s.readOne(ctx, o.Key, o.Mode == UndoAndWait, s.Requests.Needs(o.Key)...)
	if cluster.IsDenied(err) && o.Mode != UndoDryRun {
		return plan, s.Client.RequireAlso(ctx, err, release.RefOf(o.Key).Needs()...)
	}
	if err != nil {
		return plan, err
	}
	if err := s.refuseUnseenSpec(o, plan.snapshot); err != nil {
		return plan, err
	}
	plan.Undo, err = revision.Recover(plan.snapshot, o.Predictor, o.Hash, s.judging())
	if err != nil {
		return plan, s.explainRevision(o.Key, err)
	}
	s.out.Learn(plan.Next)
	plan.preview, err = preflight.PreviewChange(plan.Next, plan.snapshot, s.Waiting.Rules)
	if err != nil {
		return plan, err
	}
	plan.preview.Changes = s.shownChanges(plan.Changes)
	plan.predictions, err = s.Requests.Plan([]*unstructured.Unstructured{plan.Next}, nil, s.judging().IgnoreFields)
	return plan, cmp.Or(err, s.requireCounters(ctx, plan.Next))
}

// operatorLag is how far behind the operator is taken to be at most, where it has left no sign of having read a spec.
const operatorLag = 2 * time.Minute

// refuseUnseenSpec keeps an undo from going one revision too far: until the operator has
// written a spec that only removes a value, the old pods look like its own.
func (s session) refuseUnseenSpec(o UndoOptions, snapshot status.Snapshot) error {
	now := status.Evaluate(snapshot, s.judging())
	if o.Hash != "" || !now.Available || s.Client.Now().Sub(now.Operator.Unseen) > operatorLag {
		return nil
	}
	return cmderror.New(Unrecoverable,
		"nothing was undone: the operator has not shown that it has read the last change, so it is not clear which revision came before it").
		Advise("try again in a moment, or pick a revision with --to: %s", s.seldon("history", o.Key))
}

// showUndo says what the undo changes. It returns the warnings that it has shown.
func (s session) showUndo(ctx context.Context, o UndoOptions, plan undoPlan) (warnings []report.Notice) {
	if len(plan.Changes) == 0 {
		s.out.Announce(o.Key, fmt.Sprintf("the spec already asks for revision %s of predictor %s", plan.Hash, plan.Predictor))
		return nil
	}
	message := fmt.Sprintf("rolling back to revision %s of predictor %s", plan.Hash, plan.Predictor)
	if plan.Removes {
		message = fmt.Sprintf("removing predictor %s, which has no earlier revision; the other predictors get its traffic", plan.Predictor)
	} else if len(status.Evaluate(plan.snapshot, s.judging()).Predictors) > 1 {
		message += "; " + leavesTraffic
	}
	if o.Mode == UndoDryRun {
		message += " (dry run)"
	}
	s.out.Announce(o.Key, message)
	s.out.Send(func(sink report.Sink) { sink.Previewed(o.Key, plan.preview) })
	for _, w := range s.undoWarnings(ctx, plan) {
		warnings = append(warnings, s.out.Warn(o.Key, w))
	}
	return warnings
}

// writeUndo writes only over the spec from which the plan was made. The status and the metadata may have changed since.
func (s session) writeUndo(ctx context.Context, plan undoPlan) (release.Write, error) {
	read := plan.snapshot.SeldonDeployment
	ref := release.RefOf(kube.KeyOf(read))
	if err := cmp.Or(s.Client.Require(ctx, ref.Needs()...), s.requireTime(0)); err != nil {
		return release.Write{}, err
	}
	write, err := release.Rewrite(ctx, s.Client, ref,
		undoManager, func(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
			switch {
			case live == nil || live.GetUID() != read.GetUID() || live.GetDeletionTimestamp() != nil:
				return nil, cmderror.New(status.Deleted, "nothing was undone: the SeldonDeployment has been deleted")
			case !release.SameEffect(live, read):
				return nil, cmderror.New(status.SpecChanged, "nothing was undone: someone else has changed the spec meanwhile").
					Advise("%s", s.seldon("history", ref.Key))
			}
			snapshot := plan.snapshot
			snapshot.SeldonDeployment = live
			again, err := revision.Recover(snapshot, plan.Predictor, plan.Hash, s.judging())
			if err != nil {
				return nil, s.explainRevision(ref.Key, err)
			}
			return again.Next, nil
		})
	switch {
	case err == nil && plan.Removes:
		s.out.Announce(ref.Key, "the spec without predictor "+plan.Predictor+" has been written")
	case err == nil:
		s.out.Announce(ref.Key, fmt.Sprintf("the spec of revision %s has been written", plan.Hash))
	}
	return write, err
}
