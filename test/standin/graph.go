package standin

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	firstHTTPPort    = 9000
	firstGRPCPort    = 9500
	firstMetricsPort = 6000
)

// nodes lists the graph, parents first.
func (n *node) nodes() []*node {
	all := []*node{n}
	for i := range n.Children {
		all = append(all, n.Children[i].nodes()...)
	}
	return all
}

func (p *predictor) node(name string) *node {
	for _, n := range p.Graph.nodes() {
		if n.Name == name {
			return n
		}
	}
	return nil
}

func (p *predictor) noEngine() bool {
	return strings.EqualFold(p.Annotations["seldon.io/no-engine"], "true")
}

func (r *renderer) separateEngine() bool {
	return strings.EqualFold(r.sdep.Spec.Annotations["seldon.io/engine-separate-pod"], "true")
}

// complete fills in what the operator assumes of a predictor before it makes anything from it.
func (r *renderer) complete(p *predictor) {
	p.Labels = merged(map[string]string{"version": p.Name}, p.Labels)
	for _, n := range p.Graph.nodes() {
		if n.prepackaged() || n.Type == "" && n.Methods == nil && n.Implementation == "" {
			n.Type = "MODEL"
		}
		n.Implementation = cmp.Or(n.Implementation, "UNKNOWN_IMPLEMENTATION")
		if n.prepackaged() {
			r.addServerContainer(p, n)
		}
	}
	for i := range p.ComponentSpecs {
		containers := p.ComponentSpecs[i].Spec.Containers
		for j := range containers {
			c := &containers[j]
			// A name keeps its ports in every predictor, and a sidecar uses up a pair too.
			if !slices.Contains(r.portOwners, c.Name) {
				r.portOwners = append(r.portOwners, c.Name)
			}
			if n := p.node(c.Name); n != nil {
				r.assignEndpoint(p, n, c, i == 0 && !r.separateEngine())
				setContainerDefaults(c)
			}
		}
	}
}

func (r *renderer) assignEndpoint(p *predictor, n *node, c *corev1.Container, besideExecutor bool) {
	offset := int32(slices.Index(r.portOwners, c.Name))
	e := cmp.Or(n.Endpoint, &endpoint{})
	n.Endpoint = e
	e.HTTPPort = cmp.Or(portNamed(c, "http"), firstHTTPPort+offset)
	e.GRPCPort = cmp.Or(portNamed(c, "grpc"), firstGRPCPort+offset)
	e.ServicePort = e.HTTPPort
	if e.Type == "GRPC" || r.sdep.Spec.Transport == "grpc" {
		e.ServicePort = e.GRPCPort
	}
	e.ServiceHost = "localhost"
	if !besideExecutor {
		e.ServiceHost = r.host(r.nodeService(p, n))
	}
	if portNamed(c, "metrics") == 0 {
		c.Ports = append(c.Ports, tcpPort("metrics", firstMetricsPort+r.metricsPorts))
		r.metricsPorts++
	}
	c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
		return m.Name == "podinfo" || m.Name == podInfoMount.Name
	})
	c.VolumeMounts = append(c.VolumeMounts, podInfoMount)
}
