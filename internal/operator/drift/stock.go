package drift

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// The operator's settings cannot be read, but Seldon's Helm chart gives known ones. A value
// that is the stock one is what the operator would write again, unless its settings are unusual.

const (
	explainerServer  = "explainer"
	stockInitializer = "rclone-storage-initializer"
	stockUser        = 8888
	stockMetricsPath = "/prometheus"
	// taggedRelease is the one whose chart has the tags in stockServers.
	taggedRelease = "1.17.1"
)

// stockServers has each server's image under the seldon and the v2 protocol.
// A bare name is in Seldon's repository, and has the operator's own tag.
var stockServers = map[string]struct{ seldon, v2 string }{
	"SKLEARN_SERVER":     {"sklearnserver", "seldonio/mlserver:1.3.5-sklearn"},
	"XGBOOST_SERVER":     {"xgboostserver", "seldonio/mlserver:1.3.5-xgboost"},
	"MLFLOW_SERVER":      {"mlflowserver", "seldonio/mlserver:1.3.5-mlflow"},
	"HUGGINGFACE_SERVER": {"", "seldonio/mlserver:1.3.5-huggingface"},
	"TEMPO_SERVER":       {"", "seldonio/mlserver:1.3.5-slim"},
	"TRITON_SERVER":      {"", "nvcr.io/nvidia/tritonserver:21.08-py3"},
	"TENSORFLOW_SERVER":  {"tfserving-proxy", ""},
	explainerServer:      {"alibiexplainer", "seldonio/mlserver:1.3.5-alibi-explain"},
}

const stockTFServing = "tensorflow/serving:2.1.0"

// isStockServer is also true of no image, as in an early record.
func (c *comparison) isStockServer(image, container, server string) bool {
	stock := stockServers[server].seldon
	switch {
	case image == "":
		return true
	case server == "TENSORFLOW_SERVER" && (container == sdep.TFServingContainer || c.protocol() == "tensorflow"):
		stock = stockTFServing
	case c.spec().UsesV2():
		stock = stockServers[server].v2
	}
	return c.operator.ships(image, stock)
}

// ships reports whether an image is this stock one of the release, in its own repository or beside the executor in a mirror.
func (v Version) ships(image, stock string) bool {
	if !strings.Contains(stock, ":") {
		stock = "seldonio/" + stock + ":" + v.tag
	} else if v.tag != taggedRelease {
		return false
	}
	return strings.TrimPrefix(image, "docker.io/") == stock || image == v.repository+path.Base(stock)
}

// isStockPort is also true of a port that has no number yet.
func isStockPort(container *corev1.Container, port string, place int) bool {
	number, first := portNumber(container, port), sdep.FirstPorts[port]
	if port != "http" && port != "grpc" { // some servers have the metrics port only in a variable
		announced, _ := lastValue(container.Env, sdep.MetricsPortVariable)
		number, first = cmp.Or(number, announced), sdep.FirstPorts["metrics"]
	}
	return number == "" || number == strconv.Itoa(first+place)
}

func isStockUser(pod *corev1.PodSecurityContext) bool {
	return pod == nil || pod.RunAsUser == nil || *pod.RunAsUser == stockUser
}

// FollowsMetadata reports whether the value at a path of Answer.Doubtful can change without a new generation.
func FollowsMetadata(path string) bool { return fieldpath.Within(path, executorPath+".args") }
