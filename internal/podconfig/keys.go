package podconfig

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

var valueFields = []string{"data", "binaryData", "stringData"}

// ChangedKeys lists the keys whose values differ between two versions of a ConfigMap or Secret. The previous one may be nil.
func ChangedKeys(previous, next *unstructured.Unstructured) []string {
	from, to := Values(previous), Values(next)
	return slices.DeleteFunc(sets.List(sets.KeySet(from).Union(sets.KeySet(to))), func(key string) bool {
		old, was := from[key]
		value, is := to[key]
		return was == is && old == value
	})
}

// Values returns those of a ConfigMap or Secret as a pod gets them. The object may be nil.
func Values(object *unstructured.Unstructured) map[string]string {
	all := map[string]string{}
	if object == nil {
		return all
	}
	for _, field := range valueFields {
		values, _ := object.Object[field].(map[string]any)
		for key, value := range values {
			all[key], _ = value.(string)
			if field == "binaryData" || field == "data" && object.GetKind() == Secret {
				decoded, _ := base64.StdEncoding.DecodeString(all[key]) // the API server refuses what cannot be decoded
				all[key] = string(decoded)
			}
		}
	}
	return all
}

// CopyKeys gives one version of a ConfigMap or Secret some keys of a stored one.
func CopyKeys(to, from *unstructured.Unstructured, keys []string) {
	for _, field := range valueFields {
		for _, key := range keys {
			if value, found, _ := unstructured.NestedString(from.Object, field, key); found {
				_ = unstructured.SetNestedField(to.Object, value, field, key) // the API server refuses a field that is no map
			}
		}
	}
}

// WithoutNulls returns a copy of a manifest without the keys that have no value at all, which a client-side apply never stores.
func WithoutNulls(manifest *unstructured.Unstructured) *unstructured.Unstructured {
	manifest = manifest.DeepCopy()
	for _, field := range valueFields {
		values, _ := manifest.Object[field].(map[string]any)
		maps.DeleteFunc(values, func(_ string, value any) bool { return value == nil })
	}
	return manifest
}

// LastWrite returns who last wrote to these keys of a ConfigMap or Secret, or with none to any, and when. It needs only
// the metadata, which has one time for all of a manager's fields. A write that only removes keys leaves no time there.
func LastWrite(object metav1.Object, keys ...string) (manager string, at time.Time) {
	at = object.GetCreationTimestamp().Time
	for _, e := range object.GetManagedFields() {
		if e.Time != nil && !e.Time.Time.Before(at) && ownsValues(e, keys) {
			manager, at = e.Manager, e.Time.Time
		}
	}
	return manager, at
}

func ownsValues(e metav1.ManagedFieldsEntry, keys []string) bool {
	var fields map[string]map[string]any
	if e.FieldsV1 == nil || json.Unmarshal(e.FieldsV1.GetRawBytes(), &fields) != nil {
		return false
	}
	return slices.ContainsFunc(valueFields, func(field string) bool {
		owned := fields["f:"+field]
		ownsKey := func(key string) bool { return owned["f:"+key] != nil }
		return owned != nil && (len(keys) == 0 || slices.ContainsFunc(keys, ownsKey))
	})
}
