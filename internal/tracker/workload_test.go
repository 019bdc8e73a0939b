package tracker_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// A plain is a workload named cache, at rest on image 2 with two pods. Only the object of its kind is used.
type plain struct {
	kind       string
	deployment appsv1.Deployment
	set        appsv1.StatefulSet
	daemons    appsv1.DaemonSet
	job        batchv1.Job
	status.Snapshot
}

func ownedBy(name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{Name: name, UID: types.UID(name), Controller: new(true)}}
}

func cacheTemplate(tag string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "cache", Image: "cache:" + tag}}}}
}

func newPlain(kind string) *plain {
	meta := metav1.ObjectMeta{Namespace: "models", Name: "cache", UID: "cache", Generation: 2, Annotations: map[string]string{appsv1.DeprecatedTemplateGeneration: "2"}}
	apps, two := metav1.TypeMeta{APIVersion: "apps/v1", Kind: kind}, new(int32(2))
	p := &plain{kind: kind,
		deployment: appsv1.Deployment{TypeMeta: apps, ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: two, Template: cacheTemplate("2")},
			Status: appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 2, UpdatedReplicas: 2, AvailableReplicas: 2}},
		set: appsv1.StatefulSet{TypeMeta: apps, ObjectMeta: meta,
			Spec:   appsv1.StatefulSetSpec{Replicas: two, Template: cacheTemplate("2"), UpdateStrategy: appsv1.StatefulSetUpdateStrategy{Type: "RollingUpdate"}},
			Status: appsv1.StatefulSetStatus{ObservedGeneration: 2, ReadyReplicas: 2, UpdatedReplicas: 2, UpdateRevision: "cache-v2", CurrentRevision: "cache-v2"}},
		daemons: appsv1.DaemonSet{TypeMeta: apps, ObjectMeta: meta,
			Spec:   appsv1.DaemonSetSpec{Template: cacheTemplate("2"), UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: "RollingUpdate"}},
			Status: appsv1.DaemonSetStatus{ObservedGeneration: 2, DesiredNumberScheduled: 2, UpdatedNumberScheduled: 2, NumberAvailable: 2}},
		job: batchv1.Job{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: kind}, ObjectMeta: meta, Spec: batchv1.JobSpec{Template: cacheTemplate("2")}},
	}
	for i, tag := range []string{"1", "2"} {
		p.ReplicaSets = append(p.ReplicaSets, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Name: "cache-v" + tag, UID: types.UID("cache-v" + tag), OwnerReferences: ownedBy("cache")},
			Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(2 * i)), Template: cacheTemplate(tag)}})
		p.Pods = append(p.Pods, p.pod(i, "2"))
	}
	return p
}

func (p *plain) pod(ordinal int, tag string) *corev1.Pod {
	name, owner := fmt.Sprint("cache-", ordinal), "cache"
	if p.kind == "Deployment" {
		owner = "cache-v" + tag
	}
	return &corev1.Pod{Spec: cacheTemplate(tag).Spec,
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name + tag), OwnerReferences: ownedBy(owner),
			Labels: map[string]string{"controller-revision-hash": "cache-v" + tag, "pod-template-generation": tag, "pod-template-hash": "v" + tag}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: "Ready", Status: "True"}}}}
}

func (p *plain) snapshot(t *testing.T) status.Snapshot {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(map[string]any{"Deployment": &p.deployment, "StatefulSet": &p.set, "DaemonSet": &p.daemons, "Job": &p.job}[p.kind])
	if err != nil {
		t.Fatal(err)
	}
	s := p.Snapshot
	s.Workload = &unstructured.Unstructured{Object: content}
	return s
}

func crashing(pod *corev1.Pod) {
	pod.Status.Conditions = nil
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "cache", RestartCount: 3, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}}}
}

func jobEnds(condition batchv1.JobConditionType) func(*plain) {
	return func(p *plain) {
		p.job.Status.Conditions = []batchv1.JobCondition{{Type: condition, Status: "True", Reason: "BackoffLimitExceeded"}}
		p.Pods = p.Pods[:1]
		crashing(p.Pods[0])
		p.Pods[0].Status.Phase = corev1.PodFailed
	}
}

func besideSidecar(exitCode int32) func(*plain) {
	return func(p *plain) {
		pod := p.Pods[0]
		pod.Spec.RestartPolicy, pod.Spec.Containers = corev1.RestartPolicyNever, append(pod.Spec.Containers, corev1.Container{Name: "proxy"})
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{
			{Name: "cache", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: exitCode}}},
			{Name: "proxy", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	}
}

func TestWorkloadVerdicts(t *testing.T) {
	const long = "Deployment StatefulSet DaemonSet"
	oldPod := func(p *plain) { p.Pods[0] = p.pod(0, "1") }
	leaving := func(p *plain) {
		p.Pods = append(p.Pods, p.pod(2, "1"))
		p.Pods[2].DeletionTimestamp = new(metav1.Now())
	}
	for name, c := range map[string]struct {
		kinds   string
		change  func(*plain)
		outcome tracker.Outcome
		reason  status.Reason
		says    string
	}{
		"at rest":                   {long, func(*plain) {}, tracker.Available, "", "2 pods ready"},
		"an old pod":                {long, oldPod, tracker.TimedOut, status.PodsNotReady, "1 of 2"},
		"an old pod leaving":        {long, leaving, tracker.TimedOut, status.StalePods, "terminating"},
		"no history":                {"Deployment", func(p *plain) { leaving(p); p.ReplicaSets = p.ReplicaSets[1:] }, tracker.TimedOut, status.StalePods, "cache-2"},
		"a pod too many":            {long, func(p *plain) { p.Pods = append(p.Pods, p.pod(2, "2")) }, tracker.TimedOut, status.PodsNotReady, "scaling down"},
		"a crash loop":              {long, func(p *plain) { crashing(p.Pods[0]) }, tracker.Failed, status.CrashLoop, "exited 1"},
		"restarts within the limit": {"Job", func(p *plain) { crashing(p.Pods[0]); p.Pods[0].Spec.RestartPolicy = corev1.RestartPolicyOnFailure }, tracker.TimedOut, status.JobNotComplete, "exited 1"},
		"failed beside a sidecar":   {"Job", besideSidecar(1), tracker.Failed, status.JobFailed, "not tried again while proxy runs on"},
		"done beside a sidecar":     {"Job", besideSidecar(0), tracker.TimedOut, status.JobNotComplete, "if proxy is a sidecar"},
		"scaled down":               {"StatefulSet", func(p *plain) { leaving(p); p.Pods[2].Labels = p.Pods[0].Labels }, tracker.TimedOut, status.StalePods, "cache-2"},
		"a pod on a tainted node":   {"DaemonSet", func(p *plain) { p.Pods, p.daemons.Status.NumberMisscheduled = append(p.Pods, p.pod(2, "2")), 1 }, tracker.Available, "", ""},
		"an old crash loop":         {long, func(p *plain) { oldPod(p); crashing(p.Pods[0]) }, tracker.TimedOut, status.PodsNotReady, "1 of 2"},
		"an image set by hand": {long, func(p *plain) {
			p.Pods[0].Spec.Containers[0].Image = "cache:1"
			p.Pods[0].ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl-set", FieldsV1: metav1.NewFieldsV1(`{"f:containers":{},"f:image":{}}`)}}
		}, tracker.TimedOut, status.StalePods, "kubectl-set set the image"},
		"an image from a webhook": {long, func(p *plain) { p.Pods[0].Spec.Containers[0].Image = "mirror/cache:2" }, tracker.Available, "", "2 pods ready"},
		"not yet seen": {long, func(p *plain) {
			p.deployment.Spec.Template, p.set.Generation, p.daemons.Generation = cacheTemplate("3"), 3, 3
			crashing(p.Pods[0])
		}, tracker.TimedOut, status.NotReconciled, "yet"},
		"minReadySeconds": {long, func(p *plain) {
			p.deployment.Status.AvailableReplicas, p.set.Spec.MinReadySeconds, p.daemons.Status.NumberAvailable = 1, 5, 1
		}, tracker.TimedOut, status.PodsNotReady, "available"},
		"paused":                       {"Deployment", func(p *plain) { p.deployment.Spec.Template, p.deployment.Spec.Paused = cacheTemplate("3"), true }, tracker.TimedOut, status.NotReconciled, "paused"},
		"paused half way":              {"Deployment", func(p *plain) { oldPod(p); p.deployment.Spec.Paused = true }, tracker.TimedOut, status.PodsNotReady, "rollout resume deployment cache"},
		"an old pod that is not ready": {"StatefulSet", func(p *plain) { oldPod(p); p.Pods[0].Status.Conditions = nil }, tracker.TimedOut, status.PodsNotReady, "waits for its old pod cache-0"},
		"pods that the kubelet refuses": {"Job", func(p *plain) {
			for i := range 3 {
				refused := p.pod(2+i, "2")
				refused.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfcpu"}
				p.Pods = append(p.Pods, refused)
			}
		}, tracker.TimedOut, status.JobNotComplete, "OutOfcpu"},
		"a deadline": {"Deployment", func(p *plain) {
			p.Pods, p.deployment.Status.Conditions = nil, []appsv1.DeploymentCondition{deadlineCondition("cache-v2")}
		}, tracker.Failed, status.ProgressDeadlineExceeded, "0 of 2"},
		"OnDelete": {"StatefulSet DaemonSet", func(p *plain) {
			oldPod(p)
			p.set.Spec.UpdateStrategy.Type, p.daemons.Spec.UpdateStrategy.Type = "OnDelete", "OnDelete"
		}, tracker.TimedOut, status.StalePods, "delete pod cache-0"},
		"OnDelete, and done": {"StatefulSet DaemonSet", func(p *plain) {
			p.set.Spec.UpdateStrategy.Type, p.daemons.Spec.UpdateStrategy.Type = "OnDelete", "OnDelete"
		}, tracker.Available, "", ""},
		"a partition": {"StatefulSet", func(p *plain) {
			oldPod(p)
			p.set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))}
		}, tracker.Available, "", "keeps 1 pod on an old template"},
		"back to the pods' template": {"DaemonSet", func(p *plain) { p.daemons.Annotations[appsv1.DeprecatedTemplateGeneration] = "4" }, tracker.Available, "", ""},
		"no pod updated yet": {"DaemonSet", func(p *plain) {
			p.daemons.Annotations[appsv1.DeprecatedTemplateGeneration], p.daemons.Status.UpdatedNumberScheduled = "3", 0
		}, tracker.TimedOut, status.PodsNotReady, "0 of 2"},
		"started":      {"Job", func(*plain) {}, tracker.TimedOut, status.JobNotComplete, "0 of 1 completion"},
		"suspended":    {"Job", func(p *plain) { p.job.Spec.Suspend = new(true) }, tracker.TimedOut, status.JobNotComplete, "suspended"},
		"a failed try": {"Job", jobEnds("Other"), tracker.TimedOut, status.JobNotComplete, "exited 1"},
		"complete":     {"Job", jobEnds(batchv1.JobComplete), tracker.Available, "", "complete"},
		"failed":       {"Job", jobEnds(batchv1.JobFailed), tracker.Failed, status.JobFailed, "BackoffLimitExceeded"},
		"complete, and expired": {"Job", func(p *plain) {
			jobEnds(batchv1.JobComplete)(p)
			p.job.DeletionTimestamp = new(metav1.Now())
		}, tracker.Available, "", ""},
		"being deleted": {long + " Job", func(p *plain) {
			now := new(metav1.Now())
			p.deployment.DeletionTimestamp, p.set.DeletionTimestamp, p.daemons.DeletionTimestamp, p.job.DeletionTimestamp = now, now, now, now
		}, tracker.Superseded, status.Deleted, "was deleted"},
	} {
		for kind := range strings.FieldsSeq(c.kinds) {
			p := newPlain(kind)
			c.change(p)
			now := p.snapshot(t)
			target := tracker.Target{Kind: kind, Applied: now.Workload}
			r := newStory(t, target, &status.Snapshot{}, tracker.Options{StableFor: time.Second}).at(0, now).until(time.Hour).last.Result
			if text := fmt.Sprint(r.Message, r.Next, r.Problem, r.Report.Notes); r.Kind != kind || r.Outcome != c.outcome || r.Reason != c.reason || !strings.Contains(text, c.says) {
				t.Errorf("%s, %s: %s (%s): %s", kind, name, r.Outcome, r.Reason, text)
			}
		}
	}
}

func TestWorkloadReportFeedsTheViews(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		p := newPlain(kind)
		p.Pods[0] = p.pod(0, "1")
		r := status.Evaluate(p.snapshot(t), status.Options{})
		sets := r.Deployments[0].ReplicaSets
		if r.Counts != (status.Counts{Wanted: 2, Updated: 1, Ready: 1, Old: 1}) || len(r.StalePods) != 1 || r.StalePods[0].Image != "cache:1" || len(sets) != 2 || !sets[0].Current {
			t.Errorf("%s: %+v", kind, r)
		}
	}
}

func TestWorkloadIsSupersededOnlyByANewTemplate(t *testing.T) {
	before, p := newPlain("Deployment"), newPlain("Deployment")
	before.deployment.Generation, before.deployment.Spec.Template = 1, cacheTemplate("1")
	p.Pods = nil
	applied := p.snapshot(t)
	s := newStory(t, tracker.Target{Kind: "Deployment", Applied: applied.Workload, Previous: before.snapshot(t).Workload}, nil, tracker.Options{}).at(0, applied)
	if got := fmt.Sprint(s.last.Changes); got != "[spec.template.spec.containers[cache].image: cache:1 → cache:2]" {
		t.Errorf("changes = %s", got)
	}
	p.deployment.Generation, p.deployment.Spec.Replicas = 3, new(int32(5))
	s.at(time.Second, p.snapshot(t))
	p.deployment.Generation, p.deployment.Spec.Template = 4, cacheTemplate("3")
	s.at(2*time.Second, p.snapshot(t)).ended(tracker.Superseded, status.SpecChanged, 2*time.Second)
}

func TestWorkloadManifestIsASubsetOfTheStoredObject(t *testing.T) {
	manifest, stored, old := newPlain("Deployment"), newPlain("Deployment"), newPlain("Deployment")
	fromField := func(version string) []corev1.EnvVar {
		return []corev1.EnvVar{{Name: "POD", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: version, FieldPath: "metadata.name"}}}}
	}
	manifest.deployment.Spec.Replicas, manifest.deployment.Spec.Template.Spec.Containers[0].Env = nil, fromField("")
	c := &stored.deployment.Spec.Template.Spec.Containers[0]
	c.Env, c.ImagePullPolicy = fromField("v1"), corev1.PullIfNotPresent
	stored.deployment.Spec.Strategy.Type, stored.ReplicaSets[1].Spec.Template = "RollingUpdate", stored.deployment.Spec.Template

	s := newStory(t, tracker.Target{Kind: "Deployment", Manifest: manifest.snapshot(t).Workload}, nil, tracker.Options{}).at(0, status.Snapshot{})
	if s.last.Message != "the Deployment does not exist yet in namespace "+s.last.Namespace {
		t.Error(s.last.Message)
	}
	if s.at(time.Second, old.snapshot(t)).last.Reason != status.NotApplied {
		t.Error(s.last.Message)
	}
	s.at(time.Minute, stored.snapshot(t)).ended(tracker.Available, "", time.Minute)
}

func TestRefusedStatefulSetFailsOnATryAfterTheDebounce(t *testing.T) {
	p := newPlain("StatefulSet")
	s := newStory(t, tracker.Target{Kind: p.kind}, nil, tracker.Options{})
	for _, at := range []time.Duration{0, 10 * time.Second, 40 * time.Second} {
		p.Pods, p.Events = nil, []*corev1.Event{{Reason: "FailedCreate", Message: "violates PodSecurity", InvolvedObject: corev1.ObjectReference{UID: "cache"},
			FirstTimestamp: metav1.NewTime(s.start), LastTimestamp: metav1.NewTime(s.start.Add(at))}}
		s.at(at, p.snapshot(t))
	}
	s.ended(tracker.Failed, status.PodsForbidden, 40*time.Second)
}

func TestFailedJobKeepsTheCauseOfItsDeletedPod(t *testing.T) {
	p := newPlain("Job")
	crashing(p.Pods[0])
	p.Pods[0].Spec.RestartPolicy = corev1.RestartPolicyOnFailure
	s := newStory(t, tracker.Target{Kind: p.kind}, nil, tracker.Options{}).at(0, p.snapshot(t))
	jobEnds(batchv1.JobFailed)(p)
	p.Pods = nil
	if r := s.at(time.Minute, p.snapshot(t)).ended(tracker.Failed, status.JobFailed, time.Minute); !strings.Contains(fmt.Sprint(r.Message, r.Problem), "exited 1") {
		t.Errorf("%s %+v", r.Message, r.Problem)
	}
}

func TestJobThatItsTTLRemovedPassesOnlyIfItRanDuringTheWait(t *testing.T) {
	p, other := newPlain("Job"), newPlain("Job")
	p.job.Spec.TTLSecondsAfterFinished, other.job.Spec.Template = new(int32(0)), cacheTemplate("1")
	event := func(uid types.UID, reason string, at time.Duration) *corev1.Event {
		return &corev1.Event{Reason: reason, LastTimestamp: storyTime(at), InvolvedObject: corev1.ObjectReference{Kind: "Job", Name: "cache", UID: uid}}
	}
	only := func(events ...*corev1.Event) status.Snapshot { return status.Snapshot{Events: events} }
	const passes, earlier, none = "by its event", "an earlier release's", "no event says"
	old, created, completed := event("old", "Completed", -time.Minute), event("new", "SuccessfulCreate", time.Second), event("new", "Completed", time.Second)
	for name, c := range map[string]struct {
		first, then status.Snapshot
		says        string
	}{
		"during the wait":           {only(), only(created, completed), passes},
		"after an earlier one":      {only(old), only(old, created, completed), passes},
		"after one of another spec": {other.snapshot(t), only(event("cache", "Completed", 0), created, completed), passes},
		"before the wait":           {only(old), only(old), earlier},
		"before the first look":     {only(completed), only(completed), earlier},
		"an event that is late":     {only(), only(old), earlier},
		"begun before the wait":     {only(), only(event("new", "SuccessfulCreate", -time.Second), completed), earlier},
		"one of another spec":       {other.snapshot(t), only(event("cache", "Completed", time.Second)), earlier},
		"one that failed":           {only(old), only(old, event("new", "BackoffLimitExceeded", time.Second)), none},
		"none":                      {only(), only(), none},
	} {
		target := tracker.Target{Kind: p.kind, Manifest: p.snapshot(t).Workload}
		u := newStory(t, target, nil, tracker.Options{}).at(0, c.first).at(2*time.Second, c.then).until(time.Hour).last
		if !strings.Contains(u.Message, c.says) || !strings.Contains(u.Message, "ttlSecondsAfterFinished") || (u.Outcome == tracker.Available) != (c.says == passes) {
			t.Errorf("%s: %s: %s", name, u.Outcome, u.Message)
		}
	}
}

func TestJobThatIsRemovedBetweenTwoLooksPassesOnlyOnItsOwnEvent(t *testing.T) {
	p := newPlain("Job")
	p.job.Spec.TTLSecondsAfterFinished = new(int32(0))
	for uid, want := range map[types.UID]tracker.Outcome{"cache": tracker.Available, "earlier": tracker.Superseded} {
		gone := status.Snapshot{Events: []*corev1.Event{{Reason: "Completed", InvolvedObject: corev1.ObjectReference{Kind: "Job", Name: "cache", UID: uid}}}}
		u := newStory(t, tracker.Target{Kind: p.kind, Applied: p.snapshot(t).Workload}, nil, tracker.Options{}).at(0, p.snapshot(t)).at(time.Second, gone).until(time.Hour).last
		if u.Outcome != want || !strings.Contains(u.Message, "ttlSecondsAfterFinished") {
			t.Errorf("%s: %s", u.Outcome, u.Message)
		}
	}
}

func TestFailedJobIsNotGivenACauseThatHadCleared(t *testing.T) {
	p := newPlain("Job")
	p.Pods[0].Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: "False", Reason: "Unschedulable"}}}
	s := newStory(t, tracker.Target{Kind: p.kind}, nil, tracker.Options{}).at(0, p.snapshot(t))
	p = newPlain("Job")
	s.at(time.Second, p.snapshot(t))
	jobEnds(batchv1.JobFailed)(p)
	p.Pods = nil
	if r := s.at(time.Minute, p.snapshot(t)).ended(tracker.Failed, status.JobFailed, time.Minute); r.Message != "the Job has failed" {
		t.Error(r.Message)
	}
}
