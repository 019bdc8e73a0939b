package rollout

import (
	"context"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/pkg/status"
)

// A restoration undoes the apply of one object.
type restoration struct {
	// Write is that apply, and manifest what was applied. For a model that was only restarted, that is nil.
	Write
	manifest *unstructured.Unstructured
	// fieldManager and serverSide are the apply's, so that the next one finds its fields as it expects.
	fieldManager string
	serverSide   bool
}

// contentFields are where the kinds that are rolled back keep what was applied.
var contentFields = []string{"spec", "data", "binaryData"}

// restore puts the previous content back, with the labels and annotations that the apply changed, last-applied
// among them. If someone else has changed the content or deleted the object, the error has that as its reason.
func (r *run) restore(ctx context.Context, undo restoration) (Write, error) {
	var w Write
	deleted := cmderror.New(status.Deleted, "the %s has been deleted meanwhile", undo.Answer.GetKind())
	err := r.rewrite(ctx, kube.KeyOf(undo.Answer), func(resource dynamic.ResourceInterface, live *unstructured.Unstructured) (err error) {
		if live.GetUID() != undo.Answer.GetUID() || live.GetDeletionTimestamp() != nil {
			return deleted
		}
		next := undo.restored(live)
		if !sameContent(live, undo.Answer) {
			if w.Previous == nil || !sameContent(live, next) {
				return cmderror.New(status.SpecChanged, "someone else has changed the %s meanwhile", map[bool]string{false: "spec", true: "data"}[podconfig.Is(live)])
			}
			w.Answer = live // the last attempt worked, and its answer was lost
			return nil
		}
		w.Previous = live
		if undo.serverSide {
			w.Answer, err = resource.Apply(ctx, next.GetName(), undo.ownPart(next), metav1.ApplyOptions{FieldManager: undo.fieldManager, Force: true})
		} else {
			w.Answer, err = replace(ctx, resource, live, next, undo.fieldManager)
		}
		return err
	})
	if err != nil && cmderror.From(err, "").Reason == status.NotFound {
		err = deleted
	}
	return w, err
}

// sameContent passes over the count that the scale subresource writes.
func sameContent(a, b *unstructured.Unstructured) bool {
	unscaled := func(object *unstructured.Unstructured, field string) map[string]any {
		content, _ := object.Object[field].(map[string]any)
		if field == "spec" {
			content = maps.Clone(content)
			delete(content, "replicas")
		}
		return content
	}
	return !slices.ContainsFunc(contentFields, func(field string) bool { return !reflect.DeepEqual(unscaled(a, field), unscaled(b, field)) })
}

func copyContent(from, to *unstructured.Unstructured) {
	for _, field := range contentFields {
		delete(to.Object, field)
		if content, ok := from.Object[field]; ok {
			to.Object[field] = runtime.DeepCopyJSONValue(content)
		}
	}
}

// restored keeps the resourceVersion of live, which is the write's precondition.
func (r restoration) restored(live *unstructured.Unstructured) *unstructured.Unstructured {
	next := live.DeepCopy()
	copyContent(r.Previous, next)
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
func (r restoration) ownPart(next *unstructured.Unstructured) *unstructured.Unstructured {
	own := func(all, manifest, applied map[string]string) map[string]string {
		maps.DeleteFunc(all, func(key, _ string) bool {
			_, inManifest := manifest[key]
			_, survived := applied[key]
			return survived && !inManifest
		})
		return all
	}
	part := &unstructured.Unstructured{Object: map[string]any{}}
	copyContent(next, part)
	if _, given, _ := unstructured.NestedInt64(r.manifest.Object, "spec", "replicas"); !given && !sdep.Is(next) {
		unstructured.RemoveNestedField(part.Object, "spec", "replicas") // a workload's count is then an autoscaler's
	}
	part.SetGroupVersionKind(next.GroupVersionKind())
	part.SetName(next.GetName())
	part.SetResourceVersion(next.GetResourceVersion())
	part.SetLabels(own(next.GetLabels(), r.manifest.GetLabels(), r.Answer.GetLabels()))
	part.SetAnnotations(own(next.GetAnnotations(), r.manifest.GetAnnotations(), r.Answer.GetAnnotations()))
	return part
}
