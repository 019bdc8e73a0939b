package watch

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

func TestEventsGoAndComeBackWithTheirObject(t *testing.T) {
	for name, left := range map[string]int{"Pod": 0, sdep.Kind: 0, kube.Job: 1} {
		w := New(nil, Scope{})
		objects, events := w.addStream(kind{name: name}, ""), w.addStream(kind{name: "Event", about: name}, "")
		object := &unstructured.Unstructured{Object: map[string]any{"kind": name, "metadata": map[string]any{"name": "churn", "uid": "a"}}}
		w.apply(objects, store.Change{Object: object})
		w.apply(events, store.Change{Object: &corev1.Event{ObjectMeta: metav1.ObjectMeta{UID: "b"}, InvolvedObject: corev1.ObjectReference{Kind: name, Name: "churn", UID: "a"}}})

		w.apply(objects, store.Change{Object: object, Deleted: true})
		if got := len(w.Store.Objects()); got != left || len(events.members) != left {
			t.Errorf("%d events of a %s are left, want %d", got, name, left)
		}
		w.apply(objects, store.Change{Object: object})
		if w.Store.Get("b") == nil {
			t.Errorf("the event of a %s did not come back", name)
		}
	}
}
