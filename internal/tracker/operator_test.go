package tracker_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/scene"
	"example.com/kubectl-seldon/test/tracetest"
)

const longAgo = -2 * time.Hour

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

func hasNote(r *tracker.Result, text string) bool {
	return slices.ContainsFunc(r.Report.Notes, func(note string) bool { return strings.Contains(note, text) })
}

// lateWaits begins a status -w and an unchanged apply, which must agree.
func lateWaits(t *testing.T, s status.Snapshot, o tracker.Options) []*story {
	unchangedApply := tracker.Target{Applied: s.SeldonDeployment}
	return []*story{newStory(t, tracker.Target{}, nil, o).at(0, s), newStory(t, unchangedApply, &s, o).at(0, s)}
}

// pinRemoved is a model whose spec no longer names an image, with the pods that had one. Stock has the operator's own image instead.
func pinRemoved(t *testing.T) (pinned, stock status.Snapshot) {
	const name = "1.17.1/pinned-image-removed"
	tr := tracetest.Load(t, name)
	return tr.Snapshot(tr.Header.AppliedAtLine), tracetest.AtRest(t, name)
}

// withPasses adds the event of so many passes of the operator.
func withPasses(s status.Snapshot, count int32, last time.Duration) status.Snapshot {
	s = withEvent(s, operator, "Updated", "", last, "90")
	s.Events[len(s.Events)-1].Count = count
	return s
}

func eventsForbidden(s status.Snapshot) status.Snapshot {
	s.Events, s.Unreadable = nil, []string{"Event"}
	return s
}

func TestLateWaitNeedsEvidenceThatTheOperatorHasSeenTheSpec(t *testing.T) {
	const (
		at = -5 * time.Second
		// The write is taken to be at the end of its second.
		debounced, expired = 16 * time.Second, time.Hour - 4*time.Second
	)
	fresh := func(spec, state time.Duration) (pinned, stock status.Snapshot) {
		pinned, stock = pinRemoved(t)
		return written(pinned, spec, state), written(stock, spec, state)
	}
	unseen := func() status.Snapshot {
		pinned, _ := fresh(at, longAgo)
		return pinned
	}
	_, stock := fresh(at, longAgo)
	old, _ := fresh(longAgo, 2*longAgo)
	serverAhead, _ := fresh(time.Hour, longAgo)
	runnerAhead, _ := fresh(at-21*time.Second, longAgo)
	runnerAhead.ClockOffset = -21 * time.Second
	laterStatus, _ := fresh(at, at+time.Second)
	sameSecond, _ := fresh(at, at)
	_, eventsDeleted := fresh(at, -time.Minute)
	rewritten, looping, serviceWritten := unseen(), unseen(), unseen()
	for version, s := range map[string]status.Snapshot{"101": rewritten, "99": looping} {
		s.Deployments[0].ManagedFields = []metav1.ManagedFieldsEntry{writer("manager", "ownerReferences", at)}
		s.Deployments[0].ResourceVersion = version
	}
	serviceWritten.Others[0].SetManagedFields([]metav1.ManagedFieldsEntry{writer("manager", "ownerReferences", at+time.Second)})
	relabelled := edited(t, unseen(), int64(1), "metadata", "generation")
	for name, c := range map[string]struct {
		snapshot status.Snapshot
		ends     time.Duration
	}{
		"no sign":                       {unseen(), expired},
		"no sign, over stock values":    {stock, expired},
		"no sign, long ago":             {old, 0},
		"a server whose clock is ahead": {serverAhead, time.Hour},
		"a runner whose clock is ahead": {runnerAhead, expired},
		"no managedFields":              {healthy(t), 0},
		"a later status":                {laterStatus, 0},
		"a later status, and no events": {eventsForbidden(laterStatus), 0},
		"a status in the same second":   {sameSecond, expired},
		"a write to the Deployment":     {rewritten, 0},
		"one just before the spec's":    {looping, expired},
		"a write to a Service":          {serviceWritten, 0},
		"a later pass":                  {withEvent(unseen(), operator, "Updated", "", at, "101"), 0},
		"an earlier pass":               {withEvent(unseen(), operator, "Updated", "", at, "99"), expired},
		"another controller's event":    {withEvent(unseen(), "policy", "Updated", "", 0, "101"), expired},
		"a write that is not shown yet": {withEvent(withEvent(unseen(), operator, "UpdateDeployment", "", 0, "101"), operator, "Updated", "", 0, "102"), expired},

		"rate-limited, over a value in doubt":   {withPasses(unseen(), 25, -time.Minute), expired},
		"rate-limited, over stock values":       {withPasses(stock, 25, -time.Minute), debounced},
		"rate-limited, with only one spec ever": {withPasses(relabelled, 25, -time.Minute), 0},
		"one event short of the limit":          {withPasses(stock, 24, -time.Minute), expired},
		"the limit has allowed another event":   {withPasses(stock, 25, -6*time.Minute), expired},
		"unreadable, over a value in doubt":     {eventsForbidden(unseen()), expired},
		"unreadable, over stock values":         {eventsForbidden(stock), debounced},
		"unreadable, with only one spec ever":   {eventsForbidden(relabelled), 0},
		"unreadable, long ago":                  {eventsForbidden(old), 0},
		"events that are not kept":              {eventsDeleted, debounced},
		"an operator whose clock is behind":     {withEvent(stock, operator, "Updated", "", at-2*time.Second, "101"), debounced},
		"events in an etcd of their own":        {withEvent(stock, operator, "Updated", "", at, "7"), debounced},
	} {
		t.Run(name, func(t *testing.T) {
			for _, s := range lateWaits(t, c.snapshot, tracker.Options{StallTimeout: tracker.None}) {
				if c.ends > 0 && (s.last.Reason != status.NotReconciled || s.last.Decides.Sub(s.start) != c.ends) {
					t.Errorf("it awaits %s, and decides at %s", s.last.Reason, s.last.Decides)
				}
				s.ended(tracker.Available, "", c.ends)
			}
		})
	}
}

func TestRetryWhileTheOperatorIsDownNamesTheWaiver(t *testing.T) {
	const waiver = "status.observedGeneration"
	pinned, _ := pinRemoved(t)
	down := withPasses(written(pinned, -time.Minute, -2*time.Minute), 9, -2*time.Minute)
	for _, s := range lateWaits(t, down, tracker.Options{}) {
		r := s.ended(tracker.TimedOut, status.NotReconciled, tracker.DefaultStallTimeout)
		if !strings.Contains(r.Message, "--ignore-field "+waiver) || len(r.Warnings) != 1 || r.Warnings[0].Reason != status.OperatorSilent {
			t.Errorf("%s, %v", r.Message, r.Warnings)
		}
	}
	for _, s := range lateWaits(t, down, tracker.Options{FailOn: []status.Reason{status.OperatorSilent}}) {
		s.ended(tracker.Failed, status.OperatorSilent, tracker.DefaultDebounce)
	}
	for _, s := range lateWaits(t, down, tracker.Options{Options: status.Options{IgnoreFields: []string{waiver}}}) {
		s.ended(tracker.Available, "", 0)
	}
	for _, s := range lateWaits(t, down, tracker.Options{}) {
		s.at(time.Minute, withEvent(down, operator, "Updated", "", time.Minute, "101")).ended(tracker.Available, "", time.Minute)
	}
	if u := tracker.Now(tracker.Target{}, storyTime(0).Time, down, tracker.Options{}); u.Outcome != tracker.Progressing {
		t.Errorf("one look: %s", u.Outcome)
	}
}

// The operator's queue of events may be far behind, so the event of a pass from before the wait can arrive during it.
func TestLateEventOfAnEarlierPassDoesNotEndTheSilence(t *testing.T) {
	const at = -16 * time.Second
	ignored := written(withNewSpec(t, healthy(t), 2), at, at)
	o := tracker.Options{Debounce: time.Second, FailOn: []status.Reason{status.OperatorSilent}}
	for _, dated := range []time.Duration{at - time.Second, at, at + time.Second} {
		late := withEvent(ignored, operator, "Updated", "", dated, "101")
		newStory(t, tracker.Target{}, nil, o).at(0, ignored).at(time.Second/2, late).ended(tracker.Failed, status.OperatorSilent, time.Second)
	}
	reacted := withEvent(ignored, operator, "Updated", "", 0, "101")
	newStory(t, tracker.Target{}, nil, o).at(0, ignored).at(time.Second/2, reacted).ended(tracker.TimedOut, status.NotReconciled, tracker.DefaultStallTimeout)
}

func TestLateEventOfAnEarlierPassProvesNoApply(t *testing.T) {
	tr := tracetest.Load(t, "1.17.1/pinned-image-removed")
	before := written(tr.Snapshot(tr.Header.AppliedAtLine-1), -time.Minute, -10*time.Second)
	after := written(tr.Snapshot(tr.Header.AppliedAtLine), 0, -10*time.Second)
	newStory(t, tracker.Target{Applied: after.SeldonDeployment}, &before, tracker.Options{}).
		at(0, withEvent(after, operator, "Updated", "", -10*time.Second, "101")).
		ended(tracker.TimedOut, status.NotReconciled, tracker.DefaultStallTimeout)
}

func TestRemovingAPinOfTheStockImageNeedsAnEventOnlyIfThereCanBeOne(t *testing.T) {
	_, stock := pinRemoved(t)
	for passes, want := range map[int32]tracker.Outcome{9: tracker.TimedOut, 25: tracker.Available} {
		after := withPasses(written(stock, 0, -time.Minute), passes, -time.Minute)
		before := withPasses(written(stock, -2*time.Minute, -time.Minute), passes, -time.Minute)
		before.SeldonDeployment.SetGeneration(1)
		scene.Container(before.SeldonDeployment)["image"] = stock.Deployments[0].Spec.Template.Spec.Containers[0].Image
		s := newStory(t, tracker.Target{Applied: after.SeldonDeployment}, &before, tracker.Options{}).at(0, after)
		if s.last.Result != nil || s.until(time.Hour).last.Outcome != want {
			t.Errorf("after %d passes: %s after %s: %s", passes, s.last.Outcome, s.last.Elapsed, s.last.Message)
		}
	}
}

func TestApplyWaitsWhileTheOperatorMayBeWritingTheSpecBefore(t *testing.T) {
	back := edited(t, written(healthy(t), 0, longAgo), int64(3), "metadata", "generation")
	target := tracker.Target{Applied: back.SeldonDeployment}
	between := withNewSpec(t, written(healthy(t), -time.Second, longAgo), 2)
	s := newStory(t, target, &between, tracker.Options{}).at(0, back).at(time.Second, withEvent(back, operator, "Updated", "", time.Second, "101"))
	s.at(5*time.Second, edited(t, back, int64(7), "status", "replicas")).ended(tracker.Available, "", 5*time.Second)

	seen := withNewSpec(t, written(healthy(t), -2*time.Second, -time.Second), 2)
	newStory(t, target, &seen, tracker.Options{}).at(0, back).ended(tracker.Available, "", 0)
}

func TestApplyMeasuresTheAgeOfTheSpecBeforeByTheServersClock(t *testing.T) {
	good := healthy(t)
	for _, skew := range []time.Duration{-time.Hour, 0, time.Hour} {
		back := edited(t, written(good, skew, 2*longAgo), int64(3), "metadata", "generation")
		between := withNewSpec(t, written(good, skew-5*time.Second, 2*longAgo), 2)
		newStory(t, tracker.Target{Applied: back.SeldonDeployment}, &between, tracker.Options{StallTimeout: tracker.None}).
			at(0, back).ended(tracker.Available, "", time.Hour-4*time.Second)
	}
}

func TestOnlyTheOperatorsEventIsAReaction(t *testing.T) {
	tr := tracetest.Load(t, "1.17.1/pinned-image-removed")
	before, after := tr.Snapshot(tr.Header.AppliedAtLine-1), tr.Snapshot(tr.Header.AppliedAtLine)
	begin := func() *story {
		return newStory(t, tracker.Target{Applied: after.SeldonDeployment}, &before, tracker.Options{})
	}
	begin().at(0, withEvent(after, "policy", "PolicyViolation", "", 0, "1")).ended(tracker.TimedOut, status.NotReconciled, 15*time.Minute)
	begin().at(0, withEvent(after, operator, "Updated", "", 0, "1")).ended(tracker.Available, "", 20*time.Second)
}

func TestFailedThatIsOlderThanTheSpecGetsSixDebounces(t *testing.T) {
	refused := tracetest.AtRest(t, "1.17.1/invalid-deployment")
	description, _, _ := unstructured.NestedString(refused.SeldonDeployment.Object, "status", "description")
	for ends, s := range map[time.Duration]status.Snapshot{
		0:                written(refused, -2*time.Second, -time.Second),
		20 * time.Second: withEvent(written(refused, 0, 0), operator, "InternalError", description, 0, "101"),
		2 * time.Minute:  withEvent(written(refused, 0, longAgo), operator, "InternalError", description, 0, "99"),
	} {
		newStory(t, tracker.Target{Applied: s.SeldonDeployment}, &s, tracker.Options{}).at(0, s).ended(tracker.Failed, status.OperatorError, ends)
	}
}

func TestOneShotStatusDebouncesTheOperatorsError(t *testing.T) {
	s := written(inState(t, healthy(t), "Failed", "a hiccup"), longAgo, 0)
	for age, want := range map[time.Duration]tracker.Outcome{19 * time.Second: tracker.Progressing, 20 * time.Second: tracker.Failed} {
		if got := tracker.Now(tracker.Target{}, storyTime(age).Time, s, tracker.Options{}).Result.Outcome; got != want {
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
	target := tracker.Target{Manifest: after.SeldonDeployment}
	r := newStory(t, target, nil, tracker.Options{}).at(0, before).at(time.Second, after).ended(tracker.Error, status.Forbidden, time.Second)
	if !strings.Contains(r.Next, "--ignore-field traffic") {
		t.Errorf("next = %q", r.Next)
	}
	newStory(t, target, nil, tracker.Options{}).at(0, written(after, 0, longAgo)).ended(tracker.Error, status.Forbidden, 0)
	newStory(t, target, nil, tracker.Options{}).at(0, written(after, -time.Second, 0)).ended(tracker.Available, "", 0)
	waived := tracker.Options{Options: status.Options{IgnoreFields: []string{"traffic"}}}
	newStory(t, target, nil, waived).at(0, before).at(time.Second, after).ended(tracker.Available, "", time.Second)
}

func TestFieldThatTheCRDDropsIsNamedAndNotAwaited(t *testing.T) {
	good := healthy(t)
	target := tracker.Target{Manifest: edited(t, good, "kafka", "spec", "serverType").SeldonDeployment}
	newStory(t, target, nil, tracker.Options{}).at(0, good).ended(tracker.TimedOut, status.NotApplied, 15*time.Minute)
	target.Dropped = &tracker.DroppedFields{Paths: []string{"spec.serverType"}}
	if r := newStory(t, target, nil, tracker.Options{}).at(0, good).ended(tracker.Available, "", 0); !hasNote(r, "spec.serverType") {
		t.Errorf("notes = %v", r.Report.Notes)
	}
}

func TestSupersededNamesTheManagerAndTheNewValue(t *testing.T) {
	creating := inState(t, healthy(t), "Creating", "")
	r := newStory(t, tracker.Target{Applied: creating.SeldonDeployment}, nil, tracker.Options{}).at(0, creating).
		at(time.Second, withNewSpec(t, written(creating, 0, 0), 2)).ended(tracker.Superseded, status.SpecChanged, time.Second)
	if r.Message != "superseded by helm's change to transport (now grpc)" || r.SupersededBy != "helm" || len(r.SupersededChanges) != 1 {
		t.Errorf("%+v", r)
	}
}
