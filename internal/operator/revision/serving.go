package revision

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/pkg/status"
)

// RecoverServing works out the spec in which each predictor with an unfinished rollout has the revision that still serves.
// It returns nil if there is no such predictor. The errors are those of Recover.
func RecoverServing(snapshot status.Snapshot, options status.Options) (*unstructured.Unstructured, error) {
	var whole *unstructured.Unstructured
	recovered := map[string]bool{}
	for {
		serving, err := SinceServing(snapshot, options)
		if err != nil {
			return nil, err
		}
		serving = slices.DeleteFunc(serving, func(r Revision) bool { return recovered[r.Predictor] })
		if len(serving) == 0 {
			return whole, nil
		}
		// Among equals this is the oldest, since the rollouts of the others did not finish.
		r := slices.MaxFunc(serving, func(a, b Revision) int { return cmp.Compare(a.Ready, b.Ready) })
		undo, err := Recover(snapshot, r.Predictor, r.Hash, options)
		if err != nil {
			return nil, err
		}
		recovered[r.Predictor] = true
		if len(undo.Changes) > 0 {
			snapshot.SeldonDeployment, whole = undo.Next, undo.Next
		}
	}
}
