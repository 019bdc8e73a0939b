package revision

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/kube"
)

// A Past is what is known of whether a revision has served.
type Past string

// The values of Past.
const (
	// Served is for a revision whose rollout has finished, or that has a ready pod.
	Served Past = "served"
	// Unfinished is for one whose rollout had not finished when it was replaced, or has not by now.
	Unfinished Past = "unfinished"
	Unknown    Past = "unknown"
)

// markPasts gives each of a predictor's revisions its Past. No object records that, so it goes by what a rolling
// update leaves behind: the older ReplicaSets are scaled to zero only once the new pods are ready.
func (m *model) markPasts(all []*revision) {
	for i, r := range all {
		switch {
		case r.ready > 0:
			r.past = Served
		case i == len(all)-1:
			r.past = m.pastUntil(notYet, r, all[:i])
		default:
			r.past = m.pastUntil(all[i+1].state.since(), r, all[:i])
		}
	}
}

// notYet is when the newest revision was replaced.
var notYet = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

func (m *model) pastUntil(replaced time.Time, r *revision, older []*revision) Past {
	firstReady, exact := m.live.Status.FirstReady()
	for _, one := range r.state { // an operator that was upgraded has written its conditions late
		firstReady = kube.Earlier(firstReady, one.availableSince)
	}
	if exact && firstReady.After(replaced) {
		return Unfinished
	}
	// The last use of each older ReplicaSet, which is the only one whose end is known.
	superseded := map[string]*member{}
	for _, earlier := range older {
		for _, one := range earlier.state {
			superseded[one.hash] = one
		}
	}
	for _, own := range r.state {
		delete(superseded, own.hash)
	}
	if len(superseded) == 0 {
		return pastOfFirst(r, firstReady, replaced)
	}
	past := Served
	for _, one := range superseded {
		if one.pods > 0 || one.scaled.After(replaced) {
			return Unfinished
		}
		if one.scaled.IsZero() {
			past = Unknown
		}
	}
	return past
}

// pastOfFirst is for a revision that had nothing to replace. It has served if something shows that the model was
// ready during its time.
func pastOfFirst(r *revision, firstReady, replaced time.Time) Past {
	signs := []time.Time{firstReady}
	for _, one := range r.state {
		signs = append(signs, one.availableSince)
	}
	if slices.ContainsFunc(signs, func(sign time.Time) bool { return !sign.Before(r.state.since()) && !sign.After(replaced) }) {
		return Served
	}
	return Unknown
}

// availableSince returns when a Deployment last became available, or zero if it is not available.
func availableSince(d *appsv1.Deployment) time.Time {
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentAvailable && c.Status == corev1.ConditionTrue {
			return c.LastTransitionTime.Time
		}
	}
	return time.Time{}
}
