package sdep

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/words"
)

// Changes lists what the operator would find different in next. Got is the old value and Want the new.
func Changes(old, next *SeldonDeployment) []fieldpath.Difference {
	return slices.Concat(
		fieldpath.Diff("spec", next.Spec, old.Spec),
		fieldpath.Diff("metadata.annotations", next.settings(), old.settings()),
		fieldpath.Diff("metadata.labels", next.claim(), old.claim()),
	)
}

// claim returns the one label that the operator acts on.
func (s *SeldonDeployment) claim() map[string]string {
	if id := s.Labels[ControllerIDLabel]; id != "" {
		return map[string]string{ControllerIDLabel: id}
	}
	return nil
}

// settings returns the annotations of the metadata that the operator acts on. They change no generation.
func (s *SeldonDeployment) settings() map[string]string {
	settings := map[string]string{}
	for key, value := range s.Annotations {
		if _, overridden := s.Spec.Annotations[key]; strings.HasPrefix(key, "seldon.io/") && !overridden {
			settings[key] = value
		}
	}
	return settings
}

// HasSettings reports whether the metadata has anything that the operator acts on.
func (s *SeldonDeployment) HasSettings() bool { return len(s.settings())+len(s.claim()) > 0 }

// IsReplicaCount reports whether a path from Changes is one that an autoscaler may write.
func IsReplicaCount(path string) bool { return strings.HasSuffix(path, ".replicas") }

// Summary describes an entry that is added or removed whole, as when a prepackaged server gets its first setting.
// Values that could be secret are left out.
func (c Component) Summary() string {
	var containers []string
	for _, container := range c.Spec.Containers {
		var fields []string
		for _, d := range fieldpath.Diff("", container, corev1.Container{Name: container.Name}) {
			field := strings.TrimPrefix(d.Path, ".")
			if field == "image" || fieldpath.Within(field, "resources") {
				field += " " + d.Want
			}
			fields = append(fields, field)
		}
		containers = append(containers, strings.TrimSuffix("container "+container.Name+" with "+words.Some(fields, 4), " with "))
	}
	return cmp.Or(strings.Join(containers, "; "), fieldpath.Elided)
}
