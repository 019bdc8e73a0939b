package status

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// portNumbering gathers the ports' numbers, which only the Deployments of several predictors together can show to be old.
func (ev *evaluation) portNumbering() drift.Numbering {
	if len(ev.current.Spec.Predictors) < 2 {
		return nil
	}
	numbering := drift.Numbering{}
	for _, r := range ev.rollouts {
		if r.workload != nil && r.exists() {
			numbering.Add(r.workload, r.deployment)
		}
	}
	return numbering
}

// reconcile checks that a Deployment, and what the operator makes beside it, are up to date.
func (ev *evaluation) reconcile(r *rollout) {
	if r.workload == nil || !r.exists() {
		return
	}
	var previous *sdep.Workload
	if ev.previous != nil {
		previous = sdep.Find(ev.previous.workloads, r.view.Name)
	}
	if r.memo.answer == nil || r.memo.operator != ev.operator {
		answer := drift.Template(drift.Input{Want: r.workload, Previous: previous, Deployment: r.deployment,
			Operator: ev.operator, Rewritten: r.rewritten, Untouched: !r.rewritten})
		r.memo.answer, r.memo.operator = &answer, ev.operator
	}
	r.answer = *r.memo.answer
	object := "Deployment " + r.view.Name
	r.templateDrift = ev.options.drift(object, slices.Concat(r.answer.Differences, ev.numbering.OutOfOrder(r.workload)))
	r.drift = slices.Concat(r.templateDrift, ev.options.drift(object, drift.Counts(r.workload, r.deployment)))
	r.view.CarriesSpec = len(r.templateDrift) == 0
	for _, path := range r.answer.Doubtful {
		ev.doubt(object, path)
	}
	if r.view.CarriesSpec {
		for _, path := range r.answer.Unproven {
			r.view.CarriesSpec = !ev.unproven(object, path) && r.view.CarriesSpec
		}
		for _, note := range r.answer.Notes {
			ev.note(object + ": " + note)
		}
	}
	for _, companion := range drift.Companions {
		r.drift = append(r.drift, ev.checkCompanion(r, companion, previous)...)
	}
	ev.report.Drift = append(ev.report.Drift, r.drift...)
}

// unproven records a change that content cannot settle, and reports whether the wait goes on for it.
func (ev *evaluation) unproven(object, path string) bool {
	switch {
	case ev.options.ignores(path):
		return false
	case ev.acceptsUnproven:
		ev.note(fmt.Sprintf("%s: the operator has left %s unchanged, so the present value is taken to match this spec", object, path))
		return false
	}
	ev.report.Unproven = append(ev.report.Unproven, Drift{Object: object, Path: path})
	return true
}

func (ev *evaluation) checkCompanion(r *rollout, companion drift.Companion, previous *sdep.Workload) []Drift {
	component, name := r.workload.Component, companion.Kind+" "+r.view.Name
	wanted := companion.Wanted(component)
	if slices.Contains(ev.snapshot.Unreadable, companion.Kind) {
		if wanted != nil || previous != nil && companion.Wanted(previous.Component) != nil {
			ev.skip(companion.Field, companion.Kind)
		}
		return nil
	}
	object := ev.companion(companion.Kind, r.view.Name)
	writes, _ := ev.operatorWrites(drift.KEDACondition)
	if object == nil && wanted != nil && companion.Kind == drift.ScaledObject && !writes {
		// With KEDA off, as Helm leaves it, the operator makes no scaler. Whether it is off shows only once it has run.
		if previous != nil && previous.Component.KEDA == nil && !r.rewritten {
			ev.unproven(name, companion.Field)
		}
		if r.workload.Predictor.HasNoExecutor() {
			ev.doubt(name, companion.Field)
		}
		ev.note(name + " is not checked: the operator shows no sign of KEDA_ENABLED")
		return nil
	}
	return ev.options.drift(name, companion.Compare(component, object))
}

// valueIgnored warns of the values in the spec that the operator discards.
func (ev *evaluation) valueIgnored(r *rollout) string {
	if !r.view.CarriesSpec {
		return ""
	}
	paths := slices.Concat(r.answer.Ignored, drift.IgnoredScaling(r.workload.Component))
	writes, says := ev.operatorWrites(drift.KEDACondition)
	settled := ev.current.Status.State == sdep.StateAvailable &&
		(ev.evidence.statusIsCurrent || !ev.Changed() && ev.evidence.unseen.IsZero())
	if r.workload.Component.KEDA != nil && says && !writes && settled && ev.companion(drift.ScaledObject, r.view.Name) == nil {
		paths = append(paths, "kedaSpec")
	}
	paths = slices.DeleteFunc(paths, ev.options.ignores)
	if len(paths) == 0 {
		return ""
	}
	return drift.DescribeDiscarded(r.view.Name, paths)
}

func (ev *evaluation) skip(what, kind string) {
	text := fmt.Sprintf("%s: %ss cannot be read", what, kind)
	if !slices.Contains(ev.report.Skipped, text) {
		ev.report.Skipped = append(ev.report.Skipped, text)
	}
}

func (ev *evaluation) operatorWrites(condition string) (writes, says bool) {
	return drift.OperatorWrites(ev.current.Status, condition)
}

func (ev *evaluation) owned(kind string) []*unstructured.Unstructured {
	var all []*unstructured.Unstructured
	for _, object := range ev.snapshot.Others {
		if object.GetKind() == kind && controller(object) == ev.current.UID && object.GetDeletionTimestamp() == nil {
			all = append(all, object)
		}
	}
	return all
}

func (ev *evaluation) companion(kind, name string) *unstructured.Unstructured {
	for _, object := range ev.owned(kind) {
		if object.GetName() == name {
			return object
		}
	}
	return nil
}
