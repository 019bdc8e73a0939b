package status

import (
	"cmp"
	"regexp"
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
	differences = slices.DeleteFunc(differences, func(d fieldpath.Difference) bool {
		return d.Extra() && !isUnwanted(d.Path, manifest, stored) || d.Path == "spec.replicas" && isAutoscaled(stored)
	})
	return o.drift(stored.GetKind()+" "+stored.GetName(), differences), err
}

// plainField matches a field of a pod or a container that is in no list or map, and so is named in managedFields.
var plainField = regexp.MustCompile(`^spec\.template\.spec\.(?:\w*[cC]ontainers\[[^]]*\]\.)?(?:\w+\.)*(\w+)$`)

// isUnwanted reports whether applying the manifest would take away a value that the stored object has at this path.
func isUnwanted(path string, manifest, stored *unstructured.Unstructured) bool {
	// Decoding has turned the manifest's false or 0 into nothing.
	if value, _, _ := unstructured.NestedFieldNoCopy(manifest.Object, strings.Split(path, ".")...); value != nil && value != "" {
		return true
	}
	// Outside the template, most of what is extra is a default. These have none but 0, and go if the applier wrote them.
	for _, field := range []string{"updateStrategy.rollingUpdate.partition", "minReadySeconds", "ordinals.start"} {
		steps := strings.Split("spec."+field, ".")
		value, _, _ := unstructured.NestedInt64(stored.Object, steps...)
		if value != 0 && strings.HasPrefix("spec."+field+".", path+".") && slices.ContainsFunc(stored.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
			return drift.Owns(e, "selector") && drift.Owns(e, steps[len(steps)-1])
		}) {
			return true
		}
	}
	// The default of a pull policy depends on the image that the object was created with.
	if !strings.HasPrefix(path, "spec.template.spec.") || strings.HasSuffix(path, "ullPolicy") {
		return false
	}
	// What no manager has written comes from a webhook, or is a default that is newer than this program.
	field := plainField.FindStringSubmatch(path)
	return field == nil || len(stored.GetManagedFields()) == 0 ||
		slices.ContainsFunc(stored.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return drift.Owns(e, field[1]) })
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
