package preview

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// usesIstio goes by the operator's own word, which comes with its first routes. Before that, it is enough that Istio is installed.
func (p *forecast) usesIstio() bool {
	var stored sdep.Status
	if p.from != nil {
		stored = p.from.Status
	}
	if _, says := drift.OperatorWrites(stored, drift.IstioCondition); says || stored.State == sdep.StateAvailable {
		return drift.UsesIstio(stored, p.now.Others)
	}
	return !slices.Contains(p.now.NotInstalled, drift.VirtualService)
}

// noEndpoints names each Service and subset that would select no pod.
func (p *forecast) noEndpoints(services []status.Service) {
	for i := range p.to.Spec.Predictors {
		predictor := &p.to.Spec.Predictors[i]
		pods := p.nextLabels(func(w *sdep.Workload) bool { return w.Predictor.Name == predictor.Name && w.TakesRequests() })
		for _, selector := range p.to.Selectors(predictor, p.usesIstio()) {
			if len(pods) > 0 {
				p.warnOfEndpoints(selector.Service, selector.Mismatch(pods), selector.Fix)
			}
		}
	}
	for _, service := range services {
		selector := sdep.ManifestSelector(service.Name, service.Selector)
		p.warnOfEndpoints(service.Name, selector.Mismatch(p.nextLabels(func(*sdep.Workload) bool { return true })), selector.Fix)
		cause, fix := drift.DeletesService(p.to, service.Name, service.DeploymentID, p.operator)
		known := len(p.Warnings)
		p.warnOfEndpoints(service.Name, cause, fix)
		p.Irreversible = append(p.Irreversible, p.Warnings[known:]...) // a rollback creates no object
	}
}

func (p *forecast) warnOfEndpoints(service, cause, fix string) {
	if cause != "" && !fieldpath.MatchesAny(p.options.IgnoreFields, drift.EndpointsOf(service)) {
		p.warn(status.NoEndpoints, "%s. Its callers would get no answer; %s", cause, fix)
	}
}

// nextLabels returns the labels that the pods of each of some workloads would have.
func (p *forecast) nextLabels(wanted func(*sdep.Workload) bool) (all []map[string]string) {
	for _, w := range p.workloads {
		if !wanted(w) {
			continue
		}
		labels := p.labelsOfOthers(w)
		maps.Copy(labels, w.TemplateLabels())
		all = append(all, labels)
	}
	return all
}

// labelsOfOthers returns the labels of a workload's pods that no spec accounts for, such as a webhook's, and that will stay.
func (p *forecast) labelsOfOthers(w *sdep.Workload) map[string]string {
	labels := map[string]string{}
	d, previous := p.live(w), sdep.Find(p.previous, w.Name)
	if d == nil || previous == nil {
		return labels
	}
	maps.Copy(labels, d.Spec.Template.Labels)
	for _, rs := range p.now.ReplicaSets {
		if metav1.IsControlledBy(rs, d) && drift.SameTemplate(&rs.Spec.Template, &d.Spec.Template) && !p.does(w, Return, Roll, Recreate) {
			labels[appsv1.DefaultDeploymentUniqueLabelKey] = rs.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
		}
	}
	for key := range previous.TemplateLabels() {
		delete(labels, key)
	}
	delete(labels, sdep.PredictorLabel) // it may be left from a spec before the stored one
	return labels
}
