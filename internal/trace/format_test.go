package trace_test

import (
	"testing"

	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

func TestWaitOfAnEarlierFormatDoesNotAskForEndpoints(t *testing.T) {
	s := tracetest.AtRest(t, "1.17.1/create")
	for _, pod := range s.Pods {
		delete(pod.Labels, "seldon-app")
	}
	for format, passes := range map[int]bool{1: true, 2: true, trace.Format: false} {
		recorded := trace.Header{Format: format, Wait: &trace.Wait{}}.Options()
		if got := status.Evaluate(s, recorded.Options); got.Available != passes {
			t.Errorf("format %d: %s", format, got.Message)
		}
	}
}
