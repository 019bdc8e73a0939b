package store

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A Compact is an object of any kind, in a small part of the memory that an Unstructured takes. A Snapshot has it as one of those.
type Compact struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              json.RawMessage `json:"spec,omitempty"`
	Status            json.RawMessage `json:"status,omitempty"`
}

// DeepCopyObject implements runtime.Object.
func (c *Compact) DeepCopyObject() runtime.Object {
	return &Compact{c.TypeMeta, *c.DeepCopy(), slices.Clone(c.Spec), slices.Clone(c.Status)}
}
