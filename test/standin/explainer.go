package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var wordBoundary = regexp.MustCompile(`([a-z])([A-Z])`)

func (r *renderer) addExplainer(p *predictor) error {
	e, name := p.Explainer, objectName(r.sdep.Name, p.Name, "explainer")
	c := e.ContainerSpec
	c.Name = cmp.Or(c.Name, name)
	c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, corev1.PullIfNotPresent)
	port := int32(firstHTTPPort)
	if e.Endpoint != nil {
		port = cmp.Or(e.Endpoint.ServicePort, port)
	}
	if portNamed(&c, "http") == 0 {
		c.Ports = append(c.Ports, tcpPort("http", port))
	}
	handler := corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("http")}}
	c.LivenessProbe = cmp.Or(c.LivenessProbe, probe(handler, 60, 5))
	c.ReadinessProbe = cmp.Or(c.ReadinessProbe, probe(handler, 20, 7))
	c.Lifecycle = cmp.Or(c.Lifecycle, drainOnStop())
	if r.protocol() == "v2" {
		if err := r.explainWithMLServer(p, &c, port); err != nil {
			return err
		}
	} else {
		r.explainWithAlibi(p, &c, port)
	}

	var template corev1.PodTemplateSpec
	setPodDefaults(&template.Spec)
	addInitializer(&template.Spec, &c, download{e.ModelURI, e.StorageInitializerImage, e.EnvSecretRefName})
	template.Spec.Containers = []corev1.Container{c}
	template.Spec.ServiceAccountName = e.ServiceAccountName
	template.Annotations = merged(r.sdep.Spec.Annotations, p.Annotations)
	template.Labels = merged(map[string]string{"app": name, "fluentd": "true"}, p.Labels, r.idLabel(),
		map[string]string{labelApp: name, labelExplainer: "true", labelManagedBy: managedBy})

	// This selector matches every pod of the sdep.
	w := r.workload(name, r.idLabel(), template)
	w.Annotations = merged(template.Annotations)
	w.Spec.ProgressDeadlineSeconds = p.ProgressDeadlineSeconds
	w.Spec.Replicas = e.Replicas
	if inherited := cmp.Or(p.Replicas, r.sdep.Spec.Replicas); e.Replicas == nil && inherited != nil && *inherited == 0 {
		w.Spec.Replicas = inherited
	}
	r.workloads = append(r.workloads, w)
	r.addService(p, name, map[string]string{labelApp: name}, map[string]string{labelExplainer: "true"}, port, 0)
	return nil
}

func (r *renderer) predictorAddress(p *predictor, port int32) string {
	return fmt.Sprintf("%s.%s:%d", r.predictorService(p), r.sdep.Namespace, port)
}

func (r *renderer) explainWithAlibi(p *predictor, c *corev1.Container, port int32) {
	e := p.Explainer
	transport, predictorPort := "http", int32(executorHTTPPort)
	if r.sdep.Spec.Transport == "grpc" || (e.Endpoint != nil && e.Endpoint.Type == "GRPC") {
		transport, predictorPort = "grpc", executorGRPCPort
	}
	c.Image = cmp.Or(c.Image, ExplainerImage)
	c.Args = []string{
		"--model_name=" + p.Graph.Name, "--predictor_host=" + r.predictorAddress(p, predictorPort),
		"--protocol=" + r.protocol() + "." + transport, "--http_port=" + decimal(port),
	}
	if e.ModelURI != "" {
		c.Args = append(c.Args, "--storage_uri="+modelPath)
	}
	c.Args = append(c.Args, e.Type)
	for _, key := range slices.Sorted(maps.Keys(e.Config)) {
		c.Args = append(c.Args, "--"+key+"="+e.Config[key])
	}
}

func (r *renderer) explainWithMLServer(p *predictor, c *corev1.Container, port int32) error {
	e := p.Explainer
	extra, err := json.Marshal(struct {
		Type           string          `json:"explainer_type"`
		InferURI       string          `json:"infer_uri"`
		InitParameters json.RawMessage `json:"init_parameters,omitempty"`
	}{
		Type:           strings.ToLower(wordBoundary.ReplaceAllString(e.Type, "${1}_$2")),
		InferURI:       "http://" + r.predictorAddress(p, executorHTTPPort) + "/v2/models/" + p.Graph.Name + "/infer",
		InitParameters: json.RawMessage(e.InitParameters),
	})
	if err != nil {
		return fmt.Errorf("the explainer's initParameters of predictor %s: %w", p.Name, err)
	}
	c.Image = cmp.Or(c.Image, ExplainerImageV2)
	c.Env = []corev1.EnvVar{
		{Name: "MLSERVER_HTTP_PORT", Value: decimal(port)},
		{Name: "MLSERVER_MODEL_IMPLEMENTATION", Value: "mlserver_alibi_explain.AlibiExplainRuntime"},
		{Name: "MLSERVER_MODEL_NAME", Value: c.Name},
		{Name: "MLSERVER_MODEL_URI", Value: modelPath},
		{Name: "MLSERVER_MODEL_EXTRA", Value: string(extra)},
	}
	return nil
}
