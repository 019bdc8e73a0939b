package store

import (
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/pkg/status"
)

// APIVersion is that of the plugin's own kinds of object. They are in no cluster, and take the way of the others into
// Snapshots and traces.
const APIVersion = "kubectl-seldon/v1"

// A Sample is what a probe has found out. It has one of the fields after the metadata, which its kind names.
type Sample struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Prediction *status.Prediction `json:"prediction,omitempty"`
	Overwrite  *status.Overwrite  `json:"overwrite,omitempty"`
	Traffic    *status.Traffic    `json:"traffic,omitempty"`
}

// For returns the sample as an object of the store, which belongs to a SeldonDeployment or another workload.
// It replaces an earlier sample of the same kind and name.
func (s Sample) For(owner kube.Key, kind, name string) *Sample {
	s.TypeMeta = metav1.TypeMeta{APIVersion: APIVersion, Kind: kind}
	s.ObjectMeta = metav1.ObjectMeta{
		Namespace:       owner.Namespace,
		Name:            name,
		UID:             types.UID(path.Join(kind, owner.Namespace, owner.Label(), name)),
		OwnerReferences: []metav1.OwnerReference{{Kind: owner.Kind, Name: owner.Name, Controller: new(true)}},
	}
	return &s
}

func (s *Sample) addTo(snapshot *status.Snapshot) {
	if s.Prediction != nil {
		snapshot.Predictions = append(snapshot.Predictions, *s.Prediction)
	}
	if s.Traffic != nil {
		snapshot.Traffic = s.Traffic
	}
	if s.Overwrite != nil {
		snapshot.Overwrites = append(snapshot.Overwrites, *s.Overwrite)
	}
}

// DeepCopyObject implements runtime.Object. What a probe has found is never changed, and so is shared.
func (s *Sample) DeepCopyObject() runtime.Object {
	copied := *s
	copied.ObjectMeta = *s.DeepCopy()
	return &copied
}
