package revision

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// firstDeployed returns when the oldest Deployment of a predictor was created, or zero.
func (m *model) firstDeployed(predictor string) (first time.Time) {
	for _, r := range m.revisions[predictor] {
		for _, one := range r.state {
			first = kube.Earlier(first, one.deployment.CreationTimestamp.Time)
		}
	}
	return first
}

// wasAddedAfter reports whether a predictor came with a later change of the spec than another.
func (m *model) wasAddedAfter(predictor, other string) bool {
	added, theirs := m.firstDeployed(predictor), m.firstDeployed(other)
	return !theirs.IsZero() && (added.IsZero() || added.Sub(theirs) > onePass)
}

// isRemovable reports whether a predictor looks like a canary: it has only ever had one revision, and it is newer than,
// or has no more traffic than, a predictor that serves and can take over.
func (m *model) isRemovable(predictor string) bool {
	all := m.revisions[predictor]
	hasLostRevisions := len(all) == 1 && slices.ContainsFunc(all[0].state.members(), func(one *member) bool { return one.number > 1 })
	if predictor == "" || len(all) > 1 || hasLostRevisions {
		return false
	}
	traffic := predictorOf(m.live, predictor).Traffic
	return slices.ContainsFunc(m.live.Spec.Predictors, func(other sdep.Predictor) bool {
		serves := slices.ContainsFunc(m.revisions[other.Name], func(r *revision) bool { return r.ready > 0 })
		if other.Name == predictor || other.Shadow || !serves || m.wasAddedAfter(other.Name, predictor) {
			return false
		}
		return m.wasAddedAfter(predictor, other.Name) || traffic <= other.Traffic
	})
}

// remove takes a predictor out of the spec, and shares its traffic among the others.
func (m *model) remove(predictor string) (Undo, error) {
	next := m.object.DeepCopy()
	entries, _, err := unstructured.NestedSlice(next.Object, "spec", "predictors")
	if err != nil {
		return Undo{}, err
	}
	weights := weightsWithout(m.live.Spec.Predictors, predictor)
	var kept []any
	for i, p := range m.live.Spec.Predictors {
		if fields, ok := entries[i].(map[string]any); ok && weights[p.Name] > 0 {
			fields["traffic"] = int64(weights[p.Name])
		}
		if p.Name != predictor {
			kept = append(kept, entries[i])
		}
	}
	if err := unstructured.SetNestedSlice(next.Object, kept, "spec", "predictors"); err != nil {
		return Undo{}, err
	}
	spec, err := sdep.Decode(next)
	if err != nil {
		return Undo{}, err
	}
	updateLastApplied(m.object, next)
	return Undo{
		Predictor: predictor, Removes: true, Next: next, Changes: sdep.Changes(m.live, spec), Since: m.firstDeployed(predictor),
		Serving: true,
	}, nil
}

// weightsWithout returns new weights for the other predictors, which keep their ratio and add up to 100.
// It returns none if the removed predictor had no share of the traffic.
func weightsWithout(predictors []sdep.Predictor, removed string) map[string]int32 {
	var others []sdep.Predictor
	var total int32
	for _, p := range predictors {
		switch {
		case p.Name == removed && (p.Shadow || p.Traffic == 0):
			return nil
		case p.Name != removed && !p.Shadow:
			others, total = append(others, p), total+p.Traffic
		}
	}
	weights, left := map[string]int32{}, int32(100)
	for _, p := range others {
		weights[p.Name] = p.Traffic * 100 / max(total, 1)
		left -= weights[p.Name]
	}
	busiest := slices.MaxFunc(others, func(a, b sdep.Predictor) int { return cmp.Compare(a.Traffic, b.Traffic) })
	weights[busiest.Name] += left
	return weights
}

// neverStarted returns a predictor that has been added beside one that serves, and has never been available, or "".
func (m *model) neverStarted() string {
	for _, name := range m.predictorNames() {
		isNewer := slices.ContainsFunc(m.predictorNames(), func(other string) bool { return m.wasAddedAfter(name, other) })
		if !isNewer || !m.isRemovable(name) || len(m.revisions[name]) == 0 || m.revisions[name][0].ready > 0 {
			continue
		}
		if slices.ContainsFunc(m.revisions[name][0].state.members(), func(one *member) bool { return wasNeverAvailable(one.deployment) }) {
			return name
		}
	}
	return ""
}

func wasNeverAvailable(d *appsv1.Deployment) bool {
	return slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		sinceItsCreation := c.LastTransitionTime.Sub(d.CreationTimestamp.Time) <= onePass
		return c.Type == appsv1.DeploymentAvailable && c.Status == corev1.ConditionFalse && sinceItsCreation
	})
}
