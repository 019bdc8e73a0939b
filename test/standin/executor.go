package standin

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	executorHTTPPort = 8000
	executorGRPCPort = 5001
	defaultUser      = int64(8888)
)

var scrapeAnnotations = map[string]string{"prometheus.io/path": metricsPath, "prometheus.io/scrape": "true"}

// addExecutor adds the container that walks the graph. It records the predictor as it stands at this call.
func (r *renderer) addExecutor(p *predictor, pod *corev1.PodSpec) {
	s := r.sdep.Spec
	setting := func(key, fallback string) string {
		return cmp.Or(s.Annotations[key], r.sdep.Annotations[key], fallback)
	}
	check := func(path string) *corev1.Probe {
		result := probe(httpGet(path, intstr.FromInt32(executorHTTPPort)), 20, 3)
		result.TimeoutSeconds = 60
		if p.SSL != nil {
			result.HTTPGet.Scheme = corev1.URISchemeHTTPS
		}
		return result
	}
	resources := cpuAndMemory("500m", "512Mi")
	c := corev1.Container{
		Name:  "seldon-container-engine",
		Image: ExecutorImage,
		Args: []string{
			"--sdep", r.sdep.Name, "--namespace", r.sdep.Namespace, "--predictor", p.Name,
			"--http_port", decimal(executorHTTPPort), "--grpc_port", decimal(executorGRPCPort),
			"--protocol", cmp.Or(s.Protocol, "seldon"), "--transport", cmp.Or(s.Transport, "rest"),
			"--prometheus_path", metricsPath, "--server_type", cmp.Or(s.ServerType, "rpc"),
			"--log_work_buffer_size", setting("seldon.io/executor-logger-queue-size", "10000"),
			"--log_write_timeout_ms", setting("seldon.io/executor-logger-write-timeout-ms", "2000"),
			"--full_health_checks=false",
		},
		Env: []corev1.EnvVar{
			{Name: "ENGINE_PREDICTOR", Value: encodePredictor(*p)},
			{Name: "REQUEST_LOGGER_DEFAULT_ENDPOINT", Value: "http://default-broker"},
		},
		Ports: []corev1.ContainerPort{
			tcpPort("http", executorHTTPPort), tcpPort("metrics", executorHTTPPort), tcpPort("grpc", executorGRPCPort),
		},
		LivenessProbe:   check("/live"),
		ReadinessProbe:  check("/ready"),
		Resources:       *cmp.Or(p.SvcOrchSpec.Resources, &corev1.ResourceRequirements{Requests: resources, Limits: resources}),
		SecurityContext: &corev1.SecurityContext{RunAsUser: new(defaultUser), AllowPrivilegeEscalation: new(false)},
		VolumeMounts:    []corev1.VolumeMount{podInfoMount},
	}
	c.Env = append(c.Env, p.SvcOrchSpec.Env...)
	for _, key := range slices.Sorted(maps.Keys(s.Annotations)) {
		if name, ok := strings.CutPrefix(key, "seldon.io/engine-"); ok && name != "separate-pod" {
			defaultEnv(&c, strings.ToUpper(strings.ReplaceAll(name, "-", "_")), s.Annotations[key])
		}
	}
	setContainerDefaults(&c)
	mountCertificate(p, pod, &c)
	pod.Containers = append(pod.Containers, c)
}

// encodePredictor leaves out what must not roll the pods when it changes.
func encodePredictor(p predictor) string {
	p.Explainer, p.Traffic, p.Replicas = nil, 0, new(int32(0))
	return base64.StdEncoding.EncodeToString([]byte(jsonText(p)))
}

// orchestrator is the executor's own Deployment, whose id label holds the Service's name and not the sdep's.
func (r *renderer) orchestrator(p *predictor) workload {
	name, service := objectName(r.sdep.Name, p.Name, "svc-orch"), r.predictorService(p)
	selector := map[string]string{labelApp: service, labelID: service}
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{ServiceAccountName: "default", DeprecatedServiceAccount: "default"}}
	setPodDefaults(&template.Spec)
	r.addExecutor(p, &template.Spec)
	template.Labels = merged(map[string]string{"app": name}, p.Labels, selector)
	template.Annotations = merged(scrapeAnnotations)

	w := r.workload(name, selector, template)
	w.Labels["fluentd"], w.Labels[labelHasEngine] = "true", "true"
	w.Annotations = merged(r.sdep.Spec.Annotations)
	w.Spec.Replicas = cmp.Or(p.SvcOrchSpec.Replicas, p.Replicas, r.sdep.Spec.Replicas)
	return w
}
