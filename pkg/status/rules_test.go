package status_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/scene"
	"example.com/kubectl-seldon/test/tracetest"
)

// atRest returns a copy of the last state of a trace, to be changed.
func atRest(t *testing.T, name string) *status.Snapshot {
	s := tracetest.AtRest(t, name)
	return &s
}

func predictors(s *status.Snapshot) []any {
	return s.SeldonDeployment.Object["spec"].(map[string]any)["predictors"].([]any)
}

func predictor(s *status.Snapshot, i int) map[string]any { return predictors(s)[i].(map[string]any) }

func component(s *status.Snapshot) map[string]any {
	return predictor(s, 0)["componentSpecs"].([]any)[0].(map[string]any)
}

func without(s *status.Snapshot, kind string) {
	s.Others = slices.DeleteFunc(s.Others, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind })
}

// addPod adds a copy of a pod under another owner.
func addPod(s *status.Snapshot, owner *metav1.OwnerReference) *corev1.Pod {
	pod := s.Pods[0].DeepCopy()
	pod.Name, pod.UID, pod.OwnerReferences = "other", "other", nil
	if owner != nil {
		owner.Controller = new(true)
		pod.OwnerReferences = []metav1.OwnerReference{*owner}
	}
	s.Pods = append(s.Pods, pod)
	return pod
}

func TestWhatIsAwaited(t *testing.T) {
	const create, istio, ambassador = "1.17.1/create", "1.19-istio/traffic-only", "1.17.1-ambassador/traffic-only"
	ambassadorV1 := func(weight int) func(*status.Snapshot) {
		return func(s *status.Snapshot) {
			for _, o := range s.Others {
				if share, ok := map[string]int{"churn-main": 0, "churn-canary": weight}[o.GetName()]; ok {
					o.SetAnnotations(map[string]string{"getambassador.io/config": fmt.Sprintf("---\nkind: Mapping\nservice: %s.models:8000\nweight: %d\n---\n", o.GetName(), share)})
				}
			}
		}
	}
	for _, c := range []struct {
		name, trace string
		change      func(*status.Snapshot)
		want        status.Reason
		says        string
	}{
		{"status only in the annotation", create, func(s *status.Snapshot) {
			delete(s.SeldonDeployment.Object, "status")
			s.SeldonDeployment.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: `{"status":{"state":"Available"}}`})
		}, status.OperatorNotReady, "no status"},
		{"another owner's Deployment", create, func(s *status.Snapshot) { s.Deployments[0].OwnerReferences = nil }, status.NotReconciled, "does not own it"},
		{"an earlier owner's pods", create, func(s *status.Snapshot) { s.SeldonDeployment.SetUID("new") }, status.NotReconciled, "does not own it"},
		{"a pod with just the label", create, func(s *status.Snapshot) { addPod(s, nil) }, "", "2 pods ready"},
		{"a leaving pod whose ReplicaSet is gone", create, func(s *status.Snapshot) {
			addPod(s, &metav1.OwnerReference{Kind: "ReplicaSet", Name: "old", UID: "old"}).DeletionTimestamp = new(metav1.Now())
		}, status.StalePods, "other"},
		{"a current pod too many", create, func(s *status.Snapshot) { addPod(s, &s.Pods[0].OwnerReferences[0]) }, status.PodsNotReady, "scaling down"},
		{"a current pod that is leaving", create, func(s *status.Snapshot) {
			addPod(s, &s.Pods[0].OwnerReferences[0]).DeletionTimestamp = new(metav1.Now())
		}, "", "2 pods ready"},
		{"a ready pod that is leaving", create, func(s *status.Snapshot) { s.Pods[0].DeletionTimestamp = new(metav1.Now()) }, status.PodsNotReady, "1 of 2"},
		{"an old ReplicaSet that wants pods", "1.17.1/image", func(s *status.Snapshot) { s.ReplicaSets[0].Spec.Replicas = new(int32(1)) }, status.StalePods, "scaled down"},
		{"a paused Deployment", create, func(s *status.Snapshot) { s.Deployments[0].Spec.Paused, s.ReplicaSets, s.Pods = true, nil, nil }, status.PodsNotReady, "paused"},
		{"an autoscaler below its minimum", "1.17.1/hpa", func(s *status.Snapshot) {
			s.Deployments[0].Spec.Replicas, s.Pods = new(int32(1)), s.Pods[:1]
		}, status.PodsNotReady, "minimum of 2"},
		{"a missing autoscaler", "1.17.1/hpa", func(s *status.Snapshot) { without(s, "HorizontalPodAutoscaler") }, status.NotReconciled, "hpaSpec is missing"},
		{"an unreadable autoscaler", "1.17.1/hpa", func(s *status.Snapshot) {
			without(s, "HorizontalPodAutoscaler")
			s.Unreadable = []string{"HorizontalPodAutoscaler"}
		}, "", ""},
		{"a missing scaler", "1.19-istio/keda", func(s *status.Snapshot) { without(s, "ScaledObject") }, status.NotReconciled, "kedaSpec is missing"},
		{"a budget that left the spec", "1.17.1/pdb-changed", func(s *status.Snapshot) { delete(component(s), "pdbSpec") }, status.NotReconciled, "pdbSpec"},
		{"a weight in Istio", istio, func(s *status.Snapshot) { predictor(s, 1)["traffic"] = int64(0) }, status.NotReconciled, "traffic[churn-canary] is 50%"},
		{"routes in another order", istio, func(s *status.Snapshot) {
			for _, o := range s.Others {
				if o.GetKind() == "VirtualService" {
					slices.Reverse(o.Object["spec"].(map[string]any)["http"].([]any)[0].(map[string]any)["route"].([]any))
				}
			}
		}, status.NotReconciled, "traffic is in the order churn-canary, churn-main"},
		{"a missing VirtualService", istio, func(s *status.Snapshot) { without(s, "VirtualService") }, status.NotReconciled, "traffic["},
		{"a weight in Ambassador", ambassador, func(s *status.Snapshot) { predictor(s, 1)["traffic"] = int64(1) }, status.NotReconciled, "traffic[churn-canary] is 50%"},
		{"one of two Mappings", ambassador, func(s *status.Snapshot) {
			s.Others = slices.DeleteFunc(s.Others, func(o *unstructured.Unstructured) bool { return strings.HasSuffix(o.GetName(), "canary-grpc") })
		}, status.NotReconciled, "traffic[churn-canary] is missing"},
		{"the old weight in Ambassador v1", "1.17.1/traffic-only", ambassadorV1(10), status.NotReconciled, "traffic[churn-canary] is 10%"},
		{"the new weight in Ambassador v1", "1.17.1/traffic-only", ambassadorV1(50), "", ""},
		{"one's own copy of a variable that the operator appends", "1.17.1/no-engine", func(s *status.Snapshot) {
			c := &s.Deployments[0].Spec.Template.Spec.Containers[0]
			c.Env = slices.Insert(c.Env, 0, corev1.EnvVar{Name: "PREDICTIVE_UNIT_METRICS_ENDPOINT", Value: "/own"})
			s.Deployments[0].Annotations = nil
		}, status.NotReconciled, "PREDICTIVE_UNIT_METRICS_ENDPOINT"},
		{"predictors in another order", "1.17.1/traffic-only", func(s *status.Snapshot) { slices.Reverse(predictors(s)) }, status.NotReconciled, "ports[metrics] is 6001"},
		{"a shadow", "1.17.1/traffic-only", func(s *status.Snapshot) { predictor(s, 1)["shadow"] = true }, status.NotReconciled, "seldon.io/shadow"},
	} {
		s := atRest(t, c.trace)
		c.change(s)
		if got := status.Evaluate(*s, status.Options{}); got.Awaiting != c.want || got.Available != (c.want == "") || !strings.Contains(got.Message, c.says) {
			t.Errorf("%s: got %q, %q; want %q, %q", c.name, got.Awaiting, got.Message, c.want, c.says)
		}
	}
}

func TestLoosePodIsStaleUnlessItWasNeverOurs(t *testing.T) {
	before, after := atRest(t, "1.17.1/create"), atRest(t, "1.17.1/create")
	addPod(after, &metav1.OwnerReference{Kind: "ReplicaSet", Name: "old", UID: "old"})
	if got := status.NewEvaluator(status.Origin{Before: *before}, status.Options{}).Evaluate(*after); got.Awaiting != status.StalePods {
		t.Errorf("one that appears during the wait: %s", got.Message)
	}
	if got := status.Evaluate(*after, status.Options{}); !got.Available || len(got.Warnings) != 1 || got.Warnings[0].Reason != status.ForeignPods {
		t.Errorf("one from before it: %s, %v", got.Message, got.Warnings)
	}
}

func TestAutoscalerThatAddsPodsDoesNotMoveTheTarget(t *testing.T) {
	before, after := atRest(t, "1.17.1/hpa"), atRest(t, "1.17.1/hpa")
	after.Deployments[0].Spec.Replicas = new(int32(4))
	addPod(after, &after.Pods[0].OwnerReferences[0]).Status = corev1.PodStatus{Phase: corev1.PodPending}
	if got := status.NewEvaluator(status.Origin{Before: *before}, status.Options{}).Evaluate(*after); !got.Available || got.Counts.Wanted != 2 {
		t.Errorf("%s, %+v", got.Message, got.Counts)
	}
}

func TestRoutingAnnotationHoldsUntilTheRoutesAreRewritten(t *testing.T) {
	before, after := atRest(t, "1.19-istio/create"), atRest(t, "1.19-istio/create")
	after.SeldonDeployment.SetAnnotations(map[string]string{"seldon.io/istio-retries": "3"})
	evaluator := status.NewEvaluator(status.Origin{Before: *before, Applied: after.SeldonDeployment}, status.Options{})
	if got := evaluator.Evaluate(*after); got.Available || !evaluator.Changed() {
		t.Errorf("before the operator has run: %s", got.Message)
	}
	for _, o := range after.Others {
		o.Object["spec"].(map[string]any)["retries"] = "3"
	}
	if got := evaluator.Evaluate(*after); !got.Available {
		t.Errorf("after it: %s", got.Message)
	}
}

func TestLateEventOfThePreviousOperatorIsNoReaction(t *testing.T) {
	for id, reacted := range map[string]bool{"": true, "other": false} {
		before, after := atRest(t, "1.17.1/create"), atRest(t, "1.17.1/create")
		scene.Container(after.SeldonDeployment)["image"] = "registry.example/classifier:2"
		after.SeldonDeployment.SetLabels(map[string]string{"seldon.io/controller-id": id})
		after.Events = append(after.Events, &corev1.Event{Count: 99, Source: corev1.EventSource{Component: "seldon-controller-manager"}, InvolvedObject: corev1.ObjectReference{UID: after.SeldonDeployment.GetUID()}})
		got := status.NewEvaluator(status.Origin{Before: *before, Applied: after.SeldonDeployment}, status.Options{}).Evaluate(*after).Operator
		if got.Reacted != reacted || strings.Contains(got.Silence, "controller-id=other") == reacted {
			t.Errorf("with controller-id %q: %+v", id, got)
		}
	}
}

func TestFailureTable(t *testing.T) {
	container := func(status corev1.ContainerStatus, event string) func(*snapshot) {
		return func(s *snapshot) {
			pod := s.Pods[0]
			status.Name, status.Image = "classifier", "registry.example/not-found-500:1"
			pod.Status.Conditions, pod.Status.ContainerStatuses[0] = nil, status
			if reason, message, ok := strings.Cut(event, ": "); ok {
				s.Events = append(s.Events, &corev1.Event{Type: "Warning", Reason: reason, Message: message, InvolvedObject: corev1.ObjectReference{UID: pod.UID}})
			}
		}
	}
	waiting := func(reason, message string) corev1.ContainerStatus {
		return corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}}
	}
	crashed := func(restarts, code int32) corev1.ContainerStatus {
		status := waiting("CrashLoopBackOff", "")
		status.RestartCount, status.LastTerminationState.Terminated = restarts, &corev1.ContainerStateTerminated{ExitCode: code}
		return status
	}
	rerunning := func(unreadySince time.Duration) func(*snapshot) {
		return func(s *snapshot) {
			status, started := crashed(9, 1), s.Pods[0].CreationTimestamp
			status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}
			container(status, "")(s)
			s.Pods[0].Status.Conditions = []corev1.PodCondition{{Type: "Ready", Status: "False", LastTransitionTime: metav1.NewTime(started.Add(unreadySince))}}
		}
	}
	refused := func(message string, moving bool) func(*snapshot) {
		return func(s *snapshot) {
			s.Pods, s.PodsMoving = nil, moving
			s.ReplicaSets[0].Status.Conditions = []appsv1.ReplicaSetCondition{{Type: "ReplicaFailure", Status: "True", Reason: "FailedCreate", Message: message}}
		}
	}
	deadline := func(replicaSet func(*snapshot) string) func(*snapshot) {
		return func(s *snapshot) {
			s.Pods = nil
			s.Deployments[0].Status.Conditions = []appsv1.DeploymentCondition{{Type: "Progressing", Reason: "ProgressDeadlineExceeded", Message: fmt.Sprintf("ReplicaSet %q has timed out", replicaSet(s))}}
		}
	}
	const pull = `failed to pull "registry.example/not-found-500:1": `
	for _, c := range []struct {
		change   func(*snapshot)
		reason   status.Reason
		patience status.Patience
		says     string
	}{
		{container(waiting("InvalidImageName", ""), ""), status.ImagePull, status.AtOnce, ""},
		{container(waiting("ErrImagePull", pull+"pull access denied"), ""), status.ImagePull, status.OneDebounce, ""},
		{container(waiting("ErrImagePull", pull+"429 Too Many Requests"), ""), status.ImagePull, status.SixDebounces, ""},
		{container(waiting("ErrImagePull", pull+"failed to authorize: 503 Service Unavailable"), ""), status.ImagePull, status.SixDebounces, ""},
		{container(waiting("ErrImagePull", pull+"something new"), ""), status.ImagePull, status.SixDebounces, ""},
		{container(waiting("ImagePullBackOff", "Back-off"), `Failed: Failed to pull image "registry.example/not-found-500:1": manifest unknown`), status.ImagePull, status.OneDebounce, ""},
		{container(waiting("CreateContainerConfigError", ""), ""), status.ContainerConfig, status.OneDebounce, ""},
		{container(waiting("CreateContainerError", ""), ""), status.ContainerConfig, status.SixDebounces, ""},
		{container(crashed(2, 1), ""), status.CrashLoop, status.Never, "has exited"},
		{container(crashed(3, 1), "Unhealthy: Liveness probe failed"), status.CrashLoop, status.AtOnce, "keeps exiting"},
		{container(crashed(3, 137), "Unhealthy: Liveness probe failed"), status.CrashLoop, status.AtOnce, "startupProbe"},
		{container(corev1.ContainerStatus{RestartCount: 9}, ""), "", 0, ""}, // restarts from before the wait
		{rerunning(-time.Minute), status.CrashLoop, status.AtOnce, "keeps exiting"},
		{rerunning(time.Hour), "", 0, ""}, // it was ready after its last crash
		{container(corev1.ContainerStatus{}, "Unhealthy: Readiness probe failed"), status.ProbeFailing, status.Never, ""},
		{refused("exceeded quota", false), status.PodsForbidden, status.OneDebounce, "resourcequota"},
		{refused("exceeded quota", true), status.PodsForbidden, status.Never, ""},
		{refused("serviceaccount not found", true), status.PodsForbidden, status.OneDebounce, ""},
		{deadline(func(s *snapshot) string { return s.ReplicaSets[0].Name }), status.ProgressDeadlineExceeded, status.AtOnce, ""},
		{deadline(func(*snapshot) string { return "an-older-one" }), "", 0, ""},
		{func(s *snapshot) { // the pods of another spec prove nothing
			container(crashed(3, 1), "")(s)
			predictor(s, 0)["labels"] = map[string]any{"a": "b"}
		}, "", 0, ""},
	} {
		s := atRest(t, "1.17.1/create")
		c.change(s)
		var got status.Problem
		if problems := status.Evaluate(*s, status.Options{}).Problems; len(problems) > 0 {
			got = problems[0]
		}
		if got.Reason != c.reason || got.Patience != c.patience || !strings.Contains(got.Message+got.Next, c.says) {
			t.Errorf("got %+v\nwant %s with patience %d, saying %q", got, c.reason, c.patience, c.says)
		}
	}
}

type snapshot = status.Snapshot

func TestZeroReplicasBlockTheRoutes(t *testing.T) {
	s := atRest(t, "1.19-istio/traffic-only")
	predictor(s, 0)["traffic"], predictor(s, 1)["traffic"], predictor(s, 1)["replicas"] = int64(100), int64(0), int64(0)
	for _, d := range s.Deployments {
		if strings.Contains(d.Name, "canary") {
			d.Spec.Replicas = new(int32(0))
		}
	}
	s.Pods = slices.DeleteFunc(s.Pods, func(pod *corev1.Pod) bool { return strings.Contains(pod.Name, "canary") })
	if got := status.Evaluate(*s, status.Options{}); got.Available || len(got.Problems) != 1 || got.Problems[0].Reason != status.OperatorBlocked {
		t.Errorf("%s, %+v", got.Message, got.Problems)
	}
}

func TestMixedDigests(t *testing.T) {
	s := atRest(t, "1.17.1/create")
	for i, pod := range s.Pods {
		pod.Status.ContainerStatuses[0].ImageID = fmt.Sprint("registry.example/classifier@sha256:", i)
	}
	got := status.Evaluate(*s, status.Options{})
	if !got.Available || len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0].Message, "kubectl seldon restart churn") {
		t.Errorf("%s, %+v", got.Message, got.Warnings)
	}
}

func TestValuesOfVariablesAreMaskedUnlessAskedFor(t *testing.T) {
	s := atRest(t, "1.17.1/create")
	old := s.SeldonDeployment.DeepCopy()
	scene.Container(s.SeldonDeployment)["env"] = []any{map[string]any{"name": "KEY", "value": "BEGIN\ns3cr3t-line\nEND"}}
	predictor(s, 0)["graph"].(map[string]any)["parameters"] = []any{map[string]any{"name": "token", "value": "s3cr3t-parameter"}}
	predictor(s, 0)["explainer"] = map[string]any{"initParameters": `{"token": "s3cr3t"}`}
	s.SeldonDeployment.Object["status"] = map[string]any{"state": "Failed", "description": "a policy refuses s3cr3t-line and s3cr3t-parameter"}
	for _, show := range []bool{false, true} {
		o := status.Options{ShowEnvValues: show}
		changes, err := status.Changes(old, s.SeldonDeployment, o)
		if text := fmt.Sprintf("%+v %+v", status.Evaluate(*s, o), changes); err != nil || strings.Contains(text, "s3cr3t") != show {
			t.Errorf("with ShowEnvValues %v: %s", show, text)
		}
	}
}
