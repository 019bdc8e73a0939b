package status

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/words"
)

// daemonSetGenerationLabel is the generation of the template that a DaemonSet's pod was made from.
const daemonSetGenerationLabel = "pod-template-generation"

// workloadPods are the pods of a plain workload.
type workloadPods struct {
	*podGroup
	// current is nil while the controller has not acted on this template, and then pending says why.
	current *revision
	pending string
	old     []*revision
	wanted  int32
	// spare is how many up-to-date pods may stay beyond those.
	spare int32
	// onDelete is set if the controller replaces no pod by itself.
	onDelete bool
	// counted is set once its status says what kubectl rollout status waits for.
	// That covers minReadySeconds, and pods that the watch has not shown yet.
	counted bool
}

func (w *workloadPods) addOld(name, hash string, pod *corev1.Pod) {
	i := slices.IndexFunc(w.old, func(r *revision) bool { return r.name == name })
	if i < 0 {
		i, w.old = len(w.old), append(w.old, &revision{name: name, hash: hash})
		if w.current != nil || w.deployment != nil { // other kinds know their old pods only from the controller
			w.old[i].stale = oldTemplate
		}
	}
	w.old[i].pods = append(w.old[i].pods, pod)
}

func (d *plainDeployment) sortPods(w *workloadPods) (notes []string) {
	owned, status := controlledBy(w.snapshot.ReplicaSets, d.UID), d.Status
	w.deployment, w.replicaSet = &d.Deployment, currentReplicaSet(&d.Deployment, owned)
	w.wanted, w.pending, w.awaitsOld = ptr.Deref(d.Spec.Replicas, 1), whyNoReplicaSet(w.deployment), w.awaitedScaleDown(owned)
	w.counted = status.ObservedGeneration >= d.Generation && progressing(w.deployment).Reason != string(ProgressDeadlineExceeded) &&
		status.UpdatedReplicas >= max(w.wanted, status.Replicas) && status.AvailableReplicas >= status.UpdatedReplicas
	for _, rs := range owned {
		if rs == w.replicaSet {
			w.current = w.revisionOf(rs)
		} else {
			w.old = append(w.old, w.revisionOf(rs))
		}
	}
	if w.current != nil && w.wanted == 0 && len(w.current.pods) > 0 {
		w.old = append(w.old, &revision{name: w.current.name, hash: w.current.hash, pods: w.current.pods, stale: scaledDown})
		w.current.pods = nil
	}
	// With no revision history, an old ReplicaSet goes before its last pod does.
	for _, pod := range w.snapshot.Pods {
		owner, hash := metav1.GetControllerOfNoCopy(pod), pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
		if owner != nil && owner.Name == d.Name+"-"+hash && pod.DeletionTimestamp != nil &&
			!slices.ContainsFunc(owned, func(rs *appsv1.ReplicaSet) bool { return rs.UID == owner.UID }) {
			w.addOld(owner.Name, hash, pod)
		}
	}
	return nil
}

const (
	notObserved = "has a spec that its controller has not seen yet"
	// scaledDown is why a pod is stale that must have stopped before anyone, say, restores its data.
	scaledDown = "it is beyond the replica count"
)

func (set *statefulSet) sortPods(w *workloadPods) (notes []string) {
	w.wanted, w.pending = ptr.Deref(set.Spec.Replicas, 1), notObserved
	w.onDelete, w.counted = set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType, set.countsAll(w.wanted)
	hashOf := func(name string) string { return strings.TrimPrefix(name, set.Name+"-") }
	if update := set.Status.UpdateRevision; set.Status.ObservedGeneration >= set.Generation && update != "" {
		w.current = &revision{name: update, hash: hashOf(update), template: &set.Spec.Template.Spec}
	}
	kept := 0
	surplus := &revision{name: set.Name, stale: scaledDown}
	for _, pod := range controlledBy(w.snapshot.Pods, set.UID) {
		switch name := pod.Labels[appsv1.ControllerRevisionHashLabelKey]; {
		case w.current != nil && name == w.current.name && pod.DeletionTimestamp != nil && !set.wants(pod):
			surplus.hash, surplus.pods = w.current.hash, append(surplus.pods, pod)
		case w.current != nil && name == w.current.name:
			w.current.pods = append(w.current.pods, pod)
		case w.current != nil && set.belowPartition(pod):
			kept++
		default:
			w.addOld(name, hashOf(name), pod)
		}
	}
	if len(surplus.pods) > 0 {
		w.old = append(w.old, surplus)
	}
	if kept > 0 {
		w.wanted -= int32(kept)
		return []string{fmt.Sprintf("StatefulSet %s: its partition keeps %s on an old template", set.Name, words.Count(kept, "pod"))}
	}
	return nil
}

func (set *statefulSet) countsAll(replicas int32) bool {
	status, update := set.Status, set.Spec.UpdateStrategy.RollingUpdate
	switch {
	case status.ReadyReplicas < replicas, set.Spec.MinReadySeconds > 0 && status.AvailableReplicas < replicas:
		return false
	case update != nil:
		return status.UpdatedReplicas >= replicas-ptr.Deref(update.Partition, replicas)
	}
	return status.UpdateRevision == status.CurrentRevision
}

// index is a pod's ordinal, counted from the StatefulSet's first. It is negative for a pod before that.
func (set *statefulSet) index(pod *corev1.Pod) int {
	ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
	if err != nil {
		return -1
	}
	return ordinal - int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
}

func (set *statefulSet) wants(pod *corev1.Pod) bool {
	return set.index(pod) >= 0 && set.index(pod) < int(ptr.Deref(set.Spec.Replicas, 1))
}

// belowPartition reports whether the spec itself keeps a pod from being updated.
func (set *statefulSet) belowPartition(pod *corev1.Pod) bool {
	update := set.Spec.UpdateStrategy.RollingUpdate
	return update != nil && set.wants(pod) && set.index(pod) < int(ptr.Deref(update.Partition, 0))
}

func (d *daemonSet) sortPods(w *workloadPods) (notes []string) {
	w.wanted, w.pending = d.Status.DesiredNumberScheduled, notObserved
	w.onDelete, w.counted = d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType, min(d.Status.UpdatedNumberScheduled,
		d.Status.NumberAvailable) >= w.wanted
	w.spare = d.Status.NumberMisscheduled // a pod stays on a node that has since been tainted NoSchedule
	own := controlledBy(w.snapshot.Pods, d.UID)
	if d.Status.ObservedGeneration >= d.Generation {
		w.current = &revision{
			name:     d.Name + "-" + d.Annotations[appsv1.DeprecatedTemplateGeneration],
			hash:     d.currentHash(own),
			template: &d.Spec.Template.Spec,
		}
	}
	for _, pod := range own {
		if hash := pod.Labels[appsv1.ControllerRevisionHashLabelKey]; w.current != nil && hash == w.current.hash {
			w.current.pods = append(w.current.pods, pod)
		} else {
			w.addOld(d.Name+"-"+hash, hash, pod)
		}
	}
	return nil
}

// currentHash finds the hash of the template among the pods, since a DaemonSet's status does not name it. It is empty if no pod has it.
func (d *daemonSet) currentHash(own []*corev1.Pod) string {
	var hashes []string
	for _, pod := range own {
		hash := pod.Labels[appsv1.ControllerRevisionHashLabelKey]
		generation := pod.Labels[daemonSetGenerationLabel]
		if generation != "" && generation == d.Annotations[appsv1.DeprecatedTemplateGeneration] {
			return hash
		}
		if kube.IsActive(pod) && !slices.Contains(hashes, hash) {
			hashes = append(hashes, hash)
		}
	}
	// After a change back to an earlier template, the pods that still run it are up to date under their old generation.
	if len(hashes) == 1 && d.Status.UpdatedNumberScheduled == d.Status.DesiredNumberScheduled &&
		d.Status.NumberAvailable == d.Status.DesiredNumberScheduled {
		return hashes[0]
	}
	return ""
}

func (j *job) sortPods(w *workloadPods) (notes []string) {
	w.job, w.wanted = &j.Job, ptr.Deref(j.Spec.Completions, 1)
	w.current = &revision{name: j.Name, pods: controlledBy(w.snapshot.Pods, j.UID), template: &j.Spec.Template.Spec}
	return nil
}
