package preflight

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// findStaleExports looks for manifests that were saved from the very object that they are applied to, before a change
// that they would now overwrite. As with kubectl, one that still has its resourceVersion is refused.
func (f *Findings) findStaleExports(ctx context.Context, client *cluster.Client) error {
	exports := slices.DeleteFunc(slices.Clone(f.Request.Objects), func(o manifest.Object) bool {
		return o.Export.ResourceVersion == "" && o.Export.Generation == 0
	})
	stored, errs := make([]*unstructured.Unstructured, len(exports)), make([]error, len(exports))
	inParallel(exports, func(i int, export manifest.Object) {
		stored[i], errs[i] = get(ctx, client, f.Plan.RefOf(export))
	})
	for i, export := range exports {
		paths := f.overwrittenBy(export, stored[i])
		if len(paths) == 0 {
			continue
		}
		warning := Warning{Key: kube.KeyOf(export), Refuses: export.Export.ResourceVersion != ""}
		warning.Reason = status.StaleExport
		warning.Message = fmt.Sprintf("the object has been modified since %s was exported, and applying that file overwrites %s",
			export.Source, words.Some(paths, 10))
		if warning.Refuses {
			warning.Message += ". Export it again, or remove metadata.resourceVersion from the file if that is what you want"
		}
		f.objectWarnings = append(f.objectWarnings, warning)
	}
	return cluster.JoinDenials(errs...)
}

// overwrittenBy returns the paths at which an export would overwrite what may be a later change. Stored may be nil.
//
// An export is mostly edited before it is applied, so a difference alone proves nothing. It is the user's own edit
// only where the stored value is known to be what it was at the time of the export.
func (f *Findings) overwrittenBy(object manifest.Object, stored *unstructured.Unstructured) (paths []string) {
	export := object.Export
	if stored == nil || !export.IsOf(stored) || export.ResourceVersion == stored.GetResourceVersion() {
		return nil
	}
	hasGenerations := export.Generation > 0
	specIsUnchanged := hasGenerations && export.Generation == stored.GetGeneration()
	statusHasChanged := !reflect.DeepEqual(export.Status, stored.Object["status"])
	for _, path := range f.changedFields(object.Unstructured, stored) {
		isMetadata := path[0] == "metadata"
		switch {
		case specIsUnchanged && (!isMetadata || export.ResourceVersion == ""):
		case statusHasChanged && (isMetadata || !hasGenerations) && isAsLastApplied(stored, export.LastApplied, path):
		default:
			paths = append(paths, strings.Join(path, "."))
		}
	}
	return paths
}

// changedFields returns the paths of the fields that applying a manifest would set to another value, or remove.
// A list counts as one field.
func (f *Findings) changedFields(manifest, stored *unstructured.Unstructured) (paths [][]string) {
	var walk func(path []string, want, got any)
	walk = func(path []string, want, got any) {
		wantFields, wantsMap := want.(map[string]any)
		gotFields, hasMap := got.(map[string]any)
		switch {
		case wantsMap && got == nil, hasMap && (wantsMap || want == nil):
			for _, name := range sets.List(sets.KeySet(wantFields).Union(sets.KeySet(gotFields))) {
				walk(append(slices.Clip(path), name), wantFields[name], gotFields[name])
			}
		case want == nil && !f.Request.Apply.Removes(stored, path...), reflect.DeepEqual(want, got):
		default:
			paths = append(paths, path)
		}
	}
	walk(nil, manifest.Object, stored.Object)
	return paths
}

// isAsLastApplied reports whether a field still has the value that had last been applied at the time of the export.
func isAsLastApplied(stored *unstructured.Unstructured, lastApplied string, path []string) bool {
	var then map[string]any
	_ = utiljson.Unmarshal([]byte(lastApplied), &then) // with no record, only a field that is absent is known to be as it was
	was, _, _ := unstructured.NestedFieldNoCopy(then, path...)
	is, _, _ := unstructured.NestedFieldNoCopy(stored.Object, path...)
	return (was == nil) == (is == nil) && hasAllOf(is, was)
}

// hasAllOf compares a stored value with an applied one, to which the API server may have added defaults.
func hasAllOf(stored, applied any) bool {
	switch applied := applied.(type) {
	case map[string]any:
		fields, _ := stored.(map[string]any)
		for name, value := range applied {
			if !hasAllOf(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := stored.([]any)
		return slices.EqualFunc(items, applied, hasAllOf)
	}
	return stored == applied
}
