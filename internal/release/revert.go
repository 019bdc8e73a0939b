package release

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"example.com/kubectl-seldon/pkg/status"
)

// keptByServer are the fields that change with a write, without being a part of it. An exported Deployment has a stale revision number.
var keptByServer = []string{
	".status", ".metadata.resourceVersion", ".metadata.generation", ".metadata.managedFields", ".metadata.deletionTimestamp",
	".apiVersion",
	".metadata.annotations.deployment.kubernetes.io/revision",
}

// A reverter takes one change out of an object that may have had others since. A list counts as one value.
type reverter struct {
	// theirs are the fields that someone else wrote just before the change, and that only look like a part of it.
	// Ours are those of its manager. Both may be nil.
	theirs, ours *smd.Set
	// conflicts are the paths that the change set, and someone else has set again.
	conflicts []string
}

// object returns live without the change from before to after.
func (r *reverter) object(before, after, live *unstructured.Unstructured) *unstructured.Unstructured {
	return (&unstructured.Unstructured{Object: r.value(nil, before.Object, after.Object, live.Object).(map[string]any)}).DeepCopy()
}

// value works on parts of objects, of which an absent one is nil.
func (r *reverter) value(path smd.Path, before, after, live any) any {
	if reflect.DeepEqual(before, after) || slices.Contains(keptByServer, path.String()) {
		return live
	}
	from, isMap := fields(before)
	to, staysMap := fields(after)
	now, stillMap := fields(live)
	switch {
	case isMap && staysMap && stillMap && len(from)+len(to) > 0:
		result := map[string]any{}
		for name := range sets.KeySet(from).Union(sets.KeySet(to)).Union(sets.KeySet(now)) {
			if value := r.value(append(slices.Clip(path), smd.FieldNameElement(name)), from[name], to[name], now[name]); value != nil {
				result[name] = value
			}
		}
		if len(result) == 0 && before == nil {
			return nil
		}
		return result
	case hasAt(r.theirs, path) && !hasAt(r.ours, path):
	case reflect.DeepEqual(live, after) && !hasAt(r.theirs, path), reflect.DeepEqual(live, before):
		return before
	case path.String() != ".spec.replicas": // an autoscaler's count stays, and is in nobody's way
		r.conflicts = append(r.conflicts, strings.TrimPrefix(path.String(), "."))
	}
	return live
}

// hasAt reports whether a set has a field, or any entry of it.
func hasAt(set *smd.Set, path smd.Path) bool {
	if set == nil || set.Has(path) {
		return set != nil
	}
	for _, element := range path {
		set = set.WithPrefix(element)
	}
	return !set.Empty()
}

func fields(value any) (map[string]any, bool) {
	all, isMap := value.(map[string]any)
	return all, isMap || value == nil
}

// SameEffect compares all that the operator acts on in two versions of a model, which includes some of the metadata,
// but for the count that an autoscaler may write.
func SameEffect(a, b *unstructured.Unstructured) bool {
	changes, err := status.Changes(a, b, status.Options{})
	return err == nil && !slices.ContainsFunc(changes, func(c status.Change) bool { return c.Path != "spec.replicas" })
}

// SameSpec compares two versions of a model or another workload, but for the count that an autoscaler writes.
func SameSpec(a, b *unstructured.Unstructured) bool {
	unscaled := func(object *unstructured.Unstructured) map[string]any {
		spec, _ := fields(object.Object["spec"])
		spec = maps.Clone(spec)
		delete(spec, "replicas")
		return spec
	}
	return reflect.DeepEqual(unscaled(a), unscaled(b))
}
