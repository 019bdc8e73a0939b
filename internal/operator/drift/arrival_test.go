package drift_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/test/tracetest"
)

// kubectl's annotation has the manifest itself, before the defaults of the CRD and of operator 1.2's webhook.
func TestManifestHasArrivedExactlyFromItsApplyOn(t *testing.T) {
	for _, name := range tracetest.Names(t) {
		t.Run(name, func(t *testing.T) {
			if strings.HasPrefix(name, "edited/keda-") {
				t.Skip("its spec was edited, and kubectl's annotation was not")
			}
			t.Parallel()
			decode := func(object *unstructured.Unstructured) *sdep.SeldonDeployment {
				s, err := sdep.Decode(object)
				if err != nil {
					t.Fatal(err)
				}
				return s
			}
			tr := tracetest.Load(t, name)
			before, after := tr.Snapshot(tr.Header.AppliedAtLine-1).SeldonDeployment, tr.Snapshot(tr.Header.AppliedAtLine).SeldonDeployment
			manifest := &unstructured.Unstructured{}
			if err := manifest.UnmarshalJSON([]byte(after.GetAnnotations()[corev1.LastAppliedConfigAnnotation])); err != nil {
				t.Fatal(err)
			}
			if differences := drift.Arrival(decode(manifest), decode(after)); len(differences) > 0 {
				t.Errorf("it would wait for ever: %+v", differences)
			}
			if before != nil && before.GetGeneration() != after.GetGeneration() && len(drift.Arrival(decode(manifest), decode(before))) == 0 {
				t.Error("it would pass on the previous release")
			}
		})
	}
}
