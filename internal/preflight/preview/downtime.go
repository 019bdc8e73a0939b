package preview

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// downtime names the changes that reach a Service or a route before they reach the pods. A shadow answers no caller.
func (p *forecast) downtime() {
	for _, old := range p.previous {
		if old.Predictor.Shadow || p.readyPods(old) == 0 {
			continue
		}
		if drift.IsCalledThroughService(old) {
			p.movedNodePorts(old)
		}
		if old.Role == sdep.RunsExplainer {
			p.movedExplainerPort(old)
		}
		successor := p.to.PredictorBehind(p.from.ServiceName(old.Predictor))
		if successor == nil || !old.TakesRequests() {
			continue
		}
		p.movedServicePort(old, successor)
		p.movedSubset(old, successor)
	}
}

// readyPods counts those of the workload's Deployment as it is now.
func (p *forecast) readyPods(w *sdep.Workload) int32 {
	if d := p.live(w); d != nil {
		return d.Status.ReadyReplicas
	}
	return 0
}

// nodePort returns the port on which a node is called.
func nodePort(w *sdep.Workload, node string, overGRPC bool) (name string, number int32) {
	http, grpc := drift.NodePorts(w, node)
	if overGRPC {
		return "grpc", grpc
	}
	return "http", http
}

// movedNodePorts is about a node's Service, which takes its new port at once, while the old executors call the old one.
func (p *forecast) movedNodePorts(old *sdep.Workload) {
	for _, node := range old.Nodes() {
		i := slices.IndexFunc(p.workloads, func(w *sdep.Workload) bool {
			return w.Predictor.Name == old.Predictor.Name &&
				slices.ContainsFunc(w.Nodes(), func(n *sdep.Node) bool { return n.Name == node.Name })
		})
		if i < 0 {
			continue
		}
		overGRPC := p.from.Spec.UsesGRPC(node.Endpoint)
		name, was := nodePort(old, node.Name, overGRPC)
		if _, is := nodePort(p.workloads[i], node.Name, overGRPC); is != was {
			p.warn(status.Downtime, "the %s port of %s in predictor %s moves from %d to %d. "+
				"Its Service changes at once, so calls fail until the old pods are replaced. To keep the port, give the container %s",
				name, node.Name, old.Predictor.Name, was, is, pinnedPorts(old, node.Name))
		}
	}
}

func pinnedPorts(w *sdep.Workload, node string) string {
	http, grpc := drift.NodePorts(w, node)
	return fmt.Sprintf("ports: [{name: http, containerPort: %d}, {name: grpc, containerPort: %d}]", http, grpc)
}

// servicePort returns that of the predictor's Service: the executor's or, with none, the model's.
func servicePort(w *sdep.Workload, overGRPC bool) int32 {
	if !w.Predictor.HasNoExecutor() {
		return sdep.ExecutorPort(overGRPC)
	}
	_, number := nodePort(w, w.Predictor.Graph.Name, overGRPC)
	return number
}

func (p *forecast) movedServicePort(old *sdep.Workload, successor *sdep.Predictor) {
	next := p.entryOf(successor)
	if next == nil {
		return
	}
	overGRPC := p.from.Spec.UsesGRPC(old.Predictor.Graph.Endpoint)
	was, is := servicePort(old, overGRPC), servicePort(next, overGRPC)
	if was == is {
		return
	}
	advice := "Add a predictor with a new name instead, and move the callers to it"
	if successor.HasNoExecutor() {
		advice = fmt.Sprintf("To keep the port, give container %s ports: [{name: http, containerPort: %d}, {name: grpc, containerPort: %d}]",
			successor.Graph.Name, servicePort(old, false), servicePort(old, true))
	}
	p.warn(status.Downtime, "the port of Service %s moves from %d to %d at once, so whoever calls %d gets no answer. %s",
		p.to.ServiceName(successor), was, is, was, advice)
}

// entryOf returns the workload that takes a predictor's requests under the next spec, or nil.
func (p *forecast) entryOf(predictor *sdep.Predictor) *sdep.Workload {
	for _, w := range p.workloads {
		if w.Predictor.Name == predictor.Name && w.TakesRequests() {
			return w
		}
	}
	return nil
}

func (p *forecast) movedExplainerPort(old *sdep.Workload) {
	port := func(w *sdep.Workload) int32 {
		return cmp.Or(w.Predictor.Explainer.Endpoint.ServicePort, sdep.ExplainerPort)
	}
	if next := sdep.Find(p.workloads, old.Name); next != nil && next.Role == sdep.RunsExplainer && port(next) != port(old) {
		p.warn(status.Downtime, "the port of Service %s moves from %d to %d at once, so whoever calls %d gets no answer. "+
			"To keep it, leave the explainer's endpoint as it is",
			old.Name, port(old), port(next), port(old))
	}
}

// movedSubset is about a Deployment that stays. The operator takes its old pods' readiness for that of the new ones,
// and writes the subset too early. It does wait for a new Deployment.
func (p *forecast) movedSubset(old *sdep.Workload, successor *sdep.Predictor) {
	was, is := old.Predictor.Version(), successor.Version()
	isRouted := p.usesIstio() && p.from.Share(old.Predictor) > 0 && p.to.Share(successor) > 0 && !successor.Shadow
	if was == is || !isRouted || sdep.Find(p.workloads, old.Name) == nil || p.live(old).Spec.Template.Labels[sdep.VersionLabel] != was {
		return
	}
	p.warn(status.Downtime, "the label version of predictor %s changes from %s to %s, "+
		"and Istio's subset can move to %s before a pod with it is ready. "+
		"Keep version as it is and use another label, or add a predictor and shift the traffic to it",
		successor.Name, was, is, is)
}
