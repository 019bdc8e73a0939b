package preflight

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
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
		return f.Request.describeAbsent(key)
	}
	if manifest != nil {
		for _, changed := range f.Config.changedKeys(stored, manifest) {
			delete(values, changed)
		}
		maps.Copy(values, podconfig.Values(f.Config.asWritten(manifest)))
	}
	if missing := sets.New(keys...).Difference(sets.KeySet(values)); len(missing) > 0 {
		return fmt.Sprintf("the spec needs the key %s of %s %s, which will not have it",
			words.Some(sets.List(missing), 3), key.Kind, key.Name)
	}
	return ""
}

// RenameHint points at an object of the manifests that has a missing object's name with a prefix or a suffix, or returns "".
func (m Manifests) RenameHint(missing kube.Key) string {
	for _, key := range Keys(m.Objects) {
		if key.Kind == missing.Kind && key.Name != missing.Name && strings.Contains(key.Name, missing.Name) {
			return ". The manifests have " + key.Name + nameReferenceHint
		}
	}
	return ""
}

const nameReferenceHint = ": Kustomize renames references inside a SeldonDeployment only with a nameReference configuration"

// RenameWarnings finds the references of models that Kustomize seems not to have renamed with their ConfigMaps and Secrets.
// It makes no request for manifests that have none.
func (m Manifests) RenameWarnings(ctx context.Context, client *cluster.Client) (all []Warning) {
	for _, object := range m.Objects {
		for key := range NeededBy(object.Unstructured) {
			if !sdep.Is(object) || m.Find(key) != nil || m.RenameHint(key) == "" {
				continue
			}
			_, err := client.Metadata.Resource(kube.Resource(key.Kind)).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
			w := Warning{Key: kube.KeyOf(object), Warning: status.Warning{Reason: status.MissingReference, Message: m.describeAbsent(key)}}
			if apierrors.IsNotFound(err) && !slices.Contains(all, w) {
				all = append(all, w)
			}
		}
	}
	return all
}

func (m Manifests) describeAbsent(key kube.Key) string {
	return fmt.Sprintf("the spec needs %s %s, which is neither in the manifests nor in namespace %s%s",
		key.Kind, key.Name, key.Namespace, m.RenameHint(key))
}

// kustomizeHash ends the name of a generated ConfigMap or Secret.
var kustomizeHash = regexp.MustCompile(`-[245-9bcdfghkmt]{10}$`)

// storedRenameHint is RenameHint for the objects in the cluster, as far as they may be listed.
func storedRenameHint(ctx context.Context, client *cluster.Client, missing kube.Key) string {
	list, err := client.Metadata.Resource(kube.Resource(missing.Kind)).Namespace(missing.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return ""
	}
	for _, item := range list.Items {
		if strings.Contains(item.Name, missing.Name) && kustomizeHash.MatchString(item.Name) {
			return ". The namespace has " + item.Name + nameReferenceHint
		}
	}
	return ""
}
