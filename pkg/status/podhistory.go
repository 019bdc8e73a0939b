package status

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// A podHistory is what a single Snapshot cannot show: how the pods stood as the wait began, and what has come and gone since.
type podHistory struct {
	origin       Snapshot
	originPods   map[types.UID]*corev1.Pod
	originEvents map[types.UID]events

	pulls map[containerID]pullHistory
	// quotas has the names of all that have been seen, so that a deleted one is told from one that was never read.
	quotas sets.Set[string]
	// evictions and failures are by the id of a podGroup.
	evictions map[string][]*corev1.Pod
	failures  map[string]*Problem
}

type containerID struct {
	pod  types.UID
	name string
}

// A pullHistory shows a failed try without events: the status goes from ImagePullBackOff back to ErrImagePull.
type pullHistory struct{ backedOff, failedAgain bool }

func newPodHistory(origin Snapshot) *podHistory {
	h := &podHistory{
		origin: origin, originPods: map[types.UID]*corev1.Pod{}, originEvents: eventsByObject(origin.Events),
		pulls: map[containerID]pullHistory{}, quotas: sets.New[string](), evictions: map[string][]*corev1.Pod{},
		failures: map[string]*Problem{},
	}
	for _, pod := range origin.Pods {
		h.originPods[pod.UID] = pod
	}
	if origin.Workload != nil && origin.Workload.GetKind() == "Deployment" {
		d := &appsv1.Deployment{}
		if sdep.Convert(origin.Workload.Object, d) == nil { // one that cannot be read is reported by Evaluate
			h.origin.Deployments = []*appsv1.Deployment{d}
		}
	}
	return h
}

func (h *podHistory) containerAtOrigin(pod *corev1.Pod, name string) *container {
	old := h.originPods[pod.UID]
	if old == nil {
		return nil
	}
	for _, c := range containersOf(old, h.originEvents[pod.UID]) {
		if c.Name == name {
			return &c
		}
	}
	return nil
}

func (h *podHistory) observe(s *Snapshot) {
	for _, quota := range s.Quotas {
		h.quotas.Insert(quota.Name)
	}
	pulls := map[containerID]pullHistory{}
	for _, pod := range s.Pods {
		if h.originPods[pod.UID] != nil && !kube.IsReady(pod) {
			maps.Copy(pulls, h.pullsOf(pod, s.Events))
		}
	}
	h.pulls = pulls
}

func (h *podHistory) pullsOf(pod *corev1.Pod, all events) map[containerID]pullHistory {
	pulls := map[containerID]pullHistory{}
	for _, c := range containersOf(pod, nil) {
		id := containerID{pod.UID, c.Name}
		pull := h.pulls[id]
		switch c.waiting().Reason {
		case "ImagePullBackOff":
			// The status lags one try behind the events, so the next ErrImagePull may be of a try that they have shown already.
			last := eventsByObject(all)[pod.UID].of(c.Name).last(isAboutPull)
			pull.backedOff = pull.backedOff || last == nil || !isFailedPull(last)
		case "ErrImagePull":
			pull.failedAgain = pull.backedOff
		}
		pulls[id] = pull
	}
	return pulls
}

// rememberFailure keeps the pods' worst problem until one of them is ready, in case an autoscaler takes them away.
func (g *podGroup) rememberFailure(evicted []*corev1.Pod) {
	if slices.ContainsFunc(g.active, kube.IsReady) {
		delete(g.history.failures, g.id)
		return
	}
	for _, p := range podProblems(g) {
		if g.blamesSpec(p) {
			g.history.failures[g.id] = &p
			return
		}
	}
	for _, pod := range evicted {
		if evictionOf(pod) != displaced && g.evictedInWait(pod) {
			p := g.describeEviction(pod)
			p.Key = g.id + "/" + crashKey
			g.history.failures[g.id] = &p
		}
	}
	// A container that has got past a failed pull or a missing Secret has nothing against it. A crash is not undone by a new pod.
	if last := g.history.failures[g.id]; last != nil && len(g.active) > 0 && last.Key != g.id+"/"+crashKey {
		delete(g.history.failures, g.id)
	}
}

// blamesSpec tells a pod's problem that needs a fix from one of the network or the node, which passes.
func (g *podGroup) blamesSpec(p Problem) bool {
	switch {
	case p.Key == g.id+"/"+crashKey, p.Key == g.id+"/"+mountKey:
		return true
	case p.Reason == ImagePull && !g.canRead("Event"): // only a missing or denied image then ends a wait
		return p.Patience != Never
	}
	return p.Patience == AtOnce || p.Patience == OneDebounce
}

// scaledAway returns the problem that the pods had as an autoscaler took the last of them away, or nil.
func (g *podGroup) scaledAway() *Problem {
	if g.deployment == nil || g.deployment.Spec.Replicas == nil || *g.deployment.Spec.Replicas > 0 {
		return nil
	}
	return g.history.failures[g.id]
}
