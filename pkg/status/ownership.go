package status

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/drift"
	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/internal/words"
)

// A rollout is one Deployment with all that hangs from it.
type rollout struct {
	// workload is nil for a Deployment that has left the spec, and deployment for one that is not there yet.
	workload   *sdep.Workload
	deployment *appsv1.Deployment
	// before is the Deployment at the Origin, if it was there.
	before *appsv1.Deployment
	// rewritten is set if it was created, or its template changed, since then.
	rewritten bool
	memo      *templateMemo

	replicaSets []*appsv1.ReplicaSet
	current     *appsv1.ReplicaSet
	// pods are the current ReplicaSet's that are neither finished nor shutting down.
	pods []*corev1.Pod

	answer drift.Answer
	// templateDrift is the part of drift that is in the pod template.
	drift, templateDrift []Drift
	// awaitsPods and awaitsOld say what keeps it from being rolled.
	awaitsPods, awaitsOld string
	view                  Deployment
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

// findRollouts follows owner UIDs. Labels would not do: an explainer's selector
// matches every pod, and an earlier SeldonDeployment of this name had the same ones.
func (ev *evaluation) findRollouts() {
	for _, w := range ev.current.workloads {
		ev.rollouts = append(ev.rollouts, &rollout{workload: w, view: Deployment{Name: w.Name, Predictor: w.Predictor.Name, Missing: true}})
	}
	var owned []*appsv1.Deployment
	for _, d := range ev.snapshot.Deployments {
		if controller(d) != ev.current.UID {
			continue
		}
		owned = append(owned, d)
		i := slices.IndexFunc(ev.rollouts, func(r *rollout) bool { return r.workload != nil && r.deployment == nil && r.workload.Is(d.Name) })
		if i < 0 {
			i, ev.rollouts = len(ev.rollouts), append(ev.rollouts, &rollout{})
		}
		ev.attach(ev.rollouts[i], d)
	}
	ev.operator = drift.OperatorVersion(owned)
	maps.DeleteFunc(ev.templates, func(uid types.UID, _ *templateMemo) bool {
		return !slices.ContainsFunc(owned, func(d *appsv1.Deployment) bool { return d.UID == uid })
	})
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
	for _, rs := range ev.snapshot.ReplicaSets {
		if controller(rs) == d.UID {
			r.replicaSets = append(r.replicaSets, rs)
		}
	}
	// The current one is found by its template. It need not be the newest, and the
	// revision annotation comes and goes while the operator loops.
	if i := slices.IndexFunc(r.replicaSets, func(rs *appsv1.ReplicaSet) bool { return rs.UID == r.memo.current && rs.DeletionTimestamp == nil }); i >= 0 {
		r.current = r.replicaSets[i]
		return
	}
	for _, rs := range r.replicaSets {
		older := r.current == nil || rs.CreationTimestamp.Before(&r.current.CreationTimestamp)
		if older && rs.DeletionTimestamp == nil && drift.SameTemplate(&rs.Spec.Template, &d.Spec.Template) {
			r.current, r.memo.current = rs, rs.UID
		}
	}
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

// findStrays looks at the pods whose chain of owners does not lead to this SeldonDeployment.
func (ev *evaluation) findStrays() {
	var foreign []string
	for _, pod := range ev.snapshot.Pods {
		why := ev.strayBecause(&ev.snapshot, pod)
		if why == "" {
			continue
		}
		view, owner := viewPod(pod), metav1.GetControllerOfNoCopy(pod)
		ofCurrentHash := owner != nil && slices.ContainsFunc(ev.rollouts, func(r *rollout) bool { return r.current != nil && r.current.Name == owner.Name })
		// One that has come loose since the Origin was ours, or else the watch of pods is behind or ahead
		// of the others. One that was loose even then, and is not on its way out, is someone else's.
		wasLoose := slices.ContainsFunc(ev.origin.Before.Pods, func(old *corev1.Pod) bool {
			return old.UID == pod.UID && ev.strayBecause(&ev.origin.Before, old) != ""
		})
		switch {
		case view.Finished || ofCurrentHash:
		case owner != nil && owner.Kind == "ReplicaSet" && (view.Terminating || !wasLoose):
			view.Stale = why
			ev.report.StalePods = append(ev.report.StalePods, view)
			ev.report.Counts.Old++
		case slices.ContainsFunc(ev.current.workloads, func(w *sdep.Workload) bool {
			return pod.Labels[drift.PredictorLabel] == ev.current.ServiceName(w.Predictor)
		}):
			foreign = append(foreign, pod.Name)
		}
	}
	if len(foreign) > 0 {
		ev.report.Warnings = append(ev.report.Warnings, Warning{Reason: ForeignPods,
			Message: "pods that this SeldonDeployment does not own have the labels of its Service, and may get its traffic: " + words.Some(foreign, 3)})
	}
}

// strayBecause returns "" for a pod of this SeldonDeployment, or of another that has a name of its own.
func (ev *evaluation) strayBecause(s *Snapshot, pod *corev1.Pod) string {
	uid := controller(pod)
	i := slices.IndexFunc(s.ReplicaSets, func(rs *appsv1.ReplicaSet) bool { return rs.UID == uid })
	if i < 0 {
		return "its ReplicaSet is gone"
	}
	uid = controller(s.ReplicaSets[i])
	if i = slices.IndexFunc(s.Deployments, func(d *appsv1.Deployment) bool { return d.UID == uid }); i < 0 {
		return "its Deployment is gone"
	}
	if owner := metav1.GetControllerOfNoCopy(s.Deployments[i]); owner == nil || owner.Name == ev.current.Name && owner.UID != ev.current.UID {
		return "left by an earlier SeldonDeployment of this name"
	}
	return ""
}
