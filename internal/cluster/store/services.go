package store

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// ServiceOf reads a Service in any of its Go types.
func ServiceOf(object kube.Object) status.Service {
	var service struct {
		Spec struct {
			Selector  map[string]string `json:"selector"`
			ClusterIP string            `json:"clusterIP"`
		} `json:"spec"`
	}
	_ = sdep.Convert(object, &service) // the API server refuses a manifest with other types
	return status.Service{
		Name: object.GetName(), Selector: service.Spec.Selector, DeploymentID: object.GetLabels()[sdep.IDLabel],
		Headless: service.Spec.ClusterIP == corev1.ClusterIPNone,
	}
}

func isService(object kube.Object) bool { return kube.KeyOf(object).Kind == drift.Service }

// fileService keeps a Service that no SeldonDeployment owns. It may select the pods of any in its namespace.
func (s *Store) fileService(object kube.Object, present bool) {
	namespace := object.GetNamespace()
	if s.services[namespace] == nil {
		s.services[namespace] = map[types.UID]status.Service{}
	}
	delete(s.services[namespace], object.GetUID())
	if present {
		s.services[namespace][object.GetUID()] = ServiceOf(object)
	}
	for model := range s.labels {
		if model.Namespace == namespace {
			s.dirty.Insert(model)
		}
	}
}

// servicesAround returns those of a SeldonDeployment, and those of its namespace that belong to none.
func (s *Store) servicesAround(model kube.Key) (all []status.Service) {
	for _, child := range s.children[model] {
		if isService(child) {
			all = append(all, ServiceOf(child))
		}
	}
	for _, service := range s.services[model.Namespace] {
		all = append(all, service)
	}
	slices.SortFunc(all, func(a, b status.Service) int { return cmp.Compare(a.Name, b.Name) })
	return all
}
