package preflight

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// addMissingReferences warns of what a model needs, and will not be there after the apply, as far as it may look.
func (f *Findings) addMissingReferences(ctx context.Context, client *cluster.Client) error {
	var keys []kube.Key
	for _, forecast := range f.Forecasts {
		for key, ref := range NeededBy(forecast.Next) {
			isSupplied := f.Request.Find(key) != nil && len(ref.Keys) == 0
			if !isSupplied && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	stored, errs := make([]*unstructured.Unstructured, len(keys)), make([]error, len(keys))
	inParallel(keys, func(i int, key kube.Key) {
		stored[i], errs[i] = release.RefOf(key).Get(ctx, client, cluster.RetryFirstRequest())
	})
	for _, err := range errs {
		if err != nil && cluster.IsTransient(err) { // a gate must not pass on that
			return cmp.Or(ctx.Err(), error(client.Explain(err)))
		}
	}

	for i := range f.Forecasts {
		forecast := &f.Forecasts[i]
		for key, ref := range NeededBy(forecast.Next) {
			read := slices.Index(keys, key)
			if read < 0 || errs[read] != nil {
				continue
			}
			w := status.Warning{Reason: status.MissingReference, Message: f.whatIsMissing(key, ref.Keys, stored[read])}
			if w.Message != "" && !slices.Contains(forecast.Warnings, w) {
				forecast.Warnings = append(forecast.Warnings, w)
			}
		}
	}
	return nil
}

// NeededBy yields the references without which the pods of a model or workload do not start.
func NeededBy(object *unstructured.Unstructured) iter.Seq2[kube.Key, podconfig.Reference] {
	return func(yield func(kube.Key, podconfig.Reference) bool) {
		for _, r := range podconfig.OfObject(object) {
			if !r.Optional && !yield(kube.Key{Kind: r.Kind, Namespace: object.GetNamespace(), Name: r.Name}, r) {
				return
			}
		}
	}
}

// whatIsMissing returns "" if the object will be there, with these keys. Stored is nil if it is not there now.
func (f *Findings) whatIsMissing(key kube.Key, keys []string, stored *unstructured.Unstructured) string {
	manifest, values := f.Request.Find(key), podconfig.Values(stored)
	if manifest == nil && stored == nil {
		return fmt.Sprintf("the spec needs %s %s, which is neither in the manifests nor in namespace %s%s",
			key.Kind, key.Name, key.Namespace, f.Request.RenameHint(key))
	}
	if manifest != nil {
		for _, changed := range f.Config.changedKeys(stored, manifest) {
			delete(values, changed)
		}
		maps.Copy(values, podconfig.Values(f.Config.asWritten(manifest)))
	}
	if missing := sets.New(keys...).Difference(sets.KeySet(values)); len(missing) > 0 {
		return fmt.Sprintf("the spec needs the key %s of %s %s, which will not have it", words.Some(sets.List(missing), 3), key.Kind, key.Name)
	}
	return ""
}

// RenameHint points at an object of the manifests that has a missing object's name with a prefix or a suffix, or returns "".
func (m Manifests) RenameHint(missing kube.Key) string {
	for _, key := range Keys(m.Objects) {
		if key.Kind == missing.Kind && strings.Contains(key.Name, missing.Name) {
			return fmt.Sprintf(". The manifests have %s: Kustomize renames references inside a SeldonDeployment only with a nameReference configuration", key.Name)
		}
	}
	return ""
}
