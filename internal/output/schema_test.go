package output

import (
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/harmless"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/preflight/preview"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

func everyKindOfLine(t *testing.T) string {
	var out strings.Builder
	view, key := NewJSON(&out, io.Discard, time.Now), model("churn")
	key.Kind = "Deployment"
	view.Applied(report.Applied{Operation: "created", DryRun: "(dry run)"})
	view.Previewed(key, preview.Preview{Changes: []status.Change{{Path: "spec"}}, Effects: []preview.Effect{{Action: preview.Roll}}})
	view.Notice(report.Notice{Key: key})
	view.Log(describe.LogLine{Key: key})
	e := play(view, renamed(recorded(t, "real-node/model-missing"), model("churn")))
	e.Err = cmderror.New(status.Rejected, "refused")
	r := &e.Results[0]
	r.Report.Predictions = []status.Prediction{{Outcome: status.PredictionGood, WhyREST: "a"}}
	r.Report.Canaries = []status.Pod{{Name: "canary"}}
	r.Report.Traffic = &status.Traffic{Duration: time.Second, Predictors: []status.PredictorTraffic{{Predictor: "main", OldPredictor: "main"}}}
	view.Tried(&report.Trial{Model: key, Result: &report.Result{Result: tracker.Result{Kind: kube.Canary, Name: "churn", Outcome: tracker.Available}}})
	r.Report.Routes, r.Report.SpecWrite = []status.Route{{Got: 10}}, status.Write{Manager: "helm", Time: time.Now()}
	r.Report.StalePods = append(r.Report.StalePods, status.Pod{Stale: "old", Activity: "starting", Since: time.Now(), Container: "a"})
	r.Report.CopyOf, r.Report.NotServing, e.Live = "churn", true, &report.Live{Objects: []report.LiveObject{{State: report.Restored, Why: "a"}}}
	view.Tried(&report.Trial{Predictors: []string{"main"}, Changes: []harmless.Change{{}}, Result: r, Comparisons: map[string]*predict.Comparison{"main": {NotCompared: "a"}},
		Accuracies: map[string]*predict.Accuracy{"main": {Labelled: 1, Live: &predict.Score{NoAccuracy: "a", MeanError: new(1.5)}}}})
	if err := view.Finish(e); err != nil {
		t.Fatal(err)
	}
	row := report.Row{SinceServing: r.Changes, Undo: r.Undo}
	row.Result = &r.Result
	if err := (Report{Format: "json"}).Print(&out, []report.Row{row}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func fieldNames(value any) (names []string) {
	switch v := value.(type) {
	case map[string]any:
		for name, field := range v {
			names = append(append(names, name), fieldNames(field)...)
		}
	case []any:
		for _, item := range v {
			names = append(names, fieldNames(item)...)
		}
	}
	return names
}

func TestEveryKindOfLineFollowsTheSchema(t *testing.T) {
	path := filepath.Join(tracetest.Root(t), "docs", "output.schema.json")
	schema, err := jsonschema.NewCompiler().Compile(path)
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	types := map[string]bool{}
	for decoder := json.NewDecoder(strings.NewReader(everyKindOfLine(t))); decoder.More(); {
		var line map[string]any
		if err := decoder.Decode(&line); err != nil {
			t.Fatal(err)
		}
		types[line["type"].(string)] = true
		if err := schema.Validate(line); err != nil {
			t.Errorf("%v: %v", line["type"], err)
		}
		// The schema allows unknown fields, for the sake of later releases.
		for _, name := range fieldNames(line) {
			if !strings.Contains(string(text), `"`+name+`":`) {
				t.Errorf("the schema lacks %s, of a %s", name, line["type"])
			}
		}
	}
	if got := strings.Join(slices.Sorted(maps.Keys(types)), " "); got != "applied error list log notice preview release result transition trial" {
		t.Errorf("only these were checked: %s", got)
	}
}
