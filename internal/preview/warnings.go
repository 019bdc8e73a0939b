package preview

import (
	"fmt"
	"slices"

	"example.com/kubectl-seldon/internal/drift"
	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// findWarnings names the specs that the operator is known to mishandle, each under the reason that a wait would give.
func (p *prediction) findWarnings(workloads []*sdep.Workload) {
	warn := func(reason status.Reason, format string, args ...any) {
		p.Warnings = append(p.Warnings, status.Warning{Reason: reason, Message: fmt.Sprintf(format, args...)})
	}
	for _, e := range p.Effects {
		switch {
		case e.Action != Recreate:
		case p.operator.Before(15, 0):
			warn(status.SelectorImmutable, "this spec changes the selector of Deployment %s, which operators before 1.15 cannot do; --recreate deletes it, and takes the model down", e.Deployment)
		default:
			warn(status.Recreate, "this spec changes the selector of Deployment %s, so the operator deletes it first: the model is down until the new pods are ready", e.Deployment)
		}
	}
	needsLastStep := slices.ContainsFunc(p.Effects, func(e Effect) bool { return e.Action == Reroute || e.Action == Remove })
	for _, w := range workloads {
		d := p.live(w)
		if w.Replicas == nil && !w.Autoscaled() && !p.operator.Before(16, 0) {
			warn(status.RewriteLoop, "no replicas are given for Deployment %s: once it has been updated, operators from 1.16 rewrite it several times a second, for ever. Set replicas", w.Name)
		}
		if atZero := w.Replicas != nil && *w.Replicas == 0 || w.Replicas == nil && d != nil && replicas(d) == 0; atZero && needsLastStep {
			warn(status.OperatorBlocked, "Deployment %s is at zero replicas, which keeps the operator from writing these routes and from deleting old Deployments", w.Name)
		} else if atZero {
			warn(status.ScaledToZero, "Deployment %s is at zero replicas: while it is, the operator writes no routes and deletes no old Deployment", w.Name)
		}
		for i := range w.Component.Spec.Containers {
			container := &w.Component.Spec.Containers[i]
			if node := w.Predictor.Node(container.Name); node != nil && w.Role == sdep.RunsModels && !p.operator.Before(13, 0) {
				if variable := drift.DropsEnv(node, container); variable != "" {
					warn(status.SpecNotHonoured, "container %s sets %s, which makes operators from 1.13 drop all of its variables. Remove it", container.Name, variable)
				}
			}
		}
	}
}

// Warnings lists the reasons that a preview gives, beyond those that are warnings in a wait too.
func Warnings() []status.Reason {
	return []status.Reason{status.SelectorImmutable, status.OperatorBlocked, status.SpecNotHonoured, status.MissingReference}
}
