package release

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/pkg/status"
)

// An Account is what it takes, beside the journal, to say what is live after a release.
type Account struct {
	Results report.Results
	// Objects has the cluster as the wait for the release ended.
	Objects *store.Store
	// RollbackBegun is set if a rollback was called for, whatever came of it.
	RollbackBegun bool
	// Namespace is the command's own, and Advice says how to word suggested commands.
	Namespace string
	Advice    status.Options
}

// Live says which version of each object is in the cluster, and how to finish a rollback that was begun.
func (j *Journal) Live(out *report.Reporter, a Account) *report.Live {
	live := &report.Live{NotRestored: j.configNotRestored()}
	for _, e := range j.entries {
		object := report.LiveObject{Key: e.Key, State: e.State}
		if e.Why != nil {
			object.Why = out.Mask(e.Why.Message)
		} else if e.State == report.Restored {
			object.Why = out.Mask(e.note)
		}
		live.Objects = append(live.Objects, object)
		if e.keepsFailingSpec(a.Results.Find(e.Key)) {
			live.Failing = append(live.Failing, e.Key)
		}
	}
	// Whoever has changed something since may need the rest.
	if a.RollbackBegun && !live.Has(report.Superseded) {
		live.Next = slices.Concat(j.howToFinish(a, live), j.howToDelete(a))
	}
	return live
}

// keepsFailingSpec is about a model or workload, with its result or nil. A rollback of only its ConfigMaps may have cured it.
func (e *Entry) keepsFailingSpec(r *report.Result) bool {
	if r == nil || !e.RunsPods() || e.Kind == kube.Job || !CallsForRollback(r.Result) {
		return false
	}
	isRolledBack := r.Rollback != nil && r.Rollback.Applied
	return !isRolledBack && (e.State == report.Unchanged || e.State == report.Updated)
}

// howToFinish returns the command that takes back what is left of the release, if anything is.
func (j *Journal) howToFinish(a Account, live *report.Live) []string {
	var undos []string
	undosSuffice := len(live.NotRestored) == 0
	for _, e := range j.entries {
		switch {
		case e.State == report.Updated, e.State == report.Unknown:
			undos = append(undos, a.Advice.Kubectl("seldon undo "+e.Name, e.Namespace))
			undosSuffice = undosSuffice && e.undoTakesBack(a)
		case slices.Contains(live.Failing, e.Key):
			undo := a.Results.Find(e.Key).Undo
			undos = append(undos, undo)
			undosSuffice = undosSuffice && undo != ""
		}
	}
	goal := "To roll back the rest"
	if !live.Has(report.Restored) {
		goal = "To replace the failing spec"
	}
	switch {
	case !undosSuffice:
		return []string{goal + ", apply the previous manifests: " + a.Advice.Kubectl("seldon apply --atomic -f PREVIOUS", a.Namespace)}
	case len(undos) > 0:
		return []string{goal + ": " + strings.Join(undos, " && ")}
	}
	return nil
}

// undoTakesBack reports whether an undo would give the spec from before the release.
// After a change that made no revision, it would go further back.
func (e *Entry) undoTakesBack(a Account) bool {
	if !e.IsModel() || e.State != report.Updated || e.Why != nil {
		return false
	}
	undo, err := revision.Recover(a.Objects.Snapshot(e.Key), "", "", a.Advice)
	return err == nil && SameEffect(undo.Next, e.Versions()[0])
}

// howToDelete returns a command for each namespace in which the release has created something.
func (j *Journal) howToDelete(a Account) (commands []string) {
	created := map[string][]string{}
	for _, e := range j.entries {
		if e.State == report.Created {
			namespace := cmp.Or(e.Namespace, a.Namespace)
			created[namespace] = append(created[namespace], e.String())
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(created)) {
		command := a.Advice.Kubectl("delete "+strings.Join(created[namespace], " "), namespace)
		commands = append(commands, "To delete what was created: "+command)
	}
	return commands
}
