package kube

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PodCondition returns one, or the zero value if the pod has none of this type.
func PodCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// IsFinished reports whether the pod will never run again.
func IsFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// IsActive reports whether the pod is neither finished nor shutting down.
func IsActive(pod *corev1.Pod) bool { return !IsFinished(pod) && pod.DeletionTimestamp == nil }

// IsReady reports whether the pod is active, and its Ready condition true.
func IsReady(pod *corev1.Pod) bool {
	return IsActive(pod) && PodCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// ContainerStatuses returns those of the init containers, and then those of the others.
func ContainerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// IsMoving reports whether the pod is starting, terminating or working for a Job, and so may soon free quota. One that is stuck is not.
func IsMoving(pod *corev1.Pod) bool {
	if !IsActive(pod) {
		return !IsFinished(pod)
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == Job && IsReady(pod) {
		return true
	}
	return !IsReady(pod) && !slices.ContainsFunc(ContainerStatuses(pod), func(c corev1.ContainerStatus) bool {
		waiting := c.State.Waiting
		return c.RestartCount > 0 || waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing"
	})
}

// HasLog reports whether a container has run.
func HasLog(c corev1.ContainerStatus) bool {
	return c.State.Running != nil || c.State.Terminated != nil || c.LastTerminationState.Terminated != nil
}

// TemplateOf returns the template of a pod's ReplicaSet, or nil. A watched pod has lost most of its own spec.
func TemplateOf(pod *corev1.Pod, replicaSets []*appsv1.ReplicaSet) *corev1.PodTemplateSpec {
	for _, rs := range replicaSets {
		if metav1.IsControlledBy(pod, rs) {
			return &rs.Spec.Template
		}
	}
	return nil
}
