package revision

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// mergeObject makes the step from one spec to another in a copy of live. It works
// on JSON, so that unknown fields and the user's own spelling of the rest stay.
func mergeObject(live *unstructured.Unstructured, from, to *sdep.SeldonDeployment) *unstructured.Unstructured {
	merged := mergeMaps(live.Object, fieldsOf(from), fieldsOf(to))
	return &unstructured.Unstructured{Object: runtime.DeepCopyJSON(merged)}
}

func fieldsOf(s *sdep.SeldonDeployment) map[string]any {
	var fields map[string]any
	// It was decoded from JSON.
	_ = sdep.Convert(map[string]any{"metadata": map[string]any{"annotations": s.Annotations}, "spec": s.Spec}, &fields)
	dropEmpty("", fields)
	if fields["metadata"] == nil {
		fields["metadata"] = map[string]any{}
	}
	return fields
}

// alwaysEncoded are the fields that Go writes even when they are empty.
var alwaysEncoded = []string{"metadata", "endpoint", "resources", "engineResources", "svcOrchSpec", "containerSpec"}

func dropEmpty(parent string, value any) {
	switch value := value.(type) {
	case []any:
		for _, entry := range value {
			dropEmpty(parent, entry)
		}
	case map[string]any:
		for key, child := range value {
			dropEmpty(key, child)
			fields, isMap := child.(map[string]any)
			// The executor's empty resources are a choice: they turn off the operator's.
			empty := isMap && len(fields) == 0 && slices.Contains(alwaysEncoded, key) && parent != "svcOrchSpec"
			if child == nil || empty || parent == "containerSpec" && child == "" {
				delete(value, key)
			}
		}
	}
}

// merge returns live with the step from one value to the other made in it. What is absent is nil.
func merge(key string, live, from, to any) any {
	if reflect.DeepEqual(from, to) {
		return live
	}
	switch own := live.(type) {
	case map[string]any:
		old, _ := from.(map[string]any)
		next, isMap := to.(map[string]any)
		// Others' annotations stay when the last of those that were read goes.
		if isMap || key == "annotations" {
			if merged := mergeMaps(own, old, next); len(merged) > 0 || isMap {
				return merged
			}
		}
	case []any:
		old, _ := from.([]any)
		if next, isList := to.([]any); isList {
			return mergeLists(key, own, old, next)
		}
	}
	return to
}

func mergeMaps(live, from, to map[string]any) map[string]any {
	merged := maps.Clone(live)
	for _, side := range []map[string]any{from, to} {
		for key := range side {
			merged[key] = merge(key, live[key], from[key], to[key])
			if merged[key] == nil {
				delete(merged, key)
			}
		}
	}
	return merged
}

// mergeLists has the entries of to, in its order. Each is merged with the one that it stands for, if that is clear.
func mergeLists(key string, live, from, to []any) []any {
	merged := slices.Clone(to)
	for i, entry := range to {
		own, old := namesake(live, entry), namesake(from, entry)
		if key == "componentSpecs" && i < len(live) && i < len(from) {
			own, old = live[i], from[i]
		}
		if own != nil && old != nil {
			merged[i] = merge("", own, old, entry)
		}
	}
	return merged
}

// namesake returns the one entry of the list that has the name of this one, or nil.
func namesake(list []any, entry any) any {
	name := func(entry any) string {
		fields, _ := entry.(map[string]any)
		text, _ := fields["name"].(string)
		return text
	}
	same := slices.DeleteFunc(slices.Clone(list), func(other any) bool { return name(other) != name(entry) })
	if len(same) != 1 || name(entry) == "" {
		return nil
	}
	return same[0]
}

// updateLastApplied makes the step from live to next in kubectl's copy of the manifest too.
// Without that, the next apply would not remove a field that the undo has put back.
func updateLastApplied(live, next *unstructured.Unstructured) {
	annotations := next.GetAnnotations()
	var manifest map[string]any
	err := json.Unmarshal([]byte(annotations[corev1.LastAppliedConfigAnnotation]), &manifest)
	if err != nil || manifest == nil {
		return
	}
	text, err := json.Marshal(mergeMaps(manifest, live.Object, next.Object))
	if err != nil {
		return
	}
	annotations[corev1.LastAppliedConfigAnnotation] = string(text) + "\n"
	next.SetAnnotations(annotations)
}
