package describe

import (
	"strings"
	"testing"
)

func TestPath(t *testing.T) {
	for path, want := range map[string]string{
		"spec.predictors[main].componentSpecs[1].spec.containers[scorer].image":                 "main/scorer image",
		"spec.predictors[main].componentSpecs[0].spec.containers[scorer].resources.limits[cpu]": "main/scorer limits[cpu]",
		"spec.predictors[main].componentSpecs[0].spec.containers[scorer]":                       "main container scorer",
		"spec.predictors[main].componentSpecs[0].hpaSpec.maxReplicas":                           "main hpaSpec.maxReplicas",
		"spec.predictors[main].componentSpecs[1].replicas":                                      "main componentSpecs[1].replicas",
		"spec.predictors[main].graph.modelUri":                                                  "main modelUri",
		"spec.predictors[main].graph.children[a].children[b].modelUri":                          "main/b modelUri",
		"spec.predictors[main].graph.children[a]":                                               "main node a",
		"spec.predictors[main].explainer.modelUri":                                              "main explainer.modelUri",
		"spec.predictors[canary].traffic":                                                       "canary traffic",
		"spec.predictors[canary]":                                                               "predictor canary",
		"spec.protocol":                                                                         "protocol",
	} {
		if got := Path(path); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestBrief(t *testing.T) {
	long := `{"a":{"b":"` + strings.Repeat("x", 200) + `"}}`
	for text, want := range map[string]string{
		"Invalid value: v1.Pod" + long + ": field is immutable": "Invalid value: v1.Pod{…}: field is immutable",
		`short {"a":{}} and ` + long + long:                     `short {"a":{}} and {…}{…}`,
		"} never closed {" + long:                               "} never closed {" + long,
	} {
		if got := Brief(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzBrief(f *testing.F) {
	f.Add("a{" + strings.Repeat("{é}", 60) + "}}b")
	f.Fuzz(func(t *testing.T, text string) {
		if brief := Brief(text); len(brief) > len(text) || Brief(brief) != brief {
			t.Errorf("%q became %q", text, brief)
		}
	})
}
