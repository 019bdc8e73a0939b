package tracker_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

func withNewSpec(t *testing.T, s status.Snapshot, generation int64) status.Snapshot {
	return edited(t, edited(t, s, generation, "metadata", "generation"), "grpc", "spec", "transport")
}

func TestRecheck(t *testing.T) {
	autoscaled := func() status.Snapshot { return tracetest.AtRest(t, "1.17.1/hpa") }
	for name, c := range map[string]struct {
		change  func(status.Snapshot) status.Snapshot
		outcome tracker.Outcome
		reason  status.Reason
	}{
		"unchanged": {func(s status.Snapshot) status.Snapshot { return s }, tracker.Available, ""},
		"an outage": {func(status.Snapshot) status.Snapshot { return status.Snapshot{Outage: "down"} }, tracker.Available, ""},
		"scaled up": {func(s status.Snapshot) status.Snapshot {
			pod := s.Pods[0].DeepCopy()
			pod.Name, pod.UID, pod.Status = "added", "added", corev1.PodStatus{Phase: corev1.PodPending}
			s.Pods, s.Deployments[0].Spec.Replicas = append(s.Pods, pod), new(int32(3))
			return inState(t, s, "Creating", "")
		}, tracker.Available, ""},
		"replaced": {func(s status.Snapshot) status.Snapshot { return withNewSpec(t, s, 99) }, tracker.Superseded, status.SpecChanged},
		"deleted":  {func(status.Snapshot) status.Snapshot { return status.Snapshot{} }, tracker.Superseded, status.Deleted},
		"refused":  {func(s status.Snapshot) status.Snapshot { return inState(t, s, "Failed", "a hiccup") }, tracker.Failed, status.OperatorError},
		"a pod lost": {func(s status.Snapshot) status.Snapshot {
			s.Pods = s.Pods[:1]
			return s
		}, tracker.TimedOut, status.PodsNotReady},
	} {
		t.Run(name, func(t *testing.T) {
			good := autoscaled()
			s := newStory(t, tracker.Target{Applied: good.SeldonDeployment}, &good, tracker.Options{}).at(0, good)
			passed := s.ended(tracker.Available, "", 0)
			s.snapshot = c.change(autoscaled())
			s.last = s.tracker.Recheck(s.start.Add(time.Hour), s.snapshot)
			got := s.until(24 * time.Hour).last.Result
			if got.Outcome != c.outcome || got.Reason != c.reason || (got == passed) != (c.outcome == tracker.Available) {
				t.Errorf("got %s (%s): %s", got.Outcome, got.Reason, got.Message)
			}
		})
	}
}

func TestReopenedWaitCanPassAgain(t *testing.T) {
	good, short := healthy(t), healthy(t)
	short.Pods = short.Pods[:1]
	s := newStory(t, tracker.Target{}, nil, tracker.Options{}).at(0, good)
	s.last = s.tracker.Recheck(s.start.Add(time.Hour), short)
	s.snapshot = short
	s.at(61*time.Minute, good).ended(tracker.Available, "", 61*time.Minute)
}

func TestDashboardRemembersThatItWasSuperseded(t *testing.T) {
	good := healthy(t)
	other := withNewSpec(t, good, 2)
	s := newStory(t, tracker.Target{Manifest: good.SeldonDeployment}, nil, tracker.Options{Endless: true}).at(0, good)
	if s.at(time.Second, other).at(2*time.Second, inState(t, other, "Creating", "")).last.Outcome != tracker.Superseded {
		t.Errorf("got %s: %s", s.last.Outcome, s.last.Message)
	}
	if s.at(time.Minute, edited(t, good, int64(3), "metadata", "generation")).last.Outcome == tracker.Superseded {
		t.Errorf("the manifest was applied again, but: %s", s.last.Message)
	}
}

func TestStableForSurvivesAnOutageWithNoLapse(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*corev1.Pod)
		ends      time.Duration
	}{
		"nothing":     {func(*corev1.Pod) {}, 60 * time.Second},
		"a restart":   {func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].RestartCount++ }, 110 * time.Second},
		"another pod": {func(pod *corev1.Pod) { pod.Name, pod.UID = "other", "other" }, 110 * time.Second},
		"not ready": {func(pod *corev1.Pod) {
			for i, c := range pod.Status.Conditions {
				pod.Status.Conditions[i].LastTransitionTime = metav1.NewTime(c.LastTransitionTime.Add(time.Minute))
			}
		}, 110 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			after := healthy(t)
			c.meanwhile(after.Pods[0])
			newStory(t, tracker.Target{}, nil, tracker.Options{StableFor: time.Minute}).at(0, healthy(t)).
				at(10*time.Second, status.Snapshot{Outage: "down"}).at(50*time.Second, after).ended(tracker.Available, "", c.ends)
		})
	}
	newStory(t, tracker.Target{}, nil, tracker.Options{StableFor: time.Minute}).at(0, healthy(t)).
		at(10*time.Second, status.Snapshot{Outage: "down"}).ended(tracker.TimedOut, status.Unreachable, 15*time.Minute+10*time.Second)
}

func TestTimeoutsAskForAFreshRead(t *testing.T) {
	for want, o := range map[time.Duration]tracker.Options{time.Minute: {Timeout: time.Minute}, tracker.DefaultStallTimeout: {}} {
		s := newStory(t, tracker.Target{}, nil, o).at(0, inState(t, healthy(t), "Creating", ""))
		if got := s.last.Decides.Sub(s.start); got != want {
			t.Errorf("it decides after %s, want %s", got, want)
		}
	}
}
