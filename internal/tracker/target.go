package tracker

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster/crd"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// A trackedTarget knows which spec the wait is about, and notices when the cluster has another.
type trackedTarget struct {
	Target
	options status.Options
	// start is when the wait began, by the caller's clock.
	start time.Time
	// before is the last Snapshot that did not have that spec, if there was one.
	before *status.Snapshot
	// spec is the object that is waited for, once it is known. Each spec has its own evaluator.
	spec      *unstructured.Unstructured
	evaluator *status.Evaluator
	// compared is the last generation that was compared with spec, and changes is what differed.
	compared int64
	changes  []status.Change
	// superseded is set once another spec has replaced it.
	superseded *targetState
	// sawOther is set once an object of the target's name has been seen.
	sawOther bool
	// earlierJobs is nil until the first look for a Job that has a TTL.
	earlierJobs sets.Set[types.UID]
}

// A targetState says why a Snapshot does not have the spec that is waited for.
type targetState struct {
	// outcome is Progressing if the spec may still come.
	outcome Outcome
	reason  status.Reason
	message string
	// manager and changes describe the write that replaced the spec.
	manager string
	changes []status.Change
	// wasThere is set if a target that is only a name has been deleted.
	wasThere bool
}

func notApplied(message string) *targetState {
	return &targetState{outcome: Progressing, reason: status.NotApplied, message: message}
}

// changed reports whether the caller's write gave the operator something to do.
func (t *trackedTarget) changed() bool {
	if t.evaluator != nil {
		return t.evaluator.Changed()
	}
	return status.NewEvaluator(t.appliedOrigin(status.Snapshot{}), t.options).Changed()
}

func (t *trackedTarget) appliedOrigin(first status.Snapshot) status.Origin {
	if t.before != nil {
		return status.Origin{Before: *t.before, Applied: t.Applied}
	}
	if t.Key().IsModel() {
		first.SeldonDeployment = t.Previous
	} else {
		first.Workload = t.Previous
	}
	return status.Origin{Before: first, Applied: t.Applied}
}

func (t *trackedTarget) begin(spec *unstructured.Unstructured, origin status.Origin) {
	origin.Began, origin.Services = t.start.Add(origin.Before.ClockOffset), t.Services
	t.spec, t.evaluator = spec, status.NewEvaluator(origin, t.options)
	t.compared, t.changes, t.superseded = spec.GetGeneration(), nil, nil
}

// observe returns nil if the Snapshot has the spec that is waited for. A second call with the same Snapshot gives the same answer.
func (t *trackedTarget) observe(s status.Snapshot) *targetState {
	live := t.live(s)
	switch {
	case t.Applied != nil:
		if t.spec == nil {
			t.begin(t.Applied, t.appliedOrigin(s))
		}
		return t.compareWithSpec(s, live)
	case t.Manifest == nil:
		return t.followNewest(s, live)
	case t.spec == nil:
		return t.awaitManifest(s, live)
	case t.superseded == nil:
		state := t.compareWithSpec(s, live)
		if t.superseded != nil {
			t.before = &s
		}
		return state
	case t.awaitManifest(s, live) == nil: // a dashboard goes on, and may see the manifest applied again
		return nil
	default:
		return t.superseded
	}
}

// live returns the object that is waited for, or nil if it is gone or being deleted.
func (t *trackedTarget) live(s status.Snapshot) *unstructured.Unstructured {
	object := s.SeldonDeployment
	if !t.Key().IsModel() {
		object = s.Workload
	}
	if object == nil || object.GetDeletionTimestamp() == nil {
		return object
	}
	// With ttlSecondsAfterFinished, a Job's end and its deletion may arrive together.
	if t.Kind == kube.Job && cmp.Or(t.spec, t.Applied) != nil {
		report := status.Evaluate(s, t.options)
		isFinal := func(p status.Problem) bool { return p.Reason == status.JobFailed && p.Patience == status.AtOnce }
		if report.Available || slices.ContainsFunc(report.Problems, isFinal) {
			return object
		}
	}
	return nil
}

// compareWithSpec checks that the object is still the one that was applied.
func (t *trackedTarget) compareWithSpec(s status.Snapshot, live *unstructured.Unstructured) *targetState {
	switch {
	case t.superseded != nil:
	case live == nil && t.hasTTL(t.spec):
		t.superseded = t.vanishedJob(s)
	case live == nil:
		t.superseded = &targetState{outcome: Superseded, reason: status.Deleted, message: "the " + t.Key().Kind + " was deleted"}
	case live.GetUID() != t.spec.GetUID():
		t.superseded = &targetState{
			outcome: Superseded,
			reason:  status.Deleted,
			message: "the " + t.Key().Kind + " was deleted, and another has taken its name",
		}
	case live.GetGeneration() < t.spec.GetGeneration():
		return notApplied("the API server still shows the spec from before the apply")
	case len(t.specChanges(live)) > 0:
		manager := drift.SpecWrite(live).Manager
		t.superseded = &targetState{
			outcome: Superseded,
			reason:  status.SpecChanged,
			message: describeChanges(manager, t.changes),
			manager: manager,
			changes: t.changes,
		}
	case len(s.Overwrites) > 0:
		t.superseded = supersededByOverwrite(s.Overwrites[0])
	}
	return t.superseded
}

func supersededByOverwrite(o status.Overwrite) *targetState {
	message := fmt.Sprintf("superseded by %s's change to %s %s (%s)",
		cmp.Or(o.Manager, "someone else"), o.Kind, o.Name, words.Some(o.Keys, 3))
	return &targetState{outcome: Superseded, reason: status.SpecChanged, message: message, manager: o.Manager}
}

func describeChanges(manager string, changes []status.Change) string {
	var all []string
	for _, change := range changes {
		change.Path = describe.Path(change.Path)
		switch {
		case strings.HasSuffix(change.Path, sdep.RestartPath):
			all = append(all, "the spec ("+change.String()+")")
		case change.From == change.To || change.To == fieldpath.Elided: // masked, or too long to show
			all = append(all, change.Path)
		case change.To == "":
			all = append(all, change.Path+" (removed)")
		default:
			all = append(all, change.Path+" (now "+change.To+")")
		}
	}
	return "superseded by " + cmp.Or(manager, "someone else") + "'s change to " + words.Some(all, 3)
}

// specChanges lists how the spec has changed, apart from the counts that an autoscaler may write.
// Of a plain workload, only the template matters.
func (t *trackedTarget) specChanges(live *unstructured.Unstructured) []status.Change {
	if live.GetGeneration() == t.compared {
		return t.changes
	}
	changes, err := status.Changes(t.spec, live, t.options)
	if err != nil {
		changes = []status.Change{{Path: "spec"}}
	}
	t.compared = live.GetGeneration()
	t.changes = slices.DeleteFunc(changes, func(c status.Change) bool {
		if !t.Key().IsModel() {
			return c.Path != "spec" && !strings.HasPrefix(c.Path, "spec.template")
		}
		return !strings.HasPrefix(c.Path, "spec") || sdep.IsReplicaCount(c.Path)
	})
	return t.changes
}

func (t *trackedTarget) awaitManifest(s status.Snapshot, live *unstructured.Unstructured) *targetState {
	if t.hasTTL(t.Manifest) {
		t.noteEarlierJobs(s)
		if live == nil {
			t.before = &s
			return t.missingJob(s)
		}
	}
	if why := t.differsFromManifest(live); why != "" {
		t.before = &s
		return notApplied(why)
	}
	t.beginOnArrival(s, live)
	return nil
}

func (t *trackedTarget) differsFromManifest(live *unstructured.Unstructured) string {
	if live == nil {
		return "the " + t.Key().Kind + " does not exist yet in namespace " + t.Namespace
	}
	// A CRD may store fields that its schema lacks, so those are left out of both sides.
	differences, err := status.CompareManifest(crd.Without(t.Manifest, t.Dropped.paths()), crd.Without(live, t.Dropped.paths()), t.options)
	if err != nil {
		return err.Error()
	}
	if len(differences) == 0 {
		return ""
	}
	// The shortest path is the broadest difference.
	first := slices.MinFunc(differences, func(a, b status.Drift) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	return "the cluster has another spec: " + first.String()
}

// notes says what the wait leaves out of the manifest.
func (t *trackedTarget) notes() []string {
	if len(t.Dropped.paths()) == 0 {
		return nil
	}
	return []string{"the cluster's CRD drops these fields of the manifest, so they have no effect: " + words.Some(t.Dropped.paths(), 10)}
}

// beginOnArrival begins on a spec that someone else applied. If that was seen to happen, the previous one is known.
func (t *trackedTarget) beginOnArrival(s status.Snapshot, live *unstructured.Unstructured) {
	origin := status.Origin{Before: s}
	if t.before != nil {
		origin = status.Origin{Before: *t.before, Applied: live}
	}
	t.begin(live, origin)
}

func (t *trackedTarget) followNewest(s status.Snapshot, live *unstructured.Unstructured) *targetState {
	defer func() { t.before = &s }()
	t.sawOther = t.sawOther || s.SeldonDeployment != nil
	switch {
	case live == nil && t.sawOther:
		return &targetState{outcome: Error, reason: status.NotFound, message: "the " + t.Key().Kind + " was deleted", wasThere: true}
	case live == nil:
		return &targetState{
			outcome: Error,
			reason:  status.NotFound,
			message: "there is no such " + t.Key().Kind + " in namespace " + t.Namespace,
		}
	case t.spec == nil || live.GetUID() != t.spec.GetUID() || len(t.specChanges(live)) > 0:
		t.beginOnArrival(s, live)
	}
	return nil
}
