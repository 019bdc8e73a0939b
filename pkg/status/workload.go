package status

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/fieldpath"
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

// diffWorkloads compares the specs of two objects of one kind.
func diffWorkloads(kind string, want, got *unstructured.Unstructured) ([]fieldpath.Difference, error) {
	var specs []any
	for _, object := range []*unstructured.Unstructured{want, got} {
		w, err := decodeWorkload(kind, object)
		if err != nil {
			return nil, err
		}
		defaultFieldRefs(&w.template().Spec)
		specs = append(specs, w.spec())
	}
	return fieldpath.Diff("spec", specs[0], specs[1]), nil
}

// defaultFieldRefs does what the API server does, since a variable is compared as a whole.
func defaultFieldRefs(pod *corev1.PodSpec) {
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, v := range c.Env {
			if v.ValueFrom != nil && v.ValueFrom.FieldRef != nil && v.ValueFrom.FieldRef.APIVersion == "" {
				v.ValueFrom.FieldRef.APIVersion = "v1"
			}
		}
	}
}

// neverADefault finds the parts of a pod template that the API server does not fill in. A manifest that lacks one has removed it.
var neverADefault = regexp.MustCompile(strings.ReplaceAll(`^spec\.template\.spec\.(`+
	`(initContainers|containers)(KEY(\.((env|envFrom|args|command|volumeMounts|ports)(KEY)?|\w+Probe|lifecycle|workingDir|resources(\.\w+(KEY)?)?))?)?|`+
	`(volumes|nodeSelector|tolerations|imagePullSecrets|topologySpreadConstraints)(KEY)?|affinity|serviceAccountName|priorityClassName)$`, "KEY", `\[[^]]*\]`))

// compareWorkload returns where a stored workload differs from a manifest, in more than what may be a default.
func (o Options) compareWorkload(manifest, stored *unstructured.Unstructured) ([]Drift, error) {
	differences, err := diffWorkloads(stored.GetKind(), manifest, stored)
	differences = slices.DeleteFunc(differences, func(d fieldpath.Difference) bool { return d.Extra() && !neverADefault.MatchString(d.Path) })
	return o.drift(stored.GetKind()+" "+stored.GetName(), differences), err
}

func (o Options) workloadChanges(old, next *unstructured.Unstructured) ([]Change, error) {
	differences, err := diffWorkloads(next.GetKind(), next, old)
	var all []Change
	for _, d := range differences {
		d = o.shown(d)
		all = append(all, Change{Path: d.Path, From: d.Got, To: d.Want})
	}
	return all, err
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
