package store

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"example.com/kubectl-seldon/internal/sdep"
)

// An Object is a Deployment, ReplicaSet, Pod, Event, ResourceQuota or Prediction in its own type,
// a SeldonDeployment or another workload as Unstructured, or any other kind as that or as a Compact.
type Object interface {
	metav1.Object
	runtime.Object
}

// A Key names an object. Kind is empty for a SeldonDeployment, as in the targets of a wait.
type Key struct{ Kind, Namespace, Name string }

func newKey(kind, namespace, name string) Key {
	if kind == sdep.Kind {
		kind = ""
	}
	return Key{kind, namespace, name}
}

// KeyOf returns an object's.
func KeyOf(object Object) Key {
	return newKey(object.GetObjectKind().GroupVersionKind().Kind, object.GetNamespace(), object.GetName())
}

// ownerOf returns the key of an object's controller, and whether it has one.
func ownerOf(object Object) (Key, bool) {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return Key{}, false
	}
	return newKey(owner.Kind, object.GetNamespace(), owner.Name), true
}

// deploymentOf finds a pod's Deployment by name, so that it is known after the ReplicaSet between them has gone.
func deploymentOf(object Object) (Key, bool) {
	owner, _ := ownerOf(object)
	name, ok := strings.CutSuffix(owner.Name, "-"+object.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey])
	return Key{"Deployment", owner.Namespace, name}, ok && owner.Kind == "ReplicaSet"
}

// Label names the object within its namespace: churn for a SeldonDeployment, and else as deployment/cache.
func (k Key) Label() string {
	if k.Kind == "" {
		return k.Name
	}
	return strings.ToLower(k.Kind) + "/" + k.Name
}

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// Compare orders by namespace, then by kind and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Name, other.Name))
}
