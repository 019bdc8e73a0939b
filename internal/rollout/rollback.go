package rollout

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// rollBack undoes the applies whose waits failed or timed out, and waits again, with a fresh Timeout.
func (a *application) rollBack(ctx context.Context, targets []wait.Target) {
	if ctx.Err() != nil {
		return
	}
	undos := a.restorations(targets)
	if len(undos) == 0 {
		return
	}
	// A warning about the spec that ran before is no reason to call its return a failure. Nor is a request that was made for its successor.
	r := a.run
	r.options.Start, r.options.Trace, r.options.FailOn, r.options.Requests = time.Now(), nil, nil, nil
	bounded, cancel := r.options.Bound(ctx)
	defer cancel()
	var specs []*unstructured.Unstructured
	for _, undo := range undos {
		specs = append(specs, undo.Previous)
	}
	// Unlike a command's first requests, these go to a server that is known to be there.
	var p *prepared
	err := cluster.Retry(bounded, func(err error) bool { return cmderror.From(err, "").Reason == status.Unreachable }, func() (err error) {
		p, err = r.prepare(bounded, scopesOf(specs)...)
		return err
	})
	if err != nil {
		for _, undo := range undos {
			a.notRolledBack(kube.KeyOf(undo.Answer), err)
		}
		return
	}
	w, _ := p.write(func() ([]Write, error) { return a.restoreAll(bounded, undos), nil })
	w.goesBack = true
	w.rephrase = func(message string) string { return "after the rollback, " + message }
	if r.options.Recreates {
		w.tasks = append(w.tasks, r.recreator())
	}
	for _, result := range w.wait(ctx) {
		r.result(Result{Result: result}.Key()).Rollback = &result
	}
}

func (a *application) restorations(targets []wait.Target) []restoration {
	var all []restoration
	for _, target := range targets {
		key := trace.KeyOf(target)
		result := a.result(key).Result
		if result.Outcome != wait.Failed && result.Outcome != wait.TimedOut {
			continue
		}
		if why := a.whyNotRollBack(target, result); why != "" {
			a.announce(key, "not rolled back: "+why)
			continue
		}
		undo := restoration{Write: Write{Previous: target.Previous, Answer: target.Applied}, fieldManager: restartManager}
		if i := slices.IndexFunc(a.awaited, func(o manifest.Object) bool { return kube.KeyOf(o) == key }); i >= 0 {
			undo = a.restorationOf(undo.Write, a.awaited[i].Unstructured)
		}
		all = append(all, undo)
	}
	return all
}

func (a *application) restorationOf(w Write, manifest *unstructured.Unstructured) restoration {
	return restoration{Write: w, manifest: manifest, fieldManager: a.Apply.FieldManager, serverSide: a.Apply.ServerSide}
}

func (a *application) whyNotRollBack(target wait.Target, result wait.Result) string {
	ownWrites := int64(1)
	if _, restarted := a.restarted[trace.KeyOf(target)]; restarted {
		ownWrites++
	}
	switch {
	case result.Reason == status.Unreachable:
		return "the cluster could not be read, so it is not known whether the rollout failed"
	case result.Outcome == wait.TimedOut && result.Unreachable > 0 && result.Problem == nil && (result.Reason == status.NotStable || result.Reason == status.NotPredicted):
		return "the pods are ready, and an outage took some of the time for checking them"
	case target.Kind == "Job":
		return "what a Job has done cannot be undone"
	case target.Previous == nil || target.Previous.GetUID() != target.Applied.GetUID():
		return "this was a first apply, so there is nothing to go back to, and nothing is deleted"
	case target.Applied.GetGeneration() > target.Previous.GetGeneration()+ownWrites:
		return "someone else changed the spec just before this apply, and that version was not seen"
	case !result.Changed:
		return "this apply changed nothing"
	}
	return ""
}

// restoreAll puts the settings back first, since the previous spec may start new pods.
func (a *application) restoreAll(ctx context.Context, undos []restoration) (writes []Write) {
	for _, undo := range undos {
		key := kube.KeyOf(undo.Answer)
		rest := "; other objects in the manifests are not restored"
		if a.RestartOnConfigChange && key.IsModel() {
			rest = ""
			a.restoreSettings(ctx, key, a.settings.readBy(undo.Previous, nil))
		}
		a.announce(key, "rolling back to the previous spec"+rest)
		write, err := a.restoreSpec(ctx, undo)
		if err != nil {
			a.notRolledBack(key, err)
			continue
		}
		writes = append(writes, write)
	}
	return writes
}

// restoreSpec takes a restart back by itself before a server-side apply, which would leave another manager's annotation in place.
func (a *application) restoreSpec(ctx context.Context, undo restoration) (Write, error) {
	restart, restarted := a.restarted[kube.KeyOf(undo.Answer)]
	if !restarted || !undo.serverSide {
		return a.restore(ctx, undo)
	}
	first, err := a.restore(ctx, restoration{Write: restart, fieldManager: restartManager})
	if err != nil {
		return first, err
	}
	undo.Answer = restart.Previous
	second, err := a.restore(ctx, undo)
	return Write{Previous: first.Previous, Answer: second.Answer}, err
}

func (a *application) restoreSettings(ctx context.Context, of kube.Key, changes []*settingsChange) {
	for _, change := range changes {
		if change.Answer == nil {
			continue
		}
		what := describeSettings([]*settingsChange{change})
		if change.Previous == nil {
			a.announce(of, what+" is new, and is not deleted")
			continue
		}
		a.announce(of, "putting back "+what)
		_, err := a.restore(ctx, a.restorationOf(change.Write, change.manifest))
		change.Answer = nil
		if err != nil {
			a.warn(of, status.Warning{Reason: status.ConfigChanged, Message: what + " could not be put back: " + err.Error()})
			continue
		}
		for _, key := range slices.SortedFunc(maps.Keys(a.restarted), kube.Key.Compare) {
			if a.result(key).Outcome == wait.Available && slices.Contains(a.settings.stale[key], change) {
				a.warn(key, status.Warning{Reason: status.ConfigChanged, Message: what + " has been put back, and these pods still run with the new values"})
			}
		}
	}
}

func (a *application) notRolledBack(key kube.Key, err error) {
	result := a.refused(key, err)
	result.Message = "not rolled back: " + result.Message
	if result.Reason == status.SpecChanged || result.Reason == status.Deleted {
		result.Outcome = wait.Superseded
	}
	a.announce(key, result.Message)
	a.result(key).Rollback = &result
}
