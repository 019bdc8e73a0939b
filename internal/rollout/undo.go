package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/preview"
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
func Undo(ctx context.Context, client *cluster.Client, o UndoOptions, view View) ([]Result, error) {
	r := newRun(client, o.WaitOptions, view)
	return r.finish(r.undo(ctx, o))
}

func (r *run) undo(ctx context.Context, o UndoOptions) error {
	bounded, cancel := o.Bound(ctx)
	defer cancel()
	if o.Wait {
		r.expect(o.Key)
	}
	p, snapshot, err := r.prepareOne(bounded, o.Key)
	if err != nil {
		return err
	}
	if err := cmp.Or(r.refuseUnseenSpec(o, snapshot), p.requirePredictionsOfStored(bounded, o.Key)); err != nil {
		return err
	}
	plan, err := revision.Recover(snapshot, o.Predictor, o.Hash, o.Options.Options)
	if err != nil {
		return r.explainRevision(o.Key, err)
	}
	r.learn(plan.Next)
	if len(plan.Changes) == 0 {
		r.announce(o.Key, fmt.Sprintf("the spec already asks for revision %s of predictor %s", plan.Hash, plan.Predictor))
		if o.Wait {
			r.record(p.writeNothing([]wait.Target{{Namespace: o.Key.Namespace, Name: o.Key.Name, Predict: o.Requests.of(o.Key)}}).wait(ctx)...)
		}
		return nil
	}
	err = r.showUndo(bounded, o, snapshot, plan)
	if err != nil || o.DryRun {
		return err
	}
	if err := r.client.Require(bounded, rewriteNeeds(o.Key)...); err != nil {
		return err
	}
	write, err := r.writeUndo(bounded, snapshot, plan)
	if err != nil {
		result := r.refused(o.Key, err)
		if result.Reason != status.SpecChanged && result.Reason != status.Deleted {
			return err
		}
		result.Outcome = wait.Superseded
		r.record(result)
		return nil
	}
	r.announce(o.Key, fmt.Sprintf("the spec of revision %s has been written", plan.Hash))
	if o.Wait {
		w, _ := p.write(func() ([]Write, error) { return []Write{write}, nil })
		w.goesBack = true
		r.record(w.wait(ctx)...)
	}
	return nil
}

// operatorLag is how far behind the operator is taken to be at most, where it has left no sign of having read a spec.
const operatorLag = 2 * time.Minute

// refuseUnseenSpec keeps an undo from going one revision too far: until the operator has
// written a spec that only removes a value, the old pods look like its own.
func (r *run) refuseUnseenSpec(o UndoOptions, snapshot status.Snapshot) error {
	report := status.Evaluate(snapshot, o.Options.Options)
	if o.Hash != "" || !report.Available || time.Since(report.Operator.Unseen) > operatorLag {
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
	if o.DryRun {
		message += " (dry run)"
	}
	r.announce(o.Key, message)
	r.view.Previewed(o.Key, would)

	warn := func(reason status.Reason, message string) {
		warning := status.Warning{Reason: reason, Message: r.masker.Text(message)}
		r.warn(o.Key, warning)
		r.warnings[o.Key] = append(r.warnings[o.Key], warning)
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
	switch {
	case labels["kustomize.toolkit.fluxcd.io/name"] != "", labels["helm.toolkit.fluxcd.io/name"] != "":
		return "Flux manages it, and reverts this undo when it next corrects drift"
	case byArgo, annotations["argocd.argoproj.io/tracking-id"] != "", labels["argocd.argoproj.io/instance"] != "":
		return "Argo CD manages it, and reverts this undo at its next sync"
	case annotations["meta.helm.sh/release-name"] != "":
		return "Helm manages it as release " + annotations["meta.helm.sh/release-name"] + ", which still has the spec that is being undone"
	case writtenBy(func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
	}):
		return "it is applied server-side, so the next apply that changes these fields needs --force-conflicts"
	}
	return ""
}

// writeUndo writes only over the spec from which the plan was made. The status and the metadata may have changed since.
func (r *run) writeUndo(ctx context.Context, snapshot status.Snapshot, plan revision.Undo) (Write, error) {
	var w Write
	read := snapshot.SeldonDeployment
	key := kube.KeyOf(read)
	deleted := cmderror.New(status.Deleted, "nothing was undone: the SeldonDeployment has been deleted")
	err := r.rewrite(ctx, key, func(resource dynamic.ResourceInterface, live *unstructured.Unstructured) error {
		switch {
		case live.GetUID() != read.GetUID() || live.GetDeletionTimestamp() != nil:
			return deleted
		case w.Previous != nil && sameSpec(live, plan.Next):
			w.Answer = live // the last attempt worked, and its answer was lost
			return nil
		case !sameSpec(live, read):
			return cmderror.New(status.SpecChanged, "nothing was undone: someone else has changed the spec meanwhile").Advise("%s", r.command("history", key))
		}
		snapshot.SeldonDeployment = live
		again, err := revision.Recover(snapshot, plan.Predictor, plan.Hash, r.options.Options.Options)
		if err != nil {
			return r.explainRevision(key, err)
		}
		w.Previous = live
		w.Answer, err = replace(ctx, resource, live, again.Next, undoManager)
		return err
	})
	if err != nil && cmderror.From(err, "").Reason == status.NotFound {
		err = deleted
	}
	return w, err
}

// sameSpec compares all that the operator acts on, but for the count that an autoscaler may write.
func sameSpec(a, b *unstructured.Unstructured) bool {
	changes, err := status.Changes(a, b, status.Options{})
	return err == nil && !slices.ContainsFunc(changes, func(c status.Change) bool { return c.Path != "spec.replicas" })
}
