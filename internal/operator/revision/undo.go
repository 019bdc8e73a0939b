package revision

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// An Undo is the way back to a revision.
type Undo struct {
	Predictor, Hash string
	// Removes is set if the predictor is taken out of the spec. There is no Hash then.
	Removes bool
	// Next is the SeldonDeployment to write. It has the resourceVersion of the one in the snapshot.
	Next *unstructured.Unstructured
	// Changes lead from the live spec (Got) to Next (Want). There are none if the spec asks for the revision already.
	Changes []fieldpath.Difference
	// Pinned has the paths of the changes whose values may have been the operator's defaults.
	// They are spelt out because nothing shows that the operator would give them again.
	Pinned []string
	// Since is when the revision last came into use, and Serving is set if it still has a ready pod.
	Since   time.Time
	Serving bool
}

// Recover works out the spec for which the operator makes the pod templates of a revision again.
//
// With no hash it takes the revision that still serves if a rollout is unfinished, and else the one before. With no
// predictor it takes the one that has the hash, the only one whose rollout is unfinished, or the only one that changed.
// A predictor that is named, and that has been added with no earlier revision, is removed.
// Its errors are *UnknownPredictorError, *AmbiguousError, *GoneError, *LeftError, *UnprovenError and *UnrecoverableError, or say
// that the spec is unreadable.
func Recover(snapshot status.Snapshot, predictor, hash string, options status.Options) (Undo, error) {
	m, err := load(snapshot, options)
	if err != nil {
		return Undo{}, err
	}
	r, err := m.choose(predictor, hash)
	if _, gone := errors.AsType[*GoneError](err); gone && hash == "" && m.isRemovable(predictor) {
		return m.remove(predictor)
	}
	if err != nil {
		return Undo{}, err
	}
	undo := Undo{
		Predictor: r.predictor, Hash: r.hash, Next: r.object.DeepCopy(), Changes: changes(m.live, r.spec), Since: r.state.since(),
		Serving: r.ready > 0,
	}
	if r.wanted {
		return undo, nil
	}
	refusal := &UnrecoverableError{Predictor: r.predictor, Hash: r.hash, Paths: slices.Concat(r.unproven, m.sideEffects(r))}
	if len(refusal.Paths) > 0 {
		return Undo{}, refusal
	}
	for _, change := range undo.Changes {
		// These are in the executor's record, so the template cannot come back without them.
		if sdep.IsReplicaCount(change.Path) || strings.HasSuffix(change.Path, "].shadow") {
			refusal.Paths, refusal.Scaling = append(refusal.Paths, change.Path), true
		}
		if change.Want != "" && slices.ContainsFunc(r.pinned, func(end string) bool { return strings.HasSuffix(change.Path, end) }) {
			undo.Pinned = append(undo.Pinned, change.Path)
		}
	}
	if refusal.Scaling {
		return Undo{}, refusal
	}
	updateLastApplied(m.object, undo.Next)
	return undo, nil
}

func (m *model) choose(predictor, hash string) (*revision, error) {
	names, err := m.selected(predictor)
	if err != nil {
		return nil, err
	}
	if hash != "" {
		for _, name := range names {
			if r := withHash(m.revisions[name], hash); r != nil {
				return r, nil
			}
		}
		return nil, &GoneError{Predictor: predictor, Hash: hash}
	}
	if len(names) != 1 {
		names = m.likelyPredictors()
	}
	switch len(names) {
	case 0:
		return nil, &GoneError{}
	case 1:
		return m.previous(names[0])
	}
	return nil, &AmbiguousError{Predictors: names}
}

// withHash also knows a revision by its other ReplicaSets, since a pod's name shows only the hash of its own.
func withHash(all []*revision, hash string) *revision {
	var found *revision
	for _, r := range slices.Backward(all) {
		if r.hash == hash {
			return r
		}
		if found == nil && slices.ContainsFunc(r.state.members(), func(one *member) bool { return one.hash == hash }) {
			found = r
		}
	}
	return found
}

// likelyPredictors returns those that an undo may be meant for.
func (m *model) likelyPredictors() []string {
	names := m.predictorNames()
	if unfinished := slices.DeleteFunc(slices.Clone(names), m.finished); len(unfinished) > 0 {
		return unfinished
	}
	changed := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return len(m.revisions[name]) < 2 })
	if len(changed) != 1 {
		return changed
	}
	// If another predictor has been added since, that may be the change to undo.
	newest := func(name string) state { return m.revisions[name][len(m.revisions[name])-1].state }
	return slices.DeleteFunc(names, func(name string) bool { return newest(name).since().Before(newest(changed[0]).since()) })
}

func (m *model) finished(predictor string) bool {
	all := m.revisions[predictor]
	return len(all) > 0 && all[len(all)-1].wanted && !slices.ContainsFunc(all, func(r *revision) bool {
		return r.wanted && r.ready < r.pods || !r.wanted && r.ready > 0
	})
}

// previous returns the old revision with the most ready pods or, if none has any, the newest whose rollout finished.
// It refuses one that was itself rolled back, or that may never have served.
func (m *model) previous(predictor string) (*revision, error) {
	all := m.revisions[predictor]
	askedFor := func(r *revision) bool { return r.wanted || len(r.unproven) == 0 && len(changes(m.live, r.spec)) == 0 }
	old := slices.DeleteFunc(slices.Clone(all), askedFor)
	if len(old) == 0 {
		return nil, &GoneError{Predictor: predictor}
	}
	slices.Reverse(old)
	r := slices.MaxFunc(old, func(a, b *revision) int { return cmp.Compare(a.ready, b.ready) })
	if i := slices.IndexFunc(old, func(r *revision) bool { return r.left || r.past != Unfinished }); r.ready == 0 && i >= 0 {
		r = old[i]
	}
	// No ReplicaSet shows a return until the operator has written it.
	if r.left || r == all[len(all)-1] && slices.ContainsFunc(all, askedFor) {
		return nil, &LeftError{Predictor: predictor, Hash: r.hash, Serving: r.ready > 0}
	}
	if r.past != Served {
		return nil, &UnprovenError{Predictor: predictor, Hash: r.hash, Past: r.past}
	}
	return r, nil
}
