package drift

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// This file has what is needed to work back from a pod template to a spec.

// ExactDifferences compares a pod template with the spec, and makes no allowance for admission webhooks.
func ExactDifferences(w *sdep.Workload, template *corev1.PodTemplateSpec, operator Version) []fieldpath.Difference {
	return compareTemplate(w, template, operator).differences
}

// WithoutAdditions returns a copy of one of the workload's containers without the variables, mounts, probes, hook and
// arguments that the operator is known to add. Its image and ports stay, since the operator's settings decide those.
func WithoutAdditions(w *sdep.Workload, container *corev1.Container, operator Version) *corev1.Container {
	c := &comparison{Workload: w, operator: operator, stage: inRecord, assumed: map[string]assumption{}}
	want := &corev1.PodSpec{Containers: []corev1.Container{{Name: container.Name}}}
	got := &corev1.PodSpec{Containers: []corev1.Container{*container.DeepCopy()}}
	c.containers(want, got)

	own := &got.Containers[0]
	own.Image, own.Ports = container.Image, slices.Clone(container.Ports)
	if slices.Equal(want.Containers[0].Args, own.Args) {
		own.Args = nil
	} else {
		own.Args = slices.Clone(container.Args)
	}
	return own
}

// ExplainerType returns the type of explainer that MLServer knows by this name, or "".
func ExplainerType(tag string) string { return keyOf(explainerTags, tag) }

// Implementation returns the prepackaged server that has this MLServer runtime, or "".
func Implementation(runtime string) string { return keyOf(runtimes, runtime) }

// NodeType returns the type of node that a pod's label stands for, or "".
func NodeType(label string) string { return keyOf(sdep.TypeLabels, label) }

func keyOf(table map[string]string, value string) string {
	for key, v := range table {
		if v == value {
			return key
		}
	}
	return ""
}
