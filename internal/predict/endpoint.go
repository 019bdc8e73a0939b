package predict

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// What the operator puts on pods, and its default ports.
const (
	certificateVariable = "SELDON_CERT_MOUNT_PATH"
	defaultExecutorPort = 8000
	defaultModelPort    = 9000
)

// An Endpoint is where one pod takes requests.
type Endpoint struct {
	Namespace, Pod string
	Port           int32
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
}

// EndpointOf returns where to ask an up-to-date pod of a workload, given its Deployment's pod template.
// It returns false if requests do not enter there: for an explainer, or a later part of a graph.
func EndpointOf(w *sdep.Workload, template *corev1.PodSpec, pod string) (Endpoint, bool) {
	if w.Role == sdep.RunsExplainer {
		return Endpoint{}, false
	}
	p := w.Predictor
	e := Endpoint{Namespace: w.Owner.Namespace, Pod: pod, Protocol: w.Owner.Spec.Protocol}
	if p.HasNoExecutor() {
		model := sdep.Container(template.Containers, p.Graph.Name)
		if model == nil {
			return Endpoint{}, false
		}
		e.Node, e.Container = model.Name, model.Name
		e.Port = cmp.Or(namedPort(model), p.Graph.Endpoint.HTTPPort, p.Graph.Endpoint.ServicePort, firstPort(model), defaultModelPort)
		return e, true
	}
	executor := sdep.Container(template.Containers, sdep.ExecutorContainer)
	if executor == nil {
		return Endpoint{}, false
	}
	// Operator 1.2 does not name the port.
	e.Port = cmp.Or(namedPort(executor), portArgument(executor), firstPort(executor), defaultExecutorPort)
	e.TLS = slices.ContainsFunc(executor.Env, func(v corev1.EnvVar) bool { return v.Name == certificateVariable })
	e.Container, e.CallsOtherPods = likeliestContainer(p, template), callsOtherPods(p, template)
	return e, true
}

func namedPort(c *corev1.Container) int32 {
	for _, port := range c.Ports {
		if port.Name == "http" {
			return port.ContainerPort
		}
	}
	return 0
}

func portArgument(c *corev1.Container) int32 {
	at := slices.Index(c.Args, "--http_port")
	if at < 0 || at+1 == len(c.Args) {
		return 0
	}
	port, err := strconv.ParseUint(c.Args[at+1], 10, 16)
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
func likeliestContainer(p *sdep.Predictor, template *corev1.PodSpec) string {
	var first string
	for n := range p.Graph.All() {
		if sdep.Container(template.Containers, n.Name) == nil {
			continue
		}
		if n.EffectiveType() == "MODEL" {
			return n.Name
		}
		first = cmp.Or(first, n.Name)
	}
	return cmp.Or(first, sdep.ExecutorContainer)
}

func callsOtherPods(p *sdep.Predictor, template *corev1.PodSpec) bool {
	for n := range p.Graph.All() {
		// The executor runs the built-in routers and combiners itself.
		if p.HasContainer(n.Name) && sdep.Container(template.Containers, n.Name) == nil {
			return true
		}
	}
	return false
}
