package wait_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
	"example.com/kubectl-seldon/test/tracetest"
)

const longAgo = -time.Hour

func storyTime(offset time.Duration) metav1.Time {
	return metav1.NewTime(time.Date(2026, 12, 25, 4, 0, 0, 0, time.UTC).Add(offset))
}

func writer(manager, field string, at time.Duration) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{Manager: manager, Time: new(storyTime(at)), FieldsV1: metav1.NewFieldsV1(`{"f:` + field + `":{}}`)}
}

// written says when, from the start of the story, the spec and the status were last written. It drops the recorded events.
func written(s status.Snapshot, spec, state time.Duration) status.Snapshot {
	s.SeldonDeployment, s.Events = s.SeldonDeployment.DeepCopy(), nil
	s.SeldonDeployment.SetResourceVersion("100")
	s.SeldonDeployment.SetManagedFields([]metav1.ManagedFieldsEntry{writer("helm", "spec", spec), writer("manager", "status", state)})
	return s
}

func withEvent(s status.Snapshot, component, reason, message string, at time.Duration, version string) status.Snapshot {
	s.Events = append(slices.Clip(s.Events), &corev1.Event{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}, Count: 1,
		Source: corev1.EventSource{Component: component}, Reason: reason, Message: message, LastTimestamp: storyTime(at),
		InvolvedObject: corev1.ObjectReference{UID: s.SeldonDeployment.GetUID()}})
	return s
}

const operator = "seldon-controller-manager"

func hasNote(r *wait.Result, text string) bool {
	return slices.ContainsFunc(r.Report.Notes, func(note string) bool { return strings.Contains(note, text) })
}

func TestLateWaitNeedsEvidenceThatTheOperatorHasSeenTheSpec(t *testing.T) {
	const at = -5 * time.Second
	unseen := func() status.Snapshot { return written(healthy(t), at, longAgo) }
	rewritten := unseen()
	rewritten.Deployments[0].ManagedFields = []metav1.ManagedFieldsEntry{writer("manager", "ownerReferences", at)}
	rewritten.Deployments[0].ResourceVersion = "101"
	serviceWritten := unseen()
	serviceWritten.Others[0].SetManagedFields([]metav1.ManagedFieldsEntry{writer("manager", "ownerReferences", at+time.Second)})
	runnerAhead := written(healthy(t), at-21*time.Second, longAgo)
	runnerAhead.ClockOffset = -21 * time.Second
	looping := unseen()
	looping.Deployments[0].ManagedFields, looping.Deployments[0].ResourceVersion = rewritten.Deployments[0].ManagedFields, "99"
	for name, c := range map[string]struct {
		snapshot status.Snapshot
		ends     time.Duration
		trusted  bool
	}{
		"no evidence":                   {unseen(), 16 * time.Second, true},
		"no evidence, long ago":         {written(healthy(t), longAgo, 2*longAgo), 0, true},
		"a server whose clock is ahead": {written(healthy(t), time.Hour, longAgo), 20 * time.Second, true},
		"a runner whose clock is ahead": {runnerAhead, 16 * time.Second, true},
		"no managedFields":              {healthy(t), 0, false},
		"a later status":                {written(healthy(t), at, at+time.Second), 0, false},
		"a status in the same second":   {written(healthy(t), at, at), 16 * time.Second, true},
		"a write to the Deployment":     {rewritten, 0, false},
		"one just before the spec's":    {looping, 16 * time.Second, true},
		"a write to a Service":          {serviceWritten, 0, false},
		"a later pass":                  {withEvent(unseen(), operator, "Updated", "", at, "101"), 0, false},
		"an earlier pass":               {withEvent(unseen(), operator, "Updated", "", at, "99"), 16 * time.Second, true},
		"another controller's event":    {withEvent(unseen(), "policy", "Updated", "", 0, "101"), 16 * time.Second, true},
		"a write that is not shown yet": {withEvent(withEvent(unseen(), operator, "UpdateDeployment", "", 0, "101"), operator, "Updated", "", 0, "102"), 16 * time.Second, true},
	} {
		t.Run(name, func(t *testing.T) {
			unchangedApply := wait.Target{Applied: c.snapshot.SeldonDeployment}
			for _, s := range []*story{newStory(t, wait.Target{}, nil, wait.Options{}), newStory(t, unchangedApply, &c.snapshot, wait.Options{})} {
				s.at(0, c.snapshot)
				if c.ends > 0 && (s.last.Reason != status.NotReconciled || s.last.Decides.Sub(s.start) != c.ends) {
					t.Errorf("it awaits %s, and decides at %s", s.last.Reason, s.last.Decides)
				}
				if r := s.ended(wait.Available, "", c.ends); hasNote(r, "taken on trust") != c.trusted {
					t.Errorf("notes = %v", r.Report.Notes)
				}
			}
		})
	}
}

func TestApplyWaitsWhileTheOperatorMayBeWritingTheSpecBefore(t *testing.T) {
	back := edited(t, written(healthy(t), 0, longAgo), int64(3), "metadata", "generation")
	target := wait.Target{Applied: back.SeldonDeployment}
	between := withNewSpec(t, written(healthy(t), -time.Second, longAgo), 2)
	s := newStory(t, target, &between, wait.Options{}).at(0, back).at(time.Second, withEvent(back, operator, "Updated", "", time.Second, "101"))
	s.at(5*time.Second, edited(t, back, int64(7), "status", "replicas")).ended(wait.Available, "", 5*time.Second)

	seen := withNewSpec(t, written(healthy(t), -2*time.Second, -time.Second), 2)
	newStory(t, target, &seen, wait.Options{}).at(0, back).ended(wait.Available, "", 0)
}

func TestApplyMeasuresTheAgeOfTheSpecBeforeByTheServersClock(t *testing.T) {
	good := healthy(t)
	for _, skew := range []time.Duration{-time.Hour, 0, time.Hour} {
		back := edited(t, written(good, skew, 2*longAgo), int64(3), "metadata", "generation")
		between := withNewSpec(t, written(good, skew-5*time.Second, 2*longAgo), 2)
		newStory(t, wait.Target{Applied: back.SeldonDeployment}, &between, wait.Options{}).at(0, back).ended(wait.Available, "", 16*time.Second)
	}
}

func TestOnlyTheOperatorsEventIsAReaction(t *testing.T) {
	tr := tracetest.Load(t, "1.17.1/pinned-image-removed")
	before, after := tr.Snapshot(tr.Header.AppliedAtLine-1), tr.Snapshot(tr.Header.AppliedAtLine)
	begin := func() *story {
		return newStory(t, wait.Target{Applied: after.SeldonDeployment}, &before, wait.Options{})
	}
	begin().at(0, withEvent(after, "policy", "PolicyViolation", "", 0, "1")).ended(wait.TimedOut, status.NotReconciled, 15*time.Minute)
	begin().at(0, withEvent(after, operator, "Updated", "", 0, "1")).ended(wait.Available, "", 20*time.Second)
}

func TestFailedThatIsOlderThanTheSpecGetsSixDebounces(t *testing.T) {
	refused := tracetest.AtRest(t, "1.17.1/invalid-deployment")
	description, _, _ := unstructured.NestedString(refused.SeldonDeployment.Object, "status", "description")
	for ends, s := range map[time.Duration]status.Snapshot{
		0:                written(refused, -2*time.Second, -time.Second),
		20 * time.Second: withEvent(written(refused, 0, 0), operator, "InternalError", description, 0, "101"),
		2 * time.Minute:  withEvent(written(refused, 0, longAgo), operator, "InternalError", description, 0, "99"),
	} {
		newStory(t, wait.Target{Applied: s.SeldonDeployment}, &s, wait.Options{}).at(0, s).ended(wait.Failed, status.OperatorError, ends)
	}
}

func TestOneShotStatusDebouncesTheOperatorsError(t *testing.T) {
	s := written(inState(t, healthy(t), "Failed", "a hiccup"), longAgo, 0)
	for age, want := range map[time.Duration]wait.Outcome{19 * time.Second: wait.Progressing, 20 * time.Second: wait.Failed} {
		if got := wait.Now(wait.Target{}, storyTime(age).Time, s, wait.Options{}).Result.Outcome; got != want {
			t.Errorf("after %s: %s, want %s", age, got, want)
		}
	}
}

func TestManifestWaitRefusesATrafficShiftThatItMayNotRead(t *testing.T) {
	tr := tracetest.Load(t, "1.19-istio/traffic-only")
	blind := func(line int) status.Snapshot {
		s := tr.Snapshot(line)
		s.Others = slices.DeleteFunc(s.Others, func(o *unstructured.Unstructured) bool { return o.GetKind() == "VirtualService" })
		s.Unreadable = []string{"VirtualService"}
		return s
	}
	before, after := blind(tr.Header.AppliedAtLine-1), blind(tr.Header.AppliedAtLine)
	target := wait.Target{Manifest: after.SeldonDeployment}
	r := newStory(t, target, nil, wait.Options{}).at(0, before).at(time.Second, after).ended(wait.Error, status.Forbidden, time.Second)
	if !strings.Contains(r.Next, "--ignore-field traffic") {
		t.Errorf("next = %q", r.Next)
	}
	newStory(t, target, nil, wait.Options{}).at(0, written(after, 0, longAgo)).ended(wait.Error, status.Forbidden, 0)
	newStory(t, target, nil, wait.Options{}).at(0, written(after, -time.Second, 0)).ended(wait.Available, "", 0)
	waived := wait.Options{Options: status.Options{IgnoreFields: []string{"traffic"}}}
	newStory(t, target, nil, waived).at(0, before).at(time.Second, after).ended(wait.Available, "", time.Second)
}

func TestFieldThatTheCRDDropsIsNamedAndNotAwaited(t *testing.T) {
	good := healthy(t)
	target := wait.Target{Manifest: edited(t, good, "kafka", "spec", "serverType").SeldonDeployment}
	newStory(t, target, nil, wait.Options{}).at(0, good).ended(wait.TimedOut, status.NotApplied, 15*time.Minute)
	target.Dropped = &wait.DroppedFields{Paths: []string{"spec.serverType"}}
	if r := newStory(t, target, nil, wait.Options{}).at(0, good).ended(wait.Available, "", 0); !hasNote(r, "spec.serverType") {
		t.Errorf("notes = %v", r.Report.Notes)
	}
}

func TestSupersededNamesTheManagerAndTheNewValue(t *testing.T) {
	creating := inState(t, healthy(t), "Creating", "")
	r := newStory(t, wait.Target{Applied: creating.SeldonDeployment}, nil, wait.Options{}).at(0, creating).
		at(time.Second, withNewSpec(t, written(creating, 0, 0), 2)).ended(wait.Superseded, status.SpecChanged, time.Second)
	if r.Message != "superseded by helm's change to transport (now grpc)" || r.SupersededBy != "helm" || len(r.SupersededChanges) != 1 {
		t.Errorf("%+v", r)
	}
}
