package sdep_test

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/util/json"

	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/test/tracetest"
)

func TestConvertAgreesWithJSON(t *testing.T) {
	var texts [][]byte
	for _, predictor := range []string{
		`{"Name": "another case", "unknown": 1, "replicas": null}`,
		`{"replicas": "2"}`, `{"replicas": 1.5}`, `{"replicas": 3000000000}`, `{"name": true}`, `{"graph": []}`,
		`{"engineResources": {"limits": {"cpu": 1, "memory": 0.5}}}`,
		`{"componentSpecs": [{"kedaSpec": {"a": [1, -2, 2.5, "b", null, {"c": true}]}, "pdbSpec": {"minAvailable": 1, "maxUnavailable": "5%"}}]}`,
	} {
		texts = append(texts, []byte(`{"spec": {"predictors": [`+predictor+`]}}`))
	}
	for _, r := range tracetest.Renderings(t, "1.17.1") {
		text, err := r.SeldonDeployment.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, text)
	}
	for _, text := range texts {
		var fields map[string]any
		if err := json.Unmarshal(text, &fields); err != nil {
			t.Fatal(err)
		}
		var got, want sdep.SeldonDeployment
		gotErr, wantErr := sdep.Convert(fields, &got), json.Unmarshal(text, &want)
		if (gotErr == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
			t.Errorf("%s\ngot  %+v, %v\nwant %+v, %v", text, got, gotErr, want, wantErr)
		}
	}
}
