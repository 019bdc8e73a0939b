package status

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/drift"
	"example.com/kubectl-seldon/internal/sdep"
)

// readNumbering gathers the ports' numbers, which only the Deployments of several predictors together can show to be old.
func (ev *evaluation) readNumbering() {
	if len(ev.current.Spec.Predictors) < 2 {
		return
	}
	ev.numbering = drift.Numbering{}
	for _, r := range ev.rollouts {
		if r.workload != nil && r.exists() {
			ev.numbering.Add(r.workload, r.deployment)
		}
	}
}

// reconcile checks that a Deployment, and what the operator makes beside it, carry the spec.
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
	if r.view.CarriesSpec = len(r.templateDrift) == 0; r.view.CarriesSpec {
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

// unproven records a change that content cannot settle, and reports whether it holds the rollout.
func (ev *evaluation) unproven(object, path string) bool {
	switch {
	case ev.options.ignores(path):
		return false
	case ev.acceptsUnproven:
		ev.note(fmt.Sprintf("%s: the operator has run and left %s as it was, so that is taken to be what this spec gives", object, path))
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
	if writes, _ := ev.operatorWrites("KedaReady"); object == nil && wanted != nil && companion.Kind == drift.ScaledObject && !writes {
		// With KEDA off, as Helm leaves it, the operator makes no scaler. Whether it is off shows only once it has run.
		if previous != nil && previous.Component.KEDA == nil && !r.rewritten {
			ev.unproven(name, companion.Field)
		}
		ev.note(name + " is not checked: the operator shows no sign of KEDA_ENABLED")
		return nil
	}
	return ev.options.drift(name, companion.Compare(component, object))
}

func (ev *evaluation) skip(what, kind string) {
	text := fmt.Sprintf("%s: %ss cannot be read", what, kind)
	if !slices.Contains(ev.report.Skipped, text) {
		ev.report.Skipped = append(ev.report.Skipped, text)
	}
}

// operatorWrites reports whether one of the operator's conditions says that it writes objects of some kind, and whether it says at all.
func (ev *evaluation) operatorWrites(condition string) (writes, says bool) {
	for _, c := range ev.current.Status.Conditions {
		if c.Type == condition && c.Reason != "" {
			return !strings.HasPrefix(c.Reason, "No "), true
		}
	}
	return false, false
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

var routeKinds = []struct {
	kind, condition string
	// settings start the annotations that reach this kind.
	settings []string
}{
	{drift.VirtualService, "istioVirtualServicesReady", []string{"seldon.io/istio-"}},
	{drift.Mapping, "AmbassadorMappingsReady", []string{"seldon.io/ambassador-", "seldon.io/rest-timeout"}},
	{drift.Service, "", []string{"seldon.io/ambassador-", "seldon.io/rest-timeout", "seldon.io/grpc-timeout"}},
}

func (ev *evaluation) checkRoutes() {
	for _, route := range routeKinds {
		if slices.Contains(ev.snapshot.Unreadable, route.kind) {
			ev.skip(drift.TrafficPath, route.kind)
			continue
		}
		objects := slices.DeleteFunc(ev.owned(route.kind), func(o *unstructured.Unstructured) bool {
			return route.kind == drift.Service && o.GetAnnotations()[drift.AmbassadorAnnotation] == ""
		})
		// An operator whose setting has been turned off leaves its old routes as they are.
		if writes, says := ev.operatorWrites(route.condition); !writes && (says || len(objects) == 0) {
			continue
		}
		name := "the " + route.kind + "s"
		ev.routeDrift = append(ev.routeDrift, ev.options.drift(name, drift.Routes(ev.current.SeldonDeployment, route.kind, objects, ev.operator))...)
		if key := ev.changedSetting(route.settings); key != "" && slices.ContainsFunc(objects, ev.untouched) {
			ev.unproven(name, "metadata.annotations["+key+"]")
		}
	}
	ev.report.Drift = append(ev.report.Drift, ev.routeDrift...)
}

// changedSetting returns an annotation of the metadata that the apply changed. Unlike
// one of the spec it rolls no pod, so only the rewriting of the routes shows it.
func (ev *evaluation) changedSetting(prefixes []string) string {
	if ev.previous == nil || !maps.Equal(ev.previous.Spec.Annotations, ev.applied.Spec.Annotations) {
		return ""
	}
	for _, change := range ev.changes {
		key, ok := strings.CutPrefix(change.Path, "metadata.annotations[")
		if ok && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			return strings.TrimSuffix(key, "]")
		}
	}
	return ""
}

func (ev *evaluation) untouched(object *unstructured.Unstructured) bool {
	return slices.ContainsFunc(ev.origin.Before.Others, func(old *unstructured.Unstructured) bool {
		return old.GetUID() == object.GetUID() && reflect.DeepEqual(old.Object["spec"], object.Object["spec"]) &&
			maps.Equal(old.GetAnnotations(), object.GetAnnotations())
	})
}
