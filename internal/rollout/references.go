package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/pkg/status"
)

// addMissingReferences warns of what a spec needs, and is neither in the manifests nor, as far as it may look, in the cluster.
func (a *application) addMissingReferences(ctx context.Context, forecasts []forecast) error {
	needed := make([][]kube.Key, len(forecasts))
	missing := map[kube.Key]*bool{}
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i, f := range forecasts {
		needed[i] = slices.DeleteFunc(neededBy(f.next), func(key kube.Key) bool { return slices.Contains(keysOf(a.Objects), key) })
		for _, key := range needed[i] {
			if missing[key] != nil {
				continue
			}
			absent := new(false)
			missing[key] = absent
			group.Go(func() error {
				object, err := a.get(ctx, key)
				*absent = err == nil && object == nil
				if err != nil && cluster.IsTransient(err) { // a gate must not pass on that
					return err
				}
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil {
		return cmp.Or(ctx.Err(), error(a.client.Explain(err)))
	}
	for i := range forecasts {
		for _, key := range needed[i] {
			if *missing[key] {
				forecasts[i].Warnings = append(forecasts[i].Warnings, status.Warning{Reason: status.MissingReference, Message: fmt.Sprintf(
					"the spec needs %s %s, which is neither in the manifests nor in namespace %s%s", key.Kind, key.Name, key.Namespace, a.renamed(key))})
			}
		}
	}
	return nil
}

func neededBy(model *unstructured.Unstructured) (keys []kube.Key) {
	decoded, err := sdep.Decode(model)
	if err != nil {
		return nil
	}
	for _, w := range decoded.Workloads() {
		for _, r := range podconfig.Of(w) {
			if key := (kube.Key{Kind: r.Kind, Namespace: model.GetNamespace(), Name: r.Name}); !r.Optional && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// renamed points at an object of the manifests that has the name with a prefix or a suffix.
func (a *application) renamed(missing kube.Key) string {
	for _, key := range keysOf(a.Objects) {
		if key.Kind == missing.Kind && strings.Contains(key.Name, missing.Name) {
			return fmt.Sprintf(". The manifests have %s: Kustomize does not rename references inside a SeldonDeployment", key.Name)
		}
	}
	return ""
}
