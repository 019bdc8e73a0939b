package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/test/tracetest"
)

type cases struct {
	Bases map[string]struct {
		Groups []string        `json:"groups"`
		Spec   json.RawMessage `json:"spec"`
		// Annotations are those of the metadata.
		Annotations map[string]string `json:"annotations"`
	} `json:"bases"`
	Fields map[string]map[string][]json.RawMessage `json:"fields"`
}

func readCases(path string) ([]tracetest.Rendering, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var c cases
	if err := yaml.UnmarshalStrict(text, &c); err != nil {
		return nil, err
	}
	var all []tracetest.Rendering
	for _, base := range slices.Sorted(maps.Keys(c.Bases)) {
		values := map[string][]json.RawMessage{"": {nil}}
		groups := c.Bases[base].Groups
		if slices.Contains(groups, "container") {
			groups = append(groups, "server")
		}
		for _, group := range groups {
			for field, more := range c.Fields[group] {
				values[field] = append(values[field], more...)
			}
		}
		for _, field := range slices.Sorted(maps.Keys(values)) {
			for _, value := range values[field] {
				object, err := vary(fmt.Sprintf("case%04dx", len(all)), c.Bases[base].Spec, field, value)
				if err != nil {
					return nil, fmt.Errorf("%s %s: %w", base, field, err)
				}
				if annotations := c.Bases[base].Annotations; len(annotations) > 0 {
					object.SetAnnotations(annotations)
				}
				all = append(all, tracetest.Rendering{Base: base, Field: field, Value: value, SeldonDeployment: object})
			}
		}
	}
	return all, nil
}

var step = regexp.MustCompile(`\[[^]]+\]|[^.[]+`)

// vary returns a SeldonDeployment with one field set. An @ in the spec or the value stands for its name.
func vary(name string, spec json.RawMessage, field string, value json.RawMessage) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	spec = json.RawMessage(strings.ReplaceAll(string(spec), "@", name))
	err := object.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion": "machinelearning.seldon.io/v1", "kind": "SeldonDeployment", "metadata": {"name": %q}, "spec": %s}`, name, spec))
	if err != nil || field == "" {
		return object, err
	}
	var decoded any
	if err := json.Unmarshal([]byte(strings.ReplaceAll(string(value), "@", name)), &decoded); err != nil {
		return nil, err
	}
	path := step.FindAllString(field, -1)
	for i := range path {
		path[i] = strings.Trim(path[i], "[]")
	}
	return object, unstructured.SetNestedField(part(object.Object, path[0]), decoded, path[1:]...)
}

func part(object map[string]any, name string) map[string]any {
	in := func(parent, field string) any { return part(object, parent)[field] }
	var found any
	switch name {
	case "predictor":
		found = in("spec", "predictors").([]any)[0]
	case "node":
		found = in("predictor", "graph")
	case "explainer":
		found = in("predictor", "explainer")
	case "component":
		components := in("predictor", "componentSpecs").([]any)
		found = components[len(components)-1]
	case "pod":
		found = in("component", "spec")
	case "container":
		found = in("pod", "containers").([]any)[0]
	default:
		found = object[name]
	}
	return found.(map[string]any)
}
