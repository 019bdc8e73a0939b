package standin

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	tensorflowServer  = "TENSORFLOW_SERVER"
	tritonServer      = "TRITON_SERVER"
	huggingFaceServer = "HUGGINGFACE_SERVER"
)

// The images of Seldon Core 1.17.1. The sandbox gives a real operator the same ones.
const (
	ExecutorImage    = "docker.io/seldonio/seldon-core-executor:1.17.1"
	InitializerImage = "seldonio/rclone-storage-initializer:1.17.1"
	ExplainerImage   = "seldonio/alibiexplainer:1.17.1"
	ExplainerImageV2 = "seldonio/mlserver:1.3.5-alibi-explain"
)

// ServerImages gives the image of each prepackaged server, by implementation and protocol.
var ServerImages = map[string]map[string]string{
	"SKLEARN_SERVER":  {"seldon": "seldonio/sklearnserver:1.17.1", "v2": "seldonio/mlserver:1.3.5-sklearn"},
	"XGBOOST_SERVER":  {"seldon": "seldonio/xgboostserver:1.17.1", "v2": "seldonio/mlserver:1.3.5-xgboost"},
	"MLFLOW_SERVER":   {"seldon": "seldonio/mlflowserver:1.17.1", "v2": "seldonio/mlserver:1.3.5-mlflow"},
	"TEMPO_SERVER":    {"v2": "seldonio/mlserver:1.3.5-slim"},
	huggingFaceServer: {"v2": "seldonio/mlserver:1.3.5-huggingface"},
	tensorflowServer:  {"seldon": "seldonio/tfserving-proxy:1.17.1", "tensorflow": "tensorflow/serving:2.1.0"},
	tritonServer:      {"v2": "nvcr.io/nvidia/tritonserver:21.08-py3"},
}

var mlserverRuntimes = map[string]string{
	"SKLEARN_SERVER":  "mlserver_sklearn.SKLearnModel",
	"XGBOOST_SERVER":  "mlserver_xgboost.XGBoostModel",
	"MLFLOW_SERVER":   "mlserver_mlflow.MLflowRuntime",
	"TEMPO_SERVER":    "tempo.mlserver.InferenceRuntime",
	huggingFaceServer: "mlserver_huggingface.HuggingFaceRuntime",
}

func (n *node) prepackaged() bool {
	builtIn := []string{"", "UNKNOWN_IMPLEMENTATION", "SIMPLE_MODEL", "SIMPLE_ROUTER", "RANDOM_ABTEST", "AVERAGE_COMBINER"}
	return !slices.Contains(builtIn, n.Implementation)
}

// protocol reads "kfserving" as "v2", whose former name it is.
func (r *renderer) protocol() string {
	if r.sdep.Spec.Protocol == "kfserving" {
		return "v2"
	}
	return cmp.Or(r.sdep.Spec.Protocol, "seldon")
}

// addServerContainer gives a prepackaged server a container and an image, where the user has not.
func (r *renderer) addServerContainer(p *predictor, n *node) {
	image := ServerImages[n.Implementation][r.protocol()]
	if n.Implementation == tensorflowServer && r.protocol() == "tensorflow" {
		image = "" // It is set too late to reach PREDICTIVE_UNIT_IMAGE.
	}
	for i := range p.ComponentSpecs {
		if c := containerNamed(p.ComponentSpecs[i].Spec.Containers, n.Name); c != nil {
			c.Image = cmp.Or(c.Image, image)
			return
		}
	}
	if len(p.ComponentSpecs) == 0 {
		p.ComponentSpecs = []component{{}}
	}
	first := &p.ComponentSpecs[0].Spec
	first.Containers = append(first.Containers, corev1.Container{Name: n.Name, Image: image})
}

// configureServer finishes the container of a prepackaged server. It returns the sidecar that loads the
// model in its place, if there is one.
func (r *renderer) configureServer(n *node, c *corev1.Container, pod *corev1.PodSpec) *corev1.Container {
	switch {
	case n.Implementation == tensorflowServer:
		return r.configureTensorFlow(n, c)
	case n.Implementation == tritonServer:
		c.Ports = []corev1.ContainerPort{tcpPort("grpc", n.Endpoint.GRPCPort), tcpPort("http", n.Endpoint.HTTPPort)}
		if c.Args == nil {
			c.Args = []string{
				"/opt/tritonserver/bin/tritonserver",
				"--grpc-port=" + decimal(n.Endpoint.GRPCPort), "--http-port=" + decimal(n.Endpoint.HTTPPort),
				"--model-repository=" + modelPath, "--strict-model-config=false",
			}
		}
	case r.protocol() == "v2":
		r.configureMLServer(n, c)
	default:
		setParameters(n, c, parameter{"model_uri", modelPath, "STRING"})
		pod.ServiceAccountName = cmp.Or(n.ServiceAccountName, pod.ServiceAccountName)
	}
	return nil
}

func (r *renderer) configureMLServer(n *node, c *corev1.Container) {
	c.Ports = []corev1.ContainerPort{tcpPort("grpc", n.Endpoint.GRPCPort), tcpPort("http", n.Endpoint.HTTPPort)}
	c.LivenessProbe.ProbeHandler = httpGet("/v2/health/live", intstr.FromString("http"))
	c.ReadinessProbe.ProbeHandler = httpGet("/v2/health/ready", intstr.FromString("http"))
	defaultEnv(c, "MLSERVER_MODEL_IMPLEMENTATION", mlserverRuntimes[n.Implementation])
	defaultEnv(c, "MLSERVER_MODEL_VERSION", "v1")
	defaultEnv(c, "MLSERVER_MODEL_URI", modelPath)
	defaultEnv(c, "TEMPO_RUNTIME_OPTIONS", fmt.Sprintf(
		`{"k8s_options": {"defaultRuntime": "tempo.seldon.SeldonKubernetesRuntime", "namespace": %q}}`, r.sdep.Namespace))
	if n.Implementation == huggingFaceServer {
		defaultEnv(c, "MLSERVER_PARALLEL_WORKERS", "0")
		defaultEnv(c, "XDG_CACHE_HOME", "/opt/mlserver")
	}
}

func (r *renderer) configureTensorFlow(n *node, c *corev1.Container) *corev1.Container {
	images := ServerImages[tensorflowServer]
	arguments := func(grpc, http int32) []string {
		return []string{
			"--port=" + decimal(grpc), "--rest_api_port=" + decimal(http),
			"--model_name=" + n.Name, "--model_base_path=" + modelPath,
		}
	}
	if r.protocol() == "tensorflow" {
		c.Image = cmp.Or(c.Image, images["tensorflow"])
		if c.Args == nil {
			c.Args = arguments(n.Endpoint.GRPCPort, n.Endpoint.HTTPPort)
		}
		return nil
	}
	c.Image = images["seldon"]
	setParameters(n, c,
		parameter{"rest_endpoint", "http://0.0.0.0:2001", "STRING"},
		parameter{"grpc_endpoint", "0.0.0.0:2000", "STRING"},
		parameter{"model_name", n.Name, "STRING"})
	sidecar := &corev1.Container{
		Name: "tfserving", Image: images["tensorflow"], Args: arguments(2000, 2001),
		Ports: []corev1.ContainerPort{tcpPort("", 2000), tcpPort("", 2001)},
	}
	setContainerDefaults(sidecar)
	return sidecar
}

// setParameters passes a server the node's parameters, and then those extra ones that the node lacks.
func setParameters(n *node, c *corev1.Container, extra ...parameter) {
	extra = slices.DeleteFunc(extra, func(e parameter) bool {
		return slices.ContainsFunc(n.Parameters, func(p parameter) bool { return p.Name == e.Name })
	})
	setEnv(c, envParameters, jsonText(slices.Concat(n.Parameters, extra)))
}
