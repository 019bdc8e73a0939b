package wait

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// An aim knows which spec the wait is about, and notices when the cluster's is another.
type aim struct {
	Target
	options status.Options
	// before is the last Snapshot that did not have that spec, if there was one.
	before *status.Snapshot
	// spec is the SeldonDeployment that is waited for, once it is known.
	spec      *unstructured.Unstructured
	evaluator *status.Evaluator
	// checked is the last generation that was compared with spec.
	checked int64
}

// A turn is what a Snapshot means for the aim. With no outcome, the wait goes on to judge the rollout.
type turn struct {
	// began is set when the wait has a new spec.
	began   bool
	outcome Outcome
	reason  status.Reason
	message string
}

func (a *aim) changed() bool {
	if a.evaluator != nil {
		return a.evaluator.Changed()
	}
	return status.NewEvaluator(a.appliedOrigin(status.Snapshot{}), a.options).Changed()
}

func (a *aim) appliedOrigin(first status.Snapshot) status.Origin {
	if a.before != nil {
		return status.Origin{Before: *a.before, Applied: a.Applied}
	}
	first.SeldonDeployment = a.Previous
	return status.Origin{Before: first, Applied: a.Applied}
}

func (a *aim) begin(spec *unstructured.Unstructured, origin status.Origin) {
	a.spec, a.checked, a.evaluator = spec, spec.GetGeneration(), status.NewEvaluator(origin, a.options)
}

func (a *aim) follow(s status.Snapshot) turn {
	live := s.SeldonDeployment
	if live != nil && live.GetDeletionTimestamp() != nil {
		live = nil
	}
	switch {
	case a.spec == nil && a.Applied != nil:
		a.begin(a.Applied, a.appliedOrigin(s))
		t := a.keep(live)
		t.began = true
		return t
	case a.spec == nil && a.Manifest != nil:
		return a.awaitManifest(s, live)
	case a.Applied != nil || a.Manifest != nil:
		return a.keep(live)
	default:
		return a.followNewest(s, live)
	}
}

// keep checks that the SeldonDeployment is still the one that was applied.
func (a *aim) keep(live *unstructured.Unstructured) turn {
	switch {
	case live == nil:
		return turn{outcome: Superseded, reason: status.Deleted, message: "the SeldonDeployment was deleted"}
	case live.GetUID() != a.spec.GetUID():
		return turn{outcome: Superseded, reason: status.Deleted, message: "the SeldonDeployment was deleted, and another has taken its name"}
	case live.GetGeneration() < a.spec.GetGeneration():
		return turn{outcome: Progressing, message: "the API server still shows the spec from before the apply"}
	}
	if paths := a.changedPaths(live); len(paths) > 0 {
		return turn{outcome: Superseded, reason: status.SpecChanged, message: "superseded by someone else's change to " + words.Some(paths, 3)}
	}
	return turn{}
}

// changedPaths lists where the spec has changed, in more than the counts that an autoscaler may write.
func (a *aim) changedPaths(live *unstructured.Unstructured) []string {
	if live.GetGeneration() == a.checked {
		return nil
	}
	a.checked = live.GetGeneration()
	changes, err := status.Changes(a.spec, live, a.options)
	if err != nil {
		return []string{"spec"}
	}
	var paths []string
	for _, change := range changes {
		if strings.HasPrefix(change.Path, "spec") && !sdep.IsReplicaCount(change.Path) {
			paths = append(paths, change.Path)
		}
	}
	return paths
}

func (a *aim) awaitManifest(s status.Snapshot, live *unstructured.Unstructured) turn {
	waiting := func(message string) turn {
		a.before = &s
		return turn{outcome: Progressing, message: message}
	}
	if live == nil {
		return waiting("the SeldonDeployment does not exist yet")
	}
	differences, err := status.CompareManifest(a.Manifest, live, a.options)
	if err != nil {
		return waiting(err.Error())
	}
	if len(differences) > 0 {
		// The shortest path is the broadest difference.
		first := slices.MinFunc(differences, func(a, b status.Drift) int { return cmp.Compare(len(a.Path), len(b.Path)) })
		return waiting("the cluster has another spec: " + first.String())
	}
	return a.arrived(s, live)
}

// arrived begins on a spec that someone else applied. If that was seen to happen, the previous one is known.
func (a *aim) arrived(s status.Snapshot, live *unstructured.Unstructured) turn {
	origin := status.Origin{Before: s}
	if a.before != nil {
		origin = status.Origin{Before: *a.before, Applied: live}
	}
	a.begin(live, origin)
	return turn{began: true}
}

func (a *aim) followNewest(s status.Snapshot, live *unstructured.Unstructured) turn {
	defer func() { a.before = &s }()
	switch {
	case live == nil && a.spec != nil:
		return turn{outcome: Error, reason: status.NotFound, message: "the SeldonDeployment was deleted"}
	case live == nil:
		return turn{outcome: Error, reason: status.NotFound, message: "there is no such SeldonDeployment in namespace " + a.Namespace}
	case a.spec == nil || live.GetUID() != a.spec.GetUID() || len(a.changedPaths(live)) > 0:
		return a.arrived(s, live)
	}
	return turn{}
}
