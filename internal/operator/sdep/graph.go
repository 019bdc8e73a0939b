package sdep

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A Server is the way in which the operator completes a node's container.
type Server int

// The kinds of server.
const (
	Custom         Server = iota // the user's own image
	Prepackaged                  // a Python server that reads model_uri from its parameters
	MLServer                     // what serves most frameworks under the v2 protocol
	Triton                       // NVIDIA's server
	TFServing                    // TensorFlow Serving, spoken to directly
	TFServingProxy               // a proxy, with TensorFlow Serving in a second container
)

var builtIn = []string{"", "UNKNOWN_IMPLEMENTATION", "SIMPLE_MODEL", "SIMPLE_ROUTER", "RANDOM_ABTEST", "AVERAGE_COMBINER"}

// IsPrepackaged reports whether the operator supplies the node's server.
func (n *Node) IsPrepackaged() bool { return !slices.Contains(builtIn, n.Implementation) }

// EffectiveType is the node's type after the operator's defaults.
func (n *Node) EffectiveType() string {
	if n.IsPrepackaged() || n.Type == "" && n.Methods == nil && n.Implementation == "" {
		return "MODEL"
	}
	return n.Type
}

// UsesV2 reports whether the spec asks for the v2 protocol, under either of its names.
func (s *Spec) UsesV2() bool { return s.Protocol == "v2" || s.Protocol == "kfserving" }

// UsesGRPC reports whether an endpoint is served over gRPC.
func (s *Spec) UsesGRPC(e Endpoint) bool { return s.Transport == "grpc" || e.Type == "GRPC" }

// Server returns what runs the node.
func (s *Spec) Server(n *Node) Server {
	switch {
	case !n.IsPrepackaged():
		return Custom
	case n.Implementation == "TRITON_SERVER":
		return Triton
	case n.Implementation == "TENSORFLOW_SERVER" && s.Protocol == "tensorflow":
		return TFServing
	case n.Implementation == "TENSORFLOW_SERVER":
		return TFServingProxy
	case s.UsesV2():
		return MLServer
	default:
		return Prepackaged
	}
}

// All walks the graph from n, parents first.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.walk(yield) }
}

func (n *Node) walk(yield func(*Node) bool) bool {
	if !yield(n) {
		return false
	}
	for i := range n.Children {
		if !n.Children[i].walk(yield) {
			return false
		}
	}
	return true
}

// Node returns the node that the container of this name serves, or nil.
func (p *Predictor) Node(container string) *Node {
	for n := range p.Graph.All() {
		if n.Name == container {
			return n
		}
	}
	return nil
}

// HasContainer reports whether one of the predictor's components has a container of this name.
func (p *Predictor) HasContainer(name string) bool {
	return slices.ContainsFunc(p.Components, func(c Component) bool { return Container(c.Spec.Containers, name) != nil })
}

// HasExplainer reports whether the predictor calls for an explainer.
func (p *Predictor) HasExplainer() bool { return p.Explainer != nil && p.Explainer.Type != "" }

// Container finds a container by name, or returns nil.
func Container(containers []corev1.Container, name string) *corev1.Container {
	for i := range containers {
		if containers[i].Name == name {
			return &containers[i]
		}
	}
	return nil
}

// WithServers returns the predictor with a container for each prepackaged server that has none.
func (p Predictor) WithServers() *Predictor {
	p.Components = slices.Clone(p.Components)
	for n := range p.Graph.All() {
		if !n.IsPrepackaged() || p.HasContainer(n.Name) {
			continue
		}
		if len(p.Components) == 0 {
			p.Components = []Component{{}}
		}
		pod := &p.Components[0].Spec
		pod.Containers = append(slices.Clip(pod.Containers), corev1.Container{Name: n.Name})
	}
	return &p
}

// HasNoExecutor reports whether requests go straight to the predictor's model.
func (p *Predictor) HasNoExecutor() bool { return isTrue(p.Annotations[NoExecutorAnnotation]) }

// isCalled reports whether the executor calls the node on the way to a prediction.
// It routes and combines only where there are children.
func (n *Node) isCalled() bool {
	types, methods := []string{"MODEL", "TRANSFORMER", "OUTPUT_TRANSFORMER"}, []string{"TRANSFORM_INPUT", "TRANSFORM_OUTPUT"}
	if len(n.Children) > 0 {
		types, methods = append(types, "ROUTER", "COMBINER"), append(methods, "ROUTE", "AGGREGATE")
	}
	return slices.Contains(types, n.EffectiveType()) ||
		slices.ContainsFunc(n.Methods, func(method string) bool { return slices.Contains(methods, method) })
}

// NeverCalled returns the nodes that the executor passes by although they have a container, or stand where a model should.
func (p *Predictor) NeverCalled() (all []*Node) {
	for n := range p.Graph.All() {
		if !n.isCalled() && !p.HasNoExecutor() && n.Implementation != "RANDOM_ABTEST" && (p.HasContainer(n.Name) || len(n.Children) == 0) {
			all = append(all, n)
		}
	}
	return all
}
