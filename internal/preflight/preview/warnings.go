package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// findWarnings names the specs that the operator is known to mishandle, each under the reason that a wait would give.
func (p *forecast) findWarnings() {
	for _, e := range p.Effects {
		switch {
		case e.Action != Recreate:
		case p.operator.Before(15, 0):
			p.warn(status.SelectorImmutable,
				"this spec changes the selector of Deployment %s, which operators before 1.15 cannot do; "+
					"--recreate deletes it, and takes the model down", e.Deployment)
		default:
			p.warn(status.Recreate, "this spec changes the selector of Deployment %s, so the operator deletes it first: "+
				"the model is down until the new pods are ready", e.Deployment)
		}
	}
	needsLastStep := slices.ContainsFunc(p.Effects, func(e Effect) bool { return e.Action == Reroute || e.Action == Remove })
	for _, w := range p.workloads {
		d := p.live(w)
		if w.Replicas == nil && !w.Autoscaled() && !p.operator.Before(16, 0) {
			p.warn(status.RewriteLoop,
				"no replicas are given for Deployment %s: "+
					"once it has been updated, operators from 1.16 rewrite it several times a second, for ever. Set replicas", w.Name)
		}
		leftAtZero := w.Replicas == nil && d != nil && replicas(d) == 0
		atZero := leftAtZero || w.Replicas != nil && *w.Replicas == 0
		switch hpa := w.Component.HPA; {
		case leftAtZero && w.Component.KEDA == nil && (hpa == nil || ptr.Deref(hpa.MinReplicas, 1) > 0):
			p.warn(status.StuckAtZero, "Deployment %s is at zero replicas, and neither the operator nor an HPA will raise it. Scale it up: %s",
				d.Name, p.options.Kubectl("scale deployment "+d.Name+" --replicas=1", d.Namespace))
		case atZero && needsLastStep:
			p.warn(status.OperatorBlocked,
				"Deployment %s is at zero replicas, which keeps the operator from writing these routes and from deleting old Deployments", w.Name)
		case atZero:
			p.warn(status.ScaledToZero,
				"Deployment %s is at zero replicas: while it is, the operator writes no routes and deletes no old Deployment", w.Name)
		}
		for i := range w.Component.Spec.Containers {
			container := &w.Component.Spec.Containers[i]
			if node := w.Predictor.Node(container.Name); node != nil && w.Role == sdep.RunsModels && !p.operator.Before(13, 0) {
				if variable := drift.DropsEnv(node, container); variable != "" {
					p.warn(status.SpecNotHonoured, "container %s sets %s, which makes operators from 1.13 drop all of its variables. Remove it",
						container.Name, variable)
				}
			}
		}
	}
}

// Warnings lists the reasons that a preview gives, beyond those that are warnings in a wait too.
func Warnings() []status.Reason {
	return []status.Reason{
		status.SelectorImmutable, status.OperatorBlocked, status.SpecNotHonoured, status.MissingReference,
		status.StuckAtZero, status.OutOfMemory, status.NoEndpoints,
	}
}

// maxMillibytes is above any amount that was meant as megabytes. The API server itself writes 0.1Gi as 107374182400m.
const maxMillibytes = 1_000_000

// memoryWarnings finds amounts of memory with the suffix m, which means thousandths of a byte.
// It reads the object's text, since a decoded quantity has lost its suffix.
func memoryWarnings(path string, value any) []status.Warning {
	var all []status.Warning
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			all = append(all, memoryWarnings(path+"."+key, v[key])...)
		}
	case []any:
		for i, entry := range v {
			all = append(all, memoryWarnings(fieldpath.Key(path, strconv.Itoa(i)), entry)...)
		}
	case string:
		number, inMillis := strings.CutSuffix(v, "m")
		amount, err := strconv.ParseFloat(number, 64)
		isMemory := strings.HasSuffix(path, ".limits.memory") || strings.HasSuffix(path, ".requests.memory")
		if isMemory && inMillis && err == nil && amount > 0 && amount < maxMillibytes {
			all = append(all, status.Warning{Reason: status.OutOfMemory,
				Message: fmt.Sprintf("%s is %s; did you mean %sMi? The suffix m means thousandths of a byte", path, v, number)})
		}
	}
	return all
}

// ambassadorWarnings is for Ambassador v1, which shows in the annotations of the present Services. Before a first apply there are none,
// and it is enough that Ambassador is installed.
func ambassadorWarnings(s *sdep.SeldonDeployment, now status.Snapshot) (all []status.Warning) {
	mayBeV1 := now.SeldonDeployment == nil && !slices.Contains(now.NotInstalled, drift.Mapping)
	if lost := drift.LostZeroWeight(s); lost != "" && (mayBeV1 || len(drift.Weights(s, drift.Service, now.Others)) > 0) {
		all = append(all, status.Warning{Reason: status.ValueIgnored, Message: lost})
	}
	return all
}

// NeverCalled warns of each node that the executor would pass by, unless IgnoreFields has its type.
func NeverCalled(s *sdep.SeldonDeployment, ignoreFields []string) (all []status.Warning) {
	for _, p := range s.Spec.Predictors {
		for _, n := range p.NeverCalled() {
			if path := fieldpath.Key("graph", n.Name) + ".type"; !fieldpath.MatchesAny(ignoreFields, path) {
				all = append(all, status.Warning{
					Reason: status.NeverCalled, Message: fmt.Sprintf(
						"the executor never calls %s of predictor %s, and passes its input on as the answer. "+
							"Set its type to MODEL or another, in capitals (a router or combiner needs children), or pass --ignore-field '%s'",
						n.Name, p.Name, path),
				})
			}
		}
	}
	return all
}

// removedServices names the Services that callers may be using, and that the operator deletes for good.
func removedServices(from, to *sdep.SeldonDeployment) (all []status.Warning) {
	if from == nil {
		return nil
	}
	stays := func(name string) bool {
		return slices.ContainsFunc(to.Spec.Predictors, func(p sdep.Predictor) bool {
			return to.ServiceName(&p) == name || p.HasExplainer() && to.ExplainerName(&p) == name
		})
	}
	warn := func(name, advice string) {
		if !stays(name) {
			all = append(all, status.Warning{
				Reason:  status.ServiceRemoved,
				Message: "this spec deletes Service " + name + ", so whoever calls it gets no answer. " + advice,
			})
		}
	}
	for _, p := range from.Spec.Predictors {
		advice := "To keep it, keep a predictor named " + p.Name
		if slices.ContainsFunc(to.Spec.Predictors, func(next sdep.Predictor) bool { return next.Name == p.Name }) {
			advice = "To keep it, leave the annotation " + sdep.ServiceNameAnnotation + " of predictor " + p.Name + " as it is"
		}
		warn(from.ServiceName(&p), advice)
		if p.HasExplainer() {
			warn(from.ExplainerName(&p), "The Service belongs to the explainer of predictor "+p.Name)
		}
	}
	return all
}

// KeptAccount warns of a workload that drops serviceAccountName, or changes only the older serviceAccount.
// The API server fills in each from the other, so the account stays. Stored may be nil.
func KeptAccount(manifest, stored *unstructured.Unstructured) []status.Warning {
	if stored == nil {
		return nil
	}
	account := func(object *unstructured.Unstructured, field string) string {
		name, _, _ := unstructured.NestedString(object.Object, "spec", "template", "spec", field)
		return name
	}
	kept, wanted := account(stored, "serviceAccountName"), cmp.Or(account(manifest, "serviceAccount"), "default")
	if account(manifest, "serviceAccountName") != "" || kept == "" || kept == wanted {
		return nil
	}
	return []status.Warning{
		{
			Reason: status.ValueIgnored, Message: fmt.Sprintf(
				"%s keeps the ServiceAccount %s, since the API server puts it back. Set serviceAccountName: %s",
				kube.KeyOf(stored).Label(), kept, wanted),
		},
	}
}
