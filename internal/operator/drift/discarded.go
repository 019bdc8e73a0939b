package drift

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
)

// Discarded foretells Answer.Ignored from the spec alone. It makes the operator's overwrites on a copy of the pod,
// and leaves out its additions, which take nothing away.
func Discarded(w *sdep.Workload, operator Version) []string {
	template := &corev1.PodTemplateSpec{Spec: *w.Component.Spec.DeepCopy()}
	template.Labels = w.TemplateLabels()
	c := &comparison{Workload: w, operator: operator, template: template, assumed: map[string]assumption{}}
	c.overwritePod(&template.Spec)
	paths := slices.Concat(c.missingFromPod(), c.shadowedEnv(), c.overwrittenLabels(), c.discardedEndpoints())
	paths = slices.DeleteFunc(paths, c.isAnnouncedPort)
	slices.Sort(paths)
	return slices.Compact(paths)
}

// DescribeDiscarded is the warning for those paths.
func DescribeDiscarded(deployment string, paths []string) string {
	return fmt.Sprintf("the operator discards what the spec of Deployment %s gives for %s", deployment, words.Some(paths, 5))
}

func (c *comparison) overwritePod(pod *corev1.PodSpec) {
	if c.operator.Before(17, 0) && pod.SecurityContext != nil {
		pod.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(stockUser))}
	}
	switch {
	case c.Role != sdep.RunsExplainer:
	case c.spec().UsesV2():
		pod.Containers[0].Env = nil
	default:
		pod.Containers[0].Args = nil
	}
	for _, node := range c.Nodes() {
		if node.IsPrepackaged() && node.ServiceAccountName != "" && !c.operator.Before(13, 0) {
			pod.ServiceAccountName, pod.DeprecatedServiceAccount = node.ServiceAccountName, node.ServiceAccountName
		}
		container := sdep.Container(pod.Containers, node.Name)
		container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == "podinfo" })
		c.overwriteEnv(container, node)
		c.overwriteServer(container, node)
	}
}

// overwriteEnv appends the operator's value of each variable that it sets whatever the user has.
func (c *comparison) overwriteEnv(container *corev1.Container, node *sdep.Node) {
	if !getsVariables(container.Name) {
		return
	}
	server, written := c.spec().Server(node), container.DeepCopy()
	for _, v := range written.Env {
		takesParameters := v.Name == sdep.ParametersVariable && len(node.Parameters) == 0 &&
			(server == sdep.Prepackaged || server == sdep.TFServingProxy)
		if takesParameters || additions[v.Name].appended && !c.isOperatorsValue(pair{want: written, found: written, node: node}, v) {
			container.Env = append(container.Env, corev1.EnvVar{Name: v.Name, Value: v.Value + " (overwritten)"})
		}
	}
}

func (c *comparison) isOperatorsValue(p pair, v corev1.EnvVar) bool {
	switch v.Name {
	case sdep.MetricsPortVariable, "MLSERVER_METRICS_PORT":
		if own := portNumber(p.want, "metrics"); own != "" {
			return v.Value == own
		}
		return v.Value == fmt.Sprint(sdep.FirstPorts["metrics"]+PortPlace(c.Workload, p.want.Name, "metrics"))
	case sdep.MetricsPathVariable, "MLSERVER_METRICS_ENDPOINT":
		return v.Value == stockMetricsPath
	case "SELDON_EXECUTOR_ENABLED":
		return v.Value == "true"
	}
	return additions[v.Name].accepts(c, p, v.Value)
}

func (c *comparison) overwriteServer(container *corev1.Container, node *sdep.Node) {
	server := c.spec().Server(node)
	if server == sdep.TFServingProxy && !c.isStockServer(container.Image, container.Name, node.Implementation) {
		container.Image = ""
	}
	if server != sdep.MLServer && server != sdep.Triton {
		return
	}
	http, grpc := NodePorts(c.Workload, node.Name)
	container.Ports = []corev1.ContainerPort{
		{Name: "grpc", ContainerPort: grpc, Protocol: corev1.ProtocolTCP},
		{Name: "http", ContainerPort: http, Protocol: corev1.ProtocolTCP},
	}
	probes := map[string]*corev1.Probe{"/v2/health/ready": container.ReadinessProbe, "/v2/health/live": container.LivenessProbe}
	for path, probe := range probes {
		if probe != nil && server == sdep.MLServer {
			probe.ProbeHandler = corev1.ProbeHandler{
				HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("http"), Scheme: corev1.URISchemeHTTP},
			}
		}
	}
}

// discardedEndpoints compares the addresses that the spec gives its nodes with those that the operator works out.
func (c *comparison) discardedEndpoints() (paths []string) {
	if !c.TakesRequests() || c.HasOwnExecutor() {
		return nil
	}
	for _, w := range c.Owner.Workloads() {
		if w.Predictor.Name != c.Predictor.Name || c.Predictor.HasNoExecutor() && w.Name != c.Name {
			continue
		}
		for _, node := range w.Nodes() {
			paths = append(paths, fieldpath.Unmet(fieldpath.Key("graph", node.Name)+".endpoint", node.Endpoint, endpointOf(w, node))...)
		}
	}
	return paths
}

func endpointOf(w *sdep.Workload, node *sdep.Node) sdep.Endpoint {
	e := sdep.Endpoint{Type: node.Endpoint.Type, ServiceHost: "localhost"}
	e.HTTPPort, e.GRPCPort = NodePorts(w, node.Name)
	e.ServicePort = e.HTTPPort
	if w.Owner.Spec.UsesGRPC(node.Endpoint) {
		e.ServicePort = e.GRPCPort
	}
	switch {
	case w.Predictor.HasNoExecutor(): // nothing reads the host
		e.ServiceHost = node.Endpoint.ServiceHost
	case IsCalledThroughService(w):
		e.ServiceHost = w.Owner.NodeServiceName(w.Predictor, node.Name) + "." + w.Owner.Namespace + ".svc.cluster.local."
	}
	return e
}

// IgnoredEntries warns of each entry of componentSpecs that has settings and no container. The operator passes it over.
func IgnoredEntries(s *sdep.SeldonDeployment, ignoreFields []string) (messages []string) {
	for _, declared := range s.Spec.Predictors {
		for index, entry := range declared.WithServers().Components {
			if len(entry.Spec.Containers) > 0 {
				continue
			}
			fields := fieldpath.Unmet("", entry, sdep.Component{})
			fields = slices.DeleteFunc(fields, func(field string) bool { return fieldpath.MatchesAny(ignoreFields, field) })
			if len(fields) > 0 {
				messages = append(messages, fmt.Sprintf(
					"componentSpecs[%d] of predictor %s has no container, so the operator discards its %s. "+
						"Move that into the entry with the containers: there may be one dash too many",
					index, declared.Name, words.Some(fields, 5)))
			}
		}
	}
	return messages
}

// IgnoredHeadless warns of a predictor's Service that is not as sdep.HeadlessAnnotation asks, or returns "".
// The operator never changes that of a Service which exists.
func IgnoredHeadless(s *sdep.SeldonDeployment, service string, isHeadless bool, ignoreFields []string) string {
	if isHeadless == s.IsHeadless() || fieldpath.MatchesAny(ignoreFields, fieldpath.Key("spec.annotations", sdep.HeadlessAnnotation)) {
		return ""
	}
	state := "keeps its cluster IP"
	if isHeadless {
		state = "stays headless"
	}
	return fmt.Sprintf("Service %s %s, since the operator reads %s only when it creates a Service. "+
		"Delete the Service, which fails calls until the operator has created it again, or add a predictor with a new name",
		service, state, sdep.HeadlessAnnotation)
}
