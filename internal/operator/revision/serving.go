package revision

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/pkg/status"
)

// RecoverServing works out the spec in which each predictor with an unfinished rollout has the revision that still serves,
// or is gone if it was added and never served. It returns nil if there is no such predictor. The errors are those of Recover.
func RecoverServing(snapshot status.Snapshot, options status.Options) (*unstructured.Unstructured, error) {
	var whole *unstructured.Unstructured
	recovered := map[string]bool{}
	for {
		m, err := load(snapshot, options)
		if err != nil {
			return nil, err
		}
		predictor, hash := m.nextToRecover(recovered)
		if predictor == "" {
			return whole, nil
		}
		undo, err := Recover(snapshot, predictor, hash, options)
		if err != nil {
			return nil, err
		}
		recovered[predictor] = true
		if len(undo.Changes) > 0 {
			snapshot.SeldonDeployment, whole = undo.Next, undo.Next
		}
	}
}

// nextToRecover returns a predictor, with the hash of its revision that still serves, or with none if it is to be removed.
func (m *model) nextToRecover(recovered map[string]bool) (predictor, hash string) {
	for _, name := range m.predictorNames() {
		serving := slices.DeleteFunc(slices.Clone(m.revisions[name]), func(r *revision) bool { return r.wanted || r.ready == 0 })
		if len(serving) > 0 && !recovered[name] {
			// Among equals this is the oldest, since the rollouts of the others did not finish.
			return name, slices.MaxFunc(serving, func(a, b *revision) int { return cmp.Compare(a.ready, b.ready) }).hash
		}
	}
	return m.neverStarted(), ""
}
