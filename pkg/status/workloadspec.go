package status

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
)

// diffWorkloads compares the specs of two objects of one kind, with the API server's defaults in both pod templates.
func diffWorkloads(kind string, want, got *unstructured.Unstructured) ([]fieldpath.Difference, error) {
	var specs []any
	for _, object := range []*unstructured.Unstructured{want, got} {
		w, err := decodeWorkload(kind, object)
		if err != nil {
			return nil, err
		}
		pod := &w.template().Spec
		kube.DefaultPod(pod)
		pod.ServiceAccountName, pod.DeprecatedServiceAccount = cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount), ""
		pod.TerminationGracePeriodSeconds = cmp.Or(pod.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
		for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
			for i := range containers { // so that its fields are compared one by one
				containers[i].SecurityContext = cmp.Or(containers[i].SecurityContext, &corev1.SecurityContext{})
			}
		}
		specs = append(specs, w.spec())
	}
	return fieldpath.Diff("spec", specs[0], specs[1]), nil
}

// compareWorkload returns where a stored workload shows that a manifest has not been applied.
func (o Options) compareWorkload(manifest, stored *unstructured.Unstructured) ([]Drift, error) {
	differences, err := diffWorkloads(stored.GetKind(), manifest, stored)
	extras := newExtras(manifest, stored)
	differences = slices.DeleteFunc(differences, func(d fieldpath.Difference) bool {
		return d.Extra() && !extras.isUnwanted(d.Path) || d.Path == "spec.replicas" && isAutoscaled(stored)
	})
	return o.drift(stored.GetKind()+" "+stored.GetName(), differences), err
}

// isAutoscaled reports whether the replica count was last written by a controller. A person would have used kubectl scale.
func isAutoscaled(stored *unstructured.Unstructured) bool {
	return slices.ContainsFunc(stored.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource == "scale" && !strings.HasPrefix(e.Manager, "kubectl") && drift.Owns(e, "replicas")
	})
}

func (o Options) workloadChanges(old, next *unstructured.Unstructured) ([]Change, error) {
	differences, err := diffWorkloads(next.GetKind(), next, old)
	return o.asChanges(differences), err
}

// changesByApply is empty for a first apply. A spec that cannot be read is reported by Evaluate.
func (o Options) changesByApply(origin Origin) []Change {
	before := origin.Before.Workload
	if before == nil || before.GetUID() != origin.Applied.GetUID() {
		return nil
	}
	changes, _ := o.workloadChanges(before, origin.Applied)
	return changes
}
