package mend

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/joberr"
	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/pkg/status"
)

// Restart replaces the pods of a SeldonDeployment, or of the predictor that is named, by
// annotating its spec: the operator would undo a change to the Deployments themselves.
func Restart(ctx context.Context, client *cluster.Client, key store.Key, predictor string, now time.Time) (Write, error) {
	// Older operators also use an annotation's value as a key, so it must be valid as one.
	stamp := now.UTC().Format("20060102T150405.000Z")
	var w Write
	err := rewrite(ctx, client, key, func(resource dynamic.ResourceInterface, live *unstructured.Unstructured) error {
		next := live.DeepCopy()
		holder, err := restartScope(next, predictor)
		if err != nil {
			return err
		}
		annotations, _ := holder["annotations"].(map[string]any)
		if annotations[sdep.RestartAnnotation] == stamp && w.Previous != nil {
			w.Answer = live // the last attempt worked, and its answer was lost
			return nil
		}
		if annotations == nil {
			annotations = map[string]any{}
		}
		annotations[sdep.RestartAnnotation], holder["annotations"] = stamp, annotations
		// On a pod, the stamp of an earlier restart of one predictor would win over the spec's.
		for _, p := range predictorsOf(holder) {
			unstructured.RemoveNestedField(p, "annotations", sdep.RestartAnnotation)
			if left, ok := p["annotations"].(map[string]any); ok && len(left) == 0 {
				delete(p, "annotations")
			}
		}
		w.Previous = live
		w.Answer, err = replace(ctx, resource, live, next, "kubectl-seldon-restart")
		return err
	})
	return w, err
}

// restartScope returns the part of the object to annotate. That is the spec wherever it will
// do: an apply keeps other keys of spec.annotations, but replaces the list of predictors whole.
func restartScope(object *unstructured.Unstructured, predictor string) (map[string]any, error) {
	spec, _ := object.Object["spec"].(map[string]any)
	predictors := predictorsOf(spec)
	var names []string
	for _, fields := range predictors {
		name, _ := fields["name"].(string)
		switch {
		case predictor == "", name == predictor && len(predictors) == 1:
			return spec, nil
		case name == predictor:
			return fields, nil
		}
		names = append(names, name)
	}
	return nil, joberr.New(status.NotFound, "%s has no predictor %q; it has: %s", object.GetName(), predictor, strings.Join(names, ", "))
}

func predictorsOf(spec map[string]any) []map[string]any {
	entries, _ := spec["predictors"].([]any)
	var all []map[string]any
	for _, entry := range entries {
		if fields, ok := entry.(map[string]any); ok {
			all = append(all, fields)
		}
	}
	return all
}
