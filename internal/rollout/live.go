package rollout

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/internal/release"
)

// Live says which version of each object of a release is in the cluster.
type Live struct {
	Objects []LiveObject
	// NewValues has the models and workloads whose pods keep the values of a ConfigMap or Secret that has been put back.
	NewValues []kube.Key
	// Next says how to finish going back, if that was begun.
	Next []string
}

// A LiveObject is one object of a release. Why may say why it has not gone back.
type LiveObject struct {
	kube.Key
	State release.State
	Why   string
}

// Has reports whether any object is in one of these states.
func (l *Live) Has(states ...release.State) bool {
	return slices.ContainsFunc(l.Objects, func(o LiveObject) bool { return slices.Contains(states, o.State) })
}

// RolledBack reports whether something has gone back, and nothing of the release is left.
func (l *Live) RolledBack() bool {
	return l.Has(release.Restored) && !l.Has(release.Updated, release.Created, release.Superseded, release.Unknown) && len(l.NewValues) == 0
}

func (a *application) account(journal *release.Journal, newValues []kube.Key, wentBack bool) *Live {
	live := &Live{NewValues: newValues}
	created := map[string][]string{}
	var undos []string
	undosSuffice := true
	for _, e := range journal.Entries() {
		object := LiveObject{Key: e.Key, State: e.State}
		if e.Why != nil {
			object.Why = a.masker.Text(e.Why.Message)
		}
		live.Objects = append(live.Objects, object)
		switch e.State {
		case release.Created:
			namespace := cmp.Or(e.Namespace, a.o.Namespace.Name)
			created[namespace] = append(created[namespace], e.String())
		case release.Updated, release.Unknown:
			undos, undosSuffice = append(undos, a.command("undo", e.Key)), undosSuffice && a.undoTakesBack(e)
		default:
		}
	}
	switch {
	case !wentBack || live.Has(release.Superseded): // whoever has changed something since may need the rest
		return live
	case len(undos) > 0 && undosSuffice:
		live.Next = append(live.Next, "To take back the rest: "+strings.Join(undos, " && "))
	case len(undos) > 0:
		live.Next = append(live.Next, "To take back the rest, apply the previous manifests: "+a.o.Kubectl("seldon apply --atomic -f PREVIOUS", a.o.Namespace.Name))
	}
	for _, namespace := range slices.Sorted(maps.Keys(created)) {
		live.Next = append(live.Next, "To delete what was created: "+a.o.Kubectl("delete "+strings.Join(created[namespace], " "), namespace))
	}
	return live
}

// undoTakesBack reports whether an undo would give the spec from before the release. After a change that made no revision, it would go further back.
func (a *application) undoTakesBack(e *release.Entry) bool {
	if !e.IsModel() || e.State != release.Updated || e.Why != nil {
		return false
	}
	undo, err := revision.Recover(a.cluster.Store.Snapshot(e.Key), "", "", a.o.Options.Options)
	return err == nil && sameSpec(undo.Next, e.Versions()[0])
}
