package sdep

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// This file names what the operator adds to pods. Package drift allows for it, and package revision takes it out again.

// Variables of a node's container.
const (
	IDVariable          = "PREDICTIVE_UNIT_ID"
	ImageVariable       = "PREDICTIVE_UNIT_IMAGE"
	ParametersVariable  = "PREDICTIVE_UNIT_PARAMETERS"
	PortVariable        = "PREDICTIVE_UNIT_SERVICE_PORT"
	HTTPPortVariable    = "PREDICTIVE_UNIT_HTTP_SERVICE_PORT"
	GRPCPortVariable    = "PREDICTIVE_UNIT_GRPC_SERVICE_PORT"
	MetricsPortVariable = "PREDICTIVE_UNIT_METRICS_SERVICE_PORT"
	MetricsPathVariable = "PREDICTIVE_UNIT_METRICS_ENDPOINT"
	PredictorIDVariable = "PREDICTOR_ID"
	LabelsVariable      = "PREDICTOR_LABELS"
	CertPathVariable    = "SELDON_CERT_MOUNT_PATH"

	MLServerHTTPPortVariable = "MLSERVER_HTTP_PORT"
	MLServerGRPCPortVariable = "MLSERVER_GRPC_PORT"
	RuntimeVariable          = "MLSERVER_MODEL_IMPLEMENTATION"
	ModelNameVariable        = "MLSERVER_MODEL_NAME"
	ModelVersionVariable     = "MLSERVER_MODEL_VERSION"
	ModelURIVariable         = "MLSERVER_MODEL_URI"
	ExtraVariable            = "MLSERVER_MODEL_EXTRA"
	TempoVariable            = "TEMPO_RUNTIME_OPTIONS"
)

// Volumes, and where they are mounted.
const (
	PodInfoVolume     = "seldon-podinfo"
	CertVolume        = "seldon-cert-volume"
	ClaimVolume       = "kfserving-pvc-source"
	CredentialsVolume = "user-gcp-sa" //nolint:gosec // the name of a volume
	ModelPath         = "/mnt/models"
	ClaimPath         = "/mnt/pvc/"
	// ClaimScheme starts a modelUri that is read from a PersistentVolumeClaim.
	ClaimScheme = "pvc://"
)

// ModelVolume returns the name of the volume into which a container's model is downloaded.
func ModelVolume(container string) string { return Suffixed(container, "-provision-location") }

// Labels and annotations of pods.
const (
	// PredictorLabel is on the pods that the predictor's Service selects.
	PredictorLabel = "seldon-app"
	// ServiceLabel names a node's Service. From operator 1.15 the container's name is appended to the key.
	ServiceLabel = "seldon-app-svc"
	ShadowLabel  = "seldon.io/shadow"

	MetricsPathAnnotation = "prometheus.io/path"
	ScrapeAnnotation      = "prometheus.io/scrape"
)

// TypeLabels say which types of node a pod runs.
var TypeLabels = map[string]string{
	"MODEL": "seldon.io/model", "ROUTER": "seldon.io/router", "COMBINER": "seldon.io/combiner",
	"TRANSFORMER": "seldon.io/transformer", "OUTPUT_TRANSFORMER": "seldon.io/output-transformer",
}

// OverwritesLabel reports whether the operator sets a label whatever the spec says.
func OverwritesLabel(key string) bool {
	return strings.HasPrefix(key, PredictorLabel) || key == "app.kubernetes.io/managed-by" || key == IDLabel
}

// AddsLabel reports whether the operator may give the workload's pods this label where the spec does not set it.
func (w *Workload) AddsLabel(key, value string) bool {
	switch key {
	case "app":
		return w.Is(value)
	case "fluentd", "seldon.io/default", "seldon.io/canary":
		return value == "true"
	case "seldon.io/explainer": // also on a model's pod that has a sidecar
		return value == "true" && w.Predictor.HasExplainer()
	}
	return false
}

// PodLabels returns the labels of the workload's pods. Where operators differ, it has those of all.
func (w *Workload) PodLabels() map[string]string {
	s, p := w.Owner, w.Predictor
	labels := map[string]string{"app": w.Name, "fluentd": "true", "version": p.Name}
	maps.Copy(labels, p.Labels)
	maps.Copy(labels, w.Component.Metadata.Labels)
	labels[IDLabel], labels[PredictorLabel], labels["app.kubernetes.io/managed-by"] = ID(s.Name), s.ServiceName(p), "seldon-core"
	if w.Role == RunsExecutor {
		labels[IDLabel] = s.ServiceName(p)
	}
	for _, c := range w.Component.Spec.Containers {
		if node := p.Node(c.Name); node != nil {
			labels[ServiceLabel], labels[ServiceLabel+"-"+c.Name] = s.NodeServiceName(p, c.Name), s.NodeServiceName(p, c.Name)
			if key := TypeLabels[node.EffectiveType()]; key != "" {
				labels[key] = "true"
			}
		}
	}
	if w.Role == RunsExecutor || w.HasExecutor {
		labels[cmp.Or(TypeLabels[p.Graph.EffectiveType()], TypeLabels["MODEL"])] = "true"
	}
	return labels
}

// The operator's defaults.
const (
	GracePeriodSeconds int64 = 20
	ExplainerPort      int32 = 9000
)

// FirstPorts are the numbers from which the operator counts each kind of port, with the settings of Seldon's Helm chart.
var FirstPorts = map[string]int{"http": 9000, "grpc": 9500, "metrics": 6000}

// An ExecutorFlag is one that a field of the spec sets.
type ExecutorFlag struct {
	Name, Default string
	Field         *string
}

// ExecutorFlags returns those of this spec.
func (s *Spec) ExecutorFlags() []ExecutorFlag {
	return []ExecutorFlag{
		{"--protocol", "seldon", &s.Protocol}, {"--transport", "rest", &s.Transport}, {"--server_type", "rpc", &s.ServerType},
	}
}

// LoggerFlags are the executor's flags that an annotation sets. Stock is the value that Seldon's Helm chart gives otherwise.
var LoggerFlags = []struct{ Name, Annotation, Stock string }{
	{"--log_work_buffer_size", "seldon.io/executor-logger-queue-size", "10000"},
	{"--log_write_timeout_ms", "seldon.io/executor-logger-write-timeout-ms", "2000"},
}

// FlagValue returns the argument that follows a flag, or "".
func FlagValue(c *corev1.Container, flag string) string {
	if i := slices.Index(c.Args, flag); i >= 0 && i+1 < len(c.Args) {
		return c.Args[i+1]
	}
	return ""
}

// PortNumber returns that of a container's port, or 0.
func PortNumber(c *corev1.Container, name string) int32 {
	if i := slices.IndexFunc(c.Ports, func(port corev1.ContainerPort) bool { return port.Name == name }); i >= 0 {
		return c.Ports[i].ContainerPort
	}
	return 0
}

// ModelNameParameter has the node's name for its value.
const ModelNameParameter = "model_name"

// AddedParameters are what the operator appends to a node's own, in this order.
var AddedParameters = map[Server][]Parameter{
	Prepackaged: {{Name: "model_uri", Value: ModelPath}},
	TFServingProxy: {
		{Name: "rest_endpoint", Value: "http://0.0.0.0:2001"}, {Name: "grpc_endpoint", Value: "0.0.0.0:2000"}, {Name: ModelNameParameter},
	},
}
