package drift

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

const defaultProgressDeadline = 600

// Counts compares a Deployment's replica count and progress deadline with the spec.
func Counts(w *sdep.Workload, d *appsv1.Deployment) []fieldpath.Difference {
	var all []fieldpath.Difference
	if got := ptr.Deref(d.Spec.Replicas, 1); w.Replicas != nil && *w.Replicas != got {
		all = append(all, fieldpath.Difference{Path: "replicas", Want: strconv.Itoa(int(*w.Replicas)), Got: strconv.Itoa(int(got))})
	}
	deadline := func(d *appsv1.Deployment) int32 {
		return ptr.Deref(d.Spec.ProgressDeadlineSeconds, defaultProgressDeadline)
	}
	want := ptr.Deref(w.Predictor.ProgressDeadlineSeconds, defaultProgressDeadline)
	if w.Role != sdep.RunsExecutor && want != deadline(d) {
		if asked := lastApplied(d); asked == nil || deadline(asked) != want {
			all = append(all, fieldpath.Diff("progressDeadlineSeconds", want, deadline(d))...)
		}
	}
	return all
}

// The kinds of Companion.
const (
	Autoscaler       = "HorizontalPodAutoscaler"
	DisruptionBudget = "PodDisruptionBudget"
	ScaledObject     = "ScaledObject"
)

// A Companion is a kind of object that the operator makes beside a Deployment, under the same name.
type Companion struct {
	Kind string
	// Field is the part of a component that asks for it.
	Field string
	// Wanted returns that part in a form that Found can be compared with, or nil.
	Wanted func(*sdep.Component) any
	Found  func(*unstructured.Unstructured) any
}

// Companions lists those kinds.
var Companions = []Companion{
	{Autoscaler, "hpaSpec", wantedHPA, foundHPA},
	{DisruptionBudget, "pdbSpec", wantedPDB, foundPDB},
	{ScaledObject, "kedaSpec", wantedScaler, foundScaler},
}

// Compare returns how a component differs from its companion, which is nil if there is none.
func (c Companion) Compare(component *sdep.Component, object *unstructured.Unstructured) []fieldpath.Difference {
	var got any
	if object != nil {
		got = c.Found(object)
	}
	return fieldpath.Diff(c.Field, c.Wanted(component), got)
}

func wantedPDB(c *sdep.Component) any {
	if c.PDB == nil {
		return nil
	}
	return *c.PDB
}

func foundPDB(object *unstructured.Unstructured) any {
	var pdb sdep.PDB
	if err := sdep.Convert(object.Object["spec"], &pdb); err != nil {
		return err.Error()
	}
	return pdb
}

func wantedScaler(c *sdep.Component) any {
	if c.KEDA == nil {
		return nil
	}
	return scalerFields(c.KEDA)
}

func foundScaler(object *unstructured.Unstructured) any {
	spec, _ := object.Object["spec"].(map[string]any)
	return scalerFields(spec)
}

// scalerFields keeps the fields that the operator passes on, without the defaults of KEDA's own CRD.
func scalerFields(spec map[string]any) map[string]any {
	kept := map[string]any{}
	compared := []string{"pollingInterval", "cooldownPeriod", "idleReplicaCount", "minReplicaCount", "maxReplicaCount", "advanced", "triggers"}
	for _, field := range compared {
		kept[field] = spec[field]
	}
	if fallback, ok := spec["fallback"].(map[string]any); ok {
		fallback = maps.Clone(fallback)
		delete(fallback, "behavior")
		kept["fallback"] = fallback
	}
	return kept
}

// ScalerMinimum returns the count that a ScaledObject will raise its Deployment to.
func ScalerMinimum(scaler *unstructured.Unstructured) int32 {
	annotations := scaler.GetAnnotations()
	if paused, err := strconv.ParseInt(annotations["autoscaling.keda.sh/paused-replicas"], 10, 32); err == nil {
		return int32(paused)
	}
	for _, key := range []string{"autoscaling.keda.sh/paused", "autoscaling.keda.sh/paused-scale-out"} {
		if paused, _ := strconv.ParseBool(annotations[key]); paused {
			return 0
		}
	}
	// KEDA may keep a Deployment at its idle count, below the minimum.
	if _, idles, _ := unstructured.NestedFieldNoCopy(scaler.Object, "spec", "idleReplicaCount"); idles {
		return 0
	}
	minimum, _, _ := unstructured.NestedInt64(scaler.Object, "spec", "minReplicaCount")
	return int32(minimum) //nolint:gosec // the API limits it to 32 bits
}

// autoscaler is an HPA in a form that all versions of that API can be brought to.
type autoscaler struct {
	MinReplicas int32 `json:"minReplicas"`
	MaxReplicas int32 `json:"maxReplicas"`
	// Metrics are sorted, since autoscaling/v1 keeps the CPU target apart from the rest.
	Metrics []string `json:"metrics"`
}

func newAutoscaler(minimum *int32, maximum int32, metrics []autoscalingv1.MetricSpec) autoscaler {
	if len(metrics) == 0 {
		metrics = []autoscalingv1.MetricSpec{cpuTarget(80)} // the API server's default
	}
	a := autoscaler{MinReplicas: ptr.Deref(minimum, 1), MaxReplicas: maximum}
	hasCPUTarget := false
	for _, metric := range metrics {
		if r := metric.Resource; r != nil && r.Name == corev1.ResourceCPU && r.TargetAverageUtilization != nil {
			if hasCPUTarget {
				continue // autoscaling/v1 shows only the first
			}
			hasCPUTarget = true
		}
		a.Metrics = append(a.Metrics, describeMetric(metric))
	}
	slices.Sort(a.Metrics)
	return a
}

func cpuTarget(percent int32) autoscalingv1.MetricSpec {
	return autoscalingv1.MetricSpec{
		Resource: &autoscalingv1.ResourceMetricSource{Name: corev1.ResourceCPU, TargetAverageUtilization: &percent},
	}
}

func wantedHPA(c *sdep.Component) any {
	if c.HPA == nil || c.KEDA != nil {
		return nil
	}
	metrics := c.HPA.Metrics
	if metrics == nil {
		for _, metric := range c.HPA.MetricsV2 {
			metrics = append(metrics, toV1(metric))
		}
	}
	return newAutoscaler(c.HPA.MinReplicas, c.HPA.MaxReplicas, metrics)
}

// foundHPA reads autoscaling/v1, which every cluster serves. It keeps the other metrics in an annotation.
func foundHPA(object *unstructured.Unstructured) any {
	var spec struct {
		autoscalingv1.HorizontalPodAutoscalerSpec
		MetricsV2 []autoscalingv2.MetricSpec `json:"metrics"`
	}
	var metrics []autoscalingv1.MetricSpec
	err := sdep.Convert(object.Object["spec"], &spec)
	if text, ok := object.GetAnnotations()["autoscaling.alpha.kubernetes.io/metrics"]; ok && err == nil {
		err = json.Unmarshal([]byte(text), &metrics)
	}
	if err != nil {
		return err.Error()
	}
	if spec.TargetCPUUtilizationPercentage != nil {
		metrics = append(metrics, cpuTarget(*spec.TargetCPUUtilizationPercentage))
	}
	for _, metric := range spec.MetricsV2 {
		metrics = append(metrics, toV1(metric))
	}
	return newAutoscaler(spec.MinReplicas, spec.MaxReplicas, metrics)
}

func toV1(m autoscalingv2.MetricSpec) autoscalingv1.MetricSpec {
	var v1 autoscalingv1.MetricSpec
	switch {
	case m.Resource != nil:
		v1.Resource = &autoscalingv1.ResourceMetricSource{Name: m.Resource.Name,
			TargetAverageUtilization: m.Resource.Target.AverageUtilization, TargetAverageValue: m.Resource.Target.AverageValue}
	case m.ContainerResource != nil:
		s := m.ContainerResource
		v1.ContainerResource = &autoscalingv1.ContainerResourceMetricSource{Name: s.Name, Container: s.Container,
			TargetAverageUtilization: s.Target.AverageUtilization, TargetAverageValue: s.Target.AverageValue}
	case m.Pods != nil:
		v1.Pods = &autoscalingv1.PodsMetricSource{MetricName: m.Pods.Metric.Name, Selector: m.Pods.Metric.Selector,
			TargetAverageValue: ptr.Deref(m.Pods.Target.AverageValue, resource.Quantity{})}
	case m.Object != nil:
		s := m.Object
		v1.Object = &autoscalingv1.ObjectMetricSource{MetricName: s.Metric.Name, Selector: s.Metric.Selector,
			Target:      autoscalingv1.CrossVersionObjectReference(s.DescribedObject),
			TargetValue: ptr.Deref(s.Target.Value, resource.Quantity{}), AverageValue: s.Target.AverageValue}
	case m.External != nil:
		s := m.External
		v1.External = &autoscalingv1.ExternalMetricSource{MetricName: s.Metric.Name, MetricSelector: s.Metric.Selector,
			TargetValue: s.Target.Value, TargetAverageValue: s.Target.AverageValue}
	}
	return v1
}

// describeMetric returns a metric as JSON, in which quantities take their canonical form.
func describeMetric(m autoscalingv1.MetricSpec) string {
	m.Type = ""                // it repeats which of the sources is set
	text, _ := json.Marshal(m) // API types always encode
	return strings.NewReplacer(`"type":"",`, "", `"`, "").Replace(string(text))
}
