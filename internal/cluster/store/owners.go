package store

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/internal/kube"
)

// ownerOf returns the key of an object's controller, and whether it has one.
func ownerOf(object kube.Object) (kube.Key, bool) {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return kube.Key{}, false
	}
	return kube.Key{Kind: owner.Kind, Namespace: object.GetNamespace(), Name: owner.Name}, true
}

// deploymentOf finds a pod's Deployment by name, so that it is known after the ReplicaSet between them has gone.
func deploymentOf(object kube.Object) (kube.Key, bool) {
	owner, _ := ownerOf(object)
	name, ok := strings.CutSuffix(owner.Name, "-"+object.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey])
	return kube.Key{Kind: kube.Deployment, Namespace: owner.Namespace, Name: name}, ok && owner.Kind == "ReplicaSet"
}

func subjectOf(event *corev1.Event) kube.Key {
	return kube.Key{Kind: event.InvolvedObject.Kind, Namespace: event.Namespace, Name: event.InvolvedObject.Name}
}
