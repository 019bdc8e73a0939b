package drift

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// RestartedAnnotation is what kubectl rollout restart adds to a pod template.
const RestartedAnnotation = "kubectl.kubernetes.io/restartedAt"

func (c *comparison) metadata(template *corev1.PodTemplateSpec) {
	c.labels(maps.Clone(template.Labels))
	c.annotations(maps.Clone(template.Annotations), &template.Spec)
}

func merged(layers ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

func (c *comparison) labels(got map[string]string) {
	want := merged(map[string]string{"version": c.Predictor.Name}, c.Predictor.Labels, c.Component.Metadata.Labels)
	overwritten := func(key, _ string) bool {
		return sdep.OverwritesLabel(key) && (key != sdep.PredictorLabel || !c.HasOwnExecutor())
	}
	maps.DeleteFunc(want, overwritten)
	maps.DeleteFunc(got, overwritten)

	if c.Role != sdep.RunsExecutor {
		if key := sdep.ShadowLabel; c.Predictor.Shadow {
			if got["shadow"] == "true" && want["shadow"] == "" { // its name before operator 1.3
				key = "shadow"
			}
			want[key] = "true"
		}
		c.wantTypeLabels(want, got)
	}
	maps.DeleteFunc(got, func(key, value string) bool {
		_, asked := want[key]
		return !asked && c.AddsLabel(key, value)
	})
	c.differences = append(c.differences, fieldpath.Diff("metadata.labels", want, got)...)
}

// wantTypeLabels asks for the labels of the pod's node types, if the operator is one that sets them.
func (c *comparison) wantTypeLabels(want, got map[string]string) {
	if c.Role != sdep.RunsModels ||
		!slices.ContainsFunc(slices.Collect(maps.Values(sdep.TypeLabels)), func(key string) bool { return got[key] != "" }) {
		return
	}
	for _, container := range c.Component.Spec.Containers {
		if n := c.Predictor.Node(container.Name); n != nil && sdep.TypeLabels[n.EffectiveType()] != "" {
			want[sdep.TypeLabels[n.EffectiveType()]] = "true"
		}
	}
}

func (c *comparison) annotations(got map[string]string, pod *corev1.PodSpec) {
	const path = "metadata.annotations"
	want := map[string]string{}
	if c.Role != sdep.RunsExecutor {
		want = merged(c.spec().Annotations, c.Predictor.Annotations, c.Component.Metadata.Annotations)
	}
	maps.DeleteFunc(got, func(key, value string) bool {
		_, asked := want[key]
		if own, ok := c.Predictor.Annotations[key]; ok && asked && c.HasExecutor && value == own {
			want[key] = own // on the executor's pod the predictor's win, in recent operators
		}
		if c.HasExecutor && value == "" && slices.Contains(slices.Collect(maps.Values(c.Predictor.Annotations)), key) {
			delete(want, key) // older operators also turn each of the predictor's values into a key
			return true
		}
		if asked {
			return false
		}
		added := false
		switch key {
		case sdep.ScrapeAnnotation:
			added = value == "true"
		case sdep.MetricsPathAnnotation:
			setting := metricsPath(pod)
			added = setting == "" || setting == value
		case RestartedAnnotation: // kubectl rollout restart
			added = true
		}
		if added {
			c.recognise(fieldpath.Key(path, key))
		}
		return added
	})
	c.differences = append(c.differences, fieldpath.Diff(path, want, got)...)
}

// metricsPath finds the operator's setting in the other places that it writes it to.
func metricsPath(pod *corev1.PodSpec) string {
	if executor := sdep.Container(pod.Containers, sdep.ExecutorContainer); executor != nil {
		if path := sdep.FlagValue(executor, "--prometheus_path"); path != "" {
			return path
		}
	}
	for _, container := range pod.Containers {
		for _, v := range slices.Backward(container.Env) {
			if v.Name == sdep.MetricsPathVariable {
				return v.Value
			}
		}
	}
	return ""
}
