package status

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// A rollout is one of a SeldonDeployment's Deployments, with its ReplicaSets and pods.
type rollout struct {
	*podGroup
	// workload is nil for a Deployment that has left the spec.
	workload *sdep.Workload
	// before is the Deployment at the Origin, if it was there.
	before *appsv1.Deployment
	// rewritten is set if it was created, or its template changed, since then.
	rewritten   bool
	memo        *templateMemo
	replicaSets []*appsv1.ReplicaSet

	answer drift.Answer
	// templateDrift is the part of drift that is in the pod template.
	drift, templateDrift []Drift
}

// templateMemo saves repeating work on a Deployment that the operator rewrites, unchanged, several times a second.
type templateMemo struct {
	deployment *appsv1.Deployment
	// generation is the one at which the template or the replica count last changed.
	generation int64
	rewritten  bool
	current    types.UID
	// answer is what was found while the operator was taken to be this version.
	answer   *drift.Answer
	operator drift.Version
}

func controller(object metav1.Object) types.UID {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return owner.UID
	}
	return ""
}

func (r *rollout) replicas() int32 { return ptr.Deref(r.deployment.Spec.Replicas, 1) }

func (r *rollout) exists() bool { return r.deployment != nil && r.deployment.DeletionTimestamp == nil }

// controlledBy follows owner UIDs. Labels would not do: an explainer's selector
// matches every pod, and an earlier SeldonDeployment of this name had the same ones.
func controlledBy[T metav1.Object](all []T, owner types.UID) (owned []T) {
	for _, object := range all {
		if controller(object) == owner {
			owned = append(owned, object)
		}
	}
	return owned
}

// findRollouts returns the Deployments that the spec calls for, then those that have left it.
func (ev *evaluation) findRollouts(owned []*appsv1.Deployment) []*rollout {
	var all []*rollout
	for _, w := range ev.current.workloads {
		all = append(all, &rollout{
			workload: w,
			podGroup: ev.newPodGroup(Deployment{Name: w.Name, Predictor: w.Predictor.Name, Missing: true}),
		})
	}
	for _, d := range owned {
		i := slices.IndexFunc(all, func(r *rollout) bool { return r.workload != nil && r.deployment == nil && r.workload.Is(d.Name) })
		if i < 0 {
			i, all = len(all), append(all, &rollout{podGroup: ev.newPodGroup(Deployment{})})
		}
		ev.attach(all[i], d)
	}
	maps.DeleteFunc(ev.templates, func(uid types.UID, _ *templateMemo) bool {
		return !slices.ContainsFunc(owned, func(d *appsv1.Deployment) bool { return d.UID == uid })
	})
	return all
}

func (ev *evaluation) attach(r *rollout, d *appsv1.Deployment) {
	r.deployment = d
	r.view.Name, r.view.Missing, r.view.Deleting = d.Name, false, d.DeletionTimestamp != nil
	for _, old := range ev.origin.Before.Deployments {
		if old.Name == d.Name {
			r.before = old
		}
	}
	r.memo = ev.remember(d, r.before)
	r.rewritten = r.memo.rewritten
	r.replicaSets = controlledBy(ev.snapshot.ReplicaSets, d.UID)
	i := slices.IndexFunc(r.replicaSets, func(rs *appsv1.ReplicaSet) bool { return rs.UID == r.memo.current && rs.DeletionTimestamp == nil })
	if i >= 0 {
		r.replicaSet = r.replicaSets[i]
	} else if rs := currentReplicaSet(d, r.replicaSets); rs != nil {
		r.replicaSet, r.memo.current = rs, rs.UID
	}
}

// currentReplicaSet takes the oldest that has the Deployment's template, as its controller does. That need
// not be the newest, and the revision annotation comes and goes while the operator loops.
func currentReplicaSet(d *appsv1.Deployment, owned []*appsv1.ReplicaSet) (current *appsv1.ReplicaSet) {
	for _, rs := range owned {
		older := current == nil || rs.CreationTimestamp.Before(&current.CreationTimestamp)
		if older && rs.DeletionTimestamp == nil && drift.SameTemplate(&rs.Spec.Template, &d.Spec.Template) {
			current = rs
		}
	}
	return current
}

func (e *Evaluator) remember(d, before *appsv1.Deployment) *templateMemo {
	memo := e.templates[d.UID]
	switch {
	case memo != nil && memo.deployment == d:
	case memo == nil || !drift.SameTemplate(&memo.deployment.Spec.Template, &d.Spec.Template):
		memo = &templateMemo{generation: d.Generation, rewritten: before == nil || before.UID != d.UID || drift.Rewritten(before, d)}
		e.templates[d.UID] = memo
	default:
		if !ptr.Equal(memo.deployment.Spec.Replicas, d.Spec.Replicas) {
			memo.generation = d.Generation
		}
		if memo.answer != nil && (len(memo.answer.Differences) > 0 || len(memo.answer.Unproven) > 0) {
			memo.answer = nil // the operator's record may have changed, under a webhook that evens the template out
		}
	}
	memo.deployment = d
	return memo
}
