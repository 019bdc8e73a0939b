package rollout

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// restartManager must not start with "kubectl": Flux takes over the fields of every such manager, and so would undo the restart.
const restartManager = "seldon-restart"

// RestartOptions are those of Restart.
type RestartOptions struct {
	Selection
	// Predictor, if set, is the only one to restart.
	Predictor string
	WaitOptions
}

// Restart replaces the pods of SeldonDeployments and, if asked to, waits for that.
func Restart(ctx context.Context, client *cluster.Client, o RestartOptions, view View) ([]Result, error) {
	r := newRun(client, o.WaitOptions, view)
	return r.finish(r.restartAll(ctx, o))
}

func (r *run) restartAll(ctx context.Context, o RestartOptions) error {
	bounded, cancel := o.Bound(ctx)
	defer cancel()
	keys := o.named()
	if o.Wait {
		r.expect(keys...)
	}
	// Without a wait, the rights to get and patch a model by its name are enough.
	p := &prepared{run: r, watcher: engine.NewCluster(r.client)}
	var err error
	if o.Wait || len(keys) == 0 {
		p, err = r.prepare(bounded, o.scope())
		if err != nil {
			return err
		}
		keys, err = o.resolve(p.watcher.Store)
		if err != nil {
			return err
		} else if len(keys) == 0 {
			return cmderror.New(status.NotFound, "%s", o.nothing())
		}
	}
	var needs []cluster.Need
	for _, key := range keys {
		needs = append(needs, rewriteNeeds(key)...)
	}
	err = cluster.JoinDenials(r.client.Require(bounded, needs...), p.requirePredictionsOfStored(bounded, keys...))
	if err != nil {
		return err
	}
	w, err := p.write(func() ([]Write, error) { return r.restartEach(bounded, keys, o.Predictor) })
	if o.Wait {
		r.record(w.wait(ctx)...)
	}
	return err
}

// restartEach goes on after a refusal, and returns the first with the others as its details.
func (r *run) restartEach(ctx context.Context, keys []kube.Key, predictor string) (writes []Write, err error) {
	var first *cmderror.Error
	for _, key := range keys {
		write, err := r.restart(ctx, key, predictor)
		if ctx.Err() != nil {
			return writes, ctx.Err()
		}
		if err == nil {
			writes = append(writes, write)
			message := "restarted, by setting " + sdep.RestartAnnotation + " in its spec"
			if predictor != "" {
				message = "predictor " + predictor + " " + message
			}
			r.announce(key, message)
			continue
		}
		r.record(r.refused(key, err))
		if first == nil {
			first = cmderror.From(err, status.Unreachable)
		} else {
			first.Details = append(first.Details, err.Error())
		}
	}
	if first != nil {
		return writes, first
	}
	return writes, nil
}

// restart annotates the spec, or that of the predictor that is named: the operator would undo a change to the Deployments themselves.
func (r *run) restart(ctx context.Context, key kube.Key, predictor string) (Write, error) {
	// Older operators also use an annotation's value as a key, so it must be valid as one.
	stamp := time.Now().UTC().Format("20060102T150405.000Z")
	var w Write
	err := r.rewrite(ctx, key, func(resource dynamic.ResourceInterface, live *unstructured.Unstructured) error {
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
		w.Answer, err = replace(ctx, resource, live, next, restartManager)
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
