package status

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/kube"
)

func viewPod(pod *corev1.Pod) Pod {
	view := Pod{
		Name: pod.Name, Hash: pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], Created: pod.CreationTimestamp.UTC(),
		Ready: kube.IsReady(pod), Terminating: pod.DeletionTimestamp != nil, Finished: kube.IsFinished(pod),
	}
	if len(pod.Spec.Containers) > 0 {
		view.Image = pod.Spec.Containers[0].Image
	}
	for _, status := range kube.ContainerStatuses(pod) {
		view.Restarts += status.RestartCount
		view.Failing = view.Failing || isFailing(status)
	}
	if view.Restarts > 0 {
		view.LastCrash = lastCrashOfLoop(pod)
	}
	switch {
	case view.Finished:
		view.State = cmp.Or(pod.Status.Reason, string(pod.Status.Phase))
	case view.Terminating:
		view.State = "Terminating"
	case view.Ready:
		view.State = "Ready"
	default:
		view.State = startingState(pod)
	}
	return view
}

func startingState(pod *corev1.Pod) string {
	reason := func(status corev1.ContainerStatus) string {
		if waiting := status.State.Waiting; waiting != nil {
			return waiting.Reason
		}
		if ended := status.State.Terminated; ended != nil {
			return ended.Reason
		}
		return ""
	}
	for _, status := range pod.Status.InitContainerStatuses {
		if !status.Ready && !succeeded(status) {
			return "Init:" + cmp.Or(reason(status), "Running")
		}
	}
	for _, status := range pod.Status.ContainerStatuses {
		if state := reason(status); state != "" {
			return state
		}
	}
	if scheduled := kube.PodCondition(pod, corev1.PodScheduled); scheduled.Reason != "" {
		return scheduled.Reason
	}
	if pod.Status.Phase == corev1.PodRunning {
		return "NotReady"
	}
	return "Pending"
}

func succeeded(status corev1.ContainerStatus) bool {
	return status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
}

func isFailing(c corev1.ContainerStatus) bool {
	if waiting := c.State.Waiting; waiting != nil {
		return waiting.Reason != "" && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing"
	}
	return c.State.Terminated != nil && c.State.Terminated.ExitCode != 0
}
