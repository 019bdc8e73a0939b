package sdep_test

import (
	"cmp"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

func TestEntrypointOf(t *testing.T) {
	const (
		executor  = `{name: seldon-container-engine, ports: [{name: metrics, containerPort: 1}, {name: http, containerPort: 8080}]}`
		model     = `{name: m, ports: [{name: metrics, containerPort: 6000}, {name: http, containerPort: 9001}]}`
		single    = `graph: {name: m}, componentSpecs: [{spec: {containers: [{name: m}]}}]`
		together  = `graph: {name: t, type: TRANSFORMER, children: [{name: m}]}, componentSpecs: [{spec: {containers: [{name: t}, {name: m}]}}]`
		apart     = `graph: {name: t, type: TRANSFORMER, children: [{name: m}]}, componentSpecs: [{spec: {containers: [{name: t}]}}, {spec: {containers: [{name: m}]}}]`
		noEngine  = `, annotations: {seldon.io/no-engine: "true"}`
		explained = `, explainer: {type: AnchorTabular, containerSpec: {name: m}}`
	)
	type endpoint = sdep.Entrypoint
	for name, c := range map[string]struct {
		predictor  string
		workload   int
		containers string
		want       endpoint
	}{
		"executor":        {single, 0, model + "," + executor, endpoint{Port: 8080, Container: "m"}},
		"shadow":          {single + ", shadow: true", 0, model + "," + executor, endpoint{Port: 8080, Container: "m"}},
		"no executor":     {single + noEngine, 0, model, endpoint{Port: 9001, Node: "m", Container: "m"}},
		"explainer":       {single + noEngine + explained, 1, model, endpoint{}},
		"graph in a pod":  {together, 0, "{name: t}," + model + "," + executor, endpoint{Port: 8080, Container: "m"}},
		"first of two":    {apart, 0, "{name: t}," + executor, endpoint{Port: 8080, Container: "t", CallsOtherPods: true}},
		"second of two":   {apart, 1, model, endpoint{}},
		"executor alone":  {single, 0, executor, endpoint{Port: 8080, Container: sdep.ExecutorContainer, CallsOtherPods: true}},
		"built-in router": {`graph: {name: r, implementation: RANDOM_ABTEST, children: [{name: m, implementation: SKLEARN_SERVER}]}`, 0, model + "," + executor, endpoint{Port: 8080, Container: "m"}},
		"TensorFlow proxy": {`graph: {name: t, type: TRANSFORMER, children: [{name: m, implementation: TENSORFLOW_SERVER}]}`, 0, model + "," + executor,
			endpoint{Port: 8080, Container: "m", AnsweredByTensorFlowProxy: true}},
		"rewritten answer": {`graph: {name: t, type: OUTPUT_TRANSFORMER, children: [{name: m, implementation: TENSORFLOW_SERVER}]}`, 0, model + "," + executor,
			endpoint{Port: 8080, Container: "m"}},
		"unnamed port": {single, 0, model + `, {name: seldon-container-engine, args: [--http_port, "8081"], ports: [{containerPort: 1}]}`,
			endpoint{Port: 8081, Container: "m"}},
		"gRPC": {single, 0, model + `, {name: seldon-container-engine, args: [--transport, grpc], ports: [{name: http, containerPort: 1}, {name: grpc, containerPort: 2}]}`,
			endpoint{Port: 1, GRPCPort: 2, Container: "m"}},
		"gRPC with no executor": {`graph: {name: m, endpoint: {type: GRPC}}, componentSpecs: [{spec: {containers: [{name: m}]}}]` + noEngine, 0,
			`{name: m, ports: [{name: http, containerPort: 1}, {name: grpc, containerPort: 2}]}`, endpoint{Port: 1, GRPCPort: 2, Node: "m", Container: "m"}},
		"TLS": {single, 0, model + `, {name: seldon-container-engine, env: [{name: SELDON_CERT_MOUNT_PATH, value: /cert/}]}`,
			endpoint{Port: 8000, Container: "m", TLS: true}},
	} {
		t.Run(name, func(t *testing.T) {
			var (
				s        sdep.SeldonDeployment
				template corev1.PodSpec
			)
			err := cmp.Or(
				yaml.Unmarshal([]byte(`{metadata: {name: churn, namespace: models}, spec: {protocol: v2, predictors: [{name: main, `+c.predictor+`}]}}`), &s),
				yaml.Unmarshal([]byte(`{containers: [`+c.containers+`]}`), &template))
			if err != nil {
				t.Fatal(err)
			}
			asked := c.want != endpoint{}
			if asked {
				c.want.Namespace, c.want.Pod, c.want.Protocol = "models", "churn-1", "v2"
			}
			got, ok := sdep.EntrypointOf(s.Workloads()[c.workload], &template, "churn-1")
			if got != c.want || ok != asked {
				t.Errorf("got %+v, %v\nwant %+v", got, ok, c.want)
			}
		})
	}
}

func TestEachPredictorOfARealOperatorHasOneEntry(t *testing.T) {
	old := tracetest.Load(t, "1.2.1/create")
	snapshots := []status.Snapshot{old.Snapshot(old.Expect.NotBeforeLine)}
	for _, release := range []string{"1.13.1", "1.17.1"} {
		for _, r := range tracetest.Renderings(t, release) {
			snapshots = append(snapshots, r.Snapshot())
		}
	}
	for _, snapshot := range snapshots {
		s, err := sdep.Decode(snapshot.SeldonDeployment)
		if err != nil {
			t.Fatal(err)
		}
		entries := map[string]int{}
		for _, d := range snapshot.Deployments {
			w, template := sdep.Find(s.Workloads(), d.Name), &d.Spec.Template.Spec
			e, ok := sdep.EntrypointOf(w, template, "pod")
			if !ok {
				continue
			}
			entries[w.Predictor.Name]++
			listens := false
			for _, port := range sdep.Container(template.Containers, cmp.Or(e.Node, sdep.ExecutorContainer)).Ports {
				listens = listens || port.ContainerPort == e.Port && port.Name != "grpc"
			}
			if !listens || sdep.Container(template.Containers, e.Container) == nil {
				t.Errorf("%s has no %+v", d.Name, e)
			}
		}
		for _, p := range s.Spec.Predictors {
			if entries[p.Name] != 1 {
				t.Errorf("predictor %s of %s has %d entries", p.Name, s.Name, entries[p.Name])
			}
		}
	}
}
