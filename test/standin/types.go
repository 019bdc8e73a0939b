package standin

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SeldonDeployment has every field of the 1.17.1 API, used here or not, because the sandbox derives its CRD
// from it. Fields are in the order in which the operator writes them into ENGINE_PREDICTOR.
type SeldonDeployment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   spec   `json:"spec"`
	Status status `json:"status"`
}

type spec struct {
	Name        string            `json:"name,omitempty"`
	Predictors  []predictor       `json:"predictors" crd:"required"`
	OAuthKey    string            `json:"oauth_key,omitempty"`
	OAuthSecret string            `json:"oauth_secret,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Protocol    string            `json:"protocol,omitempty"`
	Transport   string            `json:"transport,omitempty"`
	Replicas    *int32            `json:"replicas,omitempty"`
	ServerType  string            `json:"serverType,omitempty"`
}

type predictor struct {
	Name                    string                      `json:"name" crd:"required"`
	Graph                   node                        `json:"graph" crd:"required"`
	ComponentSpecs          []component                 `json:"componentSpecs,omitempty"`
	Replicas                *int32                      `json:"replicas,omitempty"`
	Annotations             map[string]string           `json:"annotations,omitempty"`
	EngineResources         corev1.ResourceRequirements `json:"engineResources"`
	Labels                  map[string]string           `json:"labels,omitempty"`
	SvcOrchSpec             svcOrchSpec                 `json:"svcOrchSpec"`
	Traffic                 int32                       `json:"traffic,omitempty"`
	Explainer               *explainer                  `json:"explainer,omitempty"`
	Shadow                  bool                        `json:"shadow,omitempty"`
	SSL                     *ssl                        `json:"ssl,omitempty"`
	ProgressDeadlineSeconds *int32                      `json:"progressDeadlineSeconds,omitempty"`
}

// node is one step of the inference graph. It runs in the container of the same name.
type node struct {
	Name                    string      `json:"name" crd:"required"`
	Children                []node      `json:"children,omitempty"`
	Type                    string      `json:"type,omitempty"`
	Implementation          string      `json:"implementation,omitempty"`
	Methods                 []string    `json:"methods,omitempty"`
	Endpoint                *endpoint   `json:"endpoint,omitempty"`
	Parameters              []parameter `json:"parameters,omitempty"`
	ModelURI                string      `json:"modelUri,omitempty"`
	ServiceAccountName      string      `json:"serviceAccountName,omitempty"`
	EnvSecretRefName        string      `json:"envSecretRefName,omitempty"`
	StorageInitializerImage string      `json:"storageInitializerImage,omitempty"`
	Logger                  *logger     `json:"logger,omitempty"`
}

type endpoint struct {
	ServiceHost string `json:"service_host,omitempty"`
	ServicePort int32  `json:"service_port,omitempty"`
	Type        string `json:"type,omitempty"`
	HTTPPort    int32  `json:"httpPort,omitempty"`
	GRPCPort    int32  `json:"grpcPort,omitempty"`
}

type parameter struct {
	Name  string `json:"name" crd:"required"`
	Value string `json:"value" crd:"required"`
	Type  string `json:"type" crd:"required"`
}

type logger struct {
	URL  string `json:"url,omitempty"`
	Mode string `json:"mode,omitempty"`
}

// component is an entry of componentSpecs.
type component struct {
	Metadata componentMeta  `json:"metadata"`
	Spec     corev1.PodSpec `json:"spec"`
	HPASpec  *hpaSpec       `json:"hpaSpec,omitempty"`
	Replicas *int32         `json:"replicas,omitempty"`
	KedaSpec *kedaSpec      `json:"kedaSpec,omitempty"`
	PDBSpec  *pdbSpec       `json:"pdbSpec,omitempty"`
}

// componentMeta is ObjectMeta as it was in the operator's day: it has clusterName, and writes a null timestamp.
type componentMeta struct {
	metav1.ObjectMeta `json:",inline"`

	CreationTimestamp *metav1.Time `json:"creationTimestamp"`
	ClusterName       string       `json:"clusterName,omitempty"`
}

type svcOrchSpec struct {
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
	Env       []corev1.EnvVar              `json:"env,omitempty"`
	Replicas  *int32                       `json:"replicas,omitempty"`
}

type explainer struct {
	Type                    string            `json:"type,omitempty"`
	ModelURI                string            `json:"modelUri,omitempty"`
	ServiceAccountName      string            `json:"serviceAccountName,omitempty"`
	ContainerSpec           corev1.Container  `json:"containerSpec"`
	Config                  map[string]string `json:"config,omitempty"`
	Endpoint                *endpoint         `json:"endpoint,omitempty"`
	EnvSecretRefName        string            `json:"envSecretRefName,omitempty"`
	StorageInitializerImage string            `json:"storageInitializerImage,omitempty"`
	Replicas                *int32            `json:"replicas,omitempty"`
	InitParameters          string            `json:"initParameters,omitempty"`
}

type ssl struct {
	CertSecretName string `json:"certSecretName,omitempty"`
}

type status struct {
	State            string                      `json:"state,omitempty"`
	Description      string                      `json:"description,omitempty"`
	DeploymentStatus map[string]deploymentStatus `json:"deploymentStatus,omitempty"`
	ServiceStatus    map[string]serviceStatus    `json:"serviceStatus,omitempty"`
	Replicas         int32                       `json:"replicas,omitempty"`
	Address          *address                    `json:"address,omitempty"`
	Conditions       []condition                 `json:"conditions,omitempty"`
	Annotations      map[string]string           `json:"annotations,omitempty"`
	// ObservedGeneration is in the API, but no release fills it.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

type deploymentStatus struct {
	Name              string `json:"name,omitempty"`
	Status            string `json:"status,omitempty"`
	Description       string `json:"description,omitempty"`
	Replicas          int32  `json:"replicas,omitempty"`
	AvailableReplicas int32  `json:"availableReplicas,omitempty"`
	ExplainerFor      string `json:"explainerFor,omitempty"`
}

type serviceStatus struct {
	SvcName      string `json:"svcName,omitempty"`
	HTTPEndpoint string `json:"httpEndpoint,omitempty"`
	GRPCEndpoint string `json:"grpcEndpoint,omitempty"`
	ExplainerFor string `json:"explainerFor,omitempty"`
}

type address struct {
	URL string `json:"url,omitempty"`
}

type condition struct {
	Type               string                 `json:"type" crd:"required"`
	Status             corev1.ConditionStatus `json:"status" crd:"required"`
	Severity           string                 `json:"severity,omitempty"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
	Reason             string                 `json:"reason,omitempty"`
	Message            string                 `json:"message,omitempty"`
}
