package wait

import (
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// Written returns the Target for a SeldonDeployment or another workload that the caller has created or updated, given the
// API server's answer and the object as it was before, or nil. They may be typed or unstructured.
func Written(answer, previous runtime.Object) (Target, error) {
	convert := func(object runtime.Object) (*unstructured.Unstructured, error) {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
		converted := &unstructured.Unstructured{Object: content}
		// A typed client leaves the kind out. Seldon's own types are not in this scheme.
		if kinds, _, _ := scheme.Scheme.ObjectKinds(object); len(kinds) > 0 {
			converted.SetGroupVersionKind(kinds[0])
		}
		return converted, err
	}
	if isNil(answer) {
		return Target{}, errors.New("the API server's answer is nil")
	}
	applied, err := convert(answer)
	if err != nil {
		return Target{}, err
	}
	if applied.GetUID() == "" {
		return Target{}, errors.New("the object has no UID: pass what the API server returned, not what was sent")
	}
	target := Target{Namespace: applied.GetNamespace(), Name: applied.GetName(), Applied: applied}
	if kube.IsWorkload(applied) {
		target.Kind = applied.GetKind()
	} else if kind := applied.GetKind(); kind != "" && kind != sdep.Kind {
		return Target{}, fmt.Errorf("a %s cannot be waited for", kind)
	}
	if !isNil(previous) {
		target.Previous, err = convert(previous)
	}
	return target, err
}

// isNil also holds for a nil pointer, which is what a client's Get leaves in a variable of the object's own type.
func isNil(object runtime.Object) bool {
	value := reflect.ValueOf(object)
	return !value.IsValid() || value.Kind() == reflect.Pointer && value.IsNil()
}
