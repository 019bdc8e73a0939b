package drift

import (
	"maps"
	"slices"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// ignoredValues returns the paths of the spec's values that the template lacks, although the
// comparison accepts it. Those are what the operator is known to overwrite or to leave out.
func (c *comparison) ignoredValues() []string {
	paths := slices.Concat(c.missingFromPod(), c.shadowedEnv(), c.overwrittenLabels(), c.unservedPorts(), c.ignored)
	paths = slices.DeleteFunc(paths, func(path string) bool { return c.differsAround(path) || c.isAnnouncedPort(path) })
	slices.Sort(paths)
	return slices.Compact(paths)
}

// isAnnouncedPort is true of MLServer's metrics port, which is gone from its list, but reaches it in a variable.
// Triton reads no such variable.
func (c *comparison) isAnnouncedPort(path string) bool {
	return slices.ContainsFunc(c.Nodes(), func(n *sdep.Node) bool {
		return c.spec().Server(n) == sdep.MLServer && path == fieldpath.Key("spec.containers", n.Name)+".ports[metrics]"
	})
}

func (c *comparison) missingFromPod() []string {
	asWritten := fieldpath.Unmet("spec", &c.Component.Spec, &c.template.Spec)
	if len(asWritten) == 0 {
		return nil
	}
	// A value that the API server merely completes is not lost.
	want, got := c.Component.Spec.DeepCopy(), c.template.Spec.DeepCopy()
	kube.DefaultPod(want)
	kube.DefaultPod(got)
	withDefaults := fieldpath.Unmet("spec", want, got)
	return slices.DeleteFunc(asWritten, func(path string) bool { return !slices.Contains(withDefaults, path) })
}

// shadowedEnv finds the variables that the operator appends again, with another value. The last one wins.
func (c *comparison) shadowedEnv() []string {
	var paths []string
	for _, want := range c.Component.Spec.Containers {
		got := sdep.Container(c.template.Spec.Containers, want.Name)
		if got == nil {
			continue
		}
		for _, v := range want.Env {
			asked, _ := lastValue(want.Env, v.Name)
			if seen, _ := lastValue(got.Env, v.Name); seen != asked {
				paths = append(paths, fieldpath.Key(fieldpath.Key("spec.containers", want.Name)+".env", v.Name))
			}
		}
	}
	return paths
}

func (c *comparison) overwrittenLabels() []string {
	var paths []string
	want := merged(c.Predictor.Labels, c.Component.Metadata.Labels)
	for key := range maps.Keys(want) {
		if c.Role == sdep.RunsModels && sdep.OverwritesLabel(key) && c.template.Labels[key] != want[key] {
			paths = append(paths, fieldpath.Key("metadata.labels", key))
		}
	}
	return paths
}

// overwrittenEndpoints compares the addresses that the spec gives its nodes with those in the executor's record.
func overwrittenEndpoints(want, recorded *sdep.Predictor) []string {
	var paths []string
	for n := range want.Graph.All() {
		got := recorded.Node(n.Name)
		if got == nil {
			continue
		}
		for _, d := range fieldpath.Diff(fieldpath.Key("graph", n.Name)+".endpoint", n.Endpoint, got.Endpoint) {
			if !d.Extra() && want.HasContainer(n.Name) {
				paths = append(paths, d.Path)
			}
		}
	}
	return paths
}

// unservedPorts compares the nodes' ports with their containers', for a predictor with no executor to hold a record.
func (c *comparison) unservedPorts() (paths []string) {
	for i, container := range c.template.Spec.Containers {
		n := c.Predictor.Node(container.Name)
		if n == nil || !c.Predictor.HasNoExecutor() {
			continue
		}
		http, grpc := sdep.PortNumber(&c.template.Spec.Containers[i], "http"), sdep.PortNumber(&c.template.Spec.Containers[i], "grpc")
		askedPorts := map[string]int32{"service_port": n.Endpoint.ServicePort, "httpPort": n.Endpoint.HTTPPort, "grpcPort": n.Endpoint.GRPCPort}
		for field, asked := range askedPorts {
			if asked != 0 && asked != http && asked != grpc {
				paths = append(paths, fieldpath.Key("graph", n.Name)+".endpoint."+field)
			}
		}
	}
	return paths
}

// IgnoredScaling returns the fields of a component that lose to its autoscaler.
func IgnoredScaling(c *sdep.Component) []string {
	var paths []string
	if c.HPA != nil && c.KEDA != nil {
		paths = append(paths, "hpaSpec")
	}
	if c.Replicas != nil && (c.HPA != nil || c.KEDA != nil) {
		paths = append(paths, "replicas")
	}
	return paths
}
