package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/apply"
	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/joberr"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/mend"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/session"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/internal/watch"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// deniedMends returns what --recreate would need and may not do. A rollback needs no more than the apply.
func deniedMends(ctx context.Context, m manifests, f *applyFlags) []cluster.Need {
	var denied []cluster.Need
	for _, scope := range scopesOf(m.sdeps) {
		if need := (cluster.Need{Verb: "delete", Resource: watch.Resource("Deployment"), Namespace: scope.Namespace}); f.recreate && !m.client.Allows(ctx, need) {
			denied = append(denied, need)
		}
	}
	return denied
}

// recreator returns the intervention of --recreate. It deletes each Deployment once at most.
func (w *waiter) recreator(client *cluster.Client) func(context.Context, wait.Update, status.Snapshot) error {
	deleted := map[store.Key]types.UID{}
	return func(ctx context.Context, u wait.Update, s status.Snapshot) error {
		i := slices.IndexFunc(u.Problems, func(p wait.Pending) bool { return p.Reason == status.SelectorImmutable && p.Due })
		if i < 0 || u.Outage != "" {
			return nil
		}
		d := mend.Owned(s, u.Problems[i].Deployment)
		if d == nil || deleted[store.KeyOf(d)] == d.UID {
			return nil
		}
		if _, again := deleted[store.KeyOf(d)]; again {
			return fmt.Errorf("the selector of Deployment %s is refused again, after it was recreated", d.Name)
		}
		deleted[store.KeyOf(d)] = d.UID
		w.view.Notice(output.Notice{Key: store.Key{Namespace: u.Namespace, Name: u.Name},
			Message: fmt.Sprintf("deleting Deployment %s, so that the operator creates it again; the model is down until its new pods are ready", d.Name)})
		if err := mend.Delete(ctx, client, d); err != nil {
			return fmt.Errorf("the selector is immutable, and Deployment %s could not be deleted: %s", d.Name, cluster.Cause(err))
		}
		return nil
	}
}

// rollBack undoes the applies whose waits failed or timed out, and waits again, with a fresh --timeout.
func (w *waiter) rollBack(ctx context.Context, m manifests, o apply.Options, targets []wait.Target) {
	start := time.Now()
	ctx, cancel := w.bound(ctx, start)
	defer cancel()
	rollbacks, scopes := w.plannedRollbacks(m, o, targets)
	if len(rollbacks) == 0 || ctx.Err() != nil {
		return
	}
	watcher := watch.New(m.client, scopes...)
	readErr := watcher.Prepare(ctx)
	var restored []wait.Target
	for _, r := range rollbacks {
		key := store.KeyOf(r.Answer)
		write, err := mend.Write{}, readErr
		if err == nil {
			w.view.Notice(output.Notice{Key: key, Message: "rolling back to the previous spec; other objects in the manifests are not restored"})
			write, err = r.Do(ctx, m.client)
		}
		if err == nil {
			restored = append(restored, wait.Target{Namespace: key.Namespace, Name: key.Name, Applied: write.Answer, Previous: write.Previous})
			continue
		}
		refusal := joberr.From(err, status.Unreachable)
		result := wait.Result{Namespace: key.Namespace, Name: key.Name, Outcome: wait.Error, Reason: refusal.Reason, Message: "not rolled back: " + refusal.Message}
		if refusal.Reason == status.SpecChanged || refusal.Reason == status.Deleted {
			result.Outcome = wait.Superseded
		}
		w.view.Notice(output.Notice{Key: key, Message: result.Message})
		w.result(key).Rollback = &result
	}
	if len(restored) == 0 {
		return
	}
	s := w.session(m.client, watcher, restored)
	s.Start, s.Options.FailOn = start, nil // a warning about the spec that ran before is no reason to call its return a failure
	s.Rephrase = func(r wait.Result) string { return "after the rollback, " + r.Message }
	results, _ := w.follow(ctx, watcher, s) // a live watch ends only with its context, which gives results too
	for _, r := range results {
		w.result(store.Key{Namespace: r.Namespace, Name: r.Name}).Rollback = &r
	}
}

func (w *waiter) plannedRollbacks(m manifests, o apply.Options, targets []wait.Target) ([]mend.Rollback, []watch.Scope) {
	var rollbacks []mend.Rollback
	var specs []manifest.Object
	for _, target := range targets {
		key := session.Key(target)
		switch result := w.result(key); {
		case result.Outcome != wait.Failed && result.Outcome != wait.TimedOut:
		case target.Previous == nil || target.Previous.GetUID() != target.Applied.GetUID():
			w.view.Notice(output.Notice{Key: key, Message: "not rolled back: this was a first apply, so there is nothing to go back to, and nothing is deleted"})
		case target.Applied.GetGeneration() > target.Previous.GetGeneration()+1:
			w.view.Notice(output.Notice{Key: key, Message: "not rolled back: someone else changed the spec just before this apply, and that version was not seen"})
		case !result.Changed:
			w.view.Notice(output.Notice{Key: key, Message: "not rolled back: this apply changed nothing"})
		default:
			i := slices.IndexFunc(m.sdeps, func(o manifest.Object) bool { return store.KeyOf(o) == key })
			rollbacks = append(rollbacks, mend.Rollback{Write: mend.Write{Previous: target.Previous, Answer: target.Applied},
				Manifest: m.sdeps[i].Unstructured, FieldManager: o.FieldManager, ServerSide: o.ServerSide})
			specs = append(specs, manifest.Object{Unstructured: target.Previous})
		}
	}
	return rollbacks, scopesOf(specs)
}
