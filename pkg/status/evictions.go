package status

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/words"
)

const maxEvictionsKept = 100

// An eviction is why a pod was ended by something other than its controller.
type eviction int

const (
	notEvicted eviction = iota
	// overOwnLimit and refusedByKubelet will happen to its replacement too.
	overOwnLimit
	refusedByKubelet
	// displaced is node pressure or preemption, which says nothing against the spec.
	displaced
)

var (
	ownLimit = regexp.MustCompile(
		`exceeds the total limit of containers|exceeded its local ephemeral storage limit|EmptyDir volume .* exceeds the limit`)
	kubeletRefusals = []string{
		"UnexpectedAdmissionError", "NodeAffinity", "TopologyAffinityError", "SMTAlignmentError", "SysctlForbidden", "AppArmor",
		"PodOSNotSupported",
	}
)

func evictionOf(pod *corev1.Pod) eviction {
	reason, disruption := pod.Status.Reason, kube.PodCondition(pod, corev1.DisruptionTarget)
	switch {
	case reason == "Evicted" && ownLimit.MatchString(pod.Status.Message):
		return overOwnLimit
	case reason == "Evicted", reason == "Preempting",
		disruption.Status == corev1.ConditionTrue && disruption.Reason == corev1.PodReasonPreemptionByScheduler:
		return displaced
	case strings.HasPrefix(reason, "OutOf"), slices.Contains(kubeletRefusals, reason),
		strings.HasPrefix(pod.Status.Message, "Pod was rejected") && reason != "NodeShutdown":
		return refusedByKubelet
	}
	return notEvicted
}

// podsEvicted is needed because each replacement counts as progress, so that the Deployment's deadline never passes.
func podsEvicted(g *podGroup) []Problem {
	if g.awaited == "" {
		return nil
	}
	recent := g.recentEvictions()
	if len(recent) == 0 {
		return nil
	}
	own := slices.DeleteFunc(slices.Clone(recent), func(pod *corev1.Pod) bool { return evictionOf(pod) == displaced })
	last := recent[len(recent)-1]
	if len(own) > 0 {
		last = own[len(own)-1]
	}
	p := g.describeEviction(last)
	if len(own) >= int(g.options.MaxRestarts) && g.job == nil { // a Job has its own limit
		p.Patience, p.Tries.Past = AtOnce, !slices.ContainsFunc(own, g.evictedInWait)
		p.Details = append(p.Details, "that has happened to "+words.Count(len(own), "pod"))
	}
	return []Problem{p}
}

func (g *podGroup) describeEviction(pod *corev1.Pod) Problem {
	why := cmp.Or(strings.TrimSpace(pod.Status.Message), kube.PodCondition(pod, corev1.DisruptionTarget).Message, pod.Status.Reason)
	p := Problem{Reason: PodsEvicted, Key: g.id, Patience: Never, Pod: pod.Name, Since: pod.CreationTimestamp.Time,
		Details: []string{why}, Next: g.kubectl("describe pod %s", pod.Name)}
	switch evictionOf(pod) {
	case overOwnLimit:
		p.Message, p.Next = "new pods are evicted for exceeding their own limits", "raise that limit, or write less to the pod's local disk"
	case refusedByKubelet:
		p.Message = "the kubelet refuses new pods (" + pod.Status.Reason + ")"
	default:
		p.Message = "a new pod was evicted to make room on its node"
	}
	return p
}

// recentEvictions leaves out pods that were evicted long before the newest one was created, since those stay listed for months.
func (g *podGroup) recentEvictions() []*corev1.Pod {
	var newest time.Time
	for _, pod := range slices.Concat(g.active, g.inactive) {
		if created := pod.CreationTimestamp.Time; created.After(newest) {
			newest = created
		}
	}
	return slices.DeleteFunc(slices.Clone(g.history.evictions[g.id]), func(pod *corev1.Pod) bool {
		return !g.evictedInWait(pod) && newest.Sub(pod.CreationTimestamp.Time) > longRun
	})
}

// rememberEvictions keeps the evicted pods, which some controllers delete at once. It returns those that it had not seen.
func (g *podGroup) rememberEvictions() (added []*corev1.Pod) {
	for _, pod := range g.inactive {
		known := g.history.evictions[g.id]
		if evictionOf(pod) != notEvicted && !slices.ContainsFunc(known, func(other *corev1.Pod) bool { return other.UID == pod.UID }) {
			known, added = append(known, pod), append(added, pod)
			g.history.evictions[g.id] = known[max(0, len(known)-max(maxEvictionsKept, int(g.options.MaxRestarts))):]
		}
	}
	return added
}

func (g *podGroup) evictedInWait(pod *corev1.Pod) bool {
	before := g.history.originPods[pod.UID]
	return before == nil || kube.IsActive(before)
}
