package drift

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// A pair is one container as the spec asks for it and as it was found.
type pair struct {
	path      string
	want, got *corev1.Container
	// node is nil for a sidecar.
	node *sdep.Node
	// found is the container before any addition was taken out of it.
	found *corev1.Container
}

func (c *comparison) containers(want, got *corev1.PodSpec) {
	proxied := c.proxiedNode(want)
	if proxied != nil && c.stage == inTemplate && sdep.Container(want.Containers, sdep.TFServingContainer) == nil {
		want.Containers = append(want.Containers, corev1.Container{Name: sdep.TFServingContainer})
	}
	for i := range want.Containers {
		p := pair{want: &want.Containers[i], got: sdep.Container(got.Containers, want.Containers[i].Name)}
		if p.got == nil {
			continue
		}
		p.path, p.found = fieldpath.Key("spec.containers", p.want.Name), p.got.DeepCopy()
		switch {
		case c.Role == sdep.RunsExplainer:
			c.explainer(p)
		case p.want.Name == sdep.TFServingContainer && proxied != nil:
			c.tfServing(p, proxied)
		default:
			p.node = c.Predictor.Node(p.want.Name)
			if p.node != nil {
				c.nodeContainer(p)
			}
		}
		c.pullPolicy(p)
		c.env(p)
		c.mounts(p)
	}
}

func (c *comparison) proxiedNode(pod *corev1.PodSpec) *sdep.Node {
	for n := range c.Predictor.Graph.All() {
		if c.Role == sdep.RunsModels && c.spec().Server(n) == sdep.TFServingProxy && sdep.Container(pod.Containers, n.Name) != nil {
			return n
		}
	}
	return nil
}

// nodeContainer allows for what the operator does to every container that serves a node.
func (c *comparison) nodeContainer(p pair) {
	server := c.spec().Server(p.node)
	if server != sdep.Custom {
		if server == sdep.TFServingProxy && c.stage != inEarlyRecord {
			p.got.Image = p.want.Image
		}
		c.defaultImage(p, p.node.Implementation)
	}
	if c.stage == inEarlyRecord {
		c.ports(p)
		return
	}
	switch server {
	case sdep.MLServer:
		c.mlServer(p)
	case sdep.Triton:
		c.triton(p)
	case sdep.TFServing:
		c.tfServing(p, p.node)
	}
	c.ports(p)
	c.probes(p, probeTiming{20, 3}, probeTiming{60, 3})
}

// defaultImage allows for an image that comes from the operator's settings.
func (c *comparison) defaultImage(p pair, basis string) {
	if p.want.Image == "" {
		c.assume(p.path+".image", basis+" "+c.protocol(), c.isStockServer(p.found.Image, p.want.Name, basis))
		p.got.Image = ""
	}
}

func (c *comparison) protocol() string {
	if c.spec().UsesV2() {
		return "v2"
	}
	if c.spec().Protocol == "" {
		return "seldon"
	}
	return c.spec().Protocol
}

func (c *comparison) pullPolicy(p pair) {
	if c.stage != inTemplate {
		// Recent operators fill in these three together, and for nodes only.
		if p.node != nil && p.got.TerminationMessagePath != "" && p.got.TerminationMessagePolicy != "" && p.got.ImagePullPolicy != "" {
			if p.want.ImagePullPolicy == "" {
				p.want.ImagePullPolicy = corev1.PullIfNotPresent
			}
			kube.DefaultTermination(p.want)
		}
		return
	}
	if p.want.ImagePullPolicy != "" {
		return
	}
	byServer := kube.DefaultPullPolicy(p.found.Image)
	byOperator := p.node != nil || c.Role == sdep.RunsExplainer || p.want.Name == sdep.TFServingContainer
	switch found := p.got.ImagePullPolicy; {
	case found == "", found == byServer, found == corev1.PullIfNotPresent && byOperator:
		if byOperator && byServer != corev1.PullIfNotPresent { // which of them decides depends on the release
			c.assume(p.path+".imagePullPolicy", "", c.hasRecord() || found != corev1.PullAlways)
		}
		p.want.ImagePullPolicy, p.got.ImagePullPolicy = byServer, byServer
	default:
		p.want.ImagePullPolicy = byServer
	}
}

func (c *comparison) ports(p pair) {
	if len(p.got.Ports) == 0 {
		return
	}
	metrics, hasMetrics := lastValue(p.found.Env, sdep.MetricsPortVariable)
	last := p.got.Ports[len(p.got.Ports)-1]
	// The metrics port's name is a setting, so that port is known by its number, or else by its place.
	isMetrics := func(port corev1.ContainerPort) bool {
		if hasMetrics {
			return strconv.Itoa(int(port.ContainerPort)) == metrics
		}
		return port.Name == "metrics" || c.stage == inEarlyRecord && port == last
	}
	// The metrics port is the operator's first addition, so whatever stands before it is the user's.
	first := slices.IndexFunc(p.got.Ports, func(port corev1.ContainerPort) bool {
		return isMetrics(port) && portNumber(p.want, port.Name) == ""
	})
	users := slices.Clone(p.got.Ports[:max(first, 0)])
	p.got.Ports = withoutAdditions(c, p.path+".ports", p.want.Ports, p.got.Ports,
		func(port corev1.ContainerPort) string { return port.Name },
		func(port corev1.ContainerPort) bool {
			plain := port.Name != "" && port.HostIP == "" && (port.HostPort == 0 || c.Component.Spec.HostNetwork)
			serves := (port.Name == "http" || port.Name == "grpc") && c.stage != inEarlyRecord
			added := plain && !slices.Contains(users, port) && (serves || p.node != nil && isMetrics(port))
			if added && portNumber(p.want, port.Name) == "" {
				c.assumePort(p, port.Name)
			}
			return added
		})
}

// portNumber is empty for a port that is not there.
func portNumber(container *corev1.Container, name string) string {
	if number := sdep.PortNumber(container, name); number != 0 {
		return strconv.Itoa(int(number))
	}
	return ""
}

// servingPort names the port that the default probes use.
func (c *comparison) servingPort(p pair) string {
	if p.node != nil && c.spec().UsesGRPC(p.node.Endpoint) {
		return "grpc"
	}
	return "http"
}

type probeTiming struct{ delay, failures int32 }

// probes takes out the operator's probes and preStop hook. Each is known as a whole,
// or else the removal of the user's own would pass on the old pods.
func (c *comparison) probes(p pair, readiness, liveness probeTiming) {
	port := c.servingPort(p)
	strip := func(field string, want *corev1.Probe, got **corev1.Probe, timing probeTiming) {
		if want != nil || *got == nil {
			return
		}
		handler := (*got).ProbeHandler
		onPort := handler.TCPSocket != nil && handler.TCPSocket.Host == "" &&
			slices.Contains([]string{port, portNumber(p.found, port)}, handler.TCPSocket.Port.String())
		standard := &corev1.Probe{ProbeHandler: handler, InitialDelaySeconds: timing.delay, FailureThreshold: timing.failures,
			PeriodSeconds: 5, TimeoutSeconds: 1, SuccessThreshold: 1}
		if (onPort || c.runsMLServer(p) && isV2Handler(handler)) && reflect.DeepEqual(*got, standard) {
			c.recognise(p.path + "." + field)
			*got = nil
		}
	}
	strip("readinessProbe", p.want.ReadinessProbe, &p.got.ReadinessProbe, readiness)
	strip("livenessProbe", p.want.LivenessProbe, &p.got.LivenessProbe, liveness)

	sleep := &corev1.Lifecycle{
		PreStop: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"/bin/sh", "-c", "/bin/sleep 10"}}},
	}
	if p.want.Lifecycle == nil && reflect.DeepEqual(p.got.Lifecycle, sleep) {
		p.got.Lifecycle = nil
	}
}

func (c *comparison) mounts(p pair) {
	name := func(m corev1.VolumeMount) string { return m.Name }
	isOld := func(m corev1.VolumeMount) bool { return m.Name == "podinfo" }
	if p.node != nil && slices.ContainsFunc(p.want.VolumeMounts, isOld) {
		// The operator takes this mount out, which changes the order of the others.
		for _, mounts := range []*[]corev1.VolumeMount{&p.want.VolumeMounts, &p.got.VolumeMounts} {
			*mounts = slices.DeleteFunc(*mounts, func(m corev1.VolumeMount) bool { return isOld(m) || m.Name == sdep.PodInfoVolume })
			asked := func(m corev1.VolumeMount) bool {
				return slices.ContainsFunc(p.want.VolumeMounts, func(w corev1.VolumeMount) bool { return w.Name == m.Name })
			}
			head := slices.IndexFunc(*mounts, func(m corev1.VolumeMount) bool { return !asked(m) })
			if head < 0 {
				head = len(*mounts)
			}
			slices.SortStableFunc((*mounts)[:head], func(a, b corev1.VolumeMount) int { return strings.Compare(a.Name, b.Name) })
		}
	}
	p.got.VolumeMounts = withoutAdditions(c, p.path+".volumeMounts", p.want.VolumeMounts, p.got.VolumeMounts, name,
		func(m corev1.VolumeMount) bool { return m.SubPath == "" && c.addsMount(p, m) })
}

func (c *comparison) addsMount(p pair, m corev1.VolumeMount) bool {
	switch m.Name {
	case sdep.PodInfoVolume:
		return p.node != nil && m.MountPath == "/etc/podinfo" && !m.ReadOnly
	case sdep.CertVolume:
		return c.certSecret() != ""
	}
	return m.ReadOnly && slices.ContainsFunc(c.Downloads(), func(d sdep.Download) bool {
		onClaim := m.Name == sdep.ClaimVolume && strings.HasPrefix(d.URI, sdep.ClaimScheme)
		return d.Container == p.want.Name && (onClaim || m.Name == sdep.ModelVolume(d.Container) && m.MountPath == sdep.ModelPath)
	})
}
