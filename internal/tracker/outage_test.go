package tracker_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

func TestOutageOfAGraphEndsOnceWhenAllItsPartsServe(t *testing.T) {
	whole := tracetest.AtRest(t, "1.17.1/separate-engine")
	without := func(part string) status.Snapshot {
		s := whole
		s.Pods = slices.DeleteFunc(slices.Clone(s.Pods), func(pod *corev1.Pod) bool { return strings.Contains(pod.Name, part) })
		return s
	}
	start, model := time.Now(), whole.SeldonDeployment
	follower := tracker.New(tracker.Target{Namespace: model.GetNamespace(), Name: model.GetName()}, nil, start, tracker.Options{Endless: true})
	said := map[int]string{}
	for i, s := range []status.Snapshot{whole, without("svc-orch"), without("svc-orch"), without("classifier"), whole, whole} {
		for _, transition := range follower.Observe(start.Add(time.Duration(i)*time.Second), s).Transitions {
			if transition.Kind == tracker.ServingChanged {
				said[i] += transition.Message
			}
		}
	}
	if diff := cmp.Diff(map[int]string{1: "no pod is serving", 4: "a pod is serving again"}, said); diff != "" {
		t.Error(diff)
	}
}
