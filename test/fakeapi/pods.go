package fakeapi

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

const (
	// Startup is how long a simulated pod takes to get ready.
	Startup = 3 * time.Second
	// crashEvery is for a pod with "crash" in an image, or in a ConfigMap that it has read.
	crashEvery = 5 * time.Second
	// ReadAnnotation has, on a simulated pod, the data of the ConfigMaps in its envFrom as they were at its start.
	ReadAnnotation = "fakeapi/read"

	revisionAnnotation = "deployment.kubernetes.io/revision"
)

// rollOut starts all new pods at once, and removes the old ones when those are ready.
func (c *controllers) rollOut(d *appsv1.Deployment) {
	owned := typed[appsv1.ReplicaSet](c.controlledBy(d, "replicasets"))
	newest := c.replicaSetFor(d, owned)
	newest.Spec.Replicas = d.Spec.Replicas
	c.runPods(newest)
	total := appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, UpdatedReplicas: newest.Status.Replicas,
		Replicas: newest.Status.Replicas, ReadyReplicas: newest.Status.ReadyReplicas,
	}
	for _, old := range owned {
		if old.Name == newest.Name {
			continue
		}
		if *old.Spec.Replicas > 0 && (newest.Status.ReadyReplicas == *d.Spec.Replicas || old.Status.ReadyReplicas == 0) {
			c.scaleToZero(old)
		}
		c.runPods(old)
		total.Replicas += old.Status.Replicas
		total.ReadyReplicas += old.Status.ReadyReplicas
	}
	total.AvailableReplicas = total.ReadyReplicas
	available := appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if total.ReadyReplicas >= *d.Spec.Replicas {
		available.Status = corev1.ConditionTrue
	}
	if before := d.Status.Conditions; len(before) > 0 && before[0].Status == available.Status {
		available = before[0]
	}
	total.Conditions = []appsv1.DeploymentCondition{available}
	if !equality.Semantic.DeepEqual(d.Status, total) {
		d.Status = total
		c.store(d, "status")
	}
}

func (c *controllers) controlledBy(owner metav1.Object, resource string) []*unstructured.Unstructured {
	return slices.DeleteFunc(c.all(resource), func(o *unstructured.Unstructured) bool { return !metav1.IsControlledBy(o, owner) })
}

func (c *controllers) scaleToZero(rs *appsv1.ReplicaSet) {
	rs.Spec.Replicas = new(int32(0))
	rs.ManagedFields = specWriteBy("kube-controller-manager")
	c.store(rs, "metadata", "spec")
}

// replicaSetFor returns the one with the Deployment's template, which gets the highest revision.
func (c *controllers) replicaSetFor(d *appsv1.Deployment, owned []*appsv1.ReplicaSet) *appsv1.ReplicaSet {
	text, err := json.Marshal(d.Spec.Template)
	must(err)
	hash := fmt.Sprintf("%08x", crc32.ChecksumIEEE(text))
	template := d.Spec.Template.DeepCopy()
	metav1.SetMetaDataLabel(&template.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, hash)
	stored := c.objects[key{"replicasets", d.Namespace, d.Name + "-" + hash}]
	if stored == nil {
		stored = c.store(&appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: d.Namespace, Name: d.Name + "-" + hash, Labels: template.Labels, Annotations: d.Annotations,
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(d, appsv1.SchemeGroupVersion.WithKind(kube.Deployment))},
			},
			Spec: appsv1.ReplicaSetSpec{Template: *template, Selector: d.Spec.Selector, Replicas: d.Spec.Replicas},
		})
	}
	rs := typed[appsv1.ReplicaSet]([]*unstructured.Unstructured{stored})[0]

	revisionOf := func(rs *appsv1.ReplicaSet) int {
		n, _ := strconv.Atoi(rs.Annotations[revisionAnnotation]) // a new one has none
		return n
	}
	highest := 0
	for _, other := range owned {
		if other.Name != rs.Name {
			highest = max(highest, revisionOf(other))
		}
	}
	if revisionOf(rs) <= highest {
		if earlier := rs.Annotations[revisionAnnotation]; earlier != "" {
			const history = revisionAnnotation + "-history"
			rs.Annotations[history] = strings.TrimPrefix(rs.Annotations[history]+","+earlier, ",")
		}
		metav1.SetMetaDataAnnotation(&rs.ObjectMeta, revisionAnnotation, strconv.Itoa(highest+1))
		c.store(rs, "metadata")
	}
	return rs
}

// runPods gives a ReplicaSet its pods and its status.
func (c *controllers) runPods(rs *appsv1.ReplicaSet) {
	pods := typed[corev1.Pod](c.controlledBy(rs, "pods"))
	wanted := int(*rs.Spec.Replicas)
	for _, surplus := range pods[min(wanted, len(pods)):] {
		c.remove(key{"pods", surplus.Namespace, surplus.Name})
	}
	for i := len(pods); i < wanted; i++ {
		pods = append(pods, c.newPod(rs, fmt.Sprint(rs.Name, "-", len(c.history), i)))
	}
	before := rs.Status
	rs.Status = appsv1.ReplicaSetStatus{Replicas: *rs.Spec.Replicas, ObservedGeneration: before.ObservedGeneration}
	for _, pod := range pods[:wanted] {
		if now := c.statusOf(pod); !equality.Semantic.DeepEqual(pod.Status, now) {
			pod.Status = now
			c.store(pod, "status")
		}
		if kube.IsReady(pod) {
			rs.Status.ReadyReplicas++
		}
	}
	rs.Status.AvailableReplicas = rs.Status.ReadyReplicas
	if before.ObservedGeneration == rs.Generation && equality.Semantic.DeepEqual(before, rs.Status) {
		return
	}
	rs.Status.ObservedGeneration = c.store(rs, "spec").GetGeneration()
	c.store(rs, "status")
}

func (c *controllers) newPod(rs *appsv1.ReplicaSet, name string) *corev1.Pod {
	template := rs.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.CreationTimestamp, pod.Spec.NodeName = rs.Namespace, name, metav1.Now().Rfc3339Copy(), "node"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(rs, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	var read []any
	for _, container := range pod.Spec.Containers {
		for _, from := range container.EnvFrom {
			if from.ConfigMapRef == nil {
				continue
			}
			if config := c.objects[key{"configmaps", pod.Namespace, from.ConfigMapRef.Name}]; config != nil {
				read = append(read, config.Object["data"])
			}
		}
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, ReadAnnotation, fmt.Sprint(read...))
	return pod
}

func (c *controllers) statusOf(pod *corev1.Pod) corev1.PodStatus {
	created := pod.CreationTimestamp
	age := time.Since(created.Time)
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(created.Add(Startup))}
	status := corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &created}
	for _, container := range pod.Spec.Containers {
		state := corev1.ContainerStatus{Name: container.Name, Image: container.Image, Ready: age >= Startup}
		state.State.Running = &corev1.ContainerStateRunning{StartedAt: created}
		if strings.Contains(container.Image+pod.Annotations[ReadAnnotation], "crash") && container.Name != sdep.ExecutorContainer {
			crashed := metav1.NewTime(created.Add(age.Truncate(crashEvery)))
			state.Ready, state.RestartCount = false, int32(age/crashEvery)
			state.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
			state.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", StartedAt: crashed, FinishedAt: crashed}
			c.nextChange = kube.Earlier(c.nextChange, crashed.Add(crashEvery))
		} else if !state.Ready {
			c.nextChange = kube.Earlier(c.nextChange, created.Add(Startup))
		}
		if !state.Ready {
			ready.Status, ready.LastTransitionTime = corev1.ConditionFalse, created
		}
		status.ContainerStatuses = append(status.ContainerStatuses, state)
	}
	status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: created}, ready}
	return status
}
