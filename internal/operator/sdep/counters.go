package sdep

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// CanaryLabel marks the pod of a copy that has been put behind a live Service. Its value is the copy's name.
const CanaryLabel = "seldon.io/canary-from"

// A MetricsEndpoint is where one pod's executor serves its counters.
type MetricsEndpoint struct {
	Namespace, Pod, Path string
	Port                 int32
	TLS                  bool
}

// MetricsEndpointOf returns false for a pod whose template has no executor.
func MetricsEndpointOf(pod *corev1.Pod, template *corev1.PodTemplateSpec) (MetricsEndpoint, bool) {
	executor := Container(template.Spec.Containers, ExecutorContainer)
	if executor == nil {
		return MetricsEndpoint{}, false
	}
	return MetricsEndpoint{
		Namespace: pod.Namespace, Pod: pod.Name,
		Path: cmp.Or(FlagValue(executor, "--prometheus_path"), template.Annotations[MetricsPathAnnotation], "/prometheus"),
		Port: cmp.Or(PortNumber(executor, "metrics"), portArgument(executor, "--http_port"), defaultExecutorPort),
		TLS:  slices.ContainsFunc(executor.Env, func(v corev1.EnvVar) bool { return v.Name == CertPathVariable }),
	}, true
}

// WhyUncounted says why some of a model's requests are in no executor's counters, or returns "".
func (s *SeldonDeployment) WhyUncounted() string {
	if strings.EqualFold(s.Spec.ServerType, "kafka") {
		return "it is fed by Kafka, whose messages the executor does not count"
	}
	for _, p := range s.Spec.Predictors {
		if p.HasNoExecutor() {
			return "predictor " + p.Name + " has " + NoExecutorAnnotation + ", so no executor counts its requests"
		}
	}
	return ""
}
