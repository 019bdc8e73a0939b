package sdep

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// The ports that the operator gives by default.
const (
	defaultExecutorPort     = 8000
	defaultExecutorGRPCPort = 5001
	defaultModelPort        = 9000
)

// ExecutorPort returns the one on which the executor serves, with the settings of Seldon's Helm chart.
func ExecutorPort(grpc bool) int32 {
	if grpc {
		return defaultExecutorGRPCPort
	}
	return defaultExecutorPort
}

// An Entrypoint is where one pod takes requests.
type Entrypoint struct {
	Namespace, Pod string
	Port           int32
	// GRPCPort is set if the model's callers use gRPC. Port is then the one for REST.
	GRPCPort int32
	// Protocol is the SeldonDeployment's spec.protocol.
	Protocol string
	// Node names the model if it is asked directly. It is empty if the executor is asked.
	Node string
	TLS  bool
	// Container is the one whose log most likely explains a bad answer.
	Container string
	// CallsOtherPods is set if the executor reaches part of the graph through Services.
	// An old pod may then answer that part, for as long as there is one.
	CallsOtherPods bool
	// AnsweredByTensorFlowProxy is set if every answer comes unchanged from a TENSORFLOW_SERVER. With the seldon
	// protocol that is Seldon's proxy, which hands errors on as answers.
	AnsweredByTensorFlowProxy bool
}

// EntrypointOf returns where to ask an up-to-date pod of a workload, given its Deployment's pod template.
// It returns false if requests do not enter there: for an explainer, or a later part of a graph.
func EntrypointOf(w *Workload, template *corev1.PodSpec, pod string) (Entrypoint, bool) {
	if w.Role == RunsExplainer {
		return Entrypoint{}, false
	}
	p := w.Predictor
	e := Entrypoint{Namespace: w.Owner.Namespace, Pod: pod, Protocol: w.Owner.Spec.Protocol}
	e.AnsweredByTensorFlowProxy = endsInTensorFlowServer(&p.Graph)
	if p.HasNoExecutor() {
		model := Container(template.Containers, p.Graph.Name)
		if model == nil {
			return Entrypoint{}, false
		}
		e.Node, e.Container = model.Name, model.Name
		e.Port = cmp.Or(PortNumber(model, "http"), p.Graph.Endpoint.HTTPPort, p.Graph.Endpoint.ServicePort, firstPort(model),
			defaultModelPort)
		if w.Owner.Spec.UsesGRPC(p.Graph.Endpoint) {
			e.GRPCPort = cmp.Or(PortNumber(model, "grpc"), p.Graph.Endpoint.GRPCPort, e.Port)
		}
		return e, true
	}
	executor := Container(template.Containers, ExecutorContainer)
	if executor == nil {
		return Entrypoint{}, false
	}
	// Operator 1.2 does not name the port.
	e.Port = cmp.Or(PortNumber(executor, "http"), portArgument(executor, "--http_port"), firstPort(executor), defaultExecutorPort)
	// The template may be that of an earlier spec.
	if FlagValue(executor, "--transport") == "grpc" || p.Graph.Endpoint.Type == "GRPC" && w.Owner.Spec.Transport == "" {
		e.GRPCPort = cmp.Or(PortNumber(executor, "grpc"), portArgument(executor, "--grpc_port"), e.Port)
	}
	e.TLS = slices.ContainsFunc(executor.Env, func(v corev1.EnvVar) bool { return v.Name == CertPathVariable })
	e.Container, e.CallsOtherPods = likeliestContainer(p, template), callsOtherPods(p, template)
	return e, true
}

func endsInTensorFlowServer(n *Node) bool {
	if len(n.Children) == 0 {
		return n.Implementation == "TENSORFLOW_SERVER"
	}
	rewritesAnswers := slices.Contains([]string{"OUTPUT_TRANSFORMER", "COMBINER"}, n.EffectiveType()) || len(n.Methods) > 0
	endsOtherwise := func(child Node) bool { return !endsInTensorFlowServer(&child) }
	return !rewritesAnswers && !slices.ContainsFunc(n.Children, endsOtherwise)
}

func portArgument(c *corev1.Container, flag string) int32 {
	port, err := strconv.ParseUint(FlagValue(c, flag), 10, 16)
	if err != nil {
		return 0
	}
	return int32(port)
}

func firstPort(c *corev1.Container) int32 {
	if len(c.Ports) == 0 {
		return 0
	}
	return c.Ports[0].ContainerPort
}

// likeliestContainer prefers a model to a transformer or router, and those to the executor.
func likeliestContainer(p *Predictor, template *corev1.PodSpec) string {
	var first string
	for n := range p.Graph.All() {
		if Container(template.Containers, n.Name) == nil {
			continue
		}
		if n.EffectiveType() == "MODEL" {
			return n.Name
		}
		first = cmp.Or(first, n.Name)
	}
	return cmp.Or(first, ExecutorContainer)
}

func callsOtherPods(p *Predictor, template *corev1.PodSpec) bool {
	for n := range p.Graph.All() {
		// The executor runs the built-in routers and combiners itself.
		if p.HasContainer(n.Name) && Container(template.Containers, n.Name) == nil {
			return true
		}
	}
	return false
}
