package revision

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// podAnnotations returns a template's annotations without the operator's own.
func (r *reader) podAnnotations(template *corev1.PodTemplateSpec, component *sdep.Component) map[string]string {
	found := maps.Clone(template.Annotations)
	maps.DeleteFunc(found, func(key, value string) bool {
		asked := []string{r.live.Spec.Annotations[key], r.predictor.Annotations[key], component.Metadata.Annotations[key]}
		switch {
		case value == "": // older operators also turn each of the predictor's values into a key
			return slices.Contains(slices.Collect(maps.Values(r.predictor.Annotations)), key)
		case slices.Contains(asked, value):
			return false
		}
		return key == sdep.ScrapeAnnotation && value == "true" ||
			key == sdep.MetricsPathAnnotation && r.defaults.isDefault(metricsPath, value, false)
	})
	return found
}

// readAnnotations finds spec.annotations: those of the pods that the record does not account for.
func (r *reader) readAnnotations() {
	hidden := r.spec.Spec.Annotations
	var shown map[string]string
	for i := range r.predictor.Components {
		one, component := r.state[slot{sdep.RunsModels, i}], &r.predictor.Components[i]
		if one == nil {
			continue
		}
		overridden := func(key string) bool {
			return hasKey(r.predictor.Annotations, key) || hasKey(component.Metadata.Annotations, key)
		}
		maps.DeleteFunc(hidden, func(key, _ string) bool { return !overridden(key) })
		for key, value := range r.podAnnotations(one.template(), component) {
			if !overridden(key) {
				setKey(&shown, key, value)
			}
		}
	}
	for key, value := range shown {
		setKey(&r.spec.Spec.Annotations, key, value)
	}
}

// placeAnnotations is for a pod with no record, where nothing shows at which of three levels
// an annotation was. It goes where the live spec has it, or else where it most likely was.
func (r *reader) placeAnnotations(template *corev1.PodTemplateSpec, component *sdep.Component) {
	found := r.podAnnotations(template, component)
	levels := []*map[string]string{&component.Metadata.Annotations, &r.predictor.Annotations, &r.spec.Spec.Annotations}
	for _, level := range levels {
		maps.DeleteFunc(*level, func(key, _ string) bool { return !hasKey(found, key) })
	}
	for key, value := range found {
		i := slices.IndexFunc(levels, func(level *map[string]string) bool { return hasKey(*level, key) })
		switch {
		case i >= 0:
		case key == sdep.NoExecutorAnnotation, key == sdep.ServiceNameAnnotation: // these have their effect only on a predictor
			i = 1
		case strings.HasPrefix(key, "seldon.io/"):
			i = 2
		case r.onAllPods(key, value) && !strings.HasPrefix(key, "prometheus.io/"):
			i = 1
		default:
			i = 0
		}
		setKey(levels[i], key, value)
	}
}

func (r *reader) onAllPods(key, value string) bool {
	return !slices.ContainsFunc(r.state.members(), func(one *member) bool { return one.template().Annotations[key] != value })
}

// readLabels is for a pod with no record. A variable has the predictor's labels, and the rest are the entry's.
func (r *reader) readLabels(one *member, component *sdep.Component) {
	for _, c := range one.template().Spec.Containers {
		var labels map[string]string
		if json.Unmarshal([]byte(variable(&c, sdep.LabelsVariable)), &labels) == nil {
			r.predictor.Labels = labels
		}
	}
	// It is not known yet whether the predictor had an explainer then.
	then := &sdep.Workload{Name: one.deployment.Name, Predictor: &sdep.Predictor{Explainer: &sdep.Explainer{Type: "any"}}}
	found := maps.Clone(one.template().Labels)
	r.predictor.Shadow = found[sdep.ShadowLabel] == "true"
	maps.DeleteFunc(found, func(key, value string) bool {
		if component.Metadata.Labels[key] == value {
			return false
		}
		added := then.AddsLabel(key, value) || key == sdep.ShadowLabel && value == "true" || drift.NodeType(key) != ""
		return r.predictor.Labels[key] == value || sdep.OverwritesLabel(key) || added
	})
	component.Metadata.Labels = found
}

func hasKey(fields map[string]string, key string) bool {
	_, ok := fields[key]
	return ok
}
