package status

import (
	"fmt"
	"maps"
	"slices"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// A selection is a Service, or one of Istio's subsets, that must select a ready pod of the spec.
type selection struct {
	sdep.Selector
	// predictor is empty for a Service of the manifests, and rollouts are the Deployments whose pods it may select.
	predictor string
	rollouts  []*rollout
	// missing says why there is no such Service, or soon will be none.
	missing string
	// fromSpec is set if it is what the manifests say. Otherwise it is the cluster's, which may be about to change.
	fromSpec bool
}

// findSelections goes by the manifests, and also by the Services as they are, if those may be read. Nobody calls a copy.
func (ev *evaluation) findSelections() []selection {
	if ev.report.CopyOf != "" {
		return nil
	}
	var all []selection
	usesIstio := drift.UsesIstio(ev.current.Status, ev.owned(drift.VirtualService))
	for i := range ev.current.Spec.Predictors {
		all = append(all, ev.selectionsOfPredictor(&ev.current.Spec.Predictors[i], usesIstio)...)
	}
	for _, service := range ev.origin.Services {
		all = append(all, ev.selectionsOfManifest(service)...)
	}
	return slices.DeleteFunc(all, func(s selection) bool {
		return len(s.rollouts) == 0 || ev.options.ignores(drift.EndpointsOf(s.Service))
	})
}

func (ev *evaluation) selectionsOfPredictor(p *sdep.Predictor, usesIstio bool) []selection {
	rollouts := ev.rolloutsWhere(func(w *sdep.Workload) bool { return w.Predictor.Name == p.Name && w.TakesRequests() })
	var all []selection
	for _, selector := range ev.current.Selectors(p, usesIstio) {
		all = append(all, selection{Selector: selector, predictor: p.Name, rollouts: rollouts, fromSpec: true})
	}
	// A Service whose name is chosen may be another SeldonDeployment's, which the Snapshot lacks. A recording may have none at all.
	_, mayBeShared := p.Annotations[sdep.ServiceNameAnnotation]
	wouldBeSeen := !mayBeShared && len(ev.snapshot.Services) > 0
	fix := "the operator restores its Services, so check that it is running: " + ev.kubectl("describe sdep %s", ev.current.Name)
	return append(all, ev.asItIs(all[0], wouldBeSeen, fix)...)
}

func (ev *evaluation) selectionsOfManifest(service Service) []selection {
	s := selection{Selector: sdep.ManifestSelector(service.Name, service.Selector), fromSpec: true}
	s.rollouts = ev.rolloutsWhere(func(*sdep.Workload) bool { return true })
	// The deletion comes with the operator's Available, and the watches do not say which was first.
	if cause, fix := drift.DeletesService(ev.current.SeldonDeployment, service.Name, service.DeploymentID, ev.operator); cause != "" {
		s.missing, s.Fix = cause, fix
		return []selection{s}
	}
	return append([]selection{s}, ev.asItIs(s, true, "apply the manifest of Service "+service.Name+" again")...)
}

// asItIs returns the selection that the cluster has in place of the wanted one, or none if they are not known to differ.
func (ev *evaluation) asItIs(wanted selection, wouldBeSeen bool, fix string) []selection {
	if !ev.snapshot.ReadsServices() {
		return nil
	}
	actual := wanted
	actual.fromSpec, actual.Fix = false, fix
	switch live := ev.snapshot.Service(wanted.Service); {
	case live == nil && wouldBeSeen:
		actual.missing = "Service " + wanted.Service + " does not exist"
	case live != nil && len(live.Selector) > 0 && !maps.Equal(live.Selector, wanted.Labels):
		actual.Labels = live.Selector
	default:
		return nil
	}
	return []selection{actual}
}

func (ev *evaluation) rolloutsWhere(wanted func(*sdep.Workload) bool) (all []*rollout) {
	for _, r := range ev.rollouts {
		if r.workload != nil && wanted(r.workload) {
			all = append(all, r)
		}
	}
	return all
}

// podLabels returns those of the spec's pods, and whether each Deployment has one by now. Admission may label a pod, so
// a template counts only for a Deployment that is to have no pods.
func (s selection) podLabels(onlyReady bool) (all []map[string]string, complete bool) {
	complete = true
	for _, r := range s.rollouts {
		known := len(all)
		for _, pod := range r.active {
			if r.view.CarriesSpec && (!onlyReady || kube.IsReady(pod)) {
				all = append(all, pod.Labels)
			}
		}
		if r.view.CarriesSpec && r.view.Counts.Wanted == 0 {
			all = append(all, r.deployment.Spec.Template.Labels)
		}
		complete = complete && len(all) > known
	}
	return all, complete
}

// fault says why it selects none of the pods with these labels, or is empty.
func (s selection) fault(pods []map[string]string) string {
	if s.missing != "" {
		return s.missing
	}
	return s.Mismatch(pods)
}

// isCertain reports whether the manifests themselves are at fault, so that waiting cannot help.
func (s selection) isCertain() bool {
	selectsTemplate := func(r *rollout) bool { return r.replicaSet != nil && s.Matches(r.replicaSet.Spec.Template.Labels) }
	return s.fromSpec && (s.missing != "" || !slices.ContainsFunc(s.rollouts, selectsTemplate))
}

// statusListsDeployments reports whether a rollback would be clean: the operator deletes only the Deployments that its status lists.
func (ev *evaluation) statusListsDeployments() bool {
	return !slices.ContainsFunc(ev.rollouts, func(r *rollout) bool {
		_, listed := ev.current.Status.Deployments[r.view.Name]
		return r.exists() && r.view.Counts.Wanted > 0 && !listed
	})
}

func (ev *evaluation) awaitedEndpoints() (message, next string) {
	for _, s := range ev.selections {
		ready, _ := s.podLabels(true)
		if fault := s.fault(ready); fault != "" {
			return fault, s.Fix
		}
	}
	return "", ""
}

// noEndpoints does not wait for the pods to be ready if their labels are sure to be wrong,
// since each one that is ready replaces one that serves.
func (ev *evaluation) noEndpoints() []Problem {
	var all []Problem
	for _, s := range ev.selections {
		isCertain := s.isCertain()
		pods, complete := s.podLabels(!isCertain)
		p := Problem{Reason: NoEndpoints, Key: string(NoEndpoints) + "/" + s.Service, Patience: OneDebounce, Since: ev.report.SpecWrite.Time,
			Predictor: s.predictor, Message: s.fault(pods)}
		if !complete || p.Message == "" || slices.ContainsFunc(all, func(other Problem) bool { return other.Key == p.Key }) {
			continue
		}
		if isCertain && ev.statusListsDeployments() {
			p.Patience = AtOnce
		}
		p.Next = s.Fix
		p.Details = []string{
			fmt.Sprintf("Its callers get no answer. If it has none, pass --ignore-field '%s'.", drift.EndpointsOf(s.Service)),
		}
		all = append(all, p)
	}
	return all
}
