package drift

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

func (c *comparison) runsMLServer(p pair) bool {
	return p.node != nil && c.stage != inEarlyRecord && c.spec().Server(p.node) == sdep.MLServer
}

// mlServer allows for the ports and probe handlers that MLServer's defaults overwrite.
func (c *comparison) mlServer(p pair) {
	c.overwrittenPorts(p)
	for _, probe := range [][2]*corev1.Probe{{p.want.ReadinessProbe, p.got.ReadinessProbe}, {p.want.LivenessProbe, p.got.LivenessProbe}} {
		if want, got := probe[0], probe[1]; want != nil && got != nil && isV2Handler(got.ProbeHandler) {
			want.ProbeHandler = got.ProbeHandler
		}
	}
}

func isV2Handler(h corev1.ProbeHandler) bool {
	return h.HTTPGet != nil && h.HTTPGet.Port.String() == "http" && len(h.HTTPGet.HTTPHeaders) == 0 &&
		(h.HTTPGet.Path == "/v2/health/ready" || h.HTTPGet.Path == "/v2/health/live")
}

// overwrittenPorts is for servers that get just two ports, with the numbers of the user's own of those names.
func (c *comparison) overwrittenPorts(p pair) {
	for _, name := range []string{"http", "grpc"} {
		path := p.path + ".ports[" + name + "]"
		if want, got := portNumber(p.want, name), portNumber(p.got, name); want == "" {
			c.assumePort(p, name)
		} else if want != got {
			c.differs(path+".containerPort", want, got)
		}
	}
	// The user's metrics port is gone from the list, but is still announced in a variable.
	path := p.path + ".ports[metrics]"
	if want := portNumber(p.want, "metrics"); want == "" {
		c.assumePort(p, "metrics")
	} else if got, ok := lastValue(p.got.Env, sdep.MetricsPortVariable); ok && got != want {
		c.differs(path+".containerPort", want, got)
	}
	p.want.Ports, p.got.Ports = nil, nil
}

func (c *comparison) triton(p pair) {
	c.overwrittenPorts(p)
	if p.want.Args == nil {
		want := []string{"/opt/tritonserver/bin/tritonserver", "--model-repository=" + sdep.ModelPath}
		defaults := []string{"--grpc-port=" + portNumber(p.found, "grpc"), "--http-port=" + portNumber(p.found, "http")}
		if c.spec().TritonReadsStorage() {
			want[1] = "--model-repository=" + p.node.URI
			for _, parameter := range p.node.Parameters {
				if flag, ok := tritonFlag(parameter.Name); ok {
					want = append(want, flag+parameter.Value)
				}
			}
		} else {
			defaults = append(defaults, "--strict-model-config=false")
		}
		c.recognise(p.path + ".args")
		p.want.Args = want
		p.got.Args = slices.DeleteFunc(p.got.Args, func(arg string) bool { return slices.Contains(defaults, arg) })
	}
	if c.spec().TritonReadsStorage() && p.want.EnvFrom == nil {
		c.secretRef(p.path, p.node.EnvSecretRefName, p.want, p.got)
	}
	ownUser := &corev1.SecurityContext{RunAsUser: ptr.To[int64](1000)}
	if p.want.SecurityContext == nil && c.operator.Before(14, 0) && reflect.DeepEqual(p.got.SecurityContext, ownUser) {
		c.recognise(p.path + ".securityContext")
		p.got.SecurityContext = nil
	}
}

// tfServing allows for the defaults of the container that runs TensorFlow Serving for node.
func (c *comparison) tfServing(p pair, node *sdep.Node) {
	if c.stage == inEarlyRecord {
		return
	}
	c.defaultImage(p, node.Implementation)
	grpc, rest := "2000", "2001"
	if p.node != nil {
		grpc, rest = portNumber(p.found, "grpc"), portNumber(p.found, "http")
	}
	defaults := []string{"/usr/bin/tensorflow_model_server", "--model_name=" + node.Name, "--model_base_path=" + sdep.ModelPath}
	isDefault := func(arg string) bool {
		flag, port, _ := strings.Cut(arg, "=")
		known := flag == "--port" && port == grpc || flag == "--rest_api_port" && port == rest
		// Operators that give a container one port only leave the other at a constant.
		early := (flag == "--port" || flag == "--rest_api_port") && (grpc == "" || rest == "")
		return known || early || slices.Contains(defaults, arg)
	}
	if len(p.want.Args) == 0 && !slices.ContainsFunc(p.got.Args, func(arg string) bool { return !isDefault(arg) }) {
		c.recognise(p.path + ".args")
		p.got.Args = nil
	}
	isOwn := func(port corev1.ContainerPort) bool {
		return port.Name != "" || port.ContainerPort != 2000 && port.ContainerPort != 2001
	}
	if p.node == nil && len(p.want.Ports) == 0 && !slices.ContainsFunc(p.got.Ports, isOwn) {
		c.recognise(p.path + ".ports")
		p.got.Ports = nil
	}
}
