package preview_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/preflight/preview"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/scene"
	"example.com/kubectl-seldon/test/standin"
	"example.com/kubectl-seldon/test/tracetest"
)

var aboutCallers = []status.Reason{status.NoEndpoints, status.Downtime, status.CapacityDrop, status.EvictionBlocked}

func previewOf(t *testing.T, next *unstructured.Unstructured, now status.Snapshot, reasons ...status.Reason) preview.Preview {
	t.Helper()
	p, err := preview.Of(next, now, status.Options{})
	if err != nil {
		t.Fatal(err)
	}
	p.Warnings = slices.DeleteFunc(p.Warnings, func(w status.Warning) bool { return !slices.Contains(reasons, w.Reason) })
	return p
}

// running returns a cluster with Istio in which a model is at rest. An autoscaler has raised its Deployments to 6 pods.
func running(t *testing.T, predictors ...string) status.Snapshot {
	t.Helper()
	stored := model(t, "churn", "models", predictors...)
	stored.SetUID("churn")
	deployments, _, err := standin.Render(stored)
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range deployments {
		if d.Spec.Replicas == nil {
			d.Spec.Replicas = new(int32(6))
		}
		d.Status.ReadyReplicas = *d.Spec.Replicas
	}
	stored.Object["status"] = map[string]any{"state": "Available", "conditions": []any{map[string]any{"type": drift.IstioCondition, "reason": "All VirtualServices ready"}}}
	return status.Snapshot{SeldonDeployment: stored, Deployments: deployments}
}

// single is a predictor of one pod. Each argument has more fields of its part.
func single(name, predictor, entry, container string) string {
	return fmt.Sprintf("{name: %s, graph: {name: classifier}, componentSpecs: [{spec: {containers: [{name: classifier, image: m, %s}]}, %s}], %s}", name, container, entry, predictor)
}

// graph is a predictor of two pods, with more containers for the first, and more fields for the model in the second.
func graph(sidecars, container string) string {
	return `{name: main, graph: {name: scaler, type: TRANSFORMER, children: [{name: classifier}]}, componentSpecs: [
		{metadata: {name: front}, spec: {containers: [{name: scaler, image: s}, ` + sidecars + `]}}, {spec: {containers: [{name: classifier, image: m, ` + container + `}]}}]}`
}

func TestWhatCallersWouldNotice(t *testing.T) {
	const (
		agent, pinned = "{name: agent, image: a}", "ports: [{name: http, containerPort: 9001}]"
		noExecutor    = "annotations: {seldon.io/no-engine: 'true'}"
		scaled        = "hpaSpec: {minReplicas: 2, maxReplicas: 8}"
		budget        = "pdbSpec: {minAvailable: 1}"
	)
	main := func(predictor, entry string) string { return single("main", predictor, entry, "") }
	canary := func(predictor, entry string) string { return single("canary", predictor, entry, "") }
	ownExecutor := func(entry string) string {
		return single("main", "", entry, "}, {name: seldon-container-engine, image: e")
	}
	plain, four := []string{main("", "")}, []string{main("replicas: 4", "")}
	for name, c := range map[string]struct {
		from, to []string
		// These are the reason of the one warning, if there is any, and a part of its message.
		reason status.Reason
		says   string
	}{
		"an executor of one's own":  {plain, []string{ownExecutor("")}, status.NoEndpoints, "seldon-app=churn-main, which the pods lack"},
		"with the label by hand":    {plain, []string{ownExecutor("metadata: {labels: {seldon-app: churn-main}}")}, "", ""},
		"a pod's own version":       {plain, []string{main("", "metadata: {labels: {version: v7}}")}, status.NoEndpoints, "version=v7"},
		"that, with no traffic":     {plain, []string{main("traffic: 100", ""), canary("", "metadata: {labels: {version: v7}}")}, "", ""},
		"that, in a shadow":         {plain, []string{main("", ""), canary("shadow: true", "metadata: {labels: {version: v7}}")}, status.NoEndpoints, "subset canary"},
		"a new version":             {plain, []string{main("labels: {version: v2}", "")}, status.Downtime, "from main to v2"},
		"with a new Deployment":     {plain, []string{main("labels: {version: v2}", "metadata: {name: b}")}, "", ""},
		"to the pods' own":          {[]string{main("", "metadata: {labels: {version: v7}}")}, []string{main("labels: {version: v7}", "")}, "", ""},
		"a sidecar before a node":   {[]string{graph("", "")}, []string{graph(agent, "")}, status.Downtime, "from 9001 to 9002"},
		"with the port pinned":      {[]string{graph("", "")}, []string{graph(agent, pinned)}, "", ""},
		"a port on localhost":       {plain, []string{single("main", "", "", pinned)}, "", ""},
		"the executor is removed":   {plain, []string{main(noExecutor, "")}, status.Downtime, "Service churn-main moves from 8000 to 9000"},
		"a port with no executor":   {[]string{main(noExecutor, "")}, []string{single("main", noExecutor, "", pinned)}, status.Downtime, "from 9000 to 9001"},
		"main shrinks for a canary": {four, []string{main("replicas: 2, traffic: 50", ""), canary("replicas: 2, traffic: 50", "")}, status.CapacityDrop, "from 4 to 2 pods"},
		"by less than half":         {four, []string{main("replicas: 3, traffic: 75", ""), canary("traffic: 25", "")}, "", ""},
		"plain scaling down":        {four, []string{single("main", "", "", "args: [a]")}, "", ""},
		"that, beside a shadow":     {four, []string{main("", ""), canary("shadow: true", "")}, "", ""},
		"to a ready canary, as a shadow starts": {
			[]string{main("replicas: 4, traffic: 90", ""), canary("traffic: 10", "")},
			[]string{main("traffic: 10", ""), canary("traffic: 90", ""), single("shadow", "shadow: true", "", "")}, "", ""},
		"that, with a new name":    {four, []string{main("", "metadata: {name: b}")}, "", ""},
		"a renamed autoscaled one": {[]string{main("", scaled)}, []string{main("", scaled+", metadata: {name: b}")}, status.CapacityDrop, "Set hpaSpec.minReplicas to 6"},
		"a renamed predictor":      {[]string{main("", scaled)}, []string{canary("", scaled)}, status.CapacityDrop, "starts with 2 pods"},
		"an autoscaled canary":     {[]string{main("", scaled)}, []string{main("traffic: 50", scaled), canary("traffic: 50", scaled)}, "", ""},
		"two budgets":              {plain, []string{main("traffic: 90", budget), canary("traffic: 10", budget)}, status.EvictionBlocked, "Keep one"},
		"one budget":               {plain, []string{main("traffic: 90", budget), canary("traffic: 10", "")}, "", ""},
		"a canary that is ready": {
			[]string{main("replicas: 4, traffic: 90", ""), canary("replicas: 3, traffic: 10", "")},
			[]string{main("traffic: 25", ""), canary("replicas: 3, traffic: 75", "")}, "", "",
		},
	} {
		got := previewOf(t, model(t, "churn", "models", c.to...), running(t, c.from...), aboutCallers...).Warnings
		if c.reason == "" && len(got) > 0 || c.reason != "" && (len(got) != 1 || got[0].Reason != c.reason || !strings.Contains(got[0].Message, c.says)) {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestVersionLabelsMatterOnlyToIstio(t *testing.T) {
	now := running(t, single("main", "", "", ""))
	now.SeldonDeployment.Object["status"] = map[string]any{"state": "Available"}
	next := model(t, "churn", "models", single("main", "labels: {version: v2}", "metadata: {labels: {version: v7}}", ""))
	for _, s := range []status.Snapshot{now, {NotInstalled: []string{drift.VirtualService}}} {
		if got := previewOf(t, next, s, aboutCallers...).Warnings; len(got) > 0 {
			t.Error(got)
		}
	}
}

func TestWeightsAreThoseThatIstioApplies(t *testing.T) {
	next := model(t, "churn", "models", single("main", "", "", ""), single("dark", "shadow: true", "", ""))
	effects := previewOf(t, next, running(t, single("main", "", "", ""))).Effects
	if got := effects[len(effects)-1].Message; got != "traffic goes to main 100%, dark a mirror, 100%" {
		t.Error(got)
	}
}

func TestRollingUpdatePointsToTheDrainPolicy(t *testing.T) {
	now := tracetest.AtRest(t, "1.17.1/create")
	next := now.SeldonDeployment.DeepCopy()
	if notes := previewOf(t, next, now).Notes; len(notes) > 0 {
		t.Errorf("with no change: %v", notes)
	}
	scene.Container(next)["image"] = "other"
	if notes := previewOf(t, next, now).Notes; len(notes) != 1 || !strings.Contains(notes[0], "examples/drain/policy.yaml") {
		t.Errorf("with no hook: %v", notes)
	}
	for _, pod := range now.Pods {
		pod.Spec.Containers[1].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{}}
	}
	if notes := previewOf(t, next, now).Notes; len(notes) > 0 {
		t.Errorf("with the hook: %v", notes)
	}
}

func TestValuesThatNoDeploymentShows(t *testing.T) {
	const triton = "{name: main, graph: {name: t, implementation: TRITON_SERVER}, componentSpecs: [{spec: {containers: [{name: t, ports: [{name: metrics, containerPort: 8002}]}]}}]}"
	for predictor, says := range map[string]string{
		single("main", "", "}, {hpaSpec: {maxReplicas: 2}", ""):                                                         "componentSpecs[1] of predictor main has no container, so the operator discards its hpaSpec",
		"{name: main, graph: {name: s, implementation: SKLEARN_SERVER}, componentSpecs: [{hpaSpec: {maxReplicas: 2}}]}": "",
		triton: "spec.containers[t].ports[metrics]",
	} {
		got := previewOf(t, model(t, "churn", "models", predictor), status.Snapshot{}, status.ValueIgnored).Warnings
		if !strings.Contains(fmt.Sprint(got), says) || (len(got) == 0) != (says == "") {
			t.Errorf("%s: %v", predictor, got)
		}
	}
}

// foreseesWhatIsIgnored compares the preview of a first apply with what a wait says of the operator's result.
func foreseesWhatIsIgnored(t *testing.T, name string, after status.Snapshot) {
	t.Helper()
	report := status.Evaluate(after, status.Options{})
	if len(report.Drift) > 0 {
		return
	}
	given := slices.DeleteFunc(report.Warnings, func(w status.Warning) bool { return w.Reason != status.ValueIgnored })
	empty := status.Snapshot{NotInstalled: []string{drift.Mapping}}
	if !slices.ContainsFunc(after.Others, func(o *unstructured.Unstructured) bool { return o.GetKind() == drift.ScaledObject }) {
		empty.NotInstalled = append(empty.NotInstalled, drift.ScaledObject)
	}
	foreseen := previewOf(t, after.SeldonDeployment, empty, status.ValueIgnored).Warnings
	if !slices.Equal(given, foreseen) {
		t.Errorf("%s:\nthe wait says %v\nthe preview   %v", name, given, foreseen)
	}
}

func TestEveryIgnoredValueIsForeseen(t *testing.T) {
	for _, r := range slices.Concat(tracetest.Renderings(t, "1.17.1"), tracetest.Renderings(t, "overwritten")) {
		foreseesWhatIsIgnored(t, fmt.Sprint(r.Base, " ", r.Field, " ", string(r.Value)), r.Snapshot())
	}
}

func TestSeldonsExamplesGetNoWrongWarning(t *testing.T) {
	for file, object := range tracetest.Examples(t) {
		if got := previewOf(t, object, status.Snapshot{}, aboutCallers...).Warnings; len(got) > 0 {
			t.Errorf("%s: %v", file, got)
		}
	}
	for _, path := range tracetest.Corpus(t, "at-rest/*.jsonl.gz") {
		now := tracetest.Read(t, path).Snapshot(0)
		foreseesWhatIsIgnored(t, filepath.Base(path), now)
		if got := previewOf(t, now.SeldonDeployment, now, aboutCallers...).Warnings; len(got) > 0 {
			t.Errorf("%s: %v", filepath.Base(path), got)
		}
	}
}
