package status

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/words"
)

// daemonSetGenerationLabel is the generation of the template that a DaemonSet's pod was made from.
const daemonSetGenerationLabel = "pod-template-generation"

// workloadPods are the pods of a plain workload.
type workloadPods struct {
	// current is nil while the controller has not acted on this template, and then pending says why.
	current *revision
	pending string
	old     []*revision
	wanted  int32
	// replicaSet is a Deployment's current one, and scalingDown an old one that still wants pods.
	replicaSet, scalingDown *appsv1.ReplicaSet
	// onDelete is set if the controller replaces no pod by itself.
	onDelete bool
	// settling is set while pods are ready, but not yet for minReadySeconds.
	settling bool
	notes    []string
}

// A revision is the pods of one template.
type revision struct {
	name, hash string
	pods       []*corev1.Pod
}

func (w *workloadPods) addOld(name, hash string, pod *corev1.Pod) {
	i := slices.IndexFunc(w.old, func(r *revision) bool { return r.name == name })
	if i < 0 {
		i, w.old = len(w.old), append(w.old, &revision{name: name, hash: hash})
	}
	w.old[i].pods = append(w.old[i].pods, pod)
}

func podsOf(s *Snapshot, owner types.UID) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(s.Pods), func(pod *corev1.Pod) bool { return controller(pod) != owner })
}

func (d *plainDeployment) revisions(s *Snapshot) workloadPods {
	w := workloadPods{wanted: ptr.Deref(d.Spec.Replicas, 1), pending: "has no ReplicaSet for its template yet"}
	if d.Spec.Paused {
		w.pending = "is paused"
	}
	owned := slices.DeleteFunc(slices.Clone(s.ReplicaSets), func(rs *appsv1.ReplicaSet) bool { return controller(rs) != d.UID })
	// Like the controller, take the oldest that has this template.
	slices.SortStableFunc(owned, func(a, b *appsv1.ReplicaSet) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, rs := range owned {
		r := &revision{name: rs.Name, hash: rs.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pods: podsOf(s, rs.UID)}
		if w.current == nil && rs.DeletionTimestamp == nil && drift.SameTemplate(&rs.Spec.Template, &d.Spec.Template) {
			w.current, w.replicaSet = r, rs
			continue
		}
		if len(r.pods) > 0 {
			w.old = append(w.old, r)
		}
		if ptr.Deref(rs.Spec.Replicas, 1) > 0 {
			w.scalingDown = rs
		}
	}
	// With no revision history, an old ReplicaSet goes before its last pod does.
	for _, pod := range s.Pods {
		owner, hash := metav1.GetControllerOfNoCopy(pod), pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
		if owner != nil && owner.Name == d.Name+"-"+hash && pod.DeletionTimestamp != nil &&
			!slices.ContainsFunc(owned, func(rs *appsv1.ReplicaSet) bool { return rs.UID == owner.UID }) {
			w.addOld(owner.Name, hash, pod)
		}
	}
	return w
}

const notObserved = "has a spec that its controller has not seen yet"

func (set *statefulSet) revisions(s *Snapshot) workloadPods {
	w := workloadPods{wanted: ptr.Deref(set.Spec.Replicas, 1), pending: notObserved,
		onDelete: set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType}
	w.settling = set.Spec.MinReadySeconds > 0 && set.Status.AvailableReplicas < w.wanted
	hashOf := func(name string) string { return strings.TrimPrefix(name, set.Name+"-") }
	if update := set.Status.UpdateRevision; set.Status.ObservedGeneration >= set.Generation && update != "" {
		w.current = &revision{name: update, hash: hashOf(update)}
	}
	kept := 0
	for _, pod := range podsOf(s, set.UID) {
		switch name := pod.Labels[appsv1.ControllerRevisionHashLabelKey]; {
		case w.current != nil && name == w.current.name:
			w.current.pods = append(w.current.pods, pod)
		case w.current != nil && set.belowPartition(pod):
			kept++
		default:
			w.addOld(name, hashOf(name), pod)
		}
	}
	if kept > 0 {
		w.wanted -= int32(kept)
		w.notes = []string{fmt.Sprintf("StatefulSet %s: its partition keeps %s on an old template", set.Name, words.Count(kept, "pod"))}
	}
	return w
}

// belowPartition reports whether the spec itself keeps a pod from being updated.
func (set *statefulSet) belowPartition(pod *corev1.Pod) bool {
	update := set.Spec.UpdateStrategy.RollingUpdate
	ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
	if update == nil || err != nil {
		return false
	}
	if set.Spec.Ordinals != nil {
		ordinal -= int(set.Spec.Ordinals.Start)
	}
	return ordinal >= 0 && ordinal < int(min(ptr.Deref(update.Partition, 0), ptr.Deref(set.Spec.Replicas, 1)))
}

func (d *daemonSet) revisions(s *Snapshot) workloadPods {
	w := workloadPods{wanted: d.Status.DesiredNumberScheduled, pending: notObserved,
		onDelete: d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType}
	own := podsOf(s, d.UID)
	if d.Status.ObservedGeneration >= d.Generation {
		w.current = &revision{name: d.Name + "-" + d.Annotations[appsv1.DeprecatedTemplateGeneration], hash: d.currentHash(own)}
	}
	for _, pod := range own {
		if hash := pod.Labels[appsv1.ControllerRevisionHashLabelKey]; w.current != nil && hash == w.current.hash {
			w.current.pods = append(w.current.pods, pod)
		} else {
			w.addOld(d.Name+"-"+hash, hash, pod)
		}
	}
	return w
}

// currentHash finds the hash of the template among the pods, since a DaemonSet's status does not name it. It is empty if no pod has it.
func (d *daemonSet) currentHash(own []*corev1.Pod) string {
	var hashes []string
	for _, pod := range own {
		hash := pod.Labels[appsv1.ControllerRevisionHashLabelKey]
		if generation := pod.Labels[daemonSetGenerationLabel]; generation != "" && generation == d.Annotations[appsv1.DeprecatedTemplateGeneration] {
			return hash
		}
		if kube.IsActive(pod) && !slices.Contains(hashes, hash) {
			hashes = append(hashes, hash)
		}
	}
	// After a change back to an earlier template, the pods that still run it are up to date under their old generation.
	if len(hashes) == 1 && d.Status.UpdatedNumberScheduled == d.Status.DesiredNumberScheduled && d.Status.NumberAvailable == d.Status.DesiredNumberScheduled {
		return hashes[0]
	}
	return ""
}

func (j *job) revisions(s *Snapshot) workloadPods {
	return workloadPods{wanted: ptr.Deref(j.Spec.Completions, 1), current: &revision{name: j.Name, pods: podsOf(s, j.UID)}}
}
