package crd_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster/crd"
	"example.com/kubectl-seldon/test/fuzztest"
)

const document = `{"components": {"schemas": {"model": {
	"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Model"}],
	"properties": {"spec": {"properties": {
		"labels": {"additionalProperties": {"type": "string"}},
		"free": {"x-kubernetes-preserve-unknown-fields": true, "properties": {"strict": {"properties": {"known": {}}}}},
		"containers": {"items": {"properties": {"name": {}}}}}}}}}}}`

func manifest(t testing.TB) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	err := object.UnmarshalJSON([]byte(`{"apiVersion": "example.com/v1", "kind": "Model", "spec": {
		"labels": {"any": "key"}, "free": {"any": 1, "strict": {"known": 1, "unknown": 1}}, "typo": {"a": 1}, "unset": null,
		"containers": [{"name": "a"}, {"name": "b", "restartPolicy": "Always"}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func TestDropped(t *testing.T) {
	object := manifest(t)
	schema, err := crd.Find([]byte(document), object.GroupVersionKind())
	if err != nil {
		t.Fatal(err)
	}
	dropped := schema.Dropped(object)
	if diff := cmp.Diff([]string{"spec.containers[1].restartPolicy", "spec.free.strict.unknown", "spec.typo"}, dropped); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	if left := schema.Dropped(crd.Without(object, dropped)); len(left) > 0 || !cmp.Equal(object, manifest(t)) {
		t.Errorf("Without left %v, or changed its argument", left)
	}
	if _, err := crd.Find([]byte(`{}`), object.GroupVersionKind()); err == nil {
		t.Error("a document without the kind was accepted")
	}
}

func FuzzFind(f *testing.F) {
	fuzztest.Seed(f, 300, []byte(document))
	f.Fuzz(func(t *testing.T, text []byte) {
		object := manifest(t)
		schema, err := crd.Find(text, object.GroupVersionKind())
		if err != nil {
			return
		}
		if left := schema.Dropped(crd.Without(object, schema.Dropped(object))); len(left) > 0 {
			t.Errorf("still dropped: %v", left)
		}
	})
}
