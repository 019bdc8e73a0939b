package standin

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

type hpaSpec struct {
	MinReplicas *int32                     `json:"minReplicas,omitempty"`
	MaxReplicas int32                      `json:"maxReplicas" crd:"required"`
	Metrics     []betaMetric               `json:"metrics,omitempty"`
	MetricsV2   []autoscalingv2.MetricSpec `json:"metricsv2,omitempty"`
}

// betaMetric is a metric of autoscaling/v2beta1, an API that Kubernetes has removed.
type betaMetric struct {
	Type   string `json:"type" crd:"required"`
	Object *struct {
		Target       autoscalingv2.CrossVersionObjectReference `json:"target"`
		MetricName   string                                    `json:"metricName"`
		TargetValue  resource.Quantity                         `json:"targetValue"`
		Selector     *metav1.LabelSelector                     `json:"selector,omitempty"`
		AverageValue *resource.Quantity                        `json:"averageValue,omitempty"`
	} `json:"object,omitempty"`
	Pods *struct {
		MetricName         string                `json:"metricName"`
		TargetAverageValue resource.Quantity     `json:"targetAverageValue"`
		Selector           *metav1.LabelSelector `json:"selector,omitempty"`
	} `json:"pods,omitempty"`
	Resource          *betaResource `json:"resource,omitempty"`
	ContainerResource *struct {
		betaResource `json:",inline"`
		Container    string `json:"container"`
	} `json:"containerResource,omitempty"`
	External *struct {
		MetricName         string                `json:"metricName"`
		MetricSelector     *metav1.LabelSelector `json:"metricSelector,omitempty"`
		TargetValue        *resource.Quantity    `json:"targetValue,omitempty"`
		TargetAverageValue *resource.Quantity    `json:"targetAverageValue,omitempty"`
	} `json:"external,omitempty"`
}

type betaResource struct {
	Name                     corev1.ResourceName `json:"name"`
	TargetAverageUtilization *int32              `json:"targetAverageUtilization,omitempty"`
	TargetAverageValue       *resource.Quantity  `json:"targetAverageValue,omitempty"`
}

type kedaSpec struct {
	PollingInterval  *int32 `json:"pollingInterval,omitempty"`
	CooldownPeriod   *int32 `json:"cooldownPeriod,omitempty"`
	IdleReplicaCount *int32 `json:"idleReplicaCount,omitempty"`
	MinReplicaCount  *int32 `json:"minReplicaCount,omitempty"`
	MaxReplicaCount  *int32 `json:"maxReplicaCount,omitempty"`
	Advanced         *struct {
		HPAConfig *struct {
			Behavior *autoscalingv2.HorizontalPodAutoscalerBehavior `json:"behavior,omitempty"`
		} `json:"horizontalPodAutoscalerConfig,omitempty"`
		RestoreToOriginalReplicaCount bool `json:"restoreToOriginalReplicaCount,omitempty"`
	} `json:"advanced,omitempty"`
	Triggers []struct {
		Type              string            `json:"type" crd:"required"`
		Name              string            `json:"name,omitempty"`
		Metadata          map[string]string `json:"metadata" crd:"required"`
		AuthenticationRef *struct {
			Name string `json:"name" crd:"required"`
			Kind string `json:"kind,omitempty"`
		} `json:"authenticationRef,omitempty"`
		MetricType string `json:"metricType,omitempty"`
	} `json:"triggers" crd:"required"`
	Fallback *struct {
		FailureThreshold int32 `json:"failureThreshold" crd:"required"`
		Replicas         int32 `json:"replicas" crd:"required"`
	} `json:"fallback,omitempty"`
}

type pdbSpec struct {
	MinAvailable   *intstr.IntOrString `json:"minAvailable,omitempty"`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

func (r *renderer) autoscaler(deployment string, s *hpaSpec) dependent {
	return dependent{autoscalers, deployment, r.idLabel(), &autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: deployment},
		MinReplicas:    s.MinReplicas,
		MaxReplicas:    s.MaxReplicas,
	}}
}
