package trial

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/operator/harmless"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// policyKinds decide who may talk to a pod. All but the first are CRDs, which a cluster may not have.
var policyKinds = []schema.GroupVersionResource{
	networkingv1.SchemeGroupVersion.WithResource("networkpolicies"),
	{Group: "security.istio.io", Version: "v1beta1", Resource: "authorizationpolicies"},
	{Group: "security.istio.io", Version: "v1beta1", Resource: "peerauthentications"},
	{Group: "security.istio.io", Version: "v1beta1", Resource: "requestauthentications"},
}

// readSurroundings lists all that picks pods by their labels in a namespace. A kind that may not be read is an error.
func readSurroundings(ctx context.Context, client *cluster.Client, namespace string) (harmless.Surroundings, error) {
	objects, err := selectingObjects(ctx, client, namespace)
	for _, kind := range policyKinds {
		policies, listErr := listIfServed(ctx, client, kind, namespace)
		objects, err = append(objects, policies...), cluster.JoinDenials(err, listErr)
	}
	var s harmless.Surroundings
	for _, object := range objects {
		selection := harmless.Selection{Owner: object.GetKind() + " " + object.GetName(), Selector: selectorOf(object)}
		switch {
		case selection.Selector != nil && object.GetKind() == "Service":
			s.Services = append(s.Services, harmless.Service{Selection: selection, TargetPorts: targetPorts(object)})
		case selection.Selector != nil:
			s.Budgets = append(s.Budgets, selection)
		}
		for _, selection.Selector = range policySelectors(object) {
			s.Policies = append(s.Policies, selection)
		}
	}
	return s, err
}

// listIfServed asks for the kind first, since RBAC also forbids the list of a kind that does not exist.
func listIfServed(
	ctx context.Context, client *cluster.Client, kind schema.GroupVersionResource, namespace string,
) ([]*unstructured.Unstructured, error) {
	var served []metav1.APIResource
	err := cluster.Retry(ctx, cluster.IsTransient, func() (err error) {
		served, err = client.Resources(ctx, kind.GroupVersion())
		return err
	})
	if err != nil {
		return nil, cmp.Or(ctx.Err(), error(client.Explain(err)))
	}
	if !slices.ContainsFunc(served, func(r metav1.APIResource) bool { return r.Name == kind.Resource }) {
		return nil, nil
	}
	return client.List(ctx, kind, namespace)
}

func targetPorts(object *unstructured.Unstructured) (ports []intstr.IntOrString) {
	var service corev1.Service
	_ = sdep.Convert(object, &service) // what the API server has sent always converts
	for _, port := range service.Spec.Ports {
		ports = append(ports, cmp.Or(port.TargetPort, intstr.FromInt32(port.Port)))
	}
	return ports
}

// policySelectors returns the selector of the pods that a policy is about, and those of the peers that it names:
// a caller's policy, or a database's, may name the live pods.
func policySelectors(object *unstructured.Unstructured) (all []labels.Selector) {
	var policy struct {
		Spec struct {
			networkingv1.NetworkPolicySpec
			// Selector is that of Istio's kinds.
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
	}
	isPolicy := func(kind schema.GroupVersionResource) bool { return kind.Group == object.GroupVersionKind().Group }
	if !slices.ContainsFunc(policyKinds, isPolicy) || sdep.Convert(object, &policy) != nil {
		return nil
	}
	var peers []networkingv1.NetworkPolicyPeer
	for _, rule := range policy.Spec.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, rule := range policy.Spec.Egress {
		peers = append(peers, rule.To...)
	}
	written := []*metav1.LabelSelector{&policy.Spec.PodSelector, policy.Spec.Selector}
	for _, peer := range peers {
		written = append(written, peer.PodSelector)
	}
	for _, one := range written {
		if selector, err := metav1.LabelSelectorAsSelector(one); one != nil && err == nil {
			all = append(all, selector)
		}
	}
	return all
}
