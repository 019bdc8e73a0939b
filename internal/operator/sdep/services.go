package sdep

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	// VersionLabel is the one by which Istio's subset selects pods.
	VersionLabel = "version"
	// HeadlessAnnotation takes the cluster IP from the predictors' Services, but only as they are created.
	HeadlessAnnotation = "seldon.io/headless-svc"
)

// Version returns the value of VersionLabel that the predictor's subset selects.
func (p *Predictor) Version() string {
	if version, ok := p.Labels[VersionLabel]; ok {
		return version
	}
	return p.Name
}

// Share returns the percentage of requests that a predictor is sent. A lone one gets all, and so does a shadow with no weight.
func (s *SeldonDeployment) Share(p *Predictor) int32 {
	if p.Shadow {
		return cmp.Or(p.Traffic, 100)
	}
	if !slices.ContainsFunc(s.Spec.Predictors, func(other Predictor) bool { return other.Name != p.Name && !other.Shadow }) {
		return 100
	}
	return p.Traffic
}

// IsHeadless reports whether the spec asks for headless Services. The operator takes any value but "false" for yes.
func (s *SeldonDeployment) IsHeadless() bool {
	return cmp.Or(s.Annotation(HeadlessAnnotation), "false") != "false"
}

// PredictorBehind returns the one that has a Service of this name, or nil.
func (s *SeldonDeployment) PredictorBehind(service string) *Predictor {
	for i := range s.Spec.Predictors {
		if p := &s.Spec.Predictors[i]; s.ServiceName(p) == service {
			return p
		}
	}
	return nil
}

// MakesService reports whether the operator makes a Service of this name for the spec.
func (s *SeldonDeployment) MakesService(name string) bool {
	return slices.ContainsFunc(s.Workloads(), func(w *Workload) bool {
		isOfNode := func(n *Node) bool { return s.NodeServiceName(w.Predictor, n.Name) == name }
		return s.ServiceName(w.Predictor) == name || w.Role == RunsExplainer && w.Name == name || slices.ContainsFunc(w.Nodes(), isOfNode)
	})
}

// Nodes returns those of the graph that run in the workload's pods, in the order of their containers.
func (w *Workload) Nodes() []*Node {
	var all []*Node
	for _, c := range w.Component.Spec.Containers {
		if node := w.Predictor.Node(c.Name); node != nil && w.Role == RunsModels {
			all = append(all, node)
		}
	}
	return all
}

// HasOwnExecutor reports whether the spec has its own container in the place of the executor.
// The operator then adds neither its executor nor PredictorLabel.
func (w *Workload) HasOwnExecutor() bool {
	if w.Role != RunsModels || w.Predictor.HasNoExecutor() || isTrue(w.Owner.Spec.Annotations[SeparateExecutorAnnotation]) {
		return false
	}
	return w.Component == &w.Predictor.Components[0] && Container(w.Component.Spec.Containers, ExecutorContainer) != nil
}

// TakesRequests reports whether callers are meant to reach the workload's pods through the predictor's Service.
func (w *Workload) TakesRequests() bool {
	return w.HasExecutor || w.HasOwnExecutor() || w.Predictor.HasNoExecutor() && len(w.Nodes()) > 0
}

// TemplateLabels returns the labels that the operator gives the workload's pods. Unlike PodLabels, it has none that
// only another pod of the predictor gets.
func (w *Workload) TemplateLabels() map[string]string {
	s, p := w.Owner, w.Predictor
	labels := map[string]string{IDLabel: ID(s.Name), "app": w.Name, "fluentd": "true", VersionLabel: p.Name}
	if w.Role == RunsExecutor {
		labels[IDLabel] = s.ServiceName(p)
		delete(labels, "fluentd")
	}
	maps.Copy(labels, p.Labels)
	maps.Copy(labels, w.Component.Metadata.Labels)
	if w.TakesRequests() && !w.HasOwnExecutor() {
		labels[PredictorLabel] = s.ServiceName(p)
	}
	if w.Role == RunsExecutor {
		return labels
	}
	labels["app.kubernetes.io/managed-by"] = "seldon-core"
	if p.Shadow {
		labels[ShadowLabel] = "true"
	}
	if w.Role == RunsExplainer {
		labels[PredictorLabel], labels["seldon.io/explainer"] = w.Name, "true"
	}
	for _, node := range w.Nodes() {
		labels[ServiceLabel+"-"+node.Name] = s.NodeServiceName(p, node.Name)
		if key := TypeLabels[node.EffectiveType()]; key != "" {
			labels[key] = "true"
		}
	}
	return labels
}

// A Selector picks the pods that callers reach: those of a Service, or of one of Istio's subsets of it.
type Selector struct {
	Service string
	// Subset is empty for the Service itself.
	Subset string
	Labels map[string]string
	// Fix says how to change the manifests if it selects no pod.
	Fix string
}

// Selectors returns that of the predictor's Service and, if Istio routes requests to it, that of its subset.
func (s *SeldonDeployment) Selectors(p *Predictor, usesIstio bool) []Selector {
	service := s.ServiceName(p)
	own := Selector{
		Service: service,
		Labels:  map[string]string{PredictorLabel: service},
		Fix:     "give predictor " + p.Name + " a container for its graph",
	}
	if p.HasContainer(ExecutorContainer) {
		own.Fix = fmt.Sprintf("remove the container %s, whose name keeps the operator from labelling the pods, "+
			"and tune the executor in svcOrchSpec; or add the label %s: %s to that entry of componentSpecs",
			ExecutorContainer, PredictorLabel, service)
	}
	if !usesIstio || s.Share(p) == 0 {
		return []Selector{own}
	}
	return []Selector{own, {Service: service, Subset: p.Name, Labels: map[string]string{VersionLabel: p.Version()},
		Fix: "remove the label version from componentSpecs[].metadata.labels, where it overrides the predictor's, or give it another key"}}
}

// ManifestSelector returns that of a Service which the user applies beside the SeldonDeployment.
func ManifestSelector(service string, labels map[string]string) Selector {
	return Selector{Service: service, Labels: labels, Fix: fmt.Sprintf(
		"have Service %s select a label that the old and the new pods both have, such as %s", service, PredictorLabel)}
}

func (s Selector) String() string {
	if s.Subset != "" {
		return "Istio's subset " + s.Subset + " of Service " + s.Service
	}
	return "Service " + s.Service
}

// Matches reports whether it selects a pod with these labels.
func (s Selector) Matches(labels map[string]string) bool { return len(s.unmet(labels)) == 0 }

func (s Selector) unmet(labels map[string]string) (keys []string) {
	for key, want := range s.Labels {
		if got, ok := labels[key]; !ok || got != want {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Mismatch says why it selects none of the pods with these labels, by the pod that comes closest. It is empty if it selects one.
func (s Selector) Mismatch(pods []map[string]string) string {
	var closest map[string]string
	if len(pods) > 0 {
		closest = slices.MinFunc(pods, func(a, b map[string]string) int { return len(s.unmet(a)) - len(s.unmet(b)) })
	}
	var causes []string
	for _, key := range s.unmet(closest) {
		found := "which the pods lack"
		if got, ok := closest[key]; ok {
			found = "and the pods have " + key + "=" + got
		}
		causes = append(causes, fmt.Sprintf("it selects the label %s=%s, %s", key, s.Labels[key], found))
	}
	if len(causes) == 0 {
		return ""
	}
	return s.String() + " selects no pod of this spec: " + strings.Join(causes, "; ")
}
