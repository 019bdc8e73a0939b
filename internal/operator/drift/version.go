package drift

import (
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// Version is the operator's release, as far as its Deployments show it. The zero
// Version is unknown, and counts as the newest, whose rules are the strictest.
type Version struct {
	minor, patch uint
	// repository and tag are the executor's, as in docker.io/seldonio/ and 1.17.1. They are empty for a guess.
	repository, tag string
}

// OperatorVersion reads the release from the executor's image tag, which follows it by default,
// or else from the variables that early releases set.
func OperatorVersion(deployments []*appsv1.Deployment) Version {
	var guess Version
	for _, d := range deployments {
		if executor := sdep.Container(d.Spec.Template.Spec.Containers, sdep.ExecutorContainer); executor != nil {
			tag := executor.Image[strings.LastIndexByte(executor.Image, ':')+1:]
			if v, err := version.ParseGeneric(tag); err == nil && v.Major() == 1 {
				repository, _ := path.Split(executor.Image)
				return Version{minor: v.Minor(), patch: v.Patch(), repository: repository, tag: tag}
			}
		}
		if _, ok := d.Spec.Template.Labels[sdep.ServiceLabel]; ok {
			guess = Version{minor: max(guess.minor, earlyRelease(d))}
		}
	}
	return guess
}

// earlyRelease places an operator before 1.15 by the variables that it gives a node.
func earlyRelease(d *appsv1.Deployment) uint {
	sets := func(name string) bool {
		return slices.ContainsFunc(d.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return has(c.Env, name) })
	}
	switch {
	case sets("MLSERVER_METRICS_PORT"):
		return 14
	case sets("SELDON_EXECUTOR_ENABLED"):
		return 13
	default:
		return 2
	}
}

// Before reports whether the operator is known to be older than 1.minor.patch.
func (v Version) Before(minor, patch uint) bool {
	return v != Version{} && (v.minor < minor || v.minor == minor && v.patch < patch)
}
