package sdep

import (
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/fieldpath"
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

// IsReplicaCount reports whether a path from Changes is one that an autoscaler may write.
func IsReplicaCount(path string) bool { return strings.HasSuffix(path, ".replicas") }
