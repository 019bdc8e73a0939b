package drift_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/scene"
	"example.com/kubectl-seldon/test/tracetest"
)

func TestRemovalOfAPinHoldsOverASpecThatWasNeverReconciled(t *testing.T) {
	tr := tracetest.Load(t, "1.17.1/pinned-image-removed")
	before, after := tr.Snapshot(tr.Header.AppliedAtLine-1), tr.Snapshot(tr.Header.AppliedAtLine)
	scene.Container(before.SeldonDeployment)["image"] = "registry.example/never-rolled-out:1"
	if got := status.NewEvaluator(status.Origin{Before: before, Applied: after.SeldonDeployment}, status.Options{}).Evaluate(after); got.Available {
		t.Error("it passes on the pods of the spec before the previous one")
	}
}

func TestPredictorBehindARemovedOneAwaitsItsNewPorts(t *testing.T) {
	for kept, moves := range []bool{false, true} {
		before, after := tracetest.AtRest(t, "1.17.1/traffic-only"), tracetest.AtRest(t, "1.17.1/traffic-only")
		spec := after.SeldonDeployment.Object["spec"].(map[string]any)
		spec["predictors"] = spec["predictors"].([]any)[kept : kept+1]
		got := status.NewEvaluator(status.Origin{Before: before, Applied: after.SeldonDeployment}, status.Options{}).Evaluate(after)
		if (len(got.Unproven) > 0) != moves {
			t.Errorf("with only predictor %d left: %v", kept, got.Unproven)
		}
	}
}

func TestOnlyAdmissionMayChangeWhatTheOperatorAskedFor(t *testing.T) {
	for fields, excused := range map[string]bool{`{"f:ownerReferences":{},"f:containers":{}}`: true, `{"f:containers":{}}`: false} {
		s := tracetest.AtRest(t, "1.17.1/create")
		d := s.Deployments[0]
		d.Spec.Template.Spec.Containers[0].Image = "mirror.example/classifier:1"
		d.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "someone", FieldsV1: metav1.NewFieldsV1(fields)}}
		if got := status.Evaluate(s, status.Options{}); (len(got.Drift) == 0) != excused {
			t.Errorf("%s: %v", fields, got.Drift)
		}
	}
}

func TestValueIgnored(t *testing.T) {
	for trace, path := range map[string]string{
		"reported/explainer-env-ignored": "spec.containers[explainer].env[LOG_LEVEL]",
		"1.17.1/mlserver-probes":         "spec.containers[classifier].readinessProbe",
	} {
		s := tracetest.AtRest(t, trace)
		isIgnored := func(w status.Warning) bool {
			return w.Reason == status.ValueIgnored && strings.Contains(w.Message, path)
		}
		if got := status.Evaluate(s, status.Options{}).Warnings; !slices.ContainsFunc(got, isIgnored) {
			t.Errorf("%s: %v", trace, got)
		}
		if got := status.Evaluate(s, status.Options{IgnoreFields: []string{path}}).Warnings; slices.ContainsFunc(got, isIgnored) {
			t.Errorf("%s, waived: %v", trace, got)
		}
	}
	for _, r := range tracetest.Renderings(t, "1.17.1") {
		isPlain := r.Field == "" || r.Field == "container.resources" || r.Field == "pod.volumes"
		if isPlain && slices.ContainsFunc(status.Evaluate(r.Snapshot(), status.Options{}).Warnings, func(w status.Warning) bool { return w.Reason == status.ValueIgnored }) {
			t.Errorf("%s: %s=%s is said to be ignored", r.Base, r.Field, r.Value)
		}
	}
}

func TestPortVariableOnAPrepackagedServerIsNamedAsTheCause(t *testing.T) {
	got := status.Evaluate(tracetest.AtRest(t, "reported/mlserver-port-advice"), status.Options{}).Problems
	if len(got) != 1 || got[0].Reason != status.SpecNotHonoured || !strings.HasPrefix(got[0].Next, "remove MLSERVER_HTTP_PORT") {
		t.Errorf("%+v", got)
	}
}

func TestEveryOverwrittenValueIsNamed(t *testing.T) {
	paths := map[string]string{
		"endpoint-host": "endpoint.service_host", "endpoint-port": "endpoint.httpPort", "endpoint-port-no-engine": "endpoint.httpPort",
		"endpoint-port-prepackaged": "endpoint.service_port", "label-seldon-app": "labels[seldon-app]", "label-managed-by": "managed-by]",
		"podinfo-mount": "volumeMounts[", "mlserver-port": "ports[admin]", "mlserver-probe": "livenessProbe", "mlserver-name": "env[MLSERVER_MODEL_NAME]",
		"triton-port": "ports[admin]", "proxy-image": ".image", "prepackaged-parameters": "env[PREDICTIVE_UNIT_PARAMETERS]",
		"prepackaged-account": "serviceAccountName", "explainer-args": ".args", "explainer-env": "env[A]",
		// The server still gets these.
		"mlserver-metrics-port": "", "prepackaged-no-account": "",
	}
	ignored := func(r tracetest.Rendering) string {
		report := status.Evaluate(r.Snapshot(), status.Options{})
		if len(report.Drift) > 0 {
			t.Errorf("%s would wait for ever: %v", r.Base, report.Drift)
		}
		return fmt.Sprint(slices.DeleteFunc(report.Warnings, func(w status.Warning) bool { return w.Reason != status.ValueIgnored }))
	}
	for _, r := range tracetest.Renderings(t, "overwritten") {
		if got, want := ignored(r), paths[r.Base]; !strings.Contains(got, want) || (got == "[]") != (want == "") {
			t.Errorf("%s: got %s, want %q", r.Base, got, want)
		}
	}
	old := tracetest.Renderings(t, "1.13.1")
	if got := ignored(old[slices.IndexFunc(old, func(r tracetest.Rendering) bool { return r.Field == "pod.securityContext" })]); !strings.Contains(got, "securityContext") {
		t.Errorf("before 1.17: %s", got)
	}
}
