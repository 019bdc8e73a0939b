// Package drift proves from content whether the operator's objects are up to date with a spec,
// since the operator's status does not say which spec it describes.
//
// Every check runs in both directions: what the spec asks for must be there, unless the operator
// overwrites it, and what is there must be in the spec, or be something that the operator adds.
package drift

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// An Input is a Deployment, and the spec to compare its pod template with.
type Input struct {
	Want       *sdep.Workload
	Deployment *appsv1.Deployment
	Operator   Version
	// Previous is the same workload in the spec before the apply, if that is known.
	Previous *sdep.Workload
	// Rewritten and Untouched say whether the template has changed since the apply. Neither is set if that is not known.
	Rewritten, Untouched bool
}

// An Answer says how far the two agree.
type Answer struct {
	Differences []fieldpath.Difference
	// Unproven has the paths that the apply changed, and whose present values fit both specs.
	Unproven []string
	// Doubtful has the paths whose values may as well be left over from an earlier spec as come from the operator's settings.
	Doubtful []string
	// FitsPrevious is set if the template fits the spec before the apply.
	FitsPrevious bool
	// DroppedEnv is set if all the differences come from the operator's dropping of a container's variables.
	DroppedEnv bool
	// Ignored has the paths of values in the spec that the operator discards.
	Ignored []string
	Notes   []string
}

// Template compares the pod template with the spec.
func Template(in Input) Answer {
	now := compareAllowingWebhooks(in.Want, in.Deployment, in.Operator)
	ignored := now.ignoredValues()
	var before *comparison
	if in.Previous != nil {
		before = compareAllowingWebhooks(in.Previous, in.Deployment, in.Operator)
	}
	if _, hasRecord := in.Deployment.Annotations[LastAppliedAnnotation]; !hasRecord && !editedByHand(in.Deployment) {
		now.excuseAdmission(&in.Deployment.Spec.Template.Spec, in.Rewritten, before)
	}
	a := Answer{Differences: now.differences, Ignored: ignored, Notes: now.notes}
	a.DroppedEnv = len(now.differences) > 0 && !slices.ContainsFunc(now.differences, func(d fieldpath.Difference) bool {
		// MLServer's own defaults take the place of the variables that were dropped.
		dropped := d.Got == "" || isAdditionPath(d.Path)
		return !dropped || !slices.ContainsFunc(now.droppedEnv, func(env string) bool { return fieldpath.Within(d.Path, env) })
	})
	for _, path := range slices.Sorted(maps.Keys(now.assumed)) {
		if now.assumed[path].doubtful {
			a.Doubtful = append(a.Doubtful, path)
		}
	}
	if before == nil {
		return a
	}
	a.FitsPrevious = len(before.differences) == 0
	for _, path := range slices.Sorted(maps.Keys(now.assumed)) {
		is := now.assumed[path]
		was, wasAssumed := before.assumed[path]
		// The previous spec asked for this very value; or for another, and never got as far as
		// replacing what may be a still earlier one's; or the value follows from something that changed.
		wasAskedFor := !wasAssumed && !before.differsAround(path) && (a.FitsPrevious || in.Untouched)
		mayBeOlder := !wasAssumed && is.anyValue && in.Untouched
		mayChange := wasAssumed && was.basis != is.basis && a.FitsPrevious && !in.Rewritten
		if wasAskedFor || mayBeOlder || mayChange {
			a.Unproven = append(a.Unproven, path)
		}
		if mayChange && !is.doubtful {
			a.Doubtful = append(a.Doubtful, path)
		}
	}
	return a
}

// compareAllowingWebhooks compares the live template and, if that differs, the one that the
// operator asked for: what lies between those two is the work of admission webhooks.
func compareAllowingWebhooks(w *sdep.Workload, d *appsv1.Deployment, operator Version) *comparison {
	live := compareTemplate(w, &d.Spec.Template, operator)
	if len(live.differences) == 0 || editedByHand(d) {
		return live
	}
	asked := lastApplied(d)
	if asked == nil {
		return live
	}
	recorded := compareTemplate(w, &asked.Spec.Template, operator)
	if len(recorded.differences) == 0 {
		recorded.noteAdmission(live.differences)
	}
	return recorded
}

// excuseAdmission stands in for the last-applied record where there is none. It accepts
// rewritten images and injected entries, given other proof that the operator saw this spec.
func (c *comparison) excuseAdmission(pod *corev1.PodSpec, rewritten bool, before *comparison) {
	var excused []fieldpath.Difference
	c.differences = slices.DeleteFunc(c.differences, func(d fieldpath.Difference) bool {
		isImage := strings.HasSuffix(d.Path, "].image")
		injected := d.Extra() && strings.HasSuffix(d.Path, "]") && d.Path != executorPath && !isAdditionPath(d.Path)
		// What neither spec asks for, in a template that was written for one of them, was added by a webhook.
		foreign := rewritten && injected && (before == nil || before.differsAround(d.Path))
		ok := foreign || c.recorded && strings.HasPrefix(d.Path, "spec.") && (isImage || injected) || isImage && announces(pod, d)
		if ok {
			excused = append(excused, d)
		}
		return ok
	})
	c.noteAdmission(excused)
}

// announces reports whether the operator's own variable names the wanted image.
func announces(pod *corev1.PodSpec, d fieldpath.Difference) bool {
	return slices.ContainsFunc(pod.Containers, func(container corev1.Container) bool {
		image, _ := lastValue(container.Env, sdep.ImageVariable)
		return image == d.Want && d.Path == fieldpath.Key("spec.containers", container.Name)+".image"
	})
}

func (c *comparison) noteAdmission(changed []fieldpath.Difference) {
	var paths []string
	for _, d := range changed {
		paths = append(paths, d.Path)
	}
	if len(paths) > 0 {
		c.notes = append(c.notes, "the operator wrote this spec, and an admission webhook then changed "+strings.Join(paths, ", "))
	}
}

func editedByHand(d *appsv1.Deployment) bool { return slices.ContainsFunc(d.ManagedFields, IsHandEdit) }

// SameTemplate reports whether two pod templates are equal but for the hash that a ReplicaSet adds.
func SameTemplate(a, b *corev1.PodTemplateSpec) bool {
	x, y := *a, *b
	x.Labels, y.Labels = maps.Clone(a.Labels), maps.Clone(b.Labels)
	delete(x.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	delete(y.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	// Mostly they are equal to the byte, which generated code finds far sooner than reflection.
	first, firstErr := x.Marshal()
	second, secondErr := y.Marshal()
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second) || equality.Semantic.DeepEqual(&x, &y)
}

// DeploymentAt returns the name, annotations and template that a Deployment had while this was its newest ReplicaSet.
func DeploymentAt(d *appsv1.Deployment, rs *appsv1.ReplicaSet) *appsv1.Deployment {
	then := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: d.Name, Annotations: rs.Annotations}}
	rs.Spec.Template.DeepCopyInto(&then.Spec.Template)
	delete(then.Spec.Template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return then
}

// Rewritten reports whether a Deployment's template has changed by more than a kubectl rollout restart.
func Rewritten(before, after *appsv1.Deployment) bool {
	x, y := before.Spec.Template, after.Spec.Template
	x.Annotations, y.Annotations = maps.Clone(x.Annotations), maps.Clone(y.Annotations)
	delete(x.Annotations, RestartedAnnotation)
	delete(y.Annotations, RestartedAnnotation)
	return !SameTemplate(&x, &y)
}
