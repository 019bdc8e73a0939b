package preview_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/preflight/preview"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

func model(t *testing.T, name, namespace string, predictors ...string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	text := fmt.Sprintf("{apiVersion: machinelearning.seldon.io/v1, kind: SeldonDeployment, metadata: {name: %s, namespace: %s}, spec: {replicas: 1, predictors: [%s]}}",
		name, namespace, strings.Join(predictors, ","))
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func predictorWith(name string, traffic int, memory string) string {
	return fmt.Sprintf("{name: %s, traffic: %d, graph: {name: classifier}, componentSpecs: [{spec: {containers: [{name: classifier, resources: {limits: {cpu: 500m, memory: %s}}}]}}]}",
		name, traffic, memory)
}

func warningsOf(t *testing.T, next *unstructured.Unstructured, now status.Snapshot) string {
	p, err := preview.Of(next, now, status.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(p.Warnings)
}

func TestMemoryInMillibytes(t *testing.T) {
	for memory, says := range map[string]string{"512m": "512m; did you mean 512Mi?", "2000m": "2000Mi", "512Mi": "", "512M": "", "107374182400m": ""} {
		got := warningsOf(t, model(t, "churn", "models", predictorWith("main", 100, memory)), status.Snapshot{})
		if !strings.Contains(got, says) || (got == "[]") != (says == "") {
			t.Errorf("%s: %s", memory, got)
		}
	}
}

func TestWeightOfZeroUnderAmbassadorV1(t *testing.T) {
	service := &unstructured.Unstructured{}
	service.SetAnnotations(map[string]string{"getambassador.io/config": "---\nkind: Mapping\nservice: churn-main.models:8000\n"})
	v1 := status.Snapshot{Others: []*unstructured.Unstructured{service}}
	for _, c := range []struct {
		now    status.Snapshot
		canary int
		warns  bool
	}{{v1, 0, true}, {v1, 10, false}, {v1, 100, false}, {status.Snapshot{}, 0, true}, {status.Snapshot{NotInstalled: []string{drift.Mapping}}, 0, false}} {
		got := warningsOf(t, model(t, "churn", "models", predictorWith("main", 100-c.canary, "1Gi"), predictorWith("canary", c.canary, "1Gi")), c.now)
		if strings.Contains(got, "weight of 0") != c.warns {
			t.Errorf("with %d%%: %s", c.canary, got)
		}
	}
}

func TestDeploymentNameOfAnotherModelIsRefused(t *testing.T) {
	deployments := tracetest.Load(t, "1.17.1/create").Snapshot(0).Deployments
	namespace := deployments[0].Namespace
	deployments[0].Name, deployments[0].OwnerReferences[0].Name = "churn-eu-main-0-classifier", "churn-eu"
	owner := model(t, "churn-eu", namespace, predictorWith("main", 100, "1Gi"))
	for name, c := range map[string]struct {
		next    *unstructured.Unstructured
		refused bool
	}{
		"the same name":     {model(t, "churn", namespace, predictorWith("eu-main", 100, "1Gi")), true},
		"another name":      {model(t, "churn", namespace, predictorWith("main", 100, "1Gi")), false},
		"another namespace": {model(t, "churn", "other", predictorWith("eu-main", 100, "1Gi")), false},
		"its owner":         {owner, false},
	} {
		inCluster, inManifests := preview.CheckNames(c.next, deployments, nil), preview.CheckNames(c.next, nil, []*unstructured.Unstructured{owner, c.next})
		for _, err := range []error{inCluster, inManifests} {
			if (err != nil) != c.refused || err != nil && (cmderror.From(err, "").Reason != status.Rejected || !strings.Contains(err.Error(), "SeldonDeployment churn-eu")) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestNeverCalled(t *testing.T) {
	for graph, warns := range map[string]bool{
		"{name: a}": false, "{name: a, type: MODEL}": false, "{name: a, methods: [TRANSFORM_INPUT]}": false,
		"{name: a, type: model}": true, "{name: a, implementation: SKLEARN_SERVER, modelUri: 'gs://m', type: model}": false, // the operator sets a prepackaged server's type
		"{name: a, type: COMBINER}": true, "{name: a, methods: [ROUTE]}": true, "{name: a, type: ROUTER, children: [{name: b}]}": false,
		"{name: r, implementation: RANDOM_ABTEST, children: [{name: a}, {name: b, type: Model}]}": true,
	} {
		next := model(t, "churn", "models", "{name: main, graph: "+graph+", componentSpecs: [{spec: {containers: [{name: a}, {name: b}]}}]}")
		if got := warningsOf(t, next, status.Snapshot{}); strings.Contains(got, "never calls") != warns {
			t.Errorf("%s: %s", graph, got)
		}
		if p, _ := preview.Of(next, status.Snapshot{}, status.Options{IgnoreFields: []string{"graph[a].type", "graph[b].type"}}); len(p.Warnings) > 0 {
			t.Errorf("%s, waived: %v", graph, p.Warnings)
		}
	}
}

func TestSeldonsExamplesCallTheirModels(t *testing.T) {
	for file, object := range tracetest.Examples(t) {
		if got := warningsOf(t, object, status.Snapshot{}); strings.Contains(got, "never calls") {
			t.Errorf("%s: %s", file, got)
		}
	}
}
