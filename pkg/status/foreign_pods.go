package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
)

// findStrays looks at the pods whose chain of owners does not lead to this SeldonDeployment.
// It returns those that were its own, and warns of the others if they are behind its Service.
func (ev *evaluation) findStrays() (stale []Pod, warnings []Warning) {
	// foreign has the names of pods by the SeldonDeployment that they belong to, if any.
	foreign := map[string][]string{}
	for _, pod := range ev.snapshot.Pods {
		why, other := ev.strayBecause(&ev.snapshot, pod), ev.otherModelOf(pod)
		switch {
		case why == "" && other == "", kube.IsFinished(pod), ev.isOfCurrentReplicaSet(pod), pod.Labels[sdep.CanaryLabel] != "":
		case other == "" && ev.wasOurs(pod):
			view := viewPod(pod)
			view.Stale = why
			stale = append(stale, view)
		case ev.isBehindService(pod) && pod.DeletionTimestamp == nil:
			foreign[other] = append(foreign[other], pod.Name)
		}
	}
	for _, other := range slices.Sorted(maps.Keys(foreign)) {
		whose := "pods that this SeldonDeployment does not own"
		if other != "" {
			whose = "pods of SeldonDeployment " + other
		}
		warnings = append(warnings, Warning{Reason: ForeignPods,
			Message: fmt.Sprintf("%s have the labels of this one's Service, and may get its traffic: %s", whose, words.Some(foreign[other], 3))})
	}
	return stale, warnings
}

func (ev *evaluation) isBehindService(pod *corev1.Pod) bool {
	return slices.ContainsFunc(ev.current.workloads, func(w *sdep.Workload) bool {
		return pod.Labels[sdep.PredictorLabel] == ev.current.ServiceName(w.Predictor)
	})
}

func (ev *evaluation) isOfCurrentReplicaSet(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && slices.ContainsFunc(ev.rollouts, func(r *rollout) bool {
		return r.replicaSet != nil && r.replicaSet.Name == owner.Name
	})
}

// wasOurs judges a pod without a full chain of owners. One that has lost it since the Origin was ours, or else the
// watch of pods is behind or ahead of the others. One that had none even then, and is not terminating, is someone else's.
func (ev *evaluation) wasOurs(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	strayAtOrigin := slices.ContainsFunc(ev.origin.Before.Pods, func(old *corev1.Pod) bool {
		return old.UID == pod.UID && ev.strayBecause(&ev.origin.Before, old) != ""
	})
	return owner != nil && owner.Kind == "ReplicaSet" && (pod.DeletionTimestamp != nil || !strayAtOrigin)
}

// otherModelOf names the other SeldonDeployment that a pod belongs to, or returns "".
// Mostly only its label tells, since a Snapshot need not hold that one's Deployments.
func (ev *evaluation) otherModelOf(pod *corev1.Pod) string {
	owner, _ := ownerOf(&ev.snapshot, pod)
	if owner != nil {
		if owner.Kind == sdep.Kind && owner.Name != ev.current.Name {
			return owner.Name
		}
		return ""
	}
	// A separate executor has the name of its Service for an ID, even after its predictor has left the spec.
	id := pod.Labels[sdep.IDLabel]
	if id == sdep.ID(ev.current.Name) || id == pod.Labels[sdep.PredictorLabel] {
		return ""
	}
	return id
}

// ownerOf follows a pod's controllers to that of its Deployment, or says where the chain breaks.
func ownerOf(s *Snapshot, pod *corev1.Pod) (owner *metav1.OwnerReference, broken string) {
	i := slices.IndexFunc(s.ReplicaSets, func(rs *appsv1.ReplicaSet) bool { return rs.UID == controller(pod) })
	if i < 0 {
		return nil, "its ReplicaSet is gone"
	}
	j := slices.IndexFunc(s.Deployments, func(d *appsv1.Deployment) bool { return d.UID == controller(s.ReplicaSets[i]) })
	if j < 0 {
		return nil, "its Deployment is gone"
	}
	return metav1.GetControllerOfNoCopy(s.Deployments[j]), ""
}

// strayBecause returns "" for a pod of this SeldonDeployment, or of another that has a name of its own.
func (ev *evaluation) strayBecause(s *Snapshot, pod *corev1.Pod) string {
	owner, broken := ownerOf(s, pod)
	if owner == nil || owner.Name == ev.current.Name && owner.UID != ev.current.UID {
		return cmp.Or(broken, "left by an earlier SeldonDeployment of this name")
	}
	return ""
}
