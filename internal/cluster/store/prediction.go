package store

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// The plugin's own kinds of object are in no cluster. They take the way of the others into Snapshots and traces.
const (
	APIVersion     = "kubectl-seldon/v1"
	PredictionKind = "Prediction"
)

// A Prediction is the outcome of the last one that a pod was asked for.
type Prediction struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Prediction        status.Prediction `json:"prediction"`
}

// NewPrediction returns one that belongs to a SeldonDeployment.
func NewPrediction(of kube.Key, p status.Prediction) *Prediction {
	return &Prediction{
		TypeMeta: metav1.TypeMeta{APIVersion: APIVersion, Kind: PredictionKind},
		ObjectMeta: metav1.ObjectMeta{Namespace: of.Namespace, Name: p.Pod, UID: types.UID("prediction/" + of.Namespace + "/" + p.Pod),
			OwnerReferences: []metav1.OwnerReference{{Kind: sdep.Kind, Name: of.Name, Controller: new(true)}}},
		Prediction: p,
	}
}

// DeepCopyObject implements runtime.Object.
func (p *Prediction) DeepCopyObject() runtime.Object {
	return &Prediction{p.TypeMeta, *p.DeepCopy(), p.Prediction}
}
