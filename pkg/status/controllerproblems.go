package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/kube"
)

// longestCreateBackOff is how long the ReplicaSet controller may wait before it tries a refused pod again.
const longestCreateBackOff = 1000 * time.Second

// refusal returns the condition that says why a ReplicaSet cannot create pods, or nil.
func refusal(rs *appsv1.ReplicaSet) *appsv1.ReplicaSetCondition {
	for i, c := range rs.Status.Conditions {
		if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == "FailedCreate" {
			return &rs.Status.Conditions[i]
		}
	}
	return nil
}

// refusedReplicaSet allows for the condition keeping its first message, and its time, through all later tries.
func refusedReplicaSet(g *podGroup) *Problem {
	c := refusal(g.replicaSet)
	if c == nil {
		return nil
	}
	// The cause may have been fixed before this wait, or be a ServiceAccount that is on its way.
	mayBeFixed := g.refusedAtOrigin() || strings.Contains(c.Message, "not found")
	return &Problem{
		Since: c.LastTransitionTime.Time, Details: []string{c.Message}, Next: g.kubectl("describe replicaset %s", g.replicaSet.Name),
		Tries: Tries{Needed: mayBeFixed, First: c.LastTransitionTime.Time, LongestGap: longestCreateBackOff},
	}
}

// refusedWorkload serves the kinds that create pods themselves, and report a refusal only in an event.
func refusedWorkload(g *podGroup) *Problem {
	refusals := g.events[g.snapshot.Workload.GetUID()].where(func(e *corev1.Event) bool {
		return e.Reason == "FailedCreate" &&
			!slices.ContainsFunc(g.active, func(pod *corev1.Pod) bool { return e.LastTimestamp.Before(&pod.CreationTimestamp) })
	})
	if len(refusals) == 0 {
		return nil
	}
	first, last := refusals.span()
	return &Problem{Since: first, Details: []string{refusals[len(refusals)-1].Message},
		Next: g.kubectl("describe %s %s", strings.ToLower(g.view.Kind), g.view.Name), Tries: Tries{Needed: true, First: first, Last: last}}
}

func podsForbidden(g *podGroup) []Problem {
	var refused *Problem
	switch {
	case g.awaited == "":
	case g.replicaSet != nil:
		refused = refusedReplicaSet(g)
	case g.lacksPods:
		refused = refusedWorkload(g)
	}
	if refused == nil {
		return nil
	}
	p := *refused
	p.Reason, p.Key, p.Patience, p.Message = PodsForbidden, g.id, OneDebounce, "new pods may not be created"
	if !strings.Contains(p.Details[0], "exceeded quota") {
		return []Problem{p}
	}
	p.Next = g.kubectl("describe resourcequota") + "; an update needs room for one more pod"
	switch room := g.quotaRoom(p.Details[0]); {
	case room == hasRoom:
		p.Patience, p.Message = Never, "new pods were refused, but the quota has room again"
		p.Next = "wait for the controller's next retry, which may be up to 17 minutes away"
	case g.snapshot.PodsMoving: // quota comes free as other rollouts finish
		p.Patience = Never
	case room == isFull:
		p.Tries = Tries{}
	case !g.canRead("ResourceQuota"):
		p.Patience = SixDebounces
	}
	return []Problem{p}
}

func (g *podGroup) refusedAtOrigin() bool {
	return slices.ContainsFunc(g.history.origin.ReplicaSets, func(old *appsv1.ReplicaSet) bool {
		return old.UID == g.replicaSet.UID && refusal(old) != nil
	})
}

func progressing(d *appsv1.Deployment) appsv1.DeploymentCondition {
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentProgressing {
			return c
		}
	}
	return appsv1.DeploymentCondition{}
}

func deadlineExceeded(g *podGroup) []Problem {
	if g.awaited == "" || g.deployment == nil {
		return nil
	}
	c := progressing(g.deployment)
	// The condition outlives a change of template for a moment, so it must name the current ReplicaSet.
	if c.Reason != string(ProgressDeadlineExceeded) || !strings.Contains(c.Message, `"`+g.replicaSet.Name+`"`) {
		return nil
	}
	p := Problem{Reason: ProgressDeadlineExceeded, Key: g.id, Patience: AtOnce, Since: c.LastUpdateTime.Time,
		Message: "no progress was made within the deadline", Details: []string{g.awaited}, Next: g.nextCommand()}
	if seconds := g.deployment.Spec.ProgressDeadlineSeconds; seconds != nil {
		p.Message += fmt.Sprintf(" of %ds", *seconds)
	}
	passedBefore := slices.ContainsFunc(g.history.origin.Deployments, func(old *appsv1.Deployment) bool {
		return old.UID == g.deployment.UID && progressing(old) == c
	})
	if passedBefore {
		p.Tries.Past = g.triesAgainAfter(p.Since)
		if g.specChanged {
			p.Patience = OneDebounce // this apply may fix it without a new template
		}
	}
	return []Problem{p}
}

// triesAgainAfter reports whether the pods have had a new try since a deadline passed, or were waiting for one as the wait began.
// The other rules then judge that try.
func (g *podGroup) triesAgainAfter(deadline time.Time) bool {
	return g.refusedAtOrigin() || slices.ContainsFunc(g.active, func(pod *corev1.Pod) bool {
		if pod.CreationTimestamp.After(deadline) ||
			kube.IsReady(pod) && kube.PodCondition(pod, corev1.PodReady).LastTransitionTime.After(deadline) {
			return true
		}
		if g.history.originEvents[pod.UID].last(func(e *corev1.Event) bool { return missingSource.MatchString(e.Message) }) != nil &&
			!kube.IsReady(pod) {
			return true
		}
		return slices.ContainsFunc(g.awaitedContainers(pod), func(c container) bool {
			return c.before != nil && c.before.hasFailed() || c.State.Running != nil && c.State.Running.StartedAt.After(deadline)
		})
	})
}
