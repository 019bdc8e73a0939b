package rollout

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// addMissingReferences warns of what a spec needs, and will not be there after the apply, as far as it may look.
func (a *application) addMissingReferences(ctx context.Context, forecasts []forecast) error {
	type lookup struct {
		object *unstructured.Unstructured
		err    error
	}
	found := map[kube.Key]*lookup{}
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for _, f := range forecasts {
		for key, r := range neededBy(f.next) {
			if found[key] != nil || a.inManifests(key) != nil && len(r.Keys) == 0 {
				continue
			}
			l := &lookup{}
			found[key] = l
			group.Go(func() error {
				l.object, l.err = release.RefOf(key).Get(ctx, a.client, cluster.RetryFirstRequest())
				if l.err != nil && cluster.IsTransient(l.err) { // a gate must not pass on that
					return l.err
				}
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil {
		return cmp.Or(ctx.Err(), error(a.client.Explain(err)))
	}
	for i, f := range forecasts {
		for key, r := range neededBy(f.next) {
			if l := found[key]; l != nil && l.err == nil {
				w := status.Warning{Reason: status.MissingReference, Message: a.whatIsMissing(key, r.Keys, l.object)}
				if w.Message != "" && !slices.Contains(forecasts[i].Warnings, w) {
					forecasts[i].Warnings = append(forecasts[i].Warnings, w)
				}
			}
		}
	}
	return nil
}

// neededBy yields the references without which a model's pods do not start.
func neededBy(model *unstructured.Unstructured) iter.Seq2[kube.Key, podconfig.Reference] {
	return func(yield func(kube.Key, podconfig.Reference) bool) {
		for _, r := range podconfig.OfObject(model) {
			if !r.Optional && !yield(kube.Key{Kind: r.Kind, Namespace: model.GetNamespace(), Name: r.Name}, r) {
				return
			}
		}
	}
}

func (a *application) inManifests(key kube.Key) *unstructured.Unstructured {
	if i := slices.Index(keysOf(a.o.Objects), key); i >= 0 {
		return a.o.Objects[i].Unstructured
	}
	return nil
}

// whatIsMissing returns "" if the object will be there, with these keys. Stored is nil if it is not there now.
func (a *application) whatIsMissing(key kube.Key, keys []string, stored *unstructured.Unstructured) string {
	manifest, values := a.inManifests(key), podconfig.Values(stored)
	if manifest == nil && stored == nil {
		return fmt.Sprintf("the spec needs %s %s, which is neither in the manifests nor in namespace %s%s", key.Kind, key.Name, key.Namespace, a.renamed(key))
	}
	if manifest != nil {
		for _, changed := range a.changedKeys(stored, manifest) {
			delete(values, changed)
		}
		maps.Copy(values, podconfig.Values(a.asWritten(manifest)))
	}
	if missing := sets.New(keys...).Difference(sets.KeySet(values)); len(missing) > 0 {
		return fmt.Sprintf("the spec needs the key %s of %s %s, which will not have it", words.Some(sets.List(missing), 3), key.Kind, key.Name)
	}
	return ""
}

// renamed points at an object of the manifests that has the name with a prefix or a suffix.
func (a *application) renamed(missing kube.Key) string {
	for _, key := range keysOf(a.o.Objects) {
		if key.Kind == missing.Kind && strings.Contains(key.Name, missing.Name) {
			return fmt.Sprintf(". The manifests have %s: Kustomize does not rename references inside a SeldonDeployment", key.Name)
		}
	}
	return ""
}
