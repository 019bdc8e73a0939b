package drift_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/test/fuzztest"
	"example.com/kubectl-seldon/test/tracetest"
)

func TestRecordThatUnpacksToTooMuchIsRefused(t *testing.T) {
	packed, err := drift.PackLastApplied(make([]byte, 5<<20))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := drift.UnpackLastApplied(packed); err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("got %v", err)
	}
}

// Whatever the two records hold, a Deployment whose image is not the spec's, and that has no record of it, must differ.
func FuzzRecords(f *testing.F) {
	tr := tracetest.Load(f, "1.17.1/image")
	snapshot := tr.Snapshot(tr.Header.AppliedAtLine)
	applied, err := sdep.Decode(snapshot.SeldonDeployment)
	if err != nil {
		f.Fatal(err)
	}
	want, old := applied.Workloads()[0], snapshot.Deployments[0]
	predictor, _ := base64.StdEncoding.DecodeString(sdep.Container(old.Spec.Template.Spec.Containers, sdep.ExecutorContainer).Env[0].Value)
	archive, _ := base64.StdEncoding.DecodeString(old.Annotations[drift.LastAppliedAnnotation])
	asked, err := drift.UnpackLastApplied(old.Annotations[drift.LastAppliedAnnotation])
	if err != nil {
		f.Fatal(err)
	}
	fuzztest.Seed(f, 300, predictor, archive, asked, []byte(`{"componentSpecs":[null],"graph":{"children":[null]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if strings.Contains(string(data), ":2.0") {
			t.Skip("it may have become a true record of the new spec")
		}
		encoded := base64.StdEncoding.EncodeToString(data)
		packed, err := drift.PackLastApplied(data)
		if err != nil {
			t.Fatal(err)
		}
		for _, annotation := range []string{string(data), encoded, packed} {
			d := old.DeepCopy()
			d.Annotations[drift.LastAppliedAnnotation] = annotation
			sdep.Container(d.Spec.Template.Spec.Containers, sdep.ExecutorContainer).Env[0].Value = encoded
			if answer := drift.Template(drift.Input{Want: want, Deployment: d}); len(answer.Differences) == 0 {
				t.Errorf("the old Deployment passes with the record %q", data)
			}
		}
	})
}
