// Package crd finds the fields of a manifest that the installed CRD does not know, and that the API server therefore drops.
package crd

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"example.com/kubectl-seldon/internal/fieldpath"
)

// A Schema is the part of an OpenAPI v3 schema that decides which fields are kept.
type Schema struct {
	Properties map[string]*Schema `json:"properties"`
	Items      *Schema            `json:"items"`
	// AdditionalProperties is a schema or a boolean. Either way, the keys are the user's own.
	AdditionalProperties json.RawMessage           `json:"additionalProperties"`
	PreservesUnknown     bool                      `json:"x-kubernetes-preserve-unknown-fields"`
	Embedded             bool                      `json:"x-kubernetes-embedded-resource"`
	Kinds                []schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
}

// Find returns the schema of a kind from the document that the API server has at /openapi/v3/apis/GROUP/VERSION.
func Find(document []byte, kind schema.GroupVersionKind) (*Schema, error) {
	var parsed struct {
		Components struct {
			Schemas map[string]*Schema `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(document, &parsed); err != nil {
		return nil, fmt.Errorf("the OpenAPI document cannot be read: %w", err)
	}
	for _, s := range parsed.Components.Schemas {
		if s != nil && slices.Contains(s.Kinds, kind) {
			return s, nil
		}
	}
	return nil, fmt.Errorf("the OpenAPI document has no schema for %s", kind)
}

// Dropped returns the paths in the manifest's spec that the schema has no place for. Lists are indexed by position.
func (s *Schema) Dropped(manifest *unstructured.Unstructured) []string {
	return s.Properties["spec"].dropped("spec", manifest.Object["spec"])
}

func (s *Schema) dropped(path string, value any) []string {
	if s == nil {
		return nil
	}
	var paths []string
	switch v := value.(type) {
	case []any:
		for i, entry := range v {
			paths = append(paths, s.Items.dropped(entryPath(path, i), entry)...)
		}
	case map[string]any:
		// An object without properties may be one whose schema is published only in part.
		keepsAll := s.PreservesUnknown || s.Embedded || s.AdditionalProperties != nil || len(s.Properties) == 0
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if field, known := s.Properties[key]; known {
				paths = append(paths, field.dropped(path+"."+key, v[key])...)
			} else if !keepsAll && v[key] != nil {
				paths = append(paths, path+"."+key)
			}
		}
	}
	return paths
}

func entryPath(list string, i int) string { return fieldpath.Key(list, strconv.Itoa(i)) }

// Without returns the object without the fields at the paths that Dropped gave. It does not change its argument.
func Without(object *unstructured.Unstructured, paths []string) *unstructured.Unstructured {
	if len(paths) == 0 {
		return object
	}
	object = object.DeepCopy()
	remove("spec", object.Object["spec"], paths)
	return object
}

func remove(path string, value any, paths []string) {
	switch v := value.(type) {
	case []any:
		for i, entry := range v {
			remove(entryPath(path, i), entry, paths)
		}
	case map[string]any:
		for key, entry := range v {
			if slices.Contains(paths, path+"."+key) {
				delete(v, key)
			} else {
				remove(path+"."+key, entry, paths)
			}
		}
	}
}
