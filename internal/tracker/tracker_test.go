package tracker_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

// A story drives a Tracker by hand, on a clock of its own.
type story struct {
	t        *testing.T
	tracker  *tracker.Tracker
	start    time.Time
	snapshot status.Snapshot
	last     tracker.Update
	told     []tracker.Transition
}

func newStory(t *testing.T, target tracker.Target, before *status.Snapshot, o tracker.Options) *story {
	start := time.Date(2026, 12, 25, 4, 0, 0, 0, time.UTC)
	return &story{t: t, tracker: tracker.New(target, before, start, o), start: start}
}

func (s *story) observe(now time.Time) {
	s.last = s.tracker.Observe(now, s.snapshot)
	s.told = append(s.told, s.last.Transitions...)
}

// until lets time pass, waking the Tracker when it asks.
func (s *story) until(elapsed time.Duration) *story {
	for !s.last.Wake.IsZero() && !s.last.Wake.After(s.start.Add(elapsed)) {
		s.observe(s.last.Wake)
	}
	return s
}

func (s *story) at(elapsed time.Duration, snapshot status.Snapshot) *story {
	s.until(elapsed).snapshot = snapshot
	s.observe(s.start.Add(elapsed))
	return s
}

func (s *story) ended(outcome tracker.Outcome, reason status.Reason, elapsed time.Duration) *tracker.Result {
	s.t.Helper()
	if r := s.until(24 * time.Hour).last.Result; r == nil || r.Outcome != outcome || r.Reason != reason || r.Elapsed != elapsed {
		s.t.Fatalf("got %s (%s) after %s: %s; want %s (%s) after %s", s.last.Outcome, s.last.Reason, s.last.Elapsed, s.last.Message, outcome, reason, elapsed)
	}
	return s.last.Result
}

func (s *story) count(kind tracker.TransitionKind) int {
	return len(slices.DeleteFunc(slices.Clone(s.told), func(t tracker.Transition) bool { return t.Kind != kind }))
}

func edited(t *testing.T, s status.Snapshot, value any, path ...string) status.Snapshot {
	s.SeldonDeployment = s.SeldonDeployment.DeepCopy()
	if err := unstructured.SetNestedField(s.SeldonDeployment.Object, value, path...); err != nil {
		t.Fatal(err)
	}
	return s
}

func inState(t *testing.T, s status.Snapshot, state, description string) status.Snapshot {
	return edited(t, edited(t, s, state, "status", "state"), description, "status", "description")
}

func healthy(t *testing.T) status.Snapshot { return tracetest.AtRest(t, "1.17.1/create") }

func TestFailedIsDebounced(t *testing.T) {
	good := healthy(t)
	failed := inState(t, good, "Failed", "a hiccup")
	s := newStory(t, tracker.Target{}, nil, tracker.Options{}).at(0, failed)
	if fails := s.last.Problems[0].Fails; fails != s.start.Add(20*time.Second) || s.last.Decides != fails {
		t.Errorf("it fails at %s, and decides at %s", fails, s.last.Decides)
	}
	r := s.at(19*time.Second, inState(t, good, "Creating", "")).at(21*time.Second, failed).at(40*time.Second, good).ended(tracker.Available, "", 40*time.Second)
	if want := (tracker.Flip{At: 21 * time.Second, Length: 19 * time.Second, Cause: "a hiccup"}); len(r.Flips) != 2 || r.Flips[1] != want {
		t.Errorf("flips = %+v", r.Flips)
	}
	newStory(t, tracker.Target{}, nil, tracker.Options{}).at(0, failed).ended(tracker.Failed, status.OperatorError, 20*time.Second)
	newStory(t, tracker.Target{}, nil, tracker.Options{Debounce: tracker.None}).at(0, failed).ended(tracker.Failed, status.OperatorError, 0)
}

func TestWriteConflictAndNoFailFastLeaveItToTheTimeouts(t *testing.T) {
	s := newStory(t, tracker.Target{}, nil, tracker.Options{}).at(0, inState(t, healthy(t), "Failed", "the object has been modified"))
	s.ended(tracker.TimedOut, status.OperatorNotReady, 15*time.Minute)
	if got := s.count(tracker.Heartbeat); got != 29 {
		t.Errorf("%d heartbeats in 15 minutes", got)
	}
	crashing := tracetest.AtRest(t, "1.17.1/crash-loop")
	r := newStory(t, tracker.Target{}, nil, tracker.Options{NoFailFast: true, Timeout: time.Minute}).at(0, crashing).ended(tracker.TimedOut, status.PodsNotReady, time.Minute)
	if r.Problem == nil || r.Problem.Reason != status.CrashLoop {
		t.Errorf("the cause is %+v", r.Problem)
	}
}

func TestOldFailureDoesNotCountAgainstASpecThatTheOperatorHasNotSeen(t *testing.T) {
	tr := tracetest.Load(t, "1.17.1/fix-after-failure")
	before, after := tr.Snapshot(tr.Header.AppliedAtLine-1), tr.Snapshot(tr.Header.AppliedAtLine)
	r := newStory(t, tracker.Target{Applied: after.SeldonDeployment}, &before, tracker.Options{}).at(0, after).ended(tracker.TimedOut, status.NotReconciled, 15*time.Minute)
	if len(r.Warnings) != 1 || r.Warnings[0].Reason != status.OperatorSilent {
		t.Errorf("warnings = %+v", r.Warnings)
	}
	// With no apply of its own, a wait cannot know that the refusal is about this spec.
	refused := tracetest.AtRest(t, "1.17.1/invalid-deployment")
	newStory(t, tracker.Target{}, nil, tracker.Options{}).at(0, refused).ended(tracker.Failed, status.OperatorError, 20*time.Second)
	newStory(t, tracker.Target{Applied: refused.SeldonDeployment}, &refused, tracker.Options{}).at(0, refused).ended(tracker.Failed, status.OperatorError, 0)
}

func TestNothingIsDecidedDuringAnOutage(t *testing.T) {
	down := func(s status.Snapshot) status.Snapshot {
		s.Outage = "down"
		return s
	}
	failed := inState(t, healthy(t), "Failed", "a hiccup")
	r := newStory(t, tracker.Target{}, nil, tracker.Options{}).at(0, failed).at(5*time.Second, down(failed)).at(65*time.Second, failed).
		ended(tracker.Failed, status.OperatorError, 80*time.Second)
	if r.Unreachable != time.Minute {
		t.Errorf("unreachable for %s", r.Unreachable)
	}
	newStory(t, tracker.Target{}, nil, tracker.Options{}).at(0, down(healthy(t))).ended(tracker.TimedOut, status.Unreachable, 15*time.Minute)
}

func TestStableForStartsAgainAfterARestartThatWasNotSeen(t *testing.T) {
	good, restarted := healthy(t), healthy(t)
	restarted.Pods[0].Status.ContainerStatuses[0].RestartCount++
	o := tracker.Options{StableFor: time.Hour}
	newStory(t, tracker.Target{}, nil, o).at(0, good).ended(tracker.Available, "", time.Hour)
	newStory(t, tracker.Target{}, nil, o).at(0, good).at(time.Minute, restarted).ended(tracker.Available, "", 61*time.Minute)
}

func TestStableTimeIsNoStall(t *testing.T) {
	good, blip := healthy(t), inState(t, healthy(t), "Creating", "")
	newStory(t, tracker.Target{}, nil, tracker.Options{StableFor: 20 * time.Minute}).
		at(0, blip).at(time.Second, good).at(18*time.Minute, blip).at(19*time.Minute, good).ended(tracker.Available, "", 39*time.Minute)
}

func TestWriteWithNoPreviousSpecCountsAsAChange(t *testing.T) {
	good := healthy(t)
	if r := newStory(t, tracker.Target{Applied: good.SeldonDeployment}, nil, tracker.Options{}).at(0, good).ended(tracker.Available, "", 0); !r.Changed {
		t.Error(r.Message)
	}
}

func TestDashboardEndsOnlyWhenStopped(t *testing.T) {
	s := newStory(t, tracker.Target{}, nil, tracker.Options{Endless: true}).at(0, healthy(t))
	if s.last.Outcome != tracker.Available || s.last.Result != nil || s.tracker.Stop(s.start, tracker.TimedOut).Result == nil {
		t.Errorf("%+v", s.last)
	}
}

func TestDashboardShowsADeletionForAMoment(t *testing.T) {
	s := newStory(t, tracker.Target{}, nil, tracker.Options{Endless: true}).at(0, healthy(t)).at(time.Second, status.Snapshot{})
	if s.last.Reason != status.Deleted || s.last.Gone || s.last.Wake.IsZero() {
		t.Fatalf("%+v", s.last)
	}
	if u := s.tracker.Observe(s.last.Wake, status.Snapshot{}); !u.Gone {
		t.Errorf("%+v", u)
	}
	if u := s.tracker.Observe(s.last.Wake, healthy(t)); u.Gone || u.Outcome != tracker.Available {
		t.Errorf("%+v", u)
	}
}

func TestOnlyNewStatesAreProgress(t *testing.T) {
	o := tracker.Options{NoFailFast: true, StallTimeout: 10 * time.Second}
	if r := tracetest.Load(t, "1.17.1/crash-loop").Run(t, o).Result; r.Outcome != tracker.TimedOut || !strings.HasPrefix(r.Message, "no progress") {
		t.Errorf("a crash loop gave %s: %s", r.Outcome, r.Message)
	}
	if r := tracetest.Load(t, "1.17.1/image").Run(t, tracker.Options{StallTimeout: 5 * time.Second}).Result; r.Outcome != tracker.Available || r.Elapsed < 10*time.Second {
		t.Errorf("a slow rollout gave %s after %s", r.Outcome, r.Elapsed)
	}
}

func TestOldValueHoldsUntilTheOperatorHasRunAndTheDebounceHasPassed(t *testing.T) {
	tr := tracetest.Load(t, "1.17.1/pinned-image-removed")
	before, after := tr.Snapshot(tr.Header.AppliedAtLine-1), tr.Snapshot(tr.Header.AppliedAtLine)
	target := tracker.Target{Applied: after.SeldonDeployment}
	newStory(t, target, &before, tracker.Options{}).at(0, after).ended(tracker.TimedOut, status.NotReconciled, 15*time.Minute)

	ran := edited(t, after, int64(7), "status", "replicas")
	r := newStory(t, target, &before, tracker.Options{}).at(0, after).at(time.Minute, ran).ended(tracker.Available, "", 80*time.Second)
	if len(r.Report.Notes) != 1 || !strings.Contains(r.Report.Notes[0], ".image unchanged") {
		t.Errorf("notes = %v", r.Report.Notes)
	}
}

func TestReplicaCountsDoNotSupersede(t *testing.T) {
	creating := inState(t, healthy(t), "Creating", "")
	next := func(value any, field string) status.Snapshot {
		return edited(t, edited(t, healthy(t), int64(2), "metadata", "generation"), value, "spec", field)
	}
	target := tracker.Target{Applied: creating.SeldonDeployment}
	newStory(t, target, nil, tracker.Options{}).at(0, creating).at(time.Second, next(int64(5), "replicas")).ended(tracker.Available, "", time.Second)
	newStory(t, target, nil, tracker.Options{}).at(0, creating).at(time.Second, next("grpc", "transport")).ended(tracker.Superseded, status.SpecChanged, time.Second)
	newStory(t, target, nil, tracker.Options{}).at(0, edited(t, healthy(t), "other", "metadata", "uid")).ended(tracker.Superseded, status.Deleted, 0)

	// A view from before the apply must not pass for its result.
	newStory(t, tracker.Target{Applied: next("grpc", "transport").SeldonDeployment}, nil, tracker.Options{Timeout: time.Minute}).at(0, healthy(t)).
		ended(tracker.TimedOut, status.NotApplied, time.Minute)
}

func TestWarningsCanBeFailures(t *testing.T) {
	for name, reason := range map[string]status.Reason{"scale-to-zero": status.ScaledToZero, "no-replicas": status.RewriteLoop, "service-renamed": status.Recreate} {
		if r := tracetest.Load(t, "1.17.1/"+name).Run(t, tracker.Options{FailOn: []status.Reason{reason}}).Result; r.Outcome != tracker.Failed || r.Reason != reason {
			t.Errorf("%s: %s (%s)", name, r.Outcome, r.Reason)
		}
	}
}

func TestOneLookGoesByTheClustersTimestamps(t *testing.T) {
	s := tracetest.AtRest(t, "1.17.1/image-missing")
	s.Pods[2].Status.ContainerStatuses[0].State.Waiting.Message = "manifest unknown"
	created := s.Pods[2].CreationTimestamp.Time
	for age, want := range map[time.Duration]tracker.Outcome{19 * time.Second: tracker.Progressing, 20 * time.Second: tracker.Failed} {
		if got := tracker.Now(tracker.Target{}, created.Add(age), s, tracker.Options{}).Result.Outcome; got != want {
			t.Errorf("after %s: %s, want %s", age, got, want)
		}
	}
}
