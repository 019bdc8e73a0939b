// Package kube has the plain facts about Kubernetes objects that several packages need: what identifies one,
// which kinds can be waited for, what a pod's status says, and what the API server fills in.
package kube

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// An Object is any object of the API, typed or not.
type Object interface {
	metav1.Object
	runtime.Object
}

// A Key identifies an object. One with only a namespace stands for all that is in it, and the zero Key for no object in particular.
type Key struct{ Kind, Namespace, Name string }

// The Kinds under which a copy that is being tried, and its canary, are shown. Both have their model's name.
const (
	Copy   = "Copy"
	Canary = "Canary"
)

// IsTrial reports whether a Kind is one of those two.
func IsTrial(kind string) bool { return kind == Copy || kind == Canary }

// ModelKey returns that of a SeldonDeployment.
func ModelKey(namespace, name string) Key { return Key{sdep.Kind, namespace, name} }

// KeyOf returns an object's.
func KeyOf(object Object) Key {
	return Key{object.GetObjectKind().GroupVersionKind().Kind, object.GetNamespace(), object.GetName()}
}

// FromPublic reads the fields of pkg/wait and of a trace, where a SeldonDeployment has an empty kind.
func FromPublic(kind, namespace, name string) Key {
	return Key{cmp.Or(kind, sdep.Kind), namespace, name}
}

// PublicKind is the reverse of FromPublic.
func (k Key) PublicKind() string {
	if k.IsModel() {
		return ""
	}
	return k.Kind
}

// IsModel reports whether the object is a SeldonDeployment.
func (k Key) IsModel() bool { return k.Kind == sdep.Kind }

// Label names the object within its namespace: churn for a SeldonDeployment, and else as deployment/cache.
func (k Key) Label() string {
	if k.IsModel() || k.Name == "" {
		return k.Name
	}
	if IsTrial(k.Kind) {
		return strings.ToLower(k.Kind) + " of " + k.Name
	}
	return strings.ToLower(k.Kind) + "/" + k.Name
}

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// Compare orders by namespace, then by kind, with SeldonDeployments first, and then by name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.PublicKind(), other.PublicKind()),
		cmp.Compare(k.Name, other.Name))
}
