package status

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

type routeKind struct {
	kind, condition string
	// settings start the annotations that reach this kind.
	settings []string
}

var routeKinds = []routeKind{
	{drift.VirtualService, drift.IstioCondition, []string{"seldon.io/istio-"}},
	{drift.Mapping, "AmbassadorMappingsReady", []string{"seldon.io/ambassador-", "seldon.io/rest-timeout"}},
	{drift.Service, "", []string{"seldon.io/ambassador-", "seldon.io/rest-timeout", "seldon.io/grpc-timeout"}},
}

func (ev *evaluation) routeObjects(kind string) []*unstructured.Unstructured {
	return slices.DeleteFunc(ev.owned(kind), func(o *unstructured.Unstructured) bool {
		return kind == drift.Service && o.GetAnnotations()[drift.AmbassadorAnnotation] == ""
	})
}

func (ev *evaluation) hasRoutes() bool {
	return slices.ContainsFunc(routeKinds, func(route routeKind) bool { return len(ev.routeObjects(route.kind)) > 0 })
}

// checkRoutes returns how the routes differ from the spec, and their weights if those do.
func (ev *evaluation) checkRoutes() (differences []Drift, weights []Route) {
	for _, route := range routeKinds {
		if slices.Contains(ev.snapshot.Unreadable, route.kind) {
			ev.skip(drift.TrafficPath, route.kind)
			continue
		}
		objects := ev.routeObjects(route.kind)
		// An operator whose setting has been turned off leaves its old routes as they are.
		writes, says := ev.operatorWrites(route.condition)
		if !writes && (says || len(objects) == 0) {
			continue
		}
		name := "the " + route.kind + "s"
		found := ev.options.drift(name, drift.Routes(ev.current.SeldonDeployment, route.kind, objects, ev.operator))
		differences = append(differences, found...)
		if len(found) > 0 && weights == nil {
			weights = ev.compareWeights(drift.Weights(ev.current.SeldonDeployment, route.kind, objects))
		}
		if key := ev.changedSetting(route.settings); key != "" && slices.ContainsFunc(objects, ev.untouched) {
			path := "metadata.annotations[" + key + "]"
			ev.unproven(name, path)
			ev.doubt(name, path)
		}
	}
	if ev.routesNeverWritten() && !ev.options.ignores(drift.TrafficPath) {
		differences = append(differences, Drift{Object: "the routes", Path: drift.TrafficPath, Want: "a route to its predictors"})
	}
	return differences, weights
}

// compareWeights returns nothing if the weights are the spec's.
func (ev *evaluation) compareWeights(routed map[string]int32) []Route {
	if len(routed) == 0 {
		return nil
	}
	var all []Route
	for i := range ev.current.Spec.Predictors {
		p := &ev.current.Spec.Predictors[i]
		if service := ev.current.ServiceName(p); !p.Shadow {
			all = append(all, Route{Predictor: p.Name, Service: service, Want: p.Traffic, Got: routed[service]})
			delete(routed, service)
		}
	}
	if len(all) == 1 {
		all[0].Want = 100
	}
	for _, service := range slices.Sorted(maps.Keys(routed)) {
		all = append(all, Route{Service: service, Got: routed[service]})
	}
	if !slices.ContainsFunc(all, func(r Route) bool { return r.Want != r.Got }) {
		return nil
	}
	return all
}

// routesNeverWritten reports whether a Deployment at zero has always kept the operator from its last step.
// Only that step writes routes, and the conditions that say whether this operator writes any.
func (ev *evaluation) routesNeverWritten() bool {
	zero, status := ev.atZero(), ev.current.Status
	if zero == nil || ev.isParked() || status.State == "" || ev.hasRoutes() {
		return false
	}
	installed := false
	for _, route := range routeKinds {
		if _, says := ev.operatorWrites(route.condition); says {
			return false
		}
		installed = installed || route.kind != drift.Service && !slices.Contains(ev.snapshot.NotInstalled, route.kind)
	}
	// Operators before 1.11 write no conditions, so only a zero in the very first spec shows it.
	zeroFromTheStart := ev.current.source.GetGeneration() == 1 && zero.workload.Replicas != nil
	return installed && (len(status.Conditions) > 0 || zeroFromTheStart)
}

// unreadableShift returns the kind that alone would show the last change, a shift of traffic, if it may not be read.
func (ev *evaluation) unreadableShift() string {
	i := slices.IndexFunc(routeKinds, func(route routeKind) bool {
		writes, says := ev.operatorWrites(route.condition)
		return slices.Contains(ev.snapshot.Unreadable, route.kind) && (writes || !says)
	})
	if i < 0 || ev.options.ignores(drift.TrafficPath) || ev.hasRoutes() || !ev.mayBeTrafficShift() {
		return ""
	}
	// The operator says Available only after it has written the routes.
	if ev.evidence.statusIsCurrent && ev.current.Status.State == sdep.StateAvailable {
		return ""
	}
	return routeKinds[i].kind
}

// mayBeTrafficShift reports whether the last write to the spec may have changed the split, and replaced no pods.
func (ev *evaluation) mayBeTrafficShift() bool {
	if slices.ContainsFunc(ev.rollouts, func(r *rollout) bool { return r.rewritten || !r.view.CarriesSpec }) {
		return false
	}
	if ev.previous != nil {
		return !maps.Equal(drift.Split(ev.previous.SeldonDeployment), drift.Split(ev.applied.SeldonDeployment))
	}
	written := ev.report.SpecWrite.Time
	return len(ev.current.Spec.Predictors) > 1 && ev.current.source.GetGeneration() > 1 && !written.IsZero() &&
		!slices.ContainsFunc(ev.rollouts, func(r *rollout) bool { return !drift.OperatorWrite(r.deployment).Time.Before(written) })
}

// explainStuckTraffic says, with the verdict and with each problem of a predictor that is down,
// that a shift away from it is not written.
func (r *Report) explainStuckTraffic() {
	for _, route := range r.Routes {
		isItsProblem := func(p Problem) bool { return p.Predictor == route.Predictor }
		isDown := slices.ContainsFunc(r.Deployments, func(d Deployment) bool {
			return d.Predictor == route.Predictor && !d.Missing && d.Counts.Ready+d.Counts.Old == 0
		})
		if route.Predictor == "" || route.Got <= route.Want || !isDown && !slices.ContainsFunc(r.Problems, isItsProblem) {
			continue
		}
		text := fmt.Sprintf("%d%% of the traffic still goes to predictor %s, "+
			"since the operator writes no routes while it is not ready; removing it from the spec ends that",
			route.Got, route.Predictor)
		r.Message += "; " + text
		for i, p := range r.Problems {
			if isItsProblem(p) {
				r.Problems[i].Details = append(slices.Clip(p.Details), text)
			}
		}
	}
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
