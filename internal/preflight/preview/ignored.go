package preview

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// ignoredValues foretells a wait's ValueIgnored, in the same words.
func (p *forecast) ignoredValues() {
	for _, w := range p.workloads {
		paths := slices.Concat(p.discarded(w), drift.IgnoredScaling(w.Component))
		if w.Component.KEDA != nil && p.makesNoScalers() {
			paths = append(paths, "kedaSpec")
		}
		paths = slices.DeleteFunc(paths, func(path string) bool { return fieldpath.MatchesAny(p.options.IgnoreFields, path) })
		if len(paths) > 0 {
			p.warn(status.ValueIgnored, "%s", drift.DescribeDiscarded(w.Name, paths))
		}
	}
	p.Warnings = append(p.Warnings, status.IgnoredSettings(p.from, p.to, p.now, p.options)...)
}

// discarded goes by the Deployment if that has the spec already, since it shows the operator's own settings.
func (p *forecast) discarded(w *sdep.Workload) []string {
	if d := p.live(w); d != nil && len(p.Changes) == 0 {
		if answer := p.compare(w, nil, d); len(answer.Differences) == 0 {
			return answer.Ignored
		}
	}
	return drift.Discarded(w, p.operator)
}

// makesNoScalers reports whether KEDA is known to be off. With it on, the operator says the same of a spec that has no kedaSpec.
func (p *forecast) makesNoScalers() bool {
	if slices.Contains(p.now.NotInstalled, drift.ScaledObject) {
		return true
	}
	if p.from == nil || p.from.Status.State != sdep.StateAvailable {
		return false
	}
	writes, says := drift.OperatorWrites(p.from.Status, drift.KEDACondition)
	hasScaler := slices.ContainsFunc(p.now.Others, func(o *unstructured.Unstructured) bool { return o.GetKind() == drift.ScaledObject })
	return says && !writes && !hasScaler && slices.ContainsFunc(p.previous, func(w *sdep.Workload) bool { return w.Component.KEDA != nil })
}
