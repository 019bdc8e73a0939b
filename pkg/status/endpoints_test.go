package status_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/pkg/status"
)

// relabel changes a label of the pods alone or, with no value, removes it.
func relabel(key, value string) func(*snapshot) {
	return func(s *snapshot) {
		for _, pod := range s.Pods {
			pod.Labels[key] = value
			if value == "" {
				delete(pod.Labels, key)
			}
		}
	}
}

func withServices(services ...status.Service) func(*snapshot) {
	return func(s *snapshot) { s.Services = services }
}

func TestPodsThatNoServiceSelectsAreAnOutage(t *testing.T) {
	const plain, istio = "1.17.1/create", "1.19-istio/create"
	for name, c := range map[string]struct {
		trace  string
		change func(*snapshot)
		says   string
	}{
		"no label":                {plain, relabel("seldon-app", ""), "Service churn-main selects no pod of this spec: it selects the label seldon-app=churn-main, which the pods lack"},
		"another version":         {istio, relabel("version", "v7"), "Istio's subset main of Service churn-main selects no pod of this spec: it selects the label version=main, and the pods have version=v7"},
		"that, without Istio":     {plain, relabel("version", "v7"), ""},
		"an edited Service":       {plain, withServices(status.Service{Name: "churn-main", Selector: map[string]string{"a": "b"}}), "a=b"},
		"a deleted Service":       {plain, withServices(status.Service{Name: "churn-main-classifier"}), "Service churn-main does not exist"},
		"a recording of metadata": {plain, withServices(status.Service{Name: "churn-main"}), ""},
		"unreadable Services": {plain, func(s *snapshot) {
			s.Services, s.NotInstalled = []status.Service{{Name: "churn-main-classifier"}}, []string{"Service"}
		}, ""},
	} {
		s := atRest(t, c.trace)
		c.change(s)
		got, isDown := status.Evaluate(*s, status.Options{}), c.says != ""
		if got.Available == isDown || got.NotServing != isDown || (len(describe.Serving(got)) == 0) != isDown || !strings.Contains(got.Message, c.says) {
			t.Errorf("%s: not serving: %t, %s", name, got.NotServing, got.Message)
		}
		if isDown && (len(got.Problems) != 1 || got.Problems[0].Reason != status.NoEndpoints || got.Problems[0].Patience != status.OneDebounce) {
			t.Errorf("%s: %+v", name, got.Problems)
		}
		if waived := status.Evaluate(*s, status.Options{IgnoreFields: []string{"endpoints"}}); !waived.Available || waived.NotServing {
			t.Errorf("%s, waived: %s", name, waived.Message)
		}
	}
}

func TestSubsetWithNoTrafficMayBeEmpty(t *testing.T) {
	for weight, fails := range map[int64]bool{0: false, 50: true} {
		s := atRest(t, "1.19-istio/traffic-only")
		predictor(s, 0)["traffic"], predictor(s, 1)["traffic"] = 100-weight, weight
		for _, pod := range s.Pods {
			if strings.Contains(pod.Name, "canary") {
				pod.Labels["version"] = "v7"
			}
		}
		got := status.Evaluate(*s, status.Options{})
		if (len(got.Problems) > 0) != fails || got.NotServing {
			t.Errorf("with %d%%: %+v", weight, got.Problems)
		}
	}
}

func TestCanaryOfACopyIsNoEndpointAndNoForeignPod(t *testing.T) {
	s := atRest(t, "1.17.1/create")
	addPod(s, &metav1.OwnerReference{Kind: "Job", Name: "copy", UID: "copy"}).Labels["seldon.io/canary-from"] = "churn-copy"
	for _, pod := range s.Pods[:len(s.Pods)-1] {
		delete(pod.Labels, "seldon-app")
	}
	if got := status.Evaluate(*s, status.Options{}); got.Awaiting != status.NoEndpoints || len(got.Warnings) > 0 || len(got.Canaries) != 1 {
		t.Errorf("%s, %v", got.Message, got.Warnings)
	}
}

func TestGraphIsDownWhileAPartOfItIs(t *testing.T) {
	s := atRest(t, "1.17.1/separate-engine")
	s.Pods = slices.DeleteFunc(s.Pods, func(pod *corev1.Pod) bool { return !strings.Contains(pod.Name, "svc-orch") })
	if got := status.Evaluate(*s, status.Options{}); !got.NotServing || got.Counts.Ready == 0 || len(describe.Serving(got)) > 0 {
		t.Errorf("not serving: %t, with %+v", got.NotServing, got.Counts)
	}
}

func TestWrongTemplateFailsOnceARollbackWouldBeClean(t *testing.T) {
	for listed, want := range map[bool]status.Patience{true: status.AtOnce, false: status.OneDebounce} {
		s := atRest(t, "1.17.1/create")
		for _, pod := range s.Pods {
			pod.Status.Conditions = nil
		}
		if !listed {
			unstructured.RemoveNestedField(s.SeldonDeployment.Object, "status", "deploymentStatus")
		}
		front := status.Service{Name: "front", Selector: map[string]string{"tier": "gold"}}
		s.Services = append(s.Services, front)
		got := status.NewEvaluator(status.Origin{Before: *s, Services: []status.Service{front}}, status.Options{}).Evaluate(*s).Problems
		if len(got) != 1 || got[0].Reason != status.NoEndpoints || got[0].Patience != want {
			t.Errorf("listed: %t: %+v", listed, got)
		}
	}
}
