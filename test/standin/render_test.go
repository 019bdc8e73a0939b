package standin

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

const oneModel = `name: main, graph: {name: m}, componentSpecs: [{spec: {containers: [{name: m, image: "m:1"}]}}]`

func parse(t *testing.T, specText string) *SeldonDeployment {
	t.Helper()
	sdep := &SeldonDeployment{}
	if err := yaml.UnmarshalStrict([]byte("{metadata: {name: churn, namespace: models}, spec: {"+specText+"}}"), sdep); err != nil {
		t.Fatal(err)
	}
	return sdep
}

func mustRender(t *testing.T, specText string) plan {
	t.Helper()
	p, err := render(parse(t, specText))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func envValue(c corev1.Container, name string) string {
	if i := envIndex(&c, name); i >= 0 {
		return c.Env[i].Value
	}
	return ""
}

func TestDeploymentsOfASpec(t *testing.T) {
	tests := map[string]struct {
		spec string
		want []string
	}{
		"the predictor's replicas beat the spec's": {
			`replicas: 5, predictors: [{replicas: 2, ` + oneModel + `}]`,
			[]string{"churn-main-0-m x2: m seldon-container-engine"},
		},
		"a prepackaged server gets a container": {
			`predictors: [{name: main, graph: {name: m, implementation: SKLEARN_SERVER, modelUri: "gs://m"}}]`,
			[]string{"churn-main-0-m: m-model-initializer m seldon-container-engine"},
		},
		"separate engine": {
			`annotations: {seldon.io/engine-separate-pod: "True"}, predictors: [{svcOrchSpec: {replicas: 3}, ` + oneModel + `}]`,
			[]string{"churn-main-svc-orch x3: seldon-container-engine", "churn-main-0-m: m"},
		},
		"no engine": {
			`predictors: [{annotations: {seldon.io/no-engine: "true"}, ` + oneModel + `}]`,
			[]string{"churn-main-0-m: m"},
		},
		"an autoscaler owns the count": {
			`predictors: [{name: main, replicas: 2, graph: {name: m}, componentSpecs: [
				{metadata: {name: pod}, hpaSpec: {maxReplicas: 3}, spec: {containers: [{name: m}]}}]}]`,
			[]string{"churn-main-0-pod: m seldon-container-engine"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, w := range mustRender(t, test.spec).workloads {
				line := w.Name
				if w.Spec.Replicas != nil {
					line += fmt.Sprintf(" x%d", *w.Spec.Replicas)
				}
				line += ":"
				for _, c := range append(w.Spec.Template.Spec.InitContainers, w.Spec.Template.Spec.Containers...) {
					line += " " + c.Name
				}
				got = append(got, line)
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestLongNamesAreHashed(t *testing.T) {
	if name := strings.Repeat("a", 63); objectName(name) != name {
		t.Errorf("63 characters became %s", objectName(name))
	}
	if got, want := objectName(strings.Repeat("a", 64)), "seldon-014842d480b571495a4a0363793f7367"; got != want {
		t.Errorf("64 characters became %s, want %s", got, want)
	}
}

func TestExecutorHoldsThePredictorWithoutItsScale(t *testing.T) {
	p := mustRender(t, `annotations: {seldon.io/engine-log-level: debug},
		predictors: [{replicas: 2, traffic: 100, `+oneModel+`}]`)
	executor := p.workloads[0].Spec.Template.Spec.Containers[1]
	text, err := base64.StdEncoding.DecodeString(envValue(executor, "ENGINE_PREDICTOR"))
	if err != nil {
		t.Fatal(err)
	}
	const (
		start = `{"name":"main","graph":{"name":"m","type":"MODEL","implementation":"UNKNOWN_IMPLEMENTATION","endpoint":` +
			`{"service_host":"localhost","service_port":9000,"httpPort":9000,"grpcPort":9500}},` +
			`"componentSpecs":[{"metadata":{"creationTimestamp":null},"spec":{"containers":[{"name":"m","image":"m:1",`
		end = `"replicas":0,"engineResources":{},"labels":{"version":"main"},"svcOrchSpec":{}}`
	)
	if !strings.HasPrefix(string(text), start) || !strings.HasSuffix(string(text), end) {
		t.Errorf("ENGINE_PREDICTOR is %s", text)
	}
	if got := envValue(executor, "LOG_LEVEL"); got != "debug" {
		t.Errorf("LOG_LEVEL is %q, want the annotation's value", got)
	}
}

func TestAPortVariableDropsTheUsersEnv(t *testing.T) {
	for other, want := range map[string]string{"HARMLESS": "kept", "MLSERVER_HTTP_PORT": ""} {
		p := mustRender(t, `predictors: [{name: main, graph: {name: m}, componentSpecs: [{spec: {containers: [
			{name: m, env: [{name: OWN, value: kept}, {name: `+other+`, value: "9000"}]}]}}]}]`)
		if got := envValue(p.workloads[0].Spec.Template.Spec.Containers[0], "OWN"); got != want {
			t.Errorf("beside %s, OWN is %q, want %q", other, got, want)
		}
	}
}

func TestTrafficBecomesRouteWeights(t *testing.T) {
	canary := strings.Replace(oneModel, "main", "canary", 1)
	p := mustRender(t, `predictors: [{traffic: 75, `+oneModel+`}, {traffic: 25, `+canary+`}]`)
	want := []weightedRoute{
		{destination{"churn-main.models.svc.cluster.local", portNumber{8000}, "main"}, 75},
		{destination{"churn-canary.models.svc.cluster.local", portNumber{8000}, "canary"}, 25},
	}
	if diff := cmp.Diff(want, p.routes.spec.(*virtualServiceSpec).HTTP[0].Route); diff != "" {
		t.Error(diff)
	}
}

func TestAGraphWithoutContainersIsRefused(t *testing.T) {
	_, err := render(parse(t, `predictors: [{name: main, graph: {name: m, implementation: SIMPLE_MODEL}}]`))
	if !errors.Is(err, errNoPlaceForExecutor) {
		t.Errorf("got %v, want %v", err, errNoPlaceForExecutor)
	}
}

func TestRecordHoldsWhatWasAsked(t *testing.T) {
	d := mustRender(t, `predictors: [{`+oneModel+`}]`).workloads[0].Deployment
	if err := setRecord(d); err != nil {
		t.Fatal(err)
	}
	recorded, err := readRecord(d)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(fingerprint(d), fingerprint(recorded)); diff != "" {
		t.Error(diff)
	}
}
