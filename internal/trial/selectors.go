package trial

import (
	"context"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/preflight"
)

var budgets = policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets")

// selectorsIn returns those that could take in a copy's pods, by the kind and name of their Service or
// PodDisruptionBudget: in the cluster, and in the manifests.
func selectorsIn(ctx context.Context, client *cluster.Client, namespace string, m preflight.Manifests) (map[string]labels.Selector, error) {
	stored, err := selectingObjects(ctx, client, namespace)
	all := map[string]labels.Selector{}
	add := func(objects []*unstructured.Unstructured, where string) {
		for _, object := range objects {
			if selector := selectorOf(object); selector != nil && object.GetNamespace() == namespace {
				all[object.GetKind()+" "+object.GetName()+where] = selector
			}
		}
	}
	add(stored, "")
	add(preflight.Contents(m.Objects), " in the manifests")
	return all, err
}

// selectingObjects lists the Services and the PodDisruptionBudgets.
func selectingObjects(ctx context.Context, client *cluster.Client, namespace string) ([]*unstructured.Unstructured, error) {
	services, servicesErr := client.List(ctx, kube.Resource("Service"), namespace)
	limits, err := client.List(ctx, budgets, namespace)
	if apierrors.IsNotFound(err) { // before Kubernetes 1.21
		limits, err = client.List(ctx, budgets.GroupResource().WithVersion("v1beta1"), namespace)
	}
	return slices.Concat(services, limits), cluster.JoinDenials(servicesErr, err)
}

// selectorOf returns that of a Service or a PodDisruptionBudget, or nil if it selects nothing.
func selectorOf(object *unstructured.Unstructured) labels.Selector {
	written, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "selector")
	var selector *metav1.LabelSelector
	switch object.GroupVersionKind().GroupKind().String() {
	case "Service":
		var set labels.Set
		if _ = sdep.Convert(written, &set); len(set) > 0 {
			return set.AsSelector()
		}
	case "PodDisruptionBudget.policy":
		if _ = sdep.Convert(written, &selector); selector != nil && (selector.Size() > 0 || object.GetAPIVersion() != "policy/v1beta1") {
			parsed, _ := metav1.LabelSelectorAsSelector(selector) // the API server refuses one that cannot be read
			return parsed
		}
	}
	return nil
}
