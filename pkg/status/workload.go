package status

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// A plainWorkload is a Deployment, StatefulSet, DaemonSet or Job that is waited for by itself.
type plainWorkload interface {
	// spec returns a pointer to the typed spec.
	spec() any
	template() *corev1.PodTemplateSpec
	// sortPods sorts the pods by the template that they run, and returns notes for the Report.
	sortPods(*workloadPods) (notes []string)
}

var workloadKinds = map[string]func() plainWorkload{
	kube.Deployment:  func() plainWorkload { return &plainDeployment{} },
	kube.StatefulSet: func() plainWorkload { return &statefulSet{} },
	kube.DaemonSet:   func() plainWorkload { return &daemonSet{} },
	kube.Job:         func() plainWorkload { return &job{} },
}

type (
	plainDeployment struct{ appsv1.Deployment }
	statefulSet     struct{ appsv1.StatefulSet }
	daemonSet       struct{ appsv1.DaemonSet }
	job             struct{ batchv1.Job }
)

func (d *plainDeployment) spec() any { return &d.Spec }
func (s *statefulSet) spec() any     { return &s.Spec }
func (d *daemonSet) spec() any       { return &d.Spec }
func (j *job) spec() any             { return &j.Spec }

func (d *plainDeployment) template() *corev1.PodTemplateSpec { return &d.Spec.Template }
func (s *statefulSet) template() *corev1.PodTemplateSpec     { return &s.Spec.Template }
func (d *daemonSet) template() *corev1.PodTemplateSpec       { return &d.Spec.Template }
func (j *job) template() *corev1.PodTemplateSpec             { return &j.Spec.Template }

func isWorkload(object *unstructured.Unstructured) bool {
	return object != nil && workloadKinds[object.GetKind()] != nil
}

func decodeWorkload(kind string, object *unstructured.Unstructured) (plainWorkload, error) {
	create := workloadKinds[kind]
	if create == nil {
		return nil, fmt.Errorf("%q is not a kind that can be waited for", kind)
	}
	w := create()
	if err := sdep.Convert(object.Object, w); err != nil {
		return nil, fmt.Errorf("%s %s cannot be read: %w", kind, object.GetName(), err)
	}
	return w, nil
}
