package store

import (
	"reflect"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

func TestNothingIsKeptOfAModelThatHasGone(t *testing.T) {
	for _, order := range [][2]int{{0, 1}, {1, 0}} {
		model := &unstructured.Unstructured{Object: map[string]any{"kind": sdep.Kind, "metadata": map[string]any{"name": "churn", "uid": "a"}}}
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "d", UID: "b", Labels: map[string]string{sdep.IDLabel: "other"},
			OwnerReferences: []metav1.OwnerReference{{Kind: sdep.Kind, Name: "churn", Controller: new(true)}}}}
		s, objects := New(), []kube.Object{model, d}
		for _, deleted := range []bool{false, true} {
			for _, i := range order {
				s.Apply(Change{Object: objects[i], Deleted: deleted})
			}
		}
		if s.TakeChanged(); !reflect.DeepEqual(s, New()) {
			t.Errorf("got %+v", s)
		}
	}
}
