package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
)

const oldTemplate = "it runs an old template"

// A revision is the pods of one template.
type revision struct {
	name, hash string
	pods       []*corev1.Pod
	// template is set for the current one, and stale says why the pods of another are, if that is known.
	template *corev1.PodSpec
	stale    string
}

func (ev *evaluation) newPodGroup(view Deployment) *podGroup {
	g := &podGroup{podContext: ev.pods, namespace: ev.snapshot.subject().GetNamespace(), view: view}
	ev.groups = append(ev.groups, g)
	return g
}

func (g *podGroup) revisionOf(rs *appsv1.ReplicaSet) *revision {
	r := &revision{
		name:  rs.Name,
		hash:  rs.Labels[appsv1.DefaultDeploymentUniqueLabelKey],
		pods:  controlledBy(g.snapshot.Pods, rs.UID),
		stale: oldTemplate,
	}
	if rs == g.replicaSet {
		r.template, r.stale = &rs.Spec.Template.Spec, ""
	}
	return r
}

// count sorts the pods of a revision into current and stale.
func (g *podGroup) count(r *revision) {
	view := ReplicaSet{Name: r.name, Hash: r.hash, Current: r.template != nil}
	for _, pod := range r.pods {
		view.Pods = append(view.Pods, g.countPod(r, pod))
	}
	if view.Current {
		g.view.ReplicaSets = slices.Insert(g.view.ReplicaSets, 0, view)
		return
	}
	g.view.OldReplicaSets++
	if len(view.Pods) > 0 {
		g.view.ReplicaSets = append(g.view.ReplicaSets, view)
	}
}

func (g *podGroup) countPod(r *revision, pod *corev1.Pod) Pod {
	view, counts := g.describe(pod), &g.view.Counts
	view.Hash, view.Stale = r.hash, r.stale
	if r.template != nil && r.stale == "" {
		view.Stale = imageEdit(pod, r.template)
		switch active := kube.IsActive(pod); {
		case view.Stale != "" && active:
			g.edited = append(g.edited, view)
		case view.Stale != "":
		case active:
			g.active = append(g.active, pod)
		default:
			g.inactive = append(g.inactive, pod)
		}
	}
	if view.Stale != "" {
		g.stale = append(g.stale, view)
	}
	switch {
	case view.Finished:
	case view.Stale != "", r.template == nil, !g.view.CarriesSpec:
		counts.Old++
	case view.Ready:
		counts.Updated, counts.Ready = counts.Updated+1, counts.Ready+1
	case !view.Terminating:
		counts.Updated++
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

func (ev *evaluation) addToReport(g *podGroup) {
	report, own := &ev.report, g.view.Counts
	total := report.Counts
	report.Counts = Counts{total.Wanted + own.Wanted, total.Updated + own.Updated, total.Ready + own.Ready, total.Old + own.Old}
	report.Deployments, report.StalePods = append(report.Deployments, g.view), append(report.StalePods, g.stale...)
}

// title names a plain workload with its kind.
func (g *podGroup) title() string { return strings.TrimSpace(g.view.Kind + " " + g.view.Name) }

func (g *podGroup) awaitedCount(replicas int32) string {
	switch counts := g.view.Counts; {
	case counts.Ready < counts.Wanted:
		return fmt.Sprintf("%d of %s ready in %s", counts.Ready, words.Count(counts.Wanted, "new pod"), g.title())
	case counts.Updated > replicas:
		return fmt.Sprintf("%s is scaling down from %d to %s", g.title(), counts.Updated, words.Count(replicas, "pod"))
	}
	return ""
}

// awaitedScaleDown covers old pods that are still to come.
func (g *podGroup) awaitedScaleDown(owned []*appsv1.ReplicaSet) string {
	for _, rs := range owned {
		if rs != g.replicaSet && ptr.Deref(rs.Spec.Replicas, 1) > 0 {
			return "old ReplicaSet " + rs.Name + " has not been scaled down"
		}
	}
	return ""
}

func whyNoReplicaSet(d *appsv1.Deployment) string {
	if d.Spec.Paused {
		return "is paused"
	}
	return "has no ReplicaSet for its template yet"
}

// nextCommand resumes a paused Deployment. Otherwise it points at the first new pod that is not ready, or else at what controls them.
func (g *podGroup) nextCommand() string {
	if g.deployment != nil && g.deployment.Spec.Paused {
		return g.kubectl("rollout resume deployment %s", g.view.Name)
	}
	if i := slices.IndexFunc(g.active, func(pod *corev1.Pod) bool { return !kube.IsReady(pod) }); i >= 0 {
		return g.kubectl("describe pod %s", g.active[i].Name)
	}
	return g.kubectl("describe %s %s", strings.ToLower(cmp.Or(g.view.Kind, kube.Deployment)), g.view.Name)
}
