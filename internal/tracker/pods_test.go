package tracker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

func TestRealFailuresAreFoundSoonAndNamed(t *testing.T) {
	for name, c := range map[string]struct {
		within time.Duration
		says   string
	}{
		"image-missing":    {45 * time.Second, "not found"},
		"secret-missing":   {45 * time.Second, "model-credentials"},
		"crash-loop":       {60 * time.Second, "exited 1"},
		"exits-zero":       {60 * time.Second, "exited 0"},
		"evicted-again":    {60 * time.Second, "ephemeral"},
		"model-missing":    {70 * time.Second, "modelUri"},
		"memory-typo":      {70 * time.Second, "did you mean 512Mi?"},
		"no-command":       {70 * time.Second, "no such file"},
		"out-of-memory":    {90 * time.Second, "limit of 64Mi"},
		"post-start-fails": {90 * time.Second, "PostStart"},
		"volume-missing":   {135 * time.Second, "thresholds"},
		"liveness-kills":   {260 * time.Second, "startupProbe"},
	} {
		r := tracetest.Load(t, "real-node/"+name).Run(t, tracker.Options{}).Result
		if r.Outcome != tracker.Failed || r.Elapsed > c.within {
			t.Errorf("%s: %s after %s", name, r.Outcome, r.Elapsed)
			continue
		}
		text := fmt.Sprint(r.Message, r.Problem.Details, r.Problem.Events, r.Next)
		if !strings.Contains(text, c.says) || strings.Contains(text, "statuscode: 503") {
			t.Errorf("%s: %s", name, text)
		}
		t.Logf("%s after %s: %s", name, r.Elapsed, text)
	}
}

// lateWait plays a trace to a wait that begins after this line.
func lateWait(t *testing.T, name string, line int, o tracker.Options, change func(*status.Snapshot)) *story {
	tr := tracetest.Load(t, name)
	start := tr.Lines[line-2].Time
	s := &story{t: t, tracker: tracker.New(tracker.Target{}, nil, start, o), start: start}
	for _, l := range tr.Lines[line-2:] {
		snapshot := tr.Snapshot(l.Number)
		if change != nil {
			change(&snapshot)
		}
		if s.at(l.Time.Sub(start), snapshot).last.Result != nil {
			break
		}
	}
	return s
}

func withoutEvents(s *status.Snapshot) { s.Events, s.Unreadable = nil, []string{"Event"} }

func TestBackOffFromBeforeTheWaitNeedsAnotherTry(t *testing.T) {
	for _, c := range []struct {
		trace    string
		line     int
		change   func(*status.Snapshot)
		reason   status.Reason
		from, to time.Duration
		says     string
	}{
		{"crash-loop", 144, nil, status.CrashLoop, 39 * time.Second, 42 * time.Second, "the next retry is due in about 3"},
		{"model-missing", 112, nil, status.ModelDownload, 39 * time.Second, 41 * time.Second, "the next retry is due in about 2"},
		{"out-of-memory", 151, nil, status.OutOfMemory, 46 * time.Second, 47 * time.Second, "a retry is under way"},
		{"image-missing", 125, nil, status.ImagePull, 30 * time.Second, 31 * time.Second, "before the wait began"},
		{"secret-missing", 121, nil, status.ContainerConfig, 24 * time.Second, 26 * time.Second, "if this lasts 20s"},
		{"secret-missing", 121, withoutEvents, status.ContainerConfig, 35 * time.Second, 35 * time.Second, "if this lasts 20s"},
		{"evicted-again", 190, nil, status.PodsEvicted, 12 * time.Second, 13 * time.Second, "before the wait began"},
	} {
		s := lateWait(t, "real-node/"+c.trace, c.line, tracker.Options{}, c.change)
		if u := s.last; u.Reason != c.reason || u.Elapsed < c.from || u.Elapsed > c.to || !strings.Contains(fmt.Sprint(s.told), c.says) {
			t.Errorf("%s: %s (%s) after %s\n%v", c.trace, u.Outcome, u.Reason, u.Elapsed, s.told)
		}
	}
}

func TestWithoutEventsASlowPullPassesAndAMissingImageFails(t *testing.T) {
	if u := lateWait(t, "real-node/slow-pull-retried", 78, tracker.Options{}, withoutEvents).last; u.Outcome != tracker.Available {
		t.Errorf("a slow pull: %s: %s", u.Outcome, u.Message)
	}
	for _, line := range []int{76, 111} { // before the first failure, and in the back-off after it
		if u := lateWait(t, "real-node/image-missing", line, tracker.Options{}, withoutEvents).until(time.Hour).last; u.Reason != status.ImagePull || u.Elapsed < 2*time.Minute {
			t.Errorf("a missing image, from line %d: %s after %s", line, u.Reason, u.Elapsed)
		}
	}
}

func TestNoDebounceDoesNotFailAPullUnderWay(t *testing.T) {
	if u := lateWait(t, "real-node/slow-pull-retried", 112, tracker.Options{Debounce: tracker.None}, nil).last; u.Outcome != tracker.Available {
		t.Errorf("%s: %s", u.Outcome, u.Message)
	}
}

func TestOneLookAtAFailureIsSteady(t *testing.T) {
	for _, name := range []string{"1.17.1/crash-loop", "1.17.1/model-missing", "real-node/crash-loop", "real-node/out-of-memory", "real-node/no-command",
		"real-node/post-start-fails", "real-node/model-missing", "real-node/liveness-kills", "real-node/evicted-again", "real-node/secret-missing", "real-node/volume-missing"} {
		tr := tracetest.Load(t, name)
		run := tr.Run(t, tracker.Options{})
		for _, l := range tr.Lines[run.Line-2 : min(len(tr.Lines), run.Line+60)] {
			if l.Time.Before(run.Updates[len(run.Updates)-1].Time) {
				continue
			}
			if u := tracker.Now(tracker.Target{}, l.Time, tr.Snapshot(l.Number), tracker.Options{}); u.Outcome != tracker.Failed || u.Reason != run.Result.Reason {
				t.Errorf("%s, line %d: %s (%s)", name, l.Number, u.Outcome, u.Reason)
			}
		}
	}
}

func TestDashboardAgreesWithOneLookOnAFailureFromBeforeIt(t *testing.T) {
	for _, name := range []string{"1.17.1/crash-loop", "real-node/crash-loop", "real-node/out-of-memory", "real-node/model-missing", "real-node/secret-missing"} {
		tr := tracetest.Load(t, name)
		run := tr.Run(t, tracker.Options{})
		lines := tr.Lines[run.Line-2 : min(len(tr.Lines), run.Line+60)]
		dashboard := tracker.New(tracker.Target{}, nil, lines[0].Time, tracker.Options{Endless: true})
		failures := 0
		for _, l := range lines {
			s := tr.Snapshot(l.Number)
			got, want := dashboard.Observe(l.Time, s), tracker.Now(tracker.Target{}, l.Time, s, tracker.Options{})
			if got.Outcome != want.Outcome || got.Reason != want.Reason {
				t.Errorf("%s, line %d: %s (%s), and one look gives %s (%s)", name, l.Number, got.Outcome, got.Reason, want.Outcome, want.Reason)
			}
			if got.Outcome == tracker.Failed {
				failures++
			}
		}
		if failures == 0 {
			t.Errorf("%s: it never failed", name)
		}
	}
}

func TestDashboardSeesACrashLoopEndWithNoChange(t *testing.T) {
	s := newStory(t, tracker.Target{}, nil, tracker.Options{Endless: true})
	if s.at(0, restarted(healthy(t), 5, time.Second, s.start, false)).last.Outcome != tracker.Failed {
		t.Errorf("in the loop: %s", s.last.Outcome)
	}
	if s.until(time.Minute).last.Outcome != tracker.Progressing {
		t.Errorf("after a long run: %s", s.last.Outcome)
	}
}

func TestOneLookAtARetryThatIsSucceeding(t *testing.T) {
	for name, line := range map[string]int{"slow-pull-retried": 112, "out-of-memory": 151} {
		tr := tracetest.Load(t, "real-node/"+name)
		if u := tracker.Now(tracker.Target{}, tr.Lines[line-2].Time.Add(140*time.Second), tr.Snapshot(line), tracker.Options{}); u.Outcome != tracker.Progressing {
			t.Errorf("%s: %s: %s", name, u.Outcome, u.Message)
		}
	}
}

// restarted gives the first pod's model a count of restarts, the last after a run of this length.
func restarted(s status.Snapshot, count int32, ran time.Duration, ended time.Time, ready bool) status.Snapshot {
	s.Pods = slices.Clone(s.Pods)
	s.Pods[0] = s.Pods[0].DeepCopy()
	c := &s.Pods[0].Status.ContainerStatuses[0]
	c.RestartCount, c.Ready, c.State.Running = count, ready, &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(ended)}
	c.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, StartedAt: metav1.NewTime(ended.Add(-ran)), FinishedAt: metav1.NewTime(ended)}
	if !ready {
		s.Pods[0].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(ended)}}
	}
	return s
}

func TestRestartsFromLongBeforeTheWaitDoNotCount(t *testing.T) {
	const day = 24 * time.Hour
	s := newStory(t, tracker.Target{}, nil, tracker.Options{StableFor: time.Minute})
	good := healthy(t)
	s.at(0, restarted(good, 9, day, s.start.Add(-day), true)).at(time.Second, restarted(good, 10, day, s.start, false))
	if r := s.at(time.Minute, restarted(good, 10, day, s.start, true)).ended(tracker.Available, "", 2*time.Minute); len(r.Warnings) > 0 {
		t.Errorf("warnings = %v", r.Warnings)
	}
	if u := tracker.Now(tracker.Target{}, s.start, restarted(good, 10, day, s.start, false), tracker.Options{}); u.Outcome != tracker.Progressing {
		t.Errorf("one look: %s", u.Outcome)
	}
}

func TestRestartingWarning(t *testing.T) {
	now := time.Date(2026, 12, 25, 4, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		count    int32
		ran, ago time.Duration
		warns    bool
	}{
		{4, time.Minute, time.Minute, true},
		{1, time.Minute, time.Minute, false},
		{4, time.Hour, time.Minute, false},
		{4, time.Minute, time.Hour, false},
	} {
		u := tracker.Now(tracker.Target{}, now, restarted(healthy(t), c.count, c.ran, now.Add(-c.ago), true), tracker.Options{})
		if warns := len(u.Warnings) == 1 && u.Warnings[0].Reason == status.Restarting; u.Outcome != tracker.Available || warns != c.warns {
			t.Errorf("%+v: %s, %v", c, u.Outcome, u.Warnings)
		}
	}
}

func TestDeadlineFromBeforeTheWaitLeavesItToTheNextTry(t *testing.T) {
	passed := func(s *status.Snapshot) {
		if s.Deployments[0].Status.ReadyReplicas == 0 {
			c := &s.Deployments[0].Status.Conditions
			*c = append((*c)[:0:0], deadlineCondition(s.ReplicaSets[0].Name))
		}
	}
	if u := lateWait(t, "real-node/credentials-mended", 52, tracker.Options{}, passed).last; u.Outcome != tracker.Available {
		t.Errorf("%s: %s", u.Outcome, u.Message)
	}
}

func deadlineCondition(replicaSet string) appsv1.DeploymentCondition {
	return appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Reason: "ProgressDeadlineExceeded", Message: fmt.Sprintf("ReplicaSet %q has timed out", replicaSet)}
}

func TestRefusalFromBeforeTheWaitGetsTheControllersBackOff(t *testing.T) {
	s := newStory(t, tracker.Target{}, nil, tracker.Options{})
	refused := healthy(t)
	refused.Pods = nil
	refused.ReplicaSets[0].Status.Conditions = []appsv1.ReplicaSetCondition{{Type: "ReplicaFailure", Status: "True", Reason: "FailedCreate",
		Message: "violates PodSecurity", LastTransitionTime: metav1.NewTime(s.start.Add(-time.Minute))}}
	s.at(0, refused).ended(tracker.Failed, status.PodsForbidden, 3*time.Minute)
}

func TestProgressSaysWhatASlowPodIsDoing(t *testing.T) {
	for name, says := range map[string]string{
		"real-node/slow-pull":         ": pulling image registry.example/classifier:",
		"real-node/slow-pull-retried": ": pulling image registry.example/classifier:",
		"real-node/big-download":      ": downloading gs://",
		"real-node/slow-start":        ": started, waiting for the readiness probe of classifier",
		"real-node/crash-loop":        ": waiting to restart classifier",
		"1.17.1/unschedulable":        ": waiting for a node",
	} {
		all := tracetest.Load(t, name).Run(t, tracker.Options{}).Transitions()
		if !slices.ContainsFunc(all, func(t tracker.Transition) bool {
			return t.Kind == tracker.Progressed && strings.Contains(t.Message, says)
		}) {
			t.Errorf("%s: %v", name, all)
		}
	}
}

func TestPodsSaySinceWhenAndForWhichModel(t *testing.T) {
	uris, activities := map[string]bool{}, map[string]bool{}
	for _, u := range tracetest.Load(t, "real-node/model-uri").Run(t, tracker.Options{}).Updates {
		for _, rs := range u.Report.Deployments[0].ReplicaSets {
			for _, pod := range rs.Pods {
				uris[pod.ModelURI], activities[pod.Activity+"/"+pod.Container] = true, true
				if age := u.Time.Sub(pod.Since); pod.Activity != "" && (age < 0 || age > 30*time.Second) || pod.Ready && pod.Activity != "" {
					t.Fatalf("at %s: %+v", u.Time, pod)
				}
			}
		}
	}
	if len(uris) != 2 || uris[""] || !activities["shutting down/"] || !activities["started, waiting for the readiness probe of classifier/classifier"] {
		t.Error(uris, activities)
	}
}

// pending returns a model whose first pod has yet to start, and whose containers wait for these reasons, each with its message.
func pending(s status.Snapshot, waiting ...corev1.ContainerStateWaiting) status.Snapshot {
	s.Pods, s.Events = slices.Clone(s.Pods), nil
	pod := s.Pods[0].DeepCopy()
	s.Pods[0], pod.Status.Phase, pod.Status.Conditions = pod, corev1.PodPending, nil
	for i, c := range pod.Status.ContainerStatuses {
		state := corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
		if i < len(waiting) {
			state = waiting[i]
		}
		pod.Status.ContainerStatuses[i] = corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: corev1.ContainerState{Waiting: &state}}
	}
	return s
}

// withPodEvent adds an event about one container of the first pod.
func withPodEvent(s status.Snapshot, container int, reason, message string) status.Snapshot {
	pod := s.Pods[0]
	s.Events = append(slices.Clip(s.Events), &corev1.Event{Reason: reason, Message: message, LastTimestamp: storyTime(time.Duration(len(s.Events)) * time.Second),
		InvolvedObject: corev1.ObjectReference{UID: pod.UID, FieldPath: "spec.containers{" + pod.Status.ContainerStatuses[container].Name + "}"}})
	return s
}

func TestNoContainerFailsWhileTheKubeletPullsForAnother(t *testing.T) {
	good := healthy(t)
	blip := corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "dial tcp: i/o timeout"}
	for name, other := range map[string]corev1.ContainerStateWaiting{
		"the same network error": blip,
		"a Secret that was late": {Reason: "CreateContainerConfigError", Message: `secret "s" not found`},
	} {
		t.Run(name, func(t *testing.T) {
			failed := pending(good, blip, other)
			before := good
			before.Pods = nil
			newStory(t, tracker.Target{Applied: good.SeldonDeployment}, &before, tracker.Options{}).at(0, failed).
				at(10*time.Second, withPodEvent(failed, 0, "Pulling", "Pulling image")).at(5*time.Minute, good).ended(tracker.Available, "", 5*time.Minute)
		})
	}
}

func TestMissingSecretFailsThoughTheLastEventIsAPull(t *testing.T) {
	stuck := pending(healthy(t), corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: `secret "s" not found`})
	newStory(t, tracker.Target{}, nil, tracker.Options{}).at(0, withPodEvent(stuck, 0, "Pulling", "Pulling image")).ended(tracker.Failed, status.ContainerConfig, 35*time.Second)
}

func TestKEDADoesNotHideWhyPodsNeverStarted(t *testing.T) {
	running := tracetest.AtRest(t, "1.19-istio/keda")
	running.Pods = running.Pods[:1]
	for _, o := range running.Others {
		o.SetAnnotations(map[string]string{"autoscaling.keda.sh/paused": "true"}) // so that it has no minimum
	}
	idle := running
	idle.Pods, idle.Deployments = nil, []*appsv1.Deployment{running.Deployments[0].DeepCopy()}
	idle.Deployments[0].Spec.Replicas = new(int32(0))
	pull := func(message string) status.Snapshot {
		return pending(running, corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: message})
	}
	blind := pull("manifest unknown")
	withoutEvents(&blind)
	evicted := pending(running)
	evicted.Pods[0].Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted", Message: `Usage of EmptyDir volume "cache" exceeds the limit "1Mi".`}
	for name, c := range map[string]struct {
		pods    status.Snapshot
		outcome tracker.Outcome
		reason  status.Reason
	}{
		"a missing image":        {pull("manifest unknown"), tracker.Failed, status.ImagePull},
		"the same, no events":    {blind, tracker.Failed, status.ImagePull},
		"a missing mount":        {withPodEvent(pending(running), 0, "FailedMount", `configmap "c" not found`), tracker.Failed, status.ContainerConfig},
		"an eviction":            {evicted, tracker.Failed, status.PodsEvicted},
		"a network error":        {pull("dial tcp: i/o timeout"), tracker.Available, ""},
		"a pod that is starting": {pending(running), tracker.Available, ""},
	} {
		t.Run(name, func(t *testing.T) {
			before := running
			before.Pods = nil
			newStory(t, tracker.Target{Applied: running.SeldonDeployment}, &before, tracker.Options{}).at(0, c.pods).at(5*time.Second, idle).ended(c.outcome, c.reason, 5*time.Second)
		})
	}
}

func TestRestartingWarningCountsSidecarsButNotOtherInitContainers(t *testing.T) {
	now := storyTime(0).Time
	for policy, warns := range map[corev1.ContainerRestartPolicy]bool{corev1.ContainerRestartPolicyAlways: true, "": false} {
		s := healthy(t)
		crashed := restarted(s, 4, time.Minute, now, true).Pods[0].Status.ContainerStatuses[0]
		crashed.Name = "proxy"
		s.Pods[0].Spec.InitContainers = []corev1.Container{{Name: "proxy", RestartPolicy: &policy}}
		s.Pods[0].Status.InitContainerStatuses = []corev1.ContainerStatus{crashed}
		if got := tracker.Now(tracker.Target{}, now, s, tracker.Options{}).Warnings; (len(got) == 1) != warns {
			t.Errorf("restartPolicy %q: %v", policy, got)
		}
	}
}
