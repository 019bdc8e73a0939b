package release

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// restartManager must not start with "kubectl": Flux takes over the fields of every such manager, and so would undo the restart.
const restartManager = "seldon-restart"

// workloadRestartAnnotation is the one that kubectl rollout restart sets.
const workloadRestartAnnotation = "kubectl.kubernetes.io/restartedAt"

// RestartCommand returns the command that does what Restart does.
func RestartCommand(key kube.Key, o status.Options) string {
	if key.IsModel() {
		return o.Kubectl("seldon restart "+key.Name, key.Namespace)
	}
	return o.Kubectl("rollout restart "+key.Label(), key.Namespace)
}

// Restart annotates a model's spec, or that of the predictor that is named: the operator would undo a
// change to the Deployments themselves.
// Of a Deployment, StatefulSet or DaemonSet, it annotates the pod template.
func Restart(ctx context.Context, client *cluster.Client, key kube.Key, predictor string) (Write, error) {
	return Rewrite(ctx, client, RefOf(key), restartManager, func(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if live == nil {
			return nil, cmderror.New(status.NotFound, "there is no %s %s in namespace %s", key.Kind, key.Name, key.Namespace)
		}
		return Restarted(live, predictor)
	})
}

// Restarted makes Restart's change to an object, and returns it.
func Restarted(object *unstructured.Unstructured, predictor string) (*unstructured.Unstructured, error) {
	now := time.Now().UTC()
	if !sdep.Is(object) {
		path := []string{"spec", "template", "metadata", "annotations", workloadRestartAnnotation}
		return object, unstructured.SetNestedField(object.Object, now.Format(time.RFC3339Nano), path...)
	}
	holder, err := restartScope(object, predictor)
	if err != nil {
		return nil, err
	}
	annotations, _ := holder["annotations"].(map[string]any)
	if annotations == nil {
		annotations = map[string]any{}
	}
	// Older operators also use an annotation's value as a key, so it must be valid as one.
	annotations[sdep.RestartAnnotation] = now.Format("20060102T150405.000Z")
	holder["annotations"] = annotations
	// On a pod, the stamp of an earlier restart of one predictor would win over the spec's.
	for _, p := range predictorsOf(holder) {
		unstructured.RemoveNestedField(p, "annotations", sdep.RestartAnnotation)
		if left, ok := p["annotations"].(map[string]any); ok && len(left) == 0 {
			delete(p, "annotations")
		}
	}
	return object, nil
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
	return nil, cmderror.New(status.NotFound, "%s has no predictor %q; it has: %s", object.GetName(), predictor, strings.Join(names, ", "))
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
