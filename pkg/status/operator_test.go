package status_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/pkg/status"
)

func TestZeroReplicas(t *testing.T) {
	const parked, autoscaled, unrouted, idle = "1.17.1/scale-to-zero", "reported/zero-to-autoscaler", "reported/routes-never-written", "edited/keda-idles-first-apply"
	asRecorded := func(*snapshot) {}
	for _, c := range []struct {
		name, trace string
		change      func(*snapshot)
		ignore      string
		want        status.Reason
		next        string
	}{
		{"asked for", parked, asRecorded, "", "", ""},
		{"replicas removed", parked, func(s *snapshot) { delete(predictor(s, 0), "replicas") }, "", status.StuckAtZero, "--replicas=1"},
		{"under an HPA", autoscaled, asRecorded, "", status.StuckAtZero, "kubectl scale deployment churn-main-0-classifier --replicas=2"},
		{"under an HPA, waived", autoscaled, asRecorded, "replicas", "", ""},
		{"an explainer", "1.17.1/explainer-changed", func(s *snapshot) {
			delete(predictor(s, 0)["explainer"].(map[string]any), "replicas")
			for _, d := range s.Deployments {
				if strings.HasSuffix(d.Name, "explainer") {
					d.Spec.Replicas = new(int32(0))
				}
			}
			s.Pods = slices.DeleteFunc(s.Pods, func(pod *corev1.Pod) bool { return strings.Contains(pod.Name, "explainer") })
		}, "", status.StuckAtZero, "churn-main-explainer"},
		{"no routes", unrouted, asRecorded, "", status.OperatorBlocked, "churn-canary"},
		{"no routes, waived", unrouted, asRecorded, "traffic", "", ""},
		{"no kind of route", unrouted, func(s *snapshot) { s.NotInstalled = []string{"VirtualService", "Mapping"} }, "", "", ""},
		{"no routes, and all parked", parked, func(s *snapshot) {
			unstructured.RemoveNestedField(s.SeldonDeployment.Object, "status", "conditions")
			s.SeldonDeployment.SetGeneration(1)
		}, "", "", ""},
		{"idle under KEDA", idle, asRecorded, "traffic", "", ""},
	} {
		s := atRest(t, c.trace)
		c.change(s)
		report := status.Evaluate(*s, status.Options{IgnoreFields: strings.Fields(c.ignore)})
		var got status.Problem
		if len(report.Problems) > 0 {
			got = report.Problems[0]
		}
		if report.Available != (c.want == "") || got.Reason != c.want || !strings.Contains(got.Next, c.next) {
			t.Errorf("%s: %s, %+v", c.name, report.Message, got)
		}
	}
}

func TestNewDeploymentAwaitsItsAutoscalersMinimum(t *testing.T) {
	s := atRest(t, "reported/hpa-two-cpu-targets")
	s.Pods, s.Deployments[0].Spec.Replicas = s.Pods[:1], new(int32(1))
	for _, o := range s.Others {
		delete(o.Object, "status") // the autoscaler has not run yet
	}
	got := status.NewEvaluator(status.Origin{Applied: s.SeldonDeployment}, status.Options{}).Evaluate(*s)
	if got.Awaiting != status.PodsNotReady || !strings.Contains(got.Message, "minimum of 2") {
		t.Errorf("%s: %s", got.Awaiting, got.Message)
	}
}

func TestPodWhoseImageWasEditedIsStale(t *testing.T) {
	const hotfix = "registry.example/classifier:hotfix"
	for _, c := range []struct {
		name, fields, image string
		stale               bool
	}{
		{"by hand", `{"f:containers":{"f:image":{}}}`, hotfix, true},
		{"by a webhook", `{"f:ownerReferences":{},"f:containers":{"f:image":{}}}`, hotfix, false},
		{"by a webhook, and then resized", `{"f:containers":{"f:resources":{}}}`, hotfix, false},
		{"and set back", `{"f:containers":{"f:image":{}}}`, "registry.example/classifier:1.0", false},
	} {
		s := atRest(t, "1.17.1/create")
		s.Pods[0].Spec.Containers[0].Image = c.image
		s.Pods[0].ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl-set", FieldsV1: metav1.NewFieldsV1(c.fields)}}
		got := status.Evaluate(*s, status.Options{})
		if got.Available == c.stale || c.stale && (got.Awaiting != status.StalePods || !strings.Contains(got.Message, hotfix)) {
			t.Errorf("%s: %s: %s", c.name, got.Awaiting, got.Message)
		}
	}
}

func TestPodOfAnotherModelBehindTheServiceIsForeign(t *testing.T) {
	before, after := atRest(t, "1.17.1/create"), atRest(t, "1.17.1/create")
	addPod(after, &metav1.OwnerReference{Kind: "ReplicaSet", Name: "theirs", UID: "theirs"}).Labels["seldon-deployment-id"] = "churn-old"
	got := status.NewEvaluator(status.Origin{Before: *before}, status.Options{}).Evaluate(*after)
	if !got.Available || len(got.Warnings) != 1 || got.Warnings[0].Reason != status.ForeignPods || !strings.Contains(got.Warnings[0].Message, "SeldonDeployment churn-old") {
		t.Errorf("%s, %v", got.Message, got.Warnings)
	}
}

func TestTrafficThatStillGoesToADeadCanary(t *testing.T) {
	for _, trace := range []string{"1.19-istio/traffic-only", "1.17.1-ambassador/traffic-only"} {
		if got := status.Evaluate(*atRest(t, trace), status.Options{}); got.Routes != nil {
			t.Errorf("%s at rest: %v", trace, got.Routes)
		}
		s := atRest(t, trace)
		predictor(s, 0)["traffic"], predictor(s, 1)["traffic"] = int64(100), int64(0)
		for _, pod := range s.Pods {
			if strings.Contains(pod.Name, "canary") {
				pod.Status.Conditions = nil
				pod.Status.ContainerStatuses[0] = corev1.ContainerStatus{Name: "classifier", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "InvalidImageName"}}}
			}
		}
		got := status.Evaluate(*s, status.Options{})
		want := []status.Route{{Predictor: "main", Service: "churn-main", Want: 100, Got: 50}, {Predictor: "canary", Service: "churn-canary", Got: 50}}
		if diff := cmp.Diff(want, got.Routes); diff != "" {
			t.Errorf("%s (-want +got):\n%s", trace, diff)
		}
		const says = "50% of the traffic still goes to predictor canary"
		if !strings.Contains(got.Message, says) || !strings.Contains(strings.Join(got.Problems[0].Details, "\n"), says) {
			t.Errorf("%s: %s, %+v", trace, got.Message, got.Problems)
		}
	}
}

func TestPausedScalerDoesNotRaiseToItsMinimum(t *testing.T) {
	for annotation, available := range map[string]bool{"paused-replicas=1": true, "paused-replicas=3": false, "paused=true": true, "paused=false": false} {
		s := atRest(t, "edited/keda-paused")
		key, value, _ := strings.Cut(annotation, "=")
		for _, o := range s.Others {
			o.SetAnnotations(map[string]string{"autoscaling.keda.sh/" + key: value})
		}
		if got := status.Evaluate(*s, status.Options{}); got.Available != available {
			t.Errorf("%s: %s", annotation, got.Message)
		}
	}
}
