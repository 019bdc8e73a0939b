package harmless_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/internal/operator/harmless"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/test/tracetest"
)

// A model has further fields of its parts, in YAML's flow style.
type model struct{ metadata, spec, predictor, graph, component, pod, container string }

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func (m model) input(t *testing.T) harmless.Input {
	return harmless.Input{Predictors: []string{"main"}, Suffix: "xyz", Model: parse(t, fmt.Sprintf(`{apiVersion: machinelearning.seldon.io/v1, kind: SeldonDeployment,
		metadata: {name: churn, %s}, spec: {predictors: [{name: main, graph: {name: classifier, type: MODEL, %s},
		componentSpecs: [{spec: {containers: [{name: classifier, image: "a:1", %s}], %s}, %s}], %s}], %s}}`,
		m.metadata, m.graph, m.container, m.pod, m.component, m.predictor, m.spec))}
}

func made(t *testing.T, in harmless.Input) (*harmless.Copy, string) {
	t.Helper()
	before := in.Model.DeepCopy()
	c, err := harmless.Make(in)
	if err != nil {
		t.Fatal(err)
	} else if !reflect.DeepEqual(before, in.Model) {
		t.Fatal("the model was changed")
	}
	text, _ := c.Model.MarshalJSON()
	return c, string(text)
}

// Each hazard has the word HAZARD in it, and what must stay has KEPT.
func TestHazardsAreTakenOut(t *testing.T) {
	annotated := func(key string) string { return "annotations: {" + key + ": HAZARD, team: KEPT}" }
	all := []model{
		{predictor: annotated("seldon.io/svc-name")},
		{predictor: annotated("getambassador.io/config")},
		{predictor: annotated("external-dns.alpha.kubernetes.io/hostname")},
		{predictor: annotated("service.beta.kubernetes.io/aws-load-balancer-name")},
		{predictor: annotated("cloud.google.com/neg")},
		{predictor: "labels: {seldon-app: HAZARD, team: KEPT}"},
		{component: "metadata: {" + annotated("consul.hashicorp.com/connect-service") + "}"},
		{spec: "serverType: HAZARD, protocol: KEPT"},
		{graph: "logger: {url: HAZARD}, children: [{name: KEPT, children: [{name: b, logger: {url: HAZARD}}]}]"},
		{component: "hpaSpec: {x: HAZARD}, kedaSpec: {x: HAZARD}, pdbSpec: {x: HAZARD}, unknown: KEPT"},
		{predictor: "explainer: {type: HAZARD}, ssl: {certSecretName: KEPT}"},
		{pod: "priorityClassName: HAZARD, serviceAccountName: KEPT"},
		{container: "ports: [{name: KEPT, containerPort: 1, hostPort: HAZARD}]"},
		{metadata: annotated("argocd.argoproj.io/tracking-id")},
		{metadata: annotated("kubectl.kubernetes.io/last-applied-configuration")},
		{metadata: annotated("meta.helm.sh/release-name")},
		{metadata: "labels: {app.kubernetes.io/instance: HAZARD, kustomize.toolkit.fluxcd.io/name: HAZARD, seldon.io/controller-id: KEPT}"},
		{metadata: "finalizers: [HAZARD], ownerReferences: [{name: HAZARD}], uid: HAZARD, resourceVersion: HAZARD, namespace: KEPT"},
	}
	for _, key := range []string{"ambassador-service-name", "ambassador-config"} {
		all = append(all, model{metadata: annotated("seldon.io/" + key)}, model{spec: annotated("seldon.io/" + key)})
	}
	for _, key := range []string{"istio-gateway", "istio-host", "ambassador-id"} {
		all = append(all, model{spec: annotated("seldon.io/" + key)})
	}
	for _, m := range all {
		if _, text := made(t, m.input(t)); strings.Contains(text, "HAZARD") || !strings.Contains(text, "KEPT") {
			t.Errorf("%+v gave %s", m, text)
		}
	}
}

func TestCopyHasOnePodOfEachKindAndRoutesOfItsOwn(t *testing.T) {
	in := model{spec: "replicas: 5, annotations: {seldon.io/engine-separate-pod: 'true'}", predictor: "replicas: 0, svcOrchSpec: {replicas: 3}", component: "replicas: 4"}.input(t)
	in.Model.SetName(strings.Repeat("a", 23) + "-" + strings.Repeat("b", 39))
	c, _ := made(t, in)
	s, _ := sdep.Decode(c.Model)
	if all := s.Workloads(); len(all) != 2 || *all[0].Replicas != 1 || *all[1].Replicas != 1 {
		t.Errorf("got %+v", all)
	}
	if name := strings.Repeat("a", 23) + "-try-xyz"; s.Name != name || s.Annotation("seldon.io/istio-gateway") != name || s.Annotation("seldon.io/ambassador-id") != name {
		t.Errorf("got %s with %v", s.Name, s.Spec.Annotations)
	}
}

func TestOnlyTheNamedPredictorsAreCopied(t *testing.T) {
	in := harmless.Input{Suffix: "xyz", Predictors: []string{"b", "c", "d"}, Model: parse(t,
		`{kind: SeldonDeployment, metadata: {name: churn}, spec: {predictors: [{name: a, traffic: 90}, {name: b, traffic: 10}, {name: c, shadow: true}, {name: d}]}}`)}
	c, _ := made(t, in)
	s, _ := sdep.Decode(c.Model)
	got := ""
	for _, p := range s.Spec.Predictors {
		got += fmt.Sprint(p.Name, p.Traffic, p.Shadow, " ")
	}
	if got != "b33 false c33 false d34 false " {
		t.Errorf("got %s", got)
	}
}

func TestRefusals(t *testing.T) {
	const mount, claim = "volumeMounts: [{name: data, mountPath: /d}]", "volumes: [{name: data, persistentVolumeClaim: {claimName: a}}]"
	for m, want := range map[model]string{
		{container: mount, pod: claim}:                                                                            "volume data",
		{container: mount, pod: "volumes: [{name: data, hostPath: {path: /a}}]"}:                                  "volume data",
		{pod: claim + ", initContainers: [{name: a, " + mount + "}]"}:                                             "volume data",
		{container: "volumeMounts: [{name: data, readOnly: true}]", pod: claim}:                                   "",
		{container: mount, pod: "volumes: [{name: data, persistentVolumeClaim: {claimName: a, readOnly: true}}]"}: "",
		{container: mount, pod: "volumes: [{name: data, emptyDir: {}}]"}:                                          "",
		{pod: "hostNetwork: true"}:                                                                                "host's network",
	} {
		in := m.input(t)
		if _, err := harmless.Make(in); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v", m, err)
		}
		in.AllowSharedStorage = true
		if _, err := harmless.Make(in); (err == nil) == (want == "host's network") {
			t.Errorf("%+v, with shared storage allowed, gave %v", m, err)
		}
	}
}

func TestNoSelectorTakesInTheCopy(t *testing.T) {
	m := model{predictor: "labels: {serves: churn, version: v1, team: growth}", component: "metadata: {labels: {serves: churn, app: churn}}"}
	for selectors, want := range map[string]string{
		"serves=churn":                 "app team version",
		"serves=churn,team=other":      "app serves team version",
		"app;version=v1":               "refused", // the operator sets app too
		"app=churn;version=v1":         "serves team",
		"version=v1;version=main":      "refused",
		"serves=churn,seldon.io/model": "app team version",
		"seldon.io/model=true":         "refused",
		"seldon-app=churn-main":        "app serves team version",
		"team notin (other)":           "refused",
		"":                             "refused",
	} {
		in := m.input(t)
		in.Selectors = map[string]labels.Selector{}
		for i, text := range strings.Split(selectors, ";") {
			in.Selectors[fmt.Sprint("Service ", -i)], _ = labels.Parse(text)
		}
		got := "refused"
		if c, err := harmless.Make(in); err == nil {
			s, _ := sdep.Decode(c.Model)
			p := s.Spec.Predictors[0]
			got = strings.Join(sets.List(sets.KeySet(p.Labels).Union(sets.KeySet(p.Components[0].Metadata.Labels))), " ")
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", selectors, got, want)
		}
	}
}

func TestConfigIsCopiedWhereverItIsRead(t *testing.T) {
	in := model{
		container: `envFrom: [{configMapRef: {name: x}}, {secretRef: {name: x}}, {secretRef: {name: live}}],
			env: [{name: A, valueFrom: {configMapKeyRef: {name: x, key: a}}}, {name: B, valueFrom: {secretKeyRef: {name: x, key: a}}}]`,
		pod: `imagePullSecrets: [{name: x}], volumes: [{name: a, configMap: {name: x}}, {name: b, secret: {secretName: x}},
			{name: c, projected: {sources: [{secret: {name: x}}, {configMap: {name: x}}]}}]`,
		graph: "envSecretRefName: x", predictor: "ssl: {certSecretName: x}, svcOrchSpec: {env: [{name: A, valueFrom: {secretKeyRef: {name: x, key: a}}}]}",
	}.input(t)
	for _, text := range []string{"ConfigMap, metadata: {name: x}", "Secret, metadata: {name: x, labels: {argocd.argoproj.io/instance: a}}", "Secret, metadata: {name: unread}"} {
		in.Config = append(in.Config, parse(t, "{apiVersion: v1, data: {a: YQ==}, kind: "+text+"}"))
	}
	c, _ := made(t, in)
	got := map[string]int{}
	for _, r := range podconfig.OfObject(c.Model) {
		got[r.Kind+" "+r.Name]++
	}
	if want := map[string]int{"ConfigMap x-try-xyz": 4, "Secret x-try-xyz-1": 8, "Secret live": 1}; !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	if len(c.Config) != 2 || c.Config[1].GetName() != "x-try-xyz-1" || len(c.Config[1].GetLabels()) > 0 || podconfig.Values(c.Config[1])["a"] != "a" {
		t.Errorf("got %v", c.Config)
	}
}

// The selectors are tested against labels that are foreseen, so those must be all that the real operator gives.
func TestPodLabelsAreForeseen(t *testing.T) {
	for _, r := range slices.Concat(tracetest.Renderings(t, "1.17.1"), tracetest.Renderings(t, "1.13.1")) {
		snapshot := r.Snapshot()
		s, _ := sdep.Decode(snapshot.SeldonDeployment)
		for _, d := range snapshot.Deployments {
			w := sdep.Find(s.Workloads(), d.Name)
			if w == nil || w.Predictor.HasExplainer() || w.Predictor.Shadow { // a copy has neither
				continue
			}
			for key, value := range d.Spec.Template.Labels {
				if got := w.PodLabels()[key]; got != value {
					t.Errorf("%s %s: %s is %q, foreseen as %q", r.Base, r.Field, key, value, got)
				}
			}
		}
	}
}

func TestEachExampleIsCopiedWithItsOwnNames(t *testing.T) {
	for name, example := range tracetest.Examples(t) {
		live, _ := sdep.Decode(example)
		in := harmless.Input{Model: example, Suffix: "xyz", AllowSharedStorage: true, Selectors: map[string]labels.Selector{}}
		for _, w := range live.Workloads() {
			in.Predictors = append(in.Predictors, w.Predictor.Name)
			in.Selectors[w.Name] = labels.Set{sdep.PredictorLabel: live.ServiceName(w.Predictor)}.AsSelector()
		}
		c, err := harmless.Make(in)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		s, _ := sdep.Decode(c.Model)
		for _, w := range s.Workloads() {
			if sdep.Find(live.Workloads(), w.Name) != nil || w.Replicas == nil || *w.Replicas != 1 {
				t.Errorf("%s: the copy calls for %+v", name, w)
			}
		}
	}
}
