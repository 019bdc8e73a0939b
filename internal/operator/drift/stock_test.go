package drift_test

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/test/tracetest"
)

// lateLook compares as a wait does that does not know the previous spec.
func lateLook(t *testing.T, spec *unstructured.Unstructured, deployments []*appsv1.Deployment) (matches bool, doubtful []string) {
	decoded, err := sdep.Decode(spec)
	if err != nil {
		t.Fatal(err)
	}
	matches = len(decoded.Workloads()) == len(deployments)
	for _, w := range decoded.Workloads() {
		i := slices.IndexFunc(deployments, func(d *appsv1.Deployment) bool { return w.Is(d.Name) })
		if i < 0 {
			return false, nil
		}
		answer := drift.Template(drift.Input{Want: w, Deployment: deployments[i], Operator: drift.OperatorVersion(deployments)})
		matches, doubtful = matches && len(answer.Differences) == 0, append(doubtful, answer.Doubtful...)
	}
	return matches, doubtful
}

func TestStockOperatorLeavesNothingInDoubt(t *testing.T) {
	for _, r := range tracetest.Renderings(t, "1.17.1") {
		if drift.OperatorVersion(r.Deployments) == (drift.Version{}) {
			continue // without an executor, nothing says which release's images are the stock ones
		}
		if _, doubtful := lateLook(t, r.SeldonDeployment, r.Deployments); len(doubtful) > 0 {
			t.Errorf("%s with %s %s: %v", r.Base, r.Field, r.Value, doubtful)
		}
	}
}

func TestOldPodsThatMatchANewSpecAreInDoubt(t *testing.T) {
	for _, edit := range tracetest.Edits(t, tracetest.Renderings(t, "1.17.1")) {
		rolls := edit.Differ(func(d *appsv1.Deployment) any { return d.Spec.Template })
		if matches, doubtful := lateLook(t, edit.Applied, edit.From.Deployments); rolls && matches && len(doubtful) == 0 {
			t.Error(edit)
		}
	}
}
