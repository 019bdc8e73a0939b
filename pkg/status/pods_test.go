package status_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/pkg/status"
)

// starting makes the first pod one whose containers have yet to be created.
func starting(s *snapshot) *corev1.Pod {
	pod := s.Pods[0]
	pod.Status.Phase, pod.Status.Conditions, s.Events = corev1.PodPending, nil, nil
	for i := range pod.Status.ContainerStatuses {
		c := &pod.Status.ContainerStatuses[i]
		c.Ready, c.State = false, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}
	}
	return pod
}

func addEvent(s *snapshot, container, reason, message string) {
	about := corev1.ObjectReference{UID: s.Pods[0].UID}
	if container != "" {
		about.FieldPath = "spec.containers{" + container + "}"
	}
	s.Events = append(s.Events, &corev1.Event{Type: "Warning", Reason: reason, Message: message, InvolvedObject: about})
}

func TestPodCauses(t *testing.T) {
	const executor, missing = "seldon-container-engine", `MountVolume.SetUp failed for volume "v" : `
	stuck := func(reasonsAndMessages ...string) func(*snapshot) {
		return func(s *snapshot) {
			starting(s)
			for i := 0; i < len(reasonsAndMessages); i += 2 {
				addEvent(s, "", reasonsAndMessages[i], reasonsAndMessages[i+1])
			}
		}
	}
	waits := func(reason, message string) func(*snapshot) {
		return func(s *snapshot) {
			starting(s).Status.ContainerStatuses[0].State.Waiting = &corev1.ContainerStateWaiting{Reason: reason, Message: message}
		}
	}
	exits := func(code int32, reason, limit, killing string) func(*snapshot) {
		return func(s *snapshot) {
			waits("CrashLoopBackOff", "")(s)
			c := &s.Pods[0].Status.ContainerStatuses[0]
			c.RestartCount, c.LastTerminationState.Terminated = 3, &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason}
			s.Pods[0].Spec.Containers[0].Resources.Limits = corev1.ResourceList{"memory": resource.MustParse(limit)}
			addEvent(s, c.Name, "Killing", killing)
		}
	}
	probes := func(containers ...string) func(*snapshot) {
		return func(s *snapshot) {
			starting(s).Status.Phase = corev1.PodRunning
			for _, name := range containers {
				addEvent(s, name, "Unhealthy", map[bool]string{true: "HTTP probe failed with statuscode: 503", false: "connection refused"}[name == executor])
			}
		}
	}
	evicted := func(count int, age time.Duration, reason, message string) func(*snapshot) {
		return func(s *snapshot) {
			for i := range count {
				pod := addPod(s, &s.Pods[0].OwnerReferences[0])
				pod.UID, pod.CreationTimestamp = types.UID(fmt.Sprint(i)), metav1.NewTime(pod.CreationTimestamp.Add(-age))
				pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: reason, Message: message}
			}
			starting(s)
		}
	}
	quota := func(name, used string, unreadable ...string) func(*snapshot) {
		return func(s *snapshot) {
			s.Pods, s.Unreadable = nil, unreadable
			s.ReplicaSets[0].Status.Conditions = []appsv1.ReplicaSetCondition{{Type: "ReplicaFailure", Status: "True", Reason: "FailedCreate",
				Message: "exceeded quota: compute, requested: cpu=500m,pods=1, used: cpu=2,pods=1, limited: cpu=2,pods=9"}}
			s.Quotas = []*corev1.ResourceQuota{{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.ResourceQuotaStatus{
				Hard: corev1.ResourceList{"cpu": resource.MustParse("2")}, Used: corev1.ResourceList{"cpu": resource.MustParse(used)}}}}
		}
	}
	const overLimit = `Usage of EmptyDir volume "cache" exceeds the limit "1Mi".`
	for name, c := range map[string]struct {
		change   func(*snapshot)
		reason   status.Reason
		patience status.Patience
		says     string
	}{
		"a missing key":             {stuck("FailedMount", missing+"references non-existent secret key: k"), status.ContainerConfig, status.SixDebounces, "secret key"},
		"behind a timeout":          {stuck("FailedMount", missing+`secret "s" not found`, "FailedMount", "timed out waiting"), status.ContainerConfig, status.SixDebounces, `"s"`},
		"an older kubelet's words":  {stuck("FailedMount", missing+`secrets "s" not found`), status.ContainerConfig, status.SixDebounces, `"s"`},
		"mounted since":             {stuck("FailedMount", missing+`secret "s" not found`, "Pulling", "Pulling image"), "", 0, ""},
		"a slow disk":               {stuck("FailedAttachVolume", "Multi-Attach error"), status.VolumeMount, status.Never, "Multi-Attach"},
		"no address":                {stuck("FailedMount", missing+`secret "s" not found`, "FailedCreatePodSandBox", "no IP addresses"), status.PodSandbox, status.Never, "no IP"},
		"a busy runtime":            {waits("CreateContainerError", `name "x" is reserved for "y"`), status.RuntimeBusy, status.Never, "reserved"},
		"a slow cache":              {waits("CreateContainerConfigError", "failed to sync secret cache: timed out waiting for the condition"), status.RuntimeBusy, status.Never, "cache"},
		"no token service":          {waits("ErrImagePull", `failed to authorize: Get "https://auth.example/authorize": tls: bad record`), status.ImagePull, status.SixDebounces, ""},
		"a refused token":           {waits("ErrImagePull", "failed to authorize: unexpected status: 401 Unauthorized"), status.ImagePull, status.OneDebounce, "imagePullSecrets"},
		"OOMKilled":                 {exits(137, "OOMKilled", "1Gi", ""), status.OutOfMemory, status.AtOnce, "limit is 1Gi"},
		"137 with no limit":         {exits(137, "Error", "0", ""), status.CrashLoop, status.AtOnce, "keeps exiting"},
		"137 from a probe":          {exits(137, "Error", "1Gi", "Container c failed liveness probe"), status.CrashLoop, status.AtOnce, "liveness probe"},
		"a startup probe":           {exits(1, "Error", "1Gi", "Container c failed startup probe"), status.CrashLoop, status.AtOnce, "failureThreshold"},
		"the model's probe":         {probes("classifier", executor), status.ProbeFailing, status.Never, "connection refused"},
		"only the executor's":       {probes(executor), "", 0, ""},
		"evicted twice":             {evicted(2, 0, "Evicted", overLimit), status.PodsEvicted, status.Never, "EmptyDir"},
		"evicted three times":       {evicted(3, 0, "Evicted", overLimit), status.PodsEvicted, status.AtOnce, "3 pods"},
		"evicted last week":         {evicted(3, 170*time.Hour, "Evicted", overLimit), "", 0, ""},
		"refused by the kubelet":    {evicted(3, 0, "OutOfcpu", "Pod was rejected"), status.PodsEvicted, status.AtOnce, "OutOfcpu"},
		"a host port in use":        {evicted(3, 0, "NodePorts", "Pod was rejected: Predicate NodePorts failed"), status.PodsEvicted, status.AtOnce, "NodePorts"},
		"refused under pressure":    {evicted(3, 0, "Evicted", "Pod was rejected: The node had condition: [DiskPressure]."), status.PodsEvicted, status.Never, "DiskPressure"},
		"a node that shuts down":    {evicted(3, 0, "NodeShutdown", "Pod was rejected: Pod was rejected as the node is shutting down."), "", 0, ""},
		"node pressure":             {evicted(5, 0, "Evicted", "The node was low on resource: memory."), status.PodsEvicted, status.Never, "low on"},
		"preemption":                {evicted(5, 0, "Preempting", "Preempted in order to admit critical pod"), status.PodsEvicted, status.Never, "Preempted"},
		"a full quota":              {quota("compute", "1501m"), status.PodsForbidden, status.OneDebounce, "resourcequota"},
		"a quota with room":         {quota("compute", "1500m"), status.PodsForbidden, status.Never, "room again"},
		"a deleted quota":           {quota("other", "2"), status.PodsForbidden, status.Never, "room again"},
		"a quota that is not known": {quota("compute", "2", "ResourceQuota"), status.PodsForbidden, status.SixDebounces, ""},
		"an init container that runs again after a reboot": {func(s *snapshot) {
			starting(s).Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "setup", RestartCount: 3,
				State:                corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
				LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed"}}}}
		}, "", 0, ""},
		"a readiness gate": {func(s *snapshot) {
			s.Pods[0].Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/in-balancer"}}
			s.Pods[0].Status.Conditions = []corev1.PodCondition{{Type: "Ready", Status: "False", Reason: "ReadinessGatesNotReady"}}
		}, status.ReadinessGate, status.Never, "example.com/in-balancer"},
	} {
		s := atRest(t, "1.17.1/create")
		c.change(s)
		var got status.Problem
		if problems := status.Evaluate(*s, status.Options{}).Problems; len(problems) > 0 {
			got = problems[0]
		}
		text := fmt.Sprint(got.Message, got.Details, got.PodEvents, got.Next)
		if got.Reason != c.reason || got.Patience != c.patience || !strings.Contains(text, c.says) || strings.Contains(text, "503") {
			t.Errorf("%s: got %s with patience %d: %s", name, got.Reason, got.Patience, text)
		}
	}
}

func TestDigestsMayDifferBetweenNodes(t *testing.T) {
	s := atRest(t, "1.17.1/create")
	for i, pod := range s.Pods {
		pod.Spec.NodeName, pod.Status.ContainerStatuses[0].ImageID = fmt.Sprint("node-", i), fmt.Sprint("registry.example/classifier@sha256:", i)
	}
	if got := status.Evaluate(*s, status.Options{}).Warnings; len(got) > 0 {
		t.Error(got)
	}
}
