package drift

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// Weights returns the percentage of traffic that the routes of one kind give each Service.
// Mirrors are left out. It is empty if there are no such routes, or if they cannot be read.
func Weights(s *sdep.SeldonDeployment, kind string, objects []*unstructured.Unstructured) map[string]int32 {
	if kind == VirtualService {
		return istioWeights(s, objects)
	}
	mappings, err := readMappings(kind, objects)
	if err != nil {
		return nil
	}
	return ambassadorWeights(s, mappings)
}

func istioWeights(s *sdep.SeldonDeployment, objects []*unstructured.Unstructured) map[string]int32 {
	weights := map[string]int32{}
	for _, object := range objects {
		var spec virtualService
		if !routesPredictors(s, object) || sdep.Convert(object.Object["spec"], &spec) != nil || len(spec.HTTP) == 0 {
			continue
		}
		routes := spec.HTTP[0].Route
		for _, route := range routes {
			if len(routes) == 1 {
				route.Weight = 100
			}
			weights[serviceOf(route.Destination.Host)] = route.Weight
		}
	}
	return weights
}

// ambassadorWeights shares what the weighted mappings leave evenly among those that have no weight.
func ambassadorWeights(s *sdep.SeldonDeployment, mappings []mapping) map[string]int32 {
	weights := map[string]int32{}
	for _, m := range mappings {
		if !m.Shadow {
			weights[serviceOf(m.Service)] = m.Weight
		}
	}
	for i := range s.Spec.Predictors {
		delete(weights, s.ExplainerName(&s.Spec.Predictors[i]))
	}
	var left, unweighted int32 = 100, 0
	for _, weight := range weights {
		left -= weight
		if weight == 0 {
			unweighted++
		}
	}
	for service, weight := range weights {
		if weight == 0 {
			weights[service] = max(left, 0) / unweighted
		}
	}
	return weights
}

// LostZeroWeight says what Ambassador v1 makes of a predictor that is to get no traffic, or returns "".
func LostZeroWeight(s *sdep.SeldonDeployment) string {
	for i, p := range s.Spec.Predictors {
		// The first predictor never has a weight, and gets what the others leave.
		if i > 0 && p.Traffic == 0 && !p.Shadow && s.Spec.Predictors[0].Traffic > 0 && s.Annotation("seldon.io/ambassador-config") == "" {
			return fmt.Sprintf("with Ambassador v1 the operator leaves out a weight of 0, "+
				"so predictor %s shares the traffic of %s evenly. Remove the predictor instead",
				p.Name, s.Spec.Predictors[0].Name)
		}
	}
	return ""
}
