package standin

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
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
	"SKLEARN_SERVER":     {"seldon": "seldonio/sklearnserver:1.17.1", "v2": "seldonio/mlserver:1.3.5-sklearn"},
	"XGBOOST_SERVER":     {"seldon": "seldonio/xgboostserver:1.17.1", "v2": "seldonio/mlserver:1.3.5-xgboost"},
	"MLFLOW_SERVER":      {"seldon": "seldonio/mlflowserver:1.17.1", "v2": "seldonio/mlserver:1.3.5-mlflow"},
	"TEMPO_SERVER":       {"v2": "seldonio/mlserver:1.3.5-slim"},
	"HUGGINGFACE_SERVER": {"v2": "seldonio/mlserver:1.3.5-huggingface"},
	"TENSORFLOW_SERVER":  {"seldon": "seldonio/tfserving-proxy:1.17.1", "tensorflow": "tensorflow/serving:2.1.0"},
	"TRITON_SERVER":      {"v2": "nvcr.io/nvidia/tritonserver:21.08-py3"},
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

// configureServer passes a prepackaged server the node's parameters, and where the model is unless they say so.
func configureServer(n *node, c *corev1.Container, pod *corev1.PodSpec) {
	parameters := slices.Clone(n.Parameters)
	if !slices.ContainsFunc(parameters, func(p parameter) bool { return p.Name == "model_uri" }) {
		parameters = append(parameters, parameter{"model_uri", modelPath, "STRING"})
	}
	setEnv(c, envParameters, jsonText(parameters))
	pod.ServiceAccountName = cmp.Or(n.ServiceAccountName, pod.ServiceAccountName)
}
