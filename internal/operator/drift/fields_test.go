package drift_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"

	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

var releases = []string{"1.13.1", "1.17.1"}

func TestWhatTheOperatorMakesOfASpecIsUpToDate(t *testing.T) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			for _, r := range tracetest.Renderings(t, release) {
				report := status.Evaluate(r.Snapshot(), status.Options{ShowEnvValues: true})
				excused := slices.ContainsFunc(report.Notes, func(note string) bool { return strings.Contains(note, "admission") })
				if report.Awaiting == status.NotReconciled || excused {
					t.Errorf("%s: %s=%s: %s %v", r.Base, r.Field, r.Value, report.Message, report.Notes)
				}
			}
		})
	}
}

// reachesAChild reports whether the operator has to act on an edit.
func reachesAChild(e tracetest.Edit) bool {
	// A count that is taken out of the spec stays as it is.
	setsCount := strings.HasSuffix(e.Field(), "eplicas") && e.To.Field != "" || strings.Contains(string(e.To.Value), "replicas")
	return strings.HasSuffix(e.Field(), "Spec") && strings.HasPrefix(e.Field(), "component.") && len(e.From.Others)+len(e.To.Others) > 0 ||
		e.Differ(func(d *appsv1.Deployment) any {
			return []any{d.Spec.Template, d.Spec.ProgressDeadlineSeconds, map[bool]*int32{true: d.Spec.Replicas}[setsCount]}
		})
}

func TestEachFieldIsWaitedForWhenAddedChangedOrRemoved(t *testing.T) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			awaited, unprovable := 0, map[string]bool{}
			for _, e := range tracetest.Edits(t, tracetest.Renderings(t, release)) {
				before := e.From.Snapshot()
				after := before
				after.SeldonDeployment = e.Applied
				report := status.NewEvaluator(status.Origin{Before: before, Applied: e.Applied}, status.Options{ShowEnvValues: true}).Evaluate(after)
				if !reachesAChild(e) {
					if drift := slices.DeleteFunc(report.Drift, func(d status.Drift) bool { return d.Path == "replicas" }); len(drift) > 0 {
						t.Errorf("%s changes nothing, and would wait for ever: %v", e, drift)
					}
					continue
				}
				awaited++
				if report.Awaiting != status.NotReconciled {
					t.Errorf("%s would pass on the old pods", e)
				}
				if status.Evaluate(after, status.Options{}).Awaiting != status.NotReconciled {
					unprovable[e.Field()] = true
					t.Logf("only the previous spec shows %s", e)
				}
			}
			if testing.Short() {
				return // the totals are those of all edits
			}
			if awaited < 1000 {
				t.Errorf("only %d edits reach a child: is the test data whole?", awaited)
			}
			if diff := cmp.Diff(needPrevious[release], slices.Sorted(maps.Keys(unprovable))); diff != "" {
				t.Errorf("the fields with an edit that a bare status -w cannot prove have changed; docs/rules/available.md lists them (-want +got):\n%s", diff)
			}
		})
	}
}

// needPrevious has the fields of which some edit gives a value that the operator's settings might give too.
var needPrevious = map[string][]string{
	"1.13.1": {
		"container.image", "container.imagePullPolicy", "container.ports", "explainer.containerSpec",
		"explainer.endpoint", "explainer.envSecretRefName", "explainer.storageInitializerImage",
		"metadata.annotations[seldon.io/executor-logger-queue-size]", "node.envSecretRefName", "node.implementation",
		"node.storageInitializerImage",
	},
	"1.17.1": {
		"component.kedaSpec", "container.image", "container.imagePullPolicy", "container.ports", "explainer.containerSpec",
		"explainer.endpoint", "explainer.envSecretRefName", "explainer.storageInitializerImage",
		"metadata.annotations[seldon.io/executor-logger-queue-size]", "node.envSecretRefName", "node.implementation",
		"node.storageInitializerImage", "pod.securityContext",
	},
}
