package harmless

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// A Selection is an object that picks pods by their labels.
type Selection struct {
	// Owner is its kind and name.
	Owner string
	labels.Selector
}

// A Service is one that has a selector.
type Service struct {
	Selection
	TargetPorts []intstr.IntOrString
}

// Surroundings are all that picks pods by their labels in a namespace.
type Surroundings struct {
	// Policies say who may talk to a pod, and to whom it may talk.
	Policies []Selection
	Budgets  []Selection
	Services []Service
}

// CanaryLabels are those that the executor's pod of a copy gets, to serve beside the live pods.
type CanaryLabels struct {
	All labels.Set
	// Joining are the keys without which no Service of the live model selects the pod.
	Joining []string
}

// routeLabels put a pod behind a predictor's Service, and into its subset of an Istio route.
var routeLabels = []string{sdep.PredictorLabel, "version"}

// LabelCanary gives a copy's pod all the labels of the live pods that it safely can, since a policy engine that is not
// known here may read any of them. It keeps the pod out of budgets, and out of Services that pass its executor by.
func (s Surroundings) LabelCanary(own labels.Set, live *corev1.PodTemplateSpec) (CanaryLabels, error) {
	canary := labels.Merge(own, live.Labels)
	delete(canary, appsv1.DefaultDeploymentUniqueLabelKey) // without it, no ReplicaSet adopts the pod
	for _, budget := range s.Budgets {
		s.leave(budget, canary, own) // one that selects by the routeLabels alone means every pod that serves
	}
	executor := sdep.Container(live.Spec.Containers, sdep.ExecutorContainer)
	isCounted := func(service Service) bool {
		return service.Matches(labels.Set(live.Labels)) && !slices.ContainsFunc(service.TargetPorts, func(port intstr.IntOrString) bool {
			return !isPortOf(executor, port)
		})
	}
	for _, service := range s.Services {
		if !isCounted(service) && !s.leave(service.Selection, canary, own) {
			return CanaryLabels{}, fmt.Errorf("%s would send the canary requests that bypass the executor, and so are not counted",
				service.Owner)
		}
	}
	joining := sets.New(sdep.PredictorLabel)
	for _, service := range s.Services {
		if keys := keysOf(service.Selector); service.Matches(canary) && !slices.Contains(keys, sdep.PredictorLabel) {
			joining.Insert(keys...)
		}
	}
	return CanaryLabels{All: canary, Joining: sets.List(joining)}, s.RequireSamePolicies(canary, live.Labels)
}

// leave gives some labels the copy's own values again, until a selector no longer matches, and reports whether that
// has worked. It changes those that policies read last.
func (s Surroundings) leave(selection Selection, canary, own labels.Set) bool {
	keys := slices.DeleteFunc(keysOf(selection.Selector), func(key string) bool {
		return slices.Contains(routeLabels, key) || canary[key] == own[key]
	})
	readers := func(key string) int {
		return len(slices.DeleteFunc(slices.Clone(s.Policies), func(p Selection) bool { return !slices.Contains(keysOf(p.Selector), key) }))
	}
	slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(readers(a), readers(b)) })
	for _, key := range keys {
		if !selection.Matches(canary) {
			break
		}
		delete(canary, key)
		if own.Has(key) {
			canary[key] = own[key]
		}
	}
	return !selection.Matches(canary)
}

// RequireSamePolicies names a policy that tells a pod of the copy from its counterpart in the live model.
func (s Surroundings) RequireSamePolicies(own, live labels.Set) error {
	for _, policy := range s.Policies {
		if policy.Matches(own) != policy.Matches(live) {
			return fmt.Errorf("%s would treat the canary differently from the live pods (it selects %s)", policy.Owner, policy.Selector)
		}
	}
	return nil
}

func keysOf(selector labels.Selector) (keys []string) {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		keys = append(keys, r.Key())
	}
	return keys
}

func isPortOf(container *corev1.Container, port intstr.IntOrString) bool {
	return slices.ContainsFunc(container.Ports, func(p corev1.ContainerPort) bool {
		return port == intstr.FromInt32(p.ContainerPort) || port == intstr.FromString(p.Name)
	})
}
