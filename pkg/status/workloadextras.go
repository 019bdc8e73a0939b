package status

import (
	"fmt"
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

// extras judges what a stored workload has and its manifest lacks. That may be a
// default, or someone else's, or something that the manifest has removed.
type extras struct {
	manifest, stored *unstructured.Unstructured
	writers          fieldpath.Writers
}

func newExtras(manifest, stored *unstructured.Unstructured) extras {
	return extras{manifest: manifest, stored: stored, writers: fieldpath.WritersOf(stored)}
}

// isUnwanted reports whether applying the manifest would take away the value at this path.
func (x extras) isUnwanted(path string) bool {
	// Decoding has turned the manifest's false or 0 into nothing.
	if value := fieldpath.Value(x.manifest.Object, path); value != nil && value != "" && !isCollection(value) {
		return true
	}
	switch {
	case fieldpath.Within(path, "spec.template.metadata"):
		return !strings.HasSuffix(path, "["+drift.RestartedAnnotation+"]") && x.writers.Applied(path)
	case strings.HasSuffix(path, ".imagePullPolicy"):
		return x.isRemovedPullPolicy(path)
	case strings.HasSuffix(path, ".pullPolicy"):
		return x.writers.Declared(path)
	case fieldpath.Within(path, "spec.template.spec"):
		return !x.isFromAdmission(path)
	}
	return x.isRemovedSetting(path)
}

func isCollection(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

func (x extras) isRemovedPullPolicy(path string) bool {
	image, _ := fieldpath.Value(x.manifest.Object, strings.TrimSuffix(path, "PullPolicy")).(string)
	policy, _ := fieldpath.Value(x.stored.Object, path).(string)
	if corev1.PullPolicy(policy) == kube.DefaultPullPolicy(image) {
		return false
	}
	// The default follows the image that the object was created with, and stays when the image changes.
	isNoDefault := corev1.PullPolicy(policy) == corev1.PullNever || x.stored.GetGeneration() == 1
	return x.writers.Declared(path) || isNoDefault && x.writers.Applied(path)
}

// plainField matches a field of a pod or a container that is in no list or map, and so is named in managedFields.
var plainField = regexp.MustCompile(`^spec\.template\.spec\.(?:\w*[cC]ontainers\[[^]]*\]\.)?(?:\w+\.)*(\w+)$`)

// isFromAdmission is true of what no manager has written: it comes from a webhook, or is a default that is newer than this program.
func (x extras) isFromAdmission(path string) bool {
	writes := func(field string) bool {
		return slices.ContainsFunc(x.stored.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return drift.Owns(e, field) })
	}
	if !writes("containers") || x.writers.Declared(path) {
		return false
	}
	if field := plainField.FindStringSubmatch(path); field != nil {
		return !writes(field[1])
	}
	return !x.writers.MayOwn(path)
}

// settingDefaults has the API server's defaults for fields outside the pod template. It is empty for a field that has none.
var settingDefaults = map[string]map[string]string{
	kube.Deployment: {
		"replicas": "1", "revisionHistoryLimit": "10", "progressDeadlineSeconds": "600", "minReadySeconds": "0",
		"strategy.type": "RollingUpdate", "strategy.rollingUpdate.maxSurge": "25%", "strategy.rollingUpdate.maxUnavailable": "25%",
	},
	kube.StatefulSet: {
		"replicas": "1", "revisionHistoryLimit": "10", "minReadySeconds": "0", "ordinals.start": "0", "podManagementPolicy": "OrderedReady",
		"updateStrategy.type": "RollingUpdate", "updateStrategy.rollingUpdate.partition": "0",
		"updateStrategy.rollingUpdate.maxUnavailable":      "1",
		"persistentVolumeClaimRetentionPolicy.whenDeleted": "Retain", "persistentVolumeClaimRetentionPolicy.whenScaled": "Retain",
	},
	kube.DaemonSet: {
		"revisionHistoryLimit": "10", "minReadySeconds": "0",
		"updateStrategy.type": "RollingUpdate", "updateStrategy.rollingUpdate.maxSurge": "0",
		"updateStrategy.rollingUpdate.maxUnavailable": "1",
	},
	kube.Job: {
		"parallelism": "1", "completions": "1", "completionMode": "NonIndexed", "suspend": "false", "manualSelector": "false",
		"activeDeadlineSeconds": "", "ttlSecondsAfterFinished": "",
	},
}

func (x extras) isRemovedSetting(path string) bool {
	known := false
	for field, byDefault := range settingDefaults[x.stored.GetKind()] {
		field = "spec." + field
		if !fieldpath.Within(field, path) {
			continue
		}
		known = true
		if value := fieldpath.Value(x.stored.Object, field); value != nil && fmt.Sprint(value) != byDefault && x.writers.Applied(field) {
			return true
		}
	}
	return !known && x.writers.Declared(path)
}
