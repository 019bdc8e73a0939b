package drift

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// The kinds that hold a spec's traffic split, which reaches no Deployment.
const (
	VirtualService = "VirtualService" // Istio
	Mapping        = "Mapping"        // Ambassador v2
	Service        = "Service"        // Ambassador v1, in an annotation
)

// TrafficPath starts the path of every difference in routes.
const TrafficPath = "traffic"

// AmbassadorAnnotation holds Ambassador v1's mappings on a predictor's Service.
const AmbassadorAnnotation = "getambassador.io/config"

// Split returns the share of traffic that the spec gives each predictor, by the name of its Service.
func Split(s *sdep.SeldonDeployment) map[string]string {
	split := map[string]string{}
	for i := range s.Spec.Predictors {
		p := &s.Spec.Predictors[i]
		split[s.ServiceName(p)] = share(p.Traffic, p.Shadow)
	}
	return split
}

// Shares is Split as Istio applies it, where a missing weight may stand for all requests.
func Shares(s *sdep.SeldonDeployment) map[string]string {
	shares := map[string]string{}
	for i := range s.Spec.Predictors {
		p := &s.Spec.Predictors[i]
		shares[s.ServiceName(p)] = share(s.Share(p), p.Shadow)
	}
	return shares
}

func share(percent int32, shadow bool) string {
	text := strconv.Itoa(int(percent)) + "%"
	if shadow {
		return "a mirror, " + text
	}
	return text
}

// Routes compares the spec's traffic split with the objects of one of those kinds that the SeldonDeployment owns.
func Routes(s *sdep.SeldonDeployment, kind string, objects []*unstructured.Unstructured, operator Version) []fieldpath.Difference {
	var all []fieldpath.Difference
	switch kind {
	case VirtualService:
		all = istioRoutes(s, objects, operator)
	case Mapping:
		mappings, err := readMappings(kind, objects)
		if err != nil {
			return unreadable(err)
		}
		all = ambassadorRoutes(s, mappings, true)
	case Service:
		all = annotatedRoutes(s, objects)
	}
	return distinct(all)
}

func unreadable(err error) []fieldpath.Difference {
	return []fieldpath.Difference{{Path: TrafficPath, Want: "routes", Got: err.Error()}}
}

func serviceOf(host string) string {
	name, _, _ := strings.Cut(host, ".")
	return name
}

type destination struct {
	Host string `json:"host"`
}

type virtualService struct {
	HTTP []struct {
		Route []struct {
			Destination destination `json:"destination"`
			Weight      int32       `json:"weight"`
		} `json:"route"`
		Mirror           *destination `json:"mirror"`
		MirrorPercentage struct {
			Value float64 `json:"value"`
		} `json:"mirrorPercentage"`
	} `json:"http"`
}

// routesPredictors tells a VirtualService from the explainers'. Before operator 1.12 there is one for each transport.
func routesPredictors(s *sdep.SeldonDeployment, object *unstructured.Unstructured) bool {
	suffix, ok := strings.CutPrefix(object.GetName(), sdep.ID(s.Name))
	return ok && (suffix == "" || suffix == "-http" || suffix == "-grpc")
}

func istioRoutes(s *sdep.SeldonDeployment, objects []*unstructured.Unstructured, operator Version) []fieldpath.Difference {
	want := Shares(s)
	var all []fieldpath.Difference
	found := false
	for _, object := range objects {
		if !routesPredictors(s, object) {
			continue
		}
		found = true
		var spec virtualService
		if err := sdep.Convert(object.Object["spec"], &spec); err != nil {
			return unreadable(err)
		}
		for _, rule := range spec.HTTP {
			got := map[string]string{}
			var order []string
			for _, route := range rule.Route {
				service := serviceOf(route.Destination.Host)
				if len(rule.Route) == 1 {
					route.Weight = 100
				}
				got[service], order = share(route.Weight, false), append(order, service)
			}
			if rule.Mirror != nil {
				service := serviceOf(rule.Mirror.Host)
				got[service] = share(cmp.Or(int32(rule.MirrorPercentage.Value), 100), true)
				if rule.MirrorPercentage.Value == 0 && operator.Before(13, 0) && strings.HasPrefix(want[service], "a mirror") {
					got[service] = want[service] // early operators mirror everything
				}
			}
			differences := fieldpath.Diff(TrafficPath, want, got)
			if len(differences) == 0 {
				differences = routeOrder(s, order)
			}
			all = append(all, differences...)
		}
	}
	if !found {
		return fieldpath.Diff(TrafficPath, want, nil)
	}
	return all
}

// routeOrder may be all that shows predictors to have moved, if they choose their own ports.
func routeOrder(s *sdep.SeldonDeployment, got []string) []fieldpath.Difference {
	var want []string
	for i := range s.Spec.Predictors {
		if p := &s.Spec.Predictors[i]; !p.Shadow {
			want = append(want, s.ServiceName(p))
		}
	}
	if slices.Equal(want, got) {
		return nil
	}
	return []fieldpath.Difference{{Path: TrafficPath, Want: strings.Join(want, ", "), Got: strings.Join(got, ", "), Order: true}}
}

type mapping struct {
	Kind    string `json:"kind"`
	Service string `json:"service"`
	GRPC    bool   `json:"grpc"`
	Weight  int32  `json:"weight"`
	Shadow  bool   `json:"shadow"`
}

// readMappings reads Mappings, or those in the annotations of Services.
func readMappings(kind string, objects []*unstructured.Unstructured) ([]mapping, error) {
	var all []mapping
	for _, object := range objects {
		if kind == Mapping {
			var m mapping
			if err := sdep.Convert(object.Object["spec"], &m); err != nil {
				return nil, err
			}
			all = append(all, m)
			continue
		}
		for document := range strings.SplitSeq(object.GetAnnotations()[AmbassadorAnnotation], "---\n") {
			var m mapping
			if err := yaml.Unmarshal([]byte(document), &m); err != nil {
				return nil, err
			}
			if m.Kind == Mapping {
				all = append(all, m)
			}
		}
	}
	return all, nil
}

// ambassadorRoutes checks mappings. As objects they come in pairs, one for each transport.
func ambassadorRoutes(s *sdep.SeldonDeployment, mappings []mapping, asObjects bool) []fieldpath.Difference {
	want, explainers := Split(s), map[string]bool{}
	for i := range s.Spec.Predictors {
		p := &s.Spec.Predictors[i]
		explainers[s.ExplainerName(p)] = p.HasExplainer()
		if i == 0 && (!p.Shadow || !asObjects) { // the first predictor takes what the others leave
			want[s.ServiceName(p)] = share(0, p.Shadow)
		}
	}
	got := map[bool]map[string]string{false: {}, true: {}}
	for _, m := range mappings {
		service, routes := serviceOf(m.Service), got[m.GRPC && asObjects]
		if found, ok := routes[service]; !explainers[service] && (!ok || found == want[service]) {
			routes[service] = share(m.Weight, m.Shadow)
		}
	}
	all := fieldpath.Diff(TrafficPath, want, got[false])
	if asObjects {
		all = append(all, fieldpath.Diff(TrafficPath, want, got[true])...)
	}
	return all
}

func annotatedRoutes(s *sdep.SeldonDeployment, services []*unstructured.Unstructured) []fieldpath.Difference {
	if s.Annotation("seldon.io/ambassador-config") != "" {
		return nil // the user's own text takes the place of the operator's
	}
	for _, p := range s.Spec.Predictors {
		if p.Annotations[AmbassadorAnnotation] != "" {
			return nil
		}
	}
	mappings, err := readMappings(Service, services)
	if err != nil {
		return unreadable(err)
	}
	if len(mappings) == 0 {
		return nil
	}
	return ambassadorRoutes(s, mappings, false)
}
