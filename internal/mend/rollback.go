package mend

import (
	"context"
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/joberr"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/pkg/status"
)

// A Rollback undoes one apply.
type Rollback struct {
	// Write is that apply, and Manifest what was applied.
	Write
	Manifest *unstructured.Unstructured
	// FieldManager and ServerSide are the apply's, so that the next one finds its fields as it expects.
	FieldManager string
	ServerSide   bool
}

// Do puts the previous spec back, with the labels and annotations that the apply changed, last-applied
// among them. If someone else has changed the spec or deleted the object, the error has that as its reason.
func (r Rollback) Do(ctx context.Context, client *cluster.Client) (Write, error) {
	var w Write
	err := rewrite(ctx, client, store.KeyOf(r.Answer), func(resource dynamic.ResourceInterface, live *unstructured.Unstructured) (err error) {
		if live.GetUID() != r.Answer.GetUID() || live.GetDeletionTimestamp() != nil {
			return joberr.New(status.Deleted, "the SeldonDeployment has been deleted meanwhile")
		}
		next := r.restored(live)
		if !reflect.DeepEqual(unscaled(live), unscaled(r.Answer)) {
			if w.Previous == nil || !reflect.DeepEqual(unscaled(live), unscaled(next)) {
				return joberr.New(status.SpecChanged, "someone else has changed the spec meanwhile")
			}
			w.Answer = live // the last attempt worked, and its answer was lost
			return nil
		}
		w.Previous = live
		if r.ServerSide {
			w.Answer, err = resource.Apply(ctx, next.GetName(), r.ownPart(next), metav1.ApplyOptions{FieldManager: r.FieldManager, Force: true})
		} else {
			w.Answer, err = replace(ctx, resource, live, next, r.FieldManager)
		}
		return err
	})
	if err != nil && joberr.From(err, "").Reason == status.NotFound {
		err = joberr.New(status.Deleted, "the SeldonDeployment has been deleted meanwhile")
	}
	return w, err
}

// unscaled returns the spec without the count that the scale subresource writes.
func unscaled(object *unstructured.Unstructured) map[string]any {
	spec, _ := object.Object["spec"].(map[string]any)
	spec = maps.Clone(spec)
	delete(spec, "replicas")
	return spec
}

// restored keeps the resourceVersion of live, which is the write's precondition.
func (r Rollback) restored(live *unstructured.Unstructured) *unstructured.Unstructured {
	next := live.DeepCopy()
	next.Object["spec"] = runtime.DeepCopyJSONValue(r.Previous.Object["spec"])
	applied, _, _ := unstructured.NestedInt64(r.Answer.Object, "spec", "replicas")
	if scaled, set, _ := unstructured.NestedInt64(live.Object, "spec", "replicas"); set && scaled != applied {
		_ = unstructured.SetNestedField(next.Object, scaled, "spec", "replicas") // it fails only on a spec that is no map
	}
	next.SetLabels(revert(r.Previous.GetLabels(), r.Answer.GetLabels(), live.GetLabels()))
	next.SetAnnotations(revert(r.Previous.GetAnnotations(), r.Answer.GetAnnotations(), live.GetAnnotations()))
	return next
}

// revert undoes the step from previous to applied, for the keys that nobody has touched since.
func revert(previous, applied, live map[string]string) map[string]string {
	reverted := map[string]string{}
	for key, value := range live {
		if own, ok := applied[key]; !ok || own != value {
			reverted[key] = value
		}
	}
	for key, value := range previous {
		now, present := live[key]
		if own, ok := applied[key]; ok == present && own == now {
			reverted[key] = value
		}
	}
	return reverted
}

// ownPart is the object for a server-side apply, which must not lay claim to the metadata of others.
func (r Rollback) ownPart(next *unstructured.Unstructured) *unstructured.Unstructured {
	own := func(all, manifest, applied map[string]string) map[string]string {
		maps.DeleteFunc(all, func(key, _ string) bool {
			_, inManifest := manifest[key]
			_, survived := applied[key]
			return survived && !inManifest
		})
		return all
	}
	part := &unstructured.Unstructured{Object: map[string]any{"spec": next.Object["spec"]}}
	part.SetGroupVersionKind(next.GroupVersionKind())
	part.SetName(next.GetName())
	part.SetResourceVersion(next.GetResourceVersion())
	part.SetLabels(own(next.GetLabels(), r.Manifest.GetLabels(), r.Answer.GetLabels()))
	part.SetAnnotations(own(next.GetAnnotations(), r.Manifest.GetAnnotations(), r.Answer.GetAnnotations()))
	return part
}
