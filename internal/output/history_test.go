package output

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

func TestHistory(t *testing.T) {
	now := time.Date(2026, 1, 4, 0, 0, 0, 0, time.UTC)
	h := History{Now: now, Revisions: []report.Revision{
		{Predictor: "main", Hash: "7f7b", Created: now.Add(-72 * time.Hour), Pods: 2, Ready: 2, Serving: true, Past: "served", Unrecovered: []string{"spec.volumes"}},
		{Predictor: "main", Hash: "5b6f", Created: now.Add(-4 * time.Minute), Pods: 1, Wanted: true, Past: "unfinished", Models: []string{"gs://m/\x1b[2J2"},
			Changes: []status.Change{{Path: "spec.predictors[main].graph.modelUri", From: "gs://m/1", To: "gs://m/\x1b[2J2"}}},
	}}
	var table, document strings.Builder
	if err := h.Print(&table, ""); err != nil {
		t.Fatal(err)
	}
	const want = `PREDICTOR   HASH   AGE   READY   STATE     MODEL
main        7f7b   3d    2/2     serving   <none>
  cannot be recovered at spec.volumes
main        5b6f   4m    0/1     current   gs://m/2
  main modelUri: gs://m/1 → gs://m/2
`
	if diff := cmp.Diff(want, table.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(tracetest.Root(t), "docs", "output.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	if err := h.Print(&document, "json"); err != nil {
		t.Fatal(err)
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(document.String()))
	if err != nil {
		t.Fatal(err)
	}
	if err := schema.Validate(value); err != nil {
		t.Error(err)
	}
}
