package drift

import (
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// The operator numbers ports in the order of the spec, across all predictors. The first number is a setting, but
// the order is not. So a predictor that moves, or one before it that changes, rolls pods whose own spec is as it was.

// PortPlace returns how many numbers the operator hands out before that of a container's port.
func PortPlace(w *sdep.Workload, container, port string) int {
	var names []string // a name has the same serving ports in every predictor
	metrics := 0
	for i := range w.Owner.Spec.Predictors {
		p := &w.Owner.Spec.Predictors[i]
		for _, c := range numberedContainers(p) {
			if !slices.Contains(names, c.Name) {
				names = append(names, c.Name)
			}
			if p.Name == w.Predictor.Name && c.Name == container {
				if port == "http" || port == "grpc" {
					return slices.Index(names, container)
				}
				return metrics
			}
			if p.Node(c.Name) != nil && portNumber(c, "metrics") == "" {
				metrics++
			}
		}
	}
	return 0
}

// Renumbered reports whether any of these ports of a workload moves from one spec to the next.
func Renumbered(previous, next *sdep.Workload, ports ...string) bool {
	return slices.ContainsFunc(next.Component.Spec.Containers, func(c corev1.Container) bool {
		return next.Predictor.Node(c.Name) != nil && slices.ContainsFunc(ports, func(port string) bool {
			return portNumber(&c, port) == "" && PortPlace(previous, c.Name, port) != PortPlace(next, c.Name, port)
		})
	})
}

// numberedContainers returns a predictor's own containers, and then its prepackaged servers.
func numberedContainers(p *sdep.Predictor) []*corev1.Container {
	var all []*corev1.Container
	for i := range p.Components {
		containers := p.Components[i].Spec.Containers
		for j := range containers {
			all = append(all, &containers[j])
		}
	}
	for n := range p.Graph.All() {
		if n.IsPrepackaged() && !p.HasContainer(n.Name) {
			all = append(all, &corev1.Container{Name: n.Name})
		}
	}
	return all
}

// assumePort allows for the number of a port that the spec leaves to the operator.
func (c *comparison) assumePort(p pair, port string) {
	place := PortPlace(c.Workload, p.want.Name, port)
	c.assume(fieldpath.Key(p.path+".ports", port), strconv.Itoa(place), isStockPort(p.found, port, place))
}

// A numberedPort is one to which the operator has given a number.
type numberedPort struct {
	predictor, container, name string
	place, number              int
}

// Numbering holds the numbers that the operator has given to the ports of one SeldonDeployment.
type Numbering map[*sdep.Workload][]numberedPort

// Add reads the numbers from a workload's Deployment. Some servers have them only in variables.
func (n Numbering) Add(w *sdep.Workload, d *appsv1.Deployment) {
	for i := range w.Component.Spec.Containers {
		want := &w.Component.Spec.Containers[i]
		got := sdep.Container(d.Spec.Template.Spec.Containers, want.Name)
		if got == nil || w.Role != sdep.RunsModels || w.Predictor.Node(want.Name) == nil {
			continue
		}
		for _, port := range []struct{ name, variable string }{{"metrics", sdep.MetricsPortVariable}, {"http", sdep.HTTPPortVariable}} {
			value, _ := lastValue(got.Env, port.variable)
			number, err := strconv.Atoi(value)
			isOwn := func(own corev1.ContainerPort) bool { return own.Name == port.name || int(own.ContainerPort) == number }
			if err == nil && !has(want.Env, port.variable) && !slices.ContainsFunc(want.Ports, isOwn) {
				n[w] = append(n[w], numberedPort{w.Predictor.Name, want.Name, port.name, PortPlace(w, want.Name, port.name), number})
			}
		}
	}
}

// OutOfOrder returns those of a workload's ports that were numbered for another order of the predictors.
func (n Numbering) OutOfOrder(w *sdep.Workload) []fieldpath.Difference {
	var all []fieldpath.Difference
	for _, port := range n[w] {
		var clashes []string
		for _, others := range n {
			for _, other := range others {
				switch {
				case other.predictor == port.predictor || other.name != port.name:
				case port.place < other.place && port.number >= other.number:
					clashes = append(clashes, fmt.Sprintf("a number below that of the later predictor %s", other.predictor))
				case port.place > other.place && port.number <= other.number:
					clashes = append(clashes, fmt.Sprintf("a number above that of the earlier predictor %s", other.predictor))
				}
			}
		}
		if len(clashes) > 0 {
			path := fieldpath.Key(fieldpath.Key("spec.containers", port.container)+".ports", port.name)
			all = append(all, fieldpath.Difference{Path: path, Want: slices.Min(clashes), Got: strconv.Itoa(port.number)})
		}
	}
	return all
}
