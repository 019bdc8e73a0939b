package drift

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// A Change is one from a spec to the next, with the objects that the operator has made so far.
type Change struct {
	From, To    *sdep.SeldonDeployment
	Deployments []*appsv1.Deployment
	Others      []*unstructured.Unstructured
	// Ignored are the paths whose differences are accepted.
	Ignored []string
}

// ShownOnlyIn returns the field whose change only objects of this kind can prove, or "".
// A change that also rolls a Deployment is proved there, since the operator then gives its state afresh.
func (c Change) ShownOnlyIn(kind string) string {
	if field := c.shownIn(kind); field != "" && !slices.ContainsFunc(c.To.Workloads(), c.rolls) {
		return field
	}
	return ""
}

// LeavesUnproven reports whether a Deployment as it stands has a value that fits both specs, although the change may alter it.
func (c Change) LeavesUnproven() bool {
	if len(sdep.Changes(c.From, c.To)) == 0 {
		return false
	}
	previous, operator := c.From.Workloads(), OperatorVersion(c.Deployments)
	return slices.ContainsFunc(c.To.Workloads(), func(w *sdep.Workload) bool {
		i := slices.IndexFunc(c.Deployments, func(d *appsv1.Deployment) bool { return w.Is(d.Name) })
		if i < 0 {
			return false
		}
		answer := Template(Input{
			Want:       w,
			Previous:   sdep.Find(previous, w.Name),
			Deployment: c.Deployments[i],
			Operator:   operator,
			Untouched:  true,
		})
		return len(answer.Differences) == 0 && len(answer.Unproven) > 0
	})
}

func (c Change) rolls(w *sdep.Workload) bool {
	i := slices.IndexFunc(c.Deployments, func(d *appsv1.Deployment) bool { return w.Is(d.Name) })
	return i < 0 || c.heeds(Template(Input{Want: w, Deployment: c.Deployments[i], Operator: OperatorVersion(c.Deployments)}).Differences)
}

func (c Change) heeds(differences []fieldpath.Difference) bool {
	return slices.ContainsFunc(differences, func(d fieldpath.Difference) bool { return !fieldpath.MatchesAny(c.Ignored, d.Path) })
}

func (c Change) shownIn(kind string) string {
	i := slices.IndexFunc(Companions, func(companion Companion) bool { return companion.Kind == kind })
	if i < 0 {
		routedElsewhere := slices.ContainsFunc(c.Others, func(other *unstructured.Unstructured) bool {
			isRoute := other.GetKind() == VirtualService || other.GetKind() == Mapping || other.GetAnnotations()[AmbassadorAnnotation] != ""
			return isRoute && other.GetKind() != kind
		})
		if !routedElsewhere && c.heeds(fieldpath.Diff(TrafficPath, Split(c.To), Split(c.From))) {
			return TrafficPath
		}
		return ""
	}
	companion := Companions[i]
	for _, w := range c.To.Workloads() {
		old := sdep.Find(c.From.Workloads(), w.Name)
		if old != nil && c.heeds(fieldpath.Diff(companion.Field, companion.Wanted(w.Component), companion.Wanted(old.Component))) {
			return companion.Field
		}
	}
	return ""
}
