package release

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

const crdKind = "CustomResourceDefinition"

// stages are written in this order, and all other kinds after them, so that no pod starts before what it reads is there.
var stages = [][]string{
	{"Namespace", crdKind},
	{
		"ConfigMap", "Secret", "ExternalSecret", "SealedSecret", "SecretProviderClass",
		"ServiceAccount", "Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding",
		"StorageClass", "PersistentVolume", "PersistentVolumeClaim",
		"PriorityClass", "RuntimeClass", "LimitRange", "ResourceQuota", "NetworkPolicy", "Service",
	},
}

func stageOf(object manifest.Object) int {
	for i, kinds := range stages {
		if slices.Contains(kinds, object.GetKind()) {
			return i
		}
	}
	return len(stages)
}

// definedIn returns the resources that the CRDs among the objects define.
func definedIn(objects []manifest.Object) map[schema.GroupVersion][]metav1.APIResource {
	all := map[schema.GroupVersion][]metav1.APIResource{}
	for _, object := range objects {
		var spec struct {
			Group string `json:"group"`
			Scope string `json:"scope"`
			Names struct {
				Kind   string `json:"kind"`
				Plural string `json:"plural"`
			} `json:"names"`
			Versions []struct {
				Name string `json:"name"`
			} `json:"versions"`
		}
		if object.GetKind() != crdKind || sdep.Convert(object.Object["spec"], &spec) != nil {
			continue // the server refuses one that cannot be read
		}
		for _, version := range spec.Versions {
			gv := schema.GroupVersion{Group: spec.Group, Version: version.Name}
			all[gv] = append(all[gv], metav1.APIResource{Name: spec.Names.Plural, Kind: spec.Names.Kind, Namespaced: spec.Scope == "Namespaced"})
		}
	}
	return all
}
