package sdep

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
)

// minSecretLength keeps values such as "true" from being hunted for in other text.
const minSecretLength = 8

// Secrets are values of environment variables, to be kept out of free text.
type Secrets []string

// Secrets returns the values that the spec gives to variables, but for those that also name something in it.
func (s *SeldonDeployment) Secrets() Secrets {
	var values Secrets
	names := s.Namespace
	add := func(env []corev1.EnvVar) {
		for _, v := range env {
			values = append(values, strings.Split(v.Value, "\n")...) // a log may have some lines of a key only
		}
	}
	for key, value := range s.Spec.Annotations {
		if strings.HasPrefix(key, ExecutorEnvPrefix) {
			values = append(values, value)
		}
	}
	for _, w := range s.Workloads() {
		add(w.Predictor.Executor.Env)
		for n := range w.Predictor.Graph.All() {
			for _, parameter := range n.Parameters {
				values = append(values, parameter.Value)
			}
		}
		names += " " + w.Name + " /mnt/models"
		for _, c := range slices.Concat(w.Component.Spec.InitContainers, w.Component.Spec.Containers) {
			add(c.Env)
			names += " " + c.Name + " " + c.Image
		}
		for _, d := range w.Downloads() {
			names += " " + d.URI
		}
	}
	values = slices.DeleteFunc(values, func(v string) bool { return len(v) < minSecretLength || strings.Contains(names, v) })
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	return slices.Compact(values)
}

// Hide takes the secrets out of text.
func (s Secrets) Hide(text string) string {
	for _, value := range s {
		text = strings.ReplaceAll(text, value, fieldpath.Hidden)
	}
	return text
}

// HideAll does so in a copy of lines.
func (s Secrets) HideAll(lines []string) []string {
	lines = slices.Clone(lines)
	for i := range lines {
		lines[i] = s.Hide(lines[i])
	}
	return lines
}
