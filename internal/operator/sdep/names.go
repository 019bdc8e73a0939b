package sdep

import (
	"crypto/md5" //nolint:gosec // the operator shortens names with it
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Names that the operator gives meaning to.
const (
	// IDLabel is on all that the operator makes but VirtualServices. It narrows a watch, and proves no ownership.
	IDLabel = "seldon-deployment-id"
	// ControllerIDLabel hands a SeldonDeployment, or a whole namespace, to one operator.
	ControllerIDLabel = "seldon.io/controller-id"
	// ExecutorContainer drives the graph.
	ExecutorContainer = "seldon-container-engine"
	// TFServingContainer runs beside TensorFlow's proxy.
	TFServingContainer = "tfserving"
	// InitializerSuffix ends the name of an init container that downloads a model.
	InitializerSuffix = "-model-initializer"
	// ExecutorEnvPrefix starts the keys of spec.annotations that become variables of the executor.
	ExecutorEnvPrefix = "seldon.io/engine-"
	// SeparateExecutorAnnotation gives the executor a Deployment of its own.
	SeparateExecutorAnnotation = "seldon.io/engine-separate-pod"

	// RestartAnnotation is set by the restart command. Its prefix takes it to an executor
	// in a pod of its own too, which other annotations of the spec never reach.
	RestartAnnotation = ExecutorEnvPrefix + "restarted-at"

	// RestartPath ends the path of a change to it.
	RestartPath = "annotations[" + RestartAnnotation + "]"
	// NoExecutorAnnotation and ServiceNameAnnotation are a predictor's.
	NoExecutorAnnotation  = "seldon.io/no-engine"
	ServiceNameAnnotation = "seldon.io/svc-name"
	maxNameLength         = 63
)

// CopyAnnotation is on a copy that is being tried, and names the model.
const CopyAnnotation = "seldon.io/copy-of"

// CopyOf returns the name of the model of which an object is a copy, or "". An export of a copy has lost its owner, and is none.
func CopyOf(object metav1.Object) string {
	if !slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == "Job" }) {
		return ""
	}
	return object.GetAnnotations()[CopyAnnotation]
}

// ID returns the value of IDLabel for the SeldonDeployment with this name.
func ID(name string) string { return shorten(name) }

// IDs returns the values of IDLabel that its objects may carry. An executor in a pod of its own is labelled with its
// predictor's Service, and the status names that Service until the pods are gone, also once the predictor has left the spec.
func (s *SeldonDeployment) IDs() []string {
	ids, listed := []string{ID(s.Name)}, maps.Clone(s.Status.Services)
	for i := range s.Spec.Predictors {
		p := &s.Spec.Predictors[i]
		ids = append(ids, s.ServiceName(p))
		delete(listed, s.ExplainerName(p))
		for node := range p.Graph.All() {
			delete(listed, s.NodeServiceName(p, node.Name))
		}
	}
	return slices.AppendSeq(ids, maps.Keys(listed))
}

// ServiceName returns the name of the Service through which a predictor is reached.
func (s *SeldonDeployment) ServiceName(p *Predictor) string {
	if name, ok := p.Annotations[ServiceNameAnnotation]; ok {
		return name
	}
	return shorten(s.Name + "-" + p.Name)
}

// NodeServiceName returns the name of the Service through which one node is reached.
func (s *SeldonDeployment) NodeServiceName(p *Predictor, node string) string {
	return shorten(s.Name + "-" + p.Name + "-" + node)
}

// ExplainerName returns the name of the Deployment and the Service of a predictor's explainer.
func (s *SeldonDeployment) ExplainerName(p *Predictor) string {
	return shorten(s.Name + "-" + p.Name + "-explainer")
}

// Annotation reads a setting for which the metadata's annotations back up the spec's.
func (s *SeldonDeployment) Annotation(key string) string {
	if value, ok := s.Spec.Annotations[key]; ok {
		return value
	}
	return s.Annotations[key]
}

// Suffixed returns the name of something that the operator adds for a container.
func Suffixed(container, suffix string) string {
	name := container + suffix
	if len(name) > maxNameLength {
		return strings.TrimSuffix(name[:maxNameLength], "-")
	}
	return name
}

func shorten(name string) string {
	if len(name) <= maxNameLength {
		return name
	}
	return "seldon-" + digest(name)
}

func digest(name string) string {
	sum := md5.Sum([]byte(name)) //nolint:gosec // see the import
	return hex.EncodeToString(sum[:])
}

// isTrue reads a switch among annotations, in any letter case.
func isTrue(value string) bool { return strings.EqualFold(value, "true") }
