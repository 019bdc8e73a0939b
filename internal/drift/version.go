package drift

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"example.com/kubectl-seldon/internal/sdep"
)

// Version is the operator's release, as far as its Deployments show it. The zero
// Version is unknown, and counts as the newest, whose rules are the strictest.
type Version struct{ minor, patch uint }

// OperatorVersion reads the release from the executor's image tag, which follows it by default.
func OperatorVersion(deployments []*appsv1.Deployment) Version {
	var guess Version
	for _, d := range deployments {
		if executor := sdep.Container(d.Spec.Template.Spec.Containers, sdep.ExecutorContainer); executor != nil {
			tag := executor.Image[strings.LastIndexByte(executor.Image, ':')+1:]
			if v, err := version.ParseGeneric(tag); err == nil && v.Major() == 1 {
				return Version{v.Minor(), v.Patch()}
			}
		}
		if _, ok := d.Spec.Template.Labels[ServiceLabel]; ok {
			guess = Version{minor: 14}
		}
	}
	return guess
}

// Before reports whether the operator is known to be older than 1.minor.patch.
func (v Version) Before(minor, patch uint) bool {
	return v != Version{} && (v.minor < minor || v.minor == minor && v.patch < patch)
}
