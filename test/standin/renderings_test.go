package standin

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"

	"example.com/kubectl-seldon/test/tracetest"
)

// serverDefaults are the values that the API server may give a field that the operator left out.
var serverDefaults = map[string][]any{
	"replicas": {1.0}, "progressDeadlineSeconds": {600.0}, "revisionHistoryLimit": {10.0},
	"imagePullPolicy": {"Always", "IfNotPresent"}, "terminationMessagePath": {"/dev/termination-log"}, "terminationMessagePolicy": {"File"},
	"failureThreshold": {3.0}, "periodSeconds": {10.0}, "successThreshold": {1.0}, "timeoutSeconds": {1.0}, "path": {"/"}, "scheme": {"HTTP"},
	"apiVersion": {"v1"}, "defaultMode": {420.0}, "expirationSeconds": {3600.0}, "emptyDir": {map[string]any{}}, "type": {""},
}

// withDefaults fills in those of the server's defaults that the stored value has.
func withDefaults(asked, stored any) {
	switch asked := asked.(type) {
	case map[string]any:
		fields, _ := stored.(map[string]any)
		for key, value := range fields {
			if _, given := asked[key]; given {
				withDefaults(asked[key], value)
			} else if slices.ContainsFunc(serverDefaults[key], func(d any) bool { return cmp.Equal(d, value) }) {
				asked[key] = value
			}
		}
	case []any:
		items, _ := stored.([]any)
		for i := range min(len(asked), len(items)) {
			withDefaults(asked[i], items[i])
		}
	}
}

func decode[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// describe returns what the operator decides of each Deployment, by name, with ENGINE_PREDICTOR made readable.
func describe(t *testing.T, deployments []*appsv1.Deployment) map[string]any {
	t.Helper()
	byName := map[string]any{}
	for _, d := range deployments {
		d = d.DeepCopy()
		pod := &d.Spec.Template.Spec
		pod.DeprecatedServiceAccount = "" // the server's copy of serviceAccountName
		if executor := containerNamed(pod.Containers, "seldon-container-engine"); executor != nil {
			record, err := base64.StdEncoding.DecodeString(envValue(*executor, "ENGINE_PREDICTOR"))
			if err != nil {
				t.Fatal(err)
			}
			setEnv(executor, "ENGINE_PREDICTOR", jsonText(decode[any](t, string(record)))) // sorts its keys
		}
		byName[d.Name] = decode[any](t, jsonText([]any{d.Labels, merged(d.Annotations), d.OwnerReferences, d.Spec}))
	}
	return byName
}

func TestDeploymentsAreThoseOfTheRealOperator(t *testing.T) {
	all, compared := tracetest.Renderings(t, "1.17.1"), 0
	for _, recorded := range all {
		plan, err := render(decode[*SeldonDeployment](t, jsonText(recorded.SeldonDeployment)))
		if errors.Is(err, errUnsupported) {
			continue
		}
		compared++
		var deployments []*appsv1.Deployment
		for _, w := range plan.workloads {
			deployments = append(deployments, w.Deployment)
		}
		want, got := describe(t, recorded.Deployments), describe(t, deployments)
		withDefaults(got, want)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s with %s %s: error %v (-real +stand-in):\n%s", recorded.Base, recorded.Field, recorded.Value, err, diff)
		}
	}
	t.Logf("compared %d of %d specs; the stand-in refuses the others", compared, len(all))
	if compared < len(all)/2 {
		t.Error("that is less than half")
	}
}
