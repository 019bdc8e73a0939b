package drift

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// Arrival compares a manifest with the stored SeldonDeployment, to tell whether someone else has applied it yet.
func Arrival(manifest, stored *sdep.SeldonDeployment) []fieldpath.Difference {
	want, got := *manifest, *stored
	want.Namespace = got.Namespace
	// An autoscaler may own this count, and a manifest without it leaves the Deployments' as they are.
	want.Spec.Replicas = cmp.Or(want.Spec.Replicas, got.Spec.Replicas)
	want.Spec.Predictors, got.Spec.Predictors = withSchemaDefaults(want.Spec.Predictors), withSchemaDefaults(got.Spec.Predictors)

	var all []fieldpath.Difference
	for _, w := range want.Workloads() {
		i := slices.IndexFunc(got.Spec.Predictors, func(p sdep.Predictor) bool { return p.Name == w.Predictor.Name })
		j := slices.IndexFunc(want.Spec.Predictors, func(p sdep.Predictor) bool { return p.Name == w.Predictor.Name })
		if i < 0 || !defaultedByWebhook(&got.Spec.Predictors[i]) || defaultedByWebhook(&want.Spec.Predictors[j]) {
			continue
		}
		// These are the same defaults as in the record of an executor in a pod of its own.
		p := got.Spec.Predictors[i]
		all = append(all, (&comparison{Workload: w}).comparePredictor(&p, inEarlyRecord).differences...)
		got.Spec.Predictors[i] = want.Spec.Predictors[j]
		got.Spec.Predictors[i].Traffic, got.Spec.Predictors[i].Replicas, got.Spec.Predictors[i].Explainer = p.Traffic, p.Replicas, p.Explainer
	}
	return append(all, slices.DeleteFunc(sdep.Changes(&got, &want), func(d fieldpath.Difference) bool {
		// Neither a restart nor a label from the tool that applies is in the manifest.
		return d.Extra() && (strings.HasSuffix(d.Path, sdep.RestartPath) || strings.HasPrefix(d.Path, "metadata.labels"))
	})...)
}

// defaultedByWebhook recognises the work of operators before 1.3, which store their defaults in the spec.
func defaultedByWebhook(p *sdep.Predictor) bool {
	for n := range p.Graph.All() {
		if n.Endpoint.ServiceHost != "" && n.Endpoint.ServicePort != 0 && n.Implementation != "" && p.Labels["version"] != "" {
			return true
		}
	}
	return false
}

// withSchemaDefaults returns a copy of the predictors with the one default that the CRD has: a port's protocol.
func withSchemaDefaults(predictors []sdep.Predictor) []sdep.Predictor {
	fill := func(c *corev1.Container) {
		for i := range c.Ports {
			c.Ports[i].Protocol = cmp.Or(c.Ports[i].Protocol, corev1.ProtocolTCP)
		}
	}
	predictors = slices.Clone(predictors)
	for i := range predictors {
		p := &predictors[i]
		p.Components = slices.Clone(p.Components)
		for j := range p.Components {
			pod := p.Components[j].Spec.DeepCopy()
			for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
				for k := range containers {
					fill(&containers[k])
				}
			}
			p.Components[j].Spec = *pod
		}
		if p.Explainer != nil {
			explainer := *p.Explainer
			explainer.Container = *explainer.Container.DeepCopy()
			fill(&explainer.Container)
			p.Explainer = &explainer
		}
	}
	return predictors
}
