package status_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

func TestPodsThatAnswerNoCallerHideNoOutage(t *testing.T) {
	for recording, gone := range map[string]string{"1.17.1/separate-engine": "svc-orch", "1.17.1/canary-added": "churn-main-"} {
		s := tracetest.AtRest(t, recording)
		if status.Evaluate(s, status.Options{}).NotServing {
			t.Errorf("%s: an outage at rest", recording)
		}
		for _, predictor := range s.SeldonDeployment.Object["spec"].(map[string]any)["predictors"].([]any)[1:] {
			predictor.(map[string]any)["shadow"] = true
		}
		s.Pods = slices.DeleteFunc(s.Pods, func(pod *corev1.Pod) bool { return strings.Contains(pod.Name, gone) })
		if r := status.Evaluate(s, status.Options{}); !r.NotServing || r.Counts.Ready+r.Counts.Old == 0 || len(describe.Serving(r)) > 0 {
			t.Errorf("%s: not serving: %t, with %+v", recording, r.NotServing, r.Counts)
		}
	}
}
