package kube

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// The workloads that can be waited for beside SeldonDeployments.
const (
	Deployment  = "Deployment"
	StatefulSet = "StatefulSet"
	DaemonSet   = "DaemonSet"
	Job         = "Job"
)

var waitable = map[string]schema.GroupVersionResource{
	sdep.Kind:   sdep.Resource,
	Deployment:  appsv1.SchemeGroupVersion.WithResource("deployments"),
	StatefulSet: appsv1.SchemeGroupVersion.WithResource("statefulsets"),
	DaemonSet:   appsv1.SchemeGroupVersion.WithResource("daemonsets"),
	Job:         batchv1.SchemeGroupVersion.WithResource("jobs"),
}

// Resource returns that of a kind that can be waited for, or of one in the core API with a regular plural.
func Resource(kind string) schema.GroupVersionResource {
	return cmp.Or(waitable[kind], corev1.SchemeGroupVersion.WithResource(strings.ToLower(kind)+"s"))
}

// IsWorkload reports whether an object is a Deployment, StatefulSet, DaemonSet or Job, and not another API's kind of that name.
func IsWorkload(object runtime.Object) bool {
	kind := object.GetObjectKind().GroupVersionKind()
	known, ok := waitable[kind.Kind]
	return ok && known.Group == kind.Group && kind.Kind != sdep.Kind
}
