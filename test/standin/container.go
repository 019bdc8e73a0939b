package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	metricsPath   = "/prometheus"
	envParameters = "PREDICTIVE_UNIT_PARAMETERS"
)

var podInfoMount = corev1.VolumeMount{Name: "seldon-podinfo", MountPath: "/etc/podinfo"}

// equip makes a container ready to serve its node of the graph.
func (r *renderer) equip(p *predictor, n *node, c *corev1.Container) {
	e := n.Endpoint
	for _, port := range []corev1.ContainerPort{tcpPort("http", e.HTTPPort), tcpPort("grpc", e.GRPCPort)} {
		if portNamed(c, port.Name) == 0 {
			c.Ports = append(c.Ports, port)
		}
	}
	handler := corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(e.ServicePort)}}
	c.LivenessProbe = cmp.Or(c.LivenessProbe, probe(handler, 60, 3))
	c.ReadinessProbe = cmp.Or(c.ReadinessProbe, probe(handler, 20, 3))
	c.Lifecycle = cmp.Or(c.Lifecycle, drainOnStop())

	defaultEnv(c, "PREDICTIVE_UNIT_SERVICE_PORT", decimal(e.ServicePort))
	claimEnv(c, "PREDICTIVE_UNIT_HTTP_SERVICE_PORT", decimal(e.HTTPPort))
	claimEnv(c, "MLSERVER_HTTP_PORT", decimal(e.HTTPPort))
	claimEnv(c, "PREDICTIVE_UNIT_GRPC_SERVICE_PORT", decimal(e.GRPCPort))
	claimEnv(c, "MLSERVER_GRPC_PORT", decimal(e.GRPCPort))
	if len(n.Parameters) > 0 {
		claimEnv(c, envParameters, jsonText(n.Parameters))
	}
	if n.ModelURI != "" {
		claimEnv(c, "MLSERVER_MODEL_URI", modelPath)
	}
	metrics := decimal(portNamed(c, "metrics"))
	c.Env = append(c.Env, []corev1.EnvVar{
		{Name: "PREDICTIVE_UNIT_ID", Value: c.Name},
		{Name: "MLSERVER_MODEL_NAME", Value: c.Name},
		{Name: "PREDICTIVE_UNIT_IMAGE", Value: c.Image},
		{Name: "PREDICTOR_ID", Value: p.Name},
		{Name: "PREDICTOR_LABELS", Value: jsonText(p.Labels)},
		{Name: "SELDON_DEPLOYMENT_ID", Value: r.sdep.Name},
		{Name: "SELDON_EXECUTOR_ENABLED", Value: "true"},
		{Name: "PREDICTIVE_UNIT_METRICS_SERVICE_PORT", Value: metrics},
		{Name: "PREDICTIVE_UNIT_METRICS_ENDPOINT", Value: metricsPath},
		{Name: "MLSERVER_METRICS_PORT", Value: metrics},
		{Name: "MLSERVER_METRICS_ENDPOINT", Value: metricsPath},
	}...)
}

func mountCertificate(p *predictor, pod *corev1.PodSpec, c *corev1.Container) {
	if p.SSL == nil || p.noEngine() {
		return
	}
	mount := corev1.VolumeMount{Name: "seldon-cert-volume", MountPath: "/cert/", ReadOnly: true}
	addVolume(pod, mount.Name, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: p.SSL.CertSecretName}})
	c.VolumeMounts = append(c.VolumeMounts, mount)
	defaultEnv(c, "SELDON_CERT_MOUNT_PATH", mount.MountPath)
}

func setContainerDefaults(c *corev1.Container) {
	c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, corev1.PullIfNotPresent)
	c.TerminationMessagePath = cmp.Or(c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
}

func envIndex(c *corev1.Container, name string) int {
	return slices.IndexFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == name })
}

// defaultEnv adds a variable unless the user has set it.
func defaultEnv(c *corev1.Container, name, value string) {
	if envIndex(c, name) < 0 {
		c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: value})
	}
}

// setEnv adds or overwrites a variable.
func setEnv(c *corev1.Container, name, value string) {
	defaultEnv(c, name, value)
	c.Env[envIndex(c, name)] = corev1.EnvVar{Name: name, Value: value}
}

// claimEnv adds a variable with the operator's bug: if the user has set it, the whole list is lost.
func claimEnv(c *corev1.Container, name, value string) {
	if envIndex(c, name) >= 0 {
		c.Env = nil
		return
	}
	c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: value})
}

func containerNamed(containers []corev1.Container, name string) *corev1.Container {
	for i := range containers {
		if containers[i].Name == name {
			return &containers[i]
		}
	}
	return nil
}

// portNamed returns 0 if there is no such port.
func portNamed(c *corev1.Container, name string) int32 {
	for _, port := range c.Ports {
		if port.Name == name {
			return port.ContainerPort
		}
	}
	return 0
}

func tcpPort(name string, number int32) corev1.ContainerPort {
	return corev1.ContainerPort{Name: name, ContainerPort: number, Protocol: corev1.ProtocolTCP}
}

func probe(handler corev1.ProbeHandler, delay, failures int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler: handler, InitialDelaySeconds: delay, FailureThreshold: failures,
		PeriodSeconds: 5, SuccessThreshold: 1, TimeoutSeconds: 1,
	}
}

func httpGet(path string, port intstr.IntOrString) corev1.ProbeHandler {
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: port, Scheme: corev1.URISchemeHTTP}}
}

func drainOnStop() *corev1.Lifecycle {
	return &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{
		Exec: &corev1.ExecAction{Command: []string{"/bin/sh", "-c", "/bin/sleep 10"}},
	}}
}

func decimal(n int32) string { return strconv.Itoa(int(n)) }

// jsonText encodes API types, all of which can be encoded.
func jsonText(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("encoding %T: %v", v, err))
	}
	return string(text)
}
