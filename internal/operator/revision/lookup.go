package revision

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

func containerPath(name string) string { return fieldpath.Key("spec.containers", name) }

func executorIn(template *corev1.PodTemplateSpec) *corev1.Container {
	return sdep.Container(template.Spec.Containers, sdep.ExecutorContainer)
}

// containerOf returns an empty container if the predictor has none of this name.
func containerOf(p *sdep.Predictor, name string) *corev1.Container {
	for i := range p.Components {
		if c := sdep.Container(p.Components[i].Spec.Containers, name); c != nil {
			return c
		}
	}
	return &corev1.Container{}
}

// lastIndex returns the place of the variable that the container sees, or -1.
func lastIndex(env []corev1.EnvVar, name string) int {
	for i, v := range slices.Backward(env) {
		if v.Name == name {
			return i
		}
	}
	return -1
}

func variable(c *corev1.Container, name string) string {
	if i := lastIndex(c.Env, name); i >= 0 {
		return c.Env[i].Value
	}
	return ""
}

// droppedEnv recognises a container whose own variables the operator dropped, and one of its own with them.
func droppedEnv(c *corev1.Container) bool {
	return lastIndex(c.Env, sdep.IDVariable) >= 0 && lastIndex(c.Env, sdep.PortVariable) < 0
}

// announcedPort also finds a port that only a variable shows.
func announcedPort(c *corev1.Container, name string) int32 {
	if number := sdep.PortNumber(c, name); number != 0 {
		return number
	}
	number, _ := strconv.ParseInt(variable(c, portVariables[name]), 10, 32) // 0 if there is none
	return int32(number)
}

func secretOf(c *corev1.Container) string {
	if len(c.EnvFrom) == 1 && c.EnvFrom[0].SecretRef != nil {
		return c.EnvFrom[0].SecretRef.Name
	}
	return ""
}

func asksForAnnotation(w *sdep.Workload, key string) bool {
	return w.Owner.Spec.Annotations[key] != "" || w.Predictor.Annotations[key] != "" || w.Component.Metadata.Annotations[key] != ""
}
