// Package sdep declares the fields of a SeldonDeployment that are read, and
// derives the Deployments that its spec calls for.
package sdep

import (
	"strings"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The API's names.
const (
	Group = "machinelearning.seldon.io"
	Kind  = "SeldonDeployment"
)

// Resource is the version that is watched: all versions are views of one stored object.
var Resource = schema.GroupVersionResource{Group: Group, Version: "v1", Resource: "seldondeployments"}

// Is reports whether the object is a SeldonDeployment of any version.
func Is(object runtime.Object) bool {
	return object.GetObjectKind().GroupVersionKind().GroupKind() == schema.GroupKind{Group: Group, Kind: Kind}
}

// SeldonDeployment is the custom resource.
type SeldonDeployment struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status"`
}

// Spec is what the user asks for.
type Spec struct {
	Name        string            `json:"name,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Protocol    string            `json:"protocol,omitempty"`
	Transport   string            `json:"transport,omitempty"`
	ServerType  string            `json:"serverType,omitempty"`
	Replicas    *int32            `json:"replicas,omitempty"`
	Predictors  []Predictor       `json:"predictors"`
}

// Predictor is one inference graph and the pods that run it.
type Predictor struct {
	Name                    string                      `json:"name"`
	Graph                   Node                        `json:"graph"`
	Components              []Component                 `json:"componentSpecs,omitempty"`
	Replicas                *int32                      `json:"replicas,omitempty"`
	Annotations             map[string]string           `json:"annotations,omitempty"`
	Labels                  map[string]string           `json:"labels,omitempty"`
	EngineResources         corev1.ResourceRequirements `json:"engineResources"`
	Executor                Executor                    `json:"svcOrchSpec"`
	Traffic                 int32                       `json:"traffic,omitempty"`
	Shadow                  bool                        `json:"shadow,omitempty"`
	Explainer               *Explainer                  `json:"explainer,omitempty"`
	SSL                     *SSL                        `json:"ssl,omitempty"`
	ProgressDeadlineSeconds *int32                      `json:"progressDeadlineSeconds,omitempty"`
}

// Node is one step of an inference graph.
type Node struct {
	Name           string      `json:"name"`
	Type           string      `json:"type,omitempty"`
	Implementation string      `json:"implementation,omitempty"`
	Methods        []string    `json:"methods,omitempty"`
	Endpoint       Endpoint    `json:"endpoint"`
	Parameters     []Parameter `json:"parameters,omitempty"`
	Logger         *Logger     `json:"logger,omitempty"`
	Children       []Node      `json:"children,omitempty"`
	Model          `json:",inline"`
}

// Model says where a model is stored and how it is fetched.
type Model struct {
	URI                string `json:"modelUri,omitempty"`
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	EnvSecretRefName   string `json:"envSecretRefName,omitempty"`
	InitializerImage   string `json:"storageInitializerImage,omitempty"`
}

// Endpoint is where the executor reaches a node.
type Endpoint struct {
	Type        string `json:"type,omitempty"`
	ServiceHost string `json:"service_host,omitempty"`
	ServicePort int32  `json:"service_port,omitempty"`
	HTTPPort    int32  `json:"httpPort,omitempty"`
	GRPCPort    int32  `json:"grpcPort,omitempty"`
}

// Parameter is a setting passed to a node's container.
type Parameter struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Type  string `json:"type"`
}

// Logger sends a node's payloads elsewhere.
type Logger struct {
	URL  string `json:"url,omitempty"`
	Mode string `json:"mode,omitempty"`
}

// Component is one entry of componentSpecs: a pod and what scales and guards it.
type Component struct {
	Metadata ComponentMetadata `json:"metadata"`
	Spec     corev1.PodSpec    `json:"spec"`
	Replicas *int32            `json:"replicas,omitempty"`
	HPA      *HPA              `json:"hpaSpec,omitempty"`
	PDB      *PDB              `json:"pdbSpec,omitempty"`
	// KEDA is passed through to a ScaledObject, whose shape depends on KEDA's version.
	KEDA map[string]any `json:"kedaSpec,omitempty"`
}

// ComponentMetadata is the part of a component's metadata that the operator uses.
type ComponentMetadata struct {
	Name        string            `json:"name,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// HPA asks for a HorizontalPodAutoscaler.
type HPA struct {
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	MaxReplicas int32  `json:"maxReplicas"`
	// Metrics are in the form of autoscaling/v2beta1, which v1's MetricSpec shares.
	Metrics   []autoscalingv1.MetricSpec `json:"metrics,omitempty"`
	MetricsV2 []autoscalingv2.MetricSpec `json:"metricsv2,omitempty"`
}

// PDB asks for a PodDisruptionBudget.
type PDB struct {
	MinAvailable   *intstr.IntOrString `json:"minAvailable,omitempty"`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// Executor tunes the container that drives the graph.
type Executor struct {
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
	Env       []corev1.EnvVar              `json:"env,omitempty"`
	Replicas  *int32                       `json:"replicas,omitempty"`
}

// Explainer asks for a Deployment that explains the predictor's answers.
type Explainer struct {
	Type           string            `json:"type,omitempty"`
	Container      corev1.Container  `json:"containerSpec"`
	Config         map[string]string `json:"config,omitempty"`
	Endpoint       Endpoint          `json:"endpoint"`
	Replicas       *int32            `json:"replicas,omitempty"`
	InitParameters string            `json:"initParameters,omitempty"`
	Model          `json:",inline"`
}

// SSL names the certificate that a predictor serves.
type SSL struct {
	CertSecretName string `json:"certSecretName,omitempty"`
}

// The operator's states.
const (
	StateAvailable = "Available"
	StateFailed    = "Failed"
)

// Status is the operator's opinion. It does not say which spec it is about.
type Status struct {
	State       string              `json:"state,omitempty"`
	Description string              `json:"description,omitempty"`
	Conditions  []Condition         `json:"conditions,omitempty"`
	Deployments map[string]struct{} `json:"deploymentStatus,omitempty"`
	Services    map[string]struct{} `json:"serviceStatus,omitempty"`
}

// Condition is one of the operator's conditions.
type Condition struct {
	Type   string `json:"type"`
	Reason string `json:"reason,omitempty"`
	// Status is True, False or Unknown.
	Status             string      `json:"status,omitempty"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`
}

// FirstReady returns the earliest time at which all Deployments are known to have been ready, or zero. From 1.13 the
// operator writes its conditions about routes only then. It never rewrites one for a kind of route that is not in use,
// and exact is set if there is such a condition.
func (s Status) FirstReady() (first time.Time, exact bool) {
	for _, c := range s.Conditions {
		if c.Status != "True" || c.Type != "AmbassadorMappingsReady" && c.Type != "istioVirtualServicesReady" {
			continue
		}
		if first.IsZero() || c.LastTransitionTime.Time.Before(first) {
			first = c.LastTransitionTime.Time
		}
		exact = exact || strings.HasPrefix(c.Reason, "No ")
	}
	return first, exact
}
