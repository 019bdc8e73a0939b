package watch

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster/crd"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/pkg/status"
)

// Dropped returns the fields of a SeldonDeployment's manifest that the installed CRD drops. The schema is
// large, so it is read only if the stored object differs. A server before 1.24 has none, and then there are none.
func (w *Watcher) Dropped(ctx context.Context, key kube.Key, manifest *unstructured.Unstructured) []string {
	if stored := w.Store.Find(key); stored != nil {
		differences, err := status.CompareManifest(manifest, stored, status.Options{})
		if err != nil || len(differences) == 0 {
			return nil
		}
	}
	kind := manifest.GroupVersionKind()
	schema, read := w.schemas[kind]
	if !read {
		document, err := w.client.OpenAPI(ctx, kind.GroupVersion())
		if err == nil {
			schema, _ = crd.Find(document, kind) // without it, such a field keeps the wait from beginning, and is named
		}
		w.schemas[kind] = schema
	}
	if schema == nil {
		return nil
	}
	return schema.Dropped(manifest)
}
