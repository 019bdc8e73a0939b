package release

import (
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
)

// Merged returns what an apply would make of a custom resource, but for the server's defaults. That
// is more than the manifest: an apply keeps what others have added. The stored object may be nil.
func Merged(manifest, stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if stored == nil {
		return manifest, nil
	}
	modified, err := manifest.MarshalJSON()
	if err != nil {
		return nil, err
	}
	current, err := stored.MarshalJSON()
	if err != nil {
		return nil, err
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch([]byte(stored.GetAnnotations()[corev1.LastAppliedConfigAnnotation]),
		modified, current)
	if err != nil {
		return nil, err
	}
	merged, err := jsonpatch.MergePatch(current, patch)
	if err != nil {
		return nil, err
	}
	result := &unstructured.Unstructured{}
	return result, result.UnmarshalJSON(merged)
}

// KeptSettings returns the paths of what the operator acts on in a merged SeldonDeployment, and its manifest does not have.
// The predictors are replaced whole.
func KeptSettings(manifest, merged *unstructured.Unstructured) (paths [][]string) {
	for _, parent := range [][]string{{"spec"}, {"spec", "annotations"}, {"metadata", "annotations"}} {
		found, _, _ := unstructured.NestedFieldNoCopy(merged.Object, parent...)
		fields, _ := found.(map[string]any)
		for key := range fields {
			path := append(slices.Clone(parent), key)
			_, written, _ := unstructured.NestedFieldNoCopy(manifest.Object, path...)
			if !written && key != "annotations" && (parent[0] == "spec" || strings.HasPrefix(key, "seldon.io/")) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
