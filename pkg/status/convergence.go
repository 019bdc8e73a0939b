package status

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
)

// countPods sorts a Deployment's pods into current and stale, and says what it still awaits.
func (ev *evaluation) countPods(r *rollout) {
	for _, rs := range r.replicaSets {
		view := ReplicaSet{Name: rs.Name, Hash: rs.Labels[appsv1.DefaultDeploymentUniqueLabelKey], Current: rs == r.current}
		for _, pod := range ev.snapshot.Pods {
			if controller(pod) == rs.UID {
				view.Pods = append(view.Pods, ev.countPod(r, pod, view.Current))
			}
		}
		if !view.Current {
			r.view.OldReplicaSets++
		}
		if view.Current {
			r.view.ReplicaSets = slices.Insert(r.view.ReplicaSets, 0, view)
		} else if len(view.Pods) > 0 {
			r.view.ReplicaSets = append(r.view.ReplicaSets, view)
		}
	}
	if r.workload != nil {
		r.view.Counts.Wanted = ev.wanted(r)
	}
	if r.view.CarriesSpec {
		r.awaitsPods, r.awaitsOld = ev.awaitedPods(r), awaitedScaleDown(r)
		if ev.autoscalerHasNotRun(r) {
			ev.note(fmt.Sprintf("Deployment %s has 1 pod: its new autoscaler has yet to run, and will raise it to %d", r.view.Name, *r.workload.Component.HPA.MinReplicas))
		}
	}
	total, own := &ev.report.Counts, r.view.Counts
	*total = Counts{total.Wanted + own.Wanted, total.Updated + own.Updated, total.Ready + own.Ready, total.Old + own.Old}
	ev.report.Deployments = append(ev.report.Deployments, r.view)
}

func (ev *evaluation) countPod(r *rollout, pod *corev1.Pod, current bool) Pod {
	view := ev.pods.describe(pod)
	switch {
	case r.workload == nil:
		view.Stale = "its Deployment has left the spec"
	case r.view.Deleting:
		view.Stale = "its Deployment is being recreated"
	case !current:
		view.Stale = "it runs an old template"
	default:
		view.Stale = imageEdit(pod, &r.current.Spec.Template.Spec)
	}
	if view.Stale != "" {
		ev.report.StalePods = append(ev.report.StalePods, view)
	}
	counts := &r.view.Counts
	switch {
	case view.Finished:
	case view.Stale != "" || !r.view.CarriesSpec:
		counts.Old++
	case !view.Terminating:
		counts.Updated++
		if view.Ready {
			counts.Ready++
		}
	}
	switch {
	case !current || view.Finished || view.Terminating:
	case view.Stale != "" && r.workload != nil && !r.view.Deleting:
		r.edited = append(r.edited, view)
	default:
		r.pods = append(r.pods, pod)
	}
	return view
}

// imageEdit describes an image that someone has set on the pod itself, or returns "".
// One that a webhook rewrote differs from the template too, but leaves no entry in managedFields.
func imageEdit(pod *corev1.Pod, template *corev1.PodSpec) string {
	i := slices.IndexFunc(pod.ManagedFields, drift.IsImageEdit)
	if i < 0 {
		return ""
	}
	wanted := slices.Concat(template.Containers, template.InitContainers)
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		if want := sdep.Container(wanted, container.Name); want != nil && want.Image != container.Image {
			return fmt.Sprintf("%s set the image of %s to %s", pod.ManagedFields[i].Manager, container.Name, container.Image)
		}
	}
	return ""
}

// wanted returns the number of Ready pods to wait for. Whoever keeps adding
// pods during the wait does not move it, or else it might never be reached.
func (ev *evaluation) wanted(r *rollout) int32 {
	if asked := r.workload.Replicas; asked != nil {
		if ev.applied != nil {
			if first := sdep.Find(ev.applied.workloads, r.view.Name); first != nil && first.Replicas != nil {
				return min(*asked, max(*first.Replicas, 1))
			}
		}
		return *asked
	}
	lowest, _ := ev.bounds(r)
	if r.deployment == nil || ev.isStuckAtZero(r) {
		return max(lowest, 1)
	}
	if r.replicas() == 0 && r.workload.Component.KEDA == nil {
		return 0
	}
	atOrigin := int32(1)
	if r.before != nil {
		atOrigin = max(ptr.Deref(r.before.Spec.Replicas, 1), 1)
	}
	return max(min(r.replicas(), atOrigin), lowest)
}

// bounds returns the autoscaler's, with zero for one that is not set.
func (ev *evaluation) bounds(r *rollout) (lowest, highest int32) {
	component := r.workload.Component
	if component.KEDA != nil {
		scaler := ev.companion(drift.ScaledObject, r.view.Name)
		if scaler == nil {
			return 0, 0
		}
		return drift.ScalerMinimum(scaler), 0
	}
	if component.HPA == nil {
		return 0, 0
	}
	if ev.autoscalerHasNotRun(r) {
		return 1, component.HPA.MaxReplicas
	}
	return ptr.Deref(component.HPA.MinReplicas, 1), component.HPA.MaxReplicas
}

// autoscalerHasNotRun is true of a new Deployment, which starts with one pod, until its HPA's first round raises it to the minimum.
func (ev *evaluation) autoscalerHasNotRun(r *rollout) bool {
	hpa := ev.companion(drift.Autoscaler, r.view.Name)
	if hpa == nil || r.before != nil || r.deployment == nil || r.replicas() != 1 || r.workload.Component.HPA == nil {
		return false
	}
	desired, _, _ := unstructured.NestedInt64(hpa.Object, "status", "desiredReplicas")
	return desired == 0 && ptr.Deref(r.workload.Component.HPA.MinReplicas, 1) > 1
}

func (ev *evaluation) awaitedPods(r *rollout) string {
	counts, name := r.view.Counts, r.view.Name
	lowest, highest := ev.bounds(r)
	switch {
	case len(r.edited) > 0:
		return "" // the ReplicaSet counts those as its own, so they are awaited as stale pods
	case ev.isStuckAtZero(r):
		return fmt.Sprintf("Deployment %s is at zero replicas, which the spec does not ask for", name)
	case r.current == nil && r.deployment.Spec.Paused:
		return fmt.Sprintf("Deployment %s is paused", name)
	case r.current == nil:
		return fmt.Sprintf("Deployment %s has no ReplicaSet for its template yet", name)
	case counts.Ready < counts.Wanted && r.replicas() < lowest && counts.Ready == r.replicas():
		return fmt.Sprintf("the autoscaler has yet to raise %s to its minimum of %d", name, lowest)
	case counts.Ready < counts.Wanted:
		return fmt.Sprintf("%d of %s ready in %s", counts.Ready, words.Count(counts.Wanted, "new pod"), name)
	case highest > 0 && r.replicas() > highest:
		return fmt.Sprintf("the autoscaler has yet to lower %s to its maximum of %d", name, highest)
	case counts.Updated > r.replicas():
		return fmt.Sprintf("%s is scaling down from %d to %s", name, counts.Updated, words.Count(r.replicas(), "pod"))
	}
	return ""
}

// awaitedScaleDown covers old pods that are still to come, or that the watch of pods has not shown yet.
func awaitedScaleDown(r *rollout) string {
	for _, rs := range r.replicaSets {
		if rs != r.current && ptr.Deref(rs.Spec.Replicas, 1) > 0 {
			return "old ReplicaSet " + rs.Name + " has not been scaled down"
		}
	}
	// The latest generation cannot be waited for, since a looping operator keeps ahead of the controller.
	status := r.deployment.Status
	unseen := r.rewritten && r.before != nil && r.before.UID == r.deployment.UID && status.ObservedGeneration <= r.before.Generation
	if unseen || status.Replicas > status.UpdatedReplicas {
		return "Deployment " + r.view.Name + " still counts old pods"
	}
	return ""
}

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
