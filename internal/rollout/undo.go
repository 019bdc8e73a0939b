package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/release/preview"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// undoManager must not start with "kubectl": Flux takes over the fields of every such manager.
const undoManager = "seldon-undo"

// The warnings of an undo.
const (
	ManagedElsewhere status.Reason = "ManagedElsewhere"
	DefaultPinned    status.Reason = "DefaultPinned"
)

// UndoOptions are those of Undo.
type UndoOptions struct {
	Key kube.Key
	// Predictor and Hash choose the revision. Both may be empty: see revision.Recover.
	Predictor, Hash string
	DryRun          bool
	WaitOptions
}

// Undo puts back the spec of an earlier revision and, if asked to, waits for that.
func Undo(ctx context.Context, client *cluster.Client, o UndoOptions, view View) (Summary, error) {
	r := newRun(client, o.WaitOptions, view)
	return r.finish(r.undo(ctx, o))
}

func (r *run) undo(ctx context.Context, o UndoOptions) error {
	bounded, cancel := o.Bound(ctx)
	defer cancel()
	if o.Wait {
		r.expect(o.Key)
	}
	needs := o.Requests.needs(o.Key)
	c, snapshot, err := r.readOne(bounded, o.Key, needs...)
	if cluster.IsDenied(err) && !o.DryRun {
		return r.withDenials(bounded, err, release.RefOf(o.Key).Needs()...)
	} else if err != nil {
		return err
	}
	if err := r.refuseUnseenSpec(o, snapshot); err != nil {
		return err
	}
	plan, err := revision.Recover(snapshot, o.Predictor, o.Hash, o.Options.Options)
	if err != nil {
		return r.explainRevision(o.Key, err)
	}
	r.learn(plan.Next)
	if err := r.preparePredictions([]*unstructured.Unstructured{plan.Next}); err != nil {
		return err
	}
	w := waiting{cluster: c, options: o.WaitOptions, targets: []wait.Target{{Namespace: o.Key.Namespace, Name: o.Key.Name, Predict: r.requests[o.Key]}}}
	if len(plan.Changes) == 0 {
		r.announce(o.Key, fmt.Sprintf("the spec already asks for revision %s of predictor %s", plan.Hash, plan.Predictor))
	} else {
		if err := r.showUndo(bounded, o, snapshot, plan); err != nil || o.DryRun {
			return err
		}
		write, err := r.writeUndo(bounded, snapshot, plan)
		if err != nil && r.refused(o.Key, err).Outcome == wait.Superseded {
			r.record(r.refused(o.Key, err))
			return nil
		} else if err != nil {
			return err
		}
		r.announce(o.Key, fmt.Sprintf("the spec of revision %s has been written", plan.Hash))
		w = after(c, []release.Write{write}, o.WaitOptions, r.requests)
	}
	if o.Wait {
		w.goesBack = true
		r.record(r.wait(ctx, w)...)
	}
	return nil
}

// operatorLag is how far behind the operator is taken to be at most, where it has left no sign of having read a spec.
const operatorLag = 2 * time.Minute

// refuseUnseenSpec keeps an undo from going one revision too far: until the operator has
// written a spec that only removes a value, the old pods look like its own.
func (r *run) refuseUnseenSpec(o UndoOptions, snapshot status.Snapshot) error {
	report := status.Evaluate(snapshot, o.Options.Options)
	if o.Hash != "" || !report.Available || r.client.Now().Sub(report.Operator.Unseen) > operatorLag {
		return nil
	}
	return cmderror.New(Unrecoverable, "nothing was undone: the operator has not shown that it has read the last change, so it is not clear which revision came before it").
		Advise("try again in a moment, or pick a revision with --to: %s", r.command("history", o.Key))
}

func (r *run) showUndo(ctx context.Context, o UndoOptions, snapshot status.Snapshot, plan revision.Undo) error {
	would, err := preview.Of(plan.Next, snapshot, o.Options.Options)
	if err != nil {
		return err
	}
	would.Changes = r.shownChanges(plan.Changes)
	message := fmt.Sprintf("going back to revision %s of predictor %s", plan.Hash, plan.Predictor)
	if len(status.Evaluate(snapshot, o.Options.Options).Predictors) > 1 {
		message += "; " + leavesTraffic
	}
	if o.DryRun {
		message += " (dry run)"
	}
	r.announce(o.Key, message)
	r.view.Previewed(o.Key, would)

	warn := func(reason status.Reason, message string) {
		r.warnForResult(o.Key, status.Warning{Reason: reason, Message: message})
	}
	for _, write := range r.configWrites(ctx, plan.Next, func(ref podconfig.Reference) bool { return !ref.Unread }) {
		if write.at.After(plan.Since) {
			warn(status.ConfigChanged, write.describe(r.client.Now())+", after that revision began. An undo does not put it back, so the old pods get its present values")
		}
	}
	if len(plan.Pinned) > 0 {
		warn(DefaultPinned, "the earlier spec may have left these to the operator, but only setting them is sure to give the same pods: "+strings.Join(plan.Pinned, ", "))
	}
	// The snapshot has only a summary of the managed fields. Without them, the labels and annotations must do.
	whole, err := r.client.Dynamic.Resource(sdep.Resource).Namespace(o.Key.Namespace).Get(ctx, o.Key.Name, metav1.GetOptions{})
	if err != nil {
		whole = snapshot.SeldonDeployment
	}
	if owner := managedBy(whole); owner != "" {
		var changes []string
		for _, change := range would.Changes {
			changes = append(changes, change.String())
		}
		warn(ManagedElsewhere, owner+". Make this change there too: "+strings.Join(changes, "; "))
	}
	return nil
}

// managedBy says which tool will write its own spec again, or returns "". Flux and Argo CD come first, since they may be driving Helm.
func managedBy(object *unstructured.Unstructured) string {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	writtenBy := func(matches func(metav1.ManagedFieldsEntry) bool) bool {
		return slices.ContainsFunc(object.GetManagedFields(), matches)
	}
	byArgo := writtenBy(func(entry metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(entry.Manager, "argocd") })
	serverSide := writtenBy(func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
	})
	chart := annotations["meta.helm.sh/release-name"]
	helm := "Helm manages it as release " + chart + ", which still has the spec that is being undone"
	switch {
	case labels["kustomize.toolkit.fluxcd.io/name"] != "", labels["helm.toolkit.fluxcd.io/name"] != "":
		return "Flux manages it, and reverts this undo when it next corrects drift"
	case byArgo, annotations["argocd.argoproj.io/tracking-id"] != "", labels["argocd.argoproj.io/instance"] != "":
		return "Argo CD manages it, and reverts this undo at its next sync"
	case chart != "" && serverSide: // as by Helm 4
		return helm + ". It is applied server-side, so the next helm upgrade or rollback that changes these fields needs --force-conflicts"
	case chart != "":
		return helm
	case serverSide:
		return "it is applied server-side, so the next apply that changes these fields needs --force-conflicts"
	}
	return ""
}

// writeUndo writes only over the spec from which the plan was made. The status and the metadata may have changed since.
func (r *run) writeUndo(ctx context.Context, snapshot status.Snapshot, plan revision.Undo) (release.Write, error) {
	read := snapshot.SeldonDeployment
	ref := release.RefOf(kube.KeyOf(read))
	if err := r.client.Require(ctx, ref.Needs()...); err != nil {
		return release.Write{}, err
	}
	return release.Rewrite(ctx, r.client, ref, undoManager, func(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		switch {
		case live == nil || live.GetUID() != read.GetUID() || live.GetDeletionTimestamp() != nil:
			return nil, cmderror.New(status.Deleted, "nothing was undone: the SeldonDeployment has been deleted")
		case !sameSpec(live, read):
			return nil, cmderror.New(status.SpecChanged, "nothing was undone: someone else has changed the spec meanwhile").Advise("%s", r.command("history", ref.Key))
		}
		snapshot.SeldonDeployment = live
		again, err := revision.Recover(snapshot, plan.Predictor, plan.Hash, r.options.Options.Options)
		if err != nil {
			return nil, r.explainRevision(ref.Key, err)
		}
		return again.Next, nil
	})
}

// sameSpec compares all that the operator acts on, but for the count that an autoscaler may write.
func sameSpec(a, b *unstructured.Unstructured) bool {
	changes, err := status.Changes(a, b, status.Options{})
	return err == nil && !slices.ContainsFunc(changes, func(c status.Change) bool { return c.Path != "spec.replicas" })
}
