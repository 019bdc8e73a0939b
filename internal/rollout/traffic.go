package rollout

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/traffic"
	"example.com/kubectl-seldon/internal/trial"
	"example.com/kubectl-seldon/internal/waiter"
	"example.com/kubectl-seldon/pkg/status"
)

// requireCounters refuses, before any write, a limit on callers' requests that could not be measured for these specs.
// Nil ones, and other workloads, are passed over.
func (s session) requireCounters(ctx context.Context, specs ...*unstructured.Unstructured) error {
	if s.Waiting.Rules.Traffic == nil {
		return nil
	}
	var needs []cluster.Need
	for _, spec := range specs {
		if spec == nil || !sdep.Is(spec) {
			continue
		}
		if model, err := sdep.Decode(spec); err == nil && model.WhyUncounted() != "" {
			return cmderror.New(status.Usage, "the requests of %s's callers cannot be judged: %s", model.Name, model.WhyUncounted()).
				Advise("leave out --max-error-rate and --canary for this model")
		}
		needs = append(needs, cluster.PortForwardNeeds(spec.GetNamespace())...)
	}
	if len(needs) == 0 && !slices.Contains(specs, nil) {
		return cmderror.New(status.Usage, "there is no SeldonDeployment here whose callers' requests could be judged")
	}
	return s.Client.Require(ctx, needs...)
}

// withTraffic has the callers of each model in a Job judged, if there are limits for them.
func (s session) withTraffic(job waiter.Job, gateOf func(kube.Key) tracker.TrafficGate) waiter.Job {
	if s.Waiting.Rules.Traffic == nil {
		return job
	}
	return job.WithTraffic(s.Counters, gateOf)
}

func alwaysRequired(kube.Key) tracker.TrafficGate { return tracker.TrafficRequired }

// releasedSpecs returns those of all that a release writes or restarts, and then waits for.
func releasedSpecs(found *preflight.Findings) (specs []*unstructured.Unstructured) {
	for _, f := range found.Forecasts {
		if found.IsAwaited(f.Key) || found.Request.RestartOnConfigChange {
			specs = append(specs, f.Next)
		}
	}
	return specs
}

// releaseGates returns the gate of each model in a release. With --canary, its rollout needs no traffic of its own if
// a canary has passed, if nothing changes, or if nothing serves and so has callers.
func releaseGates(found *preflight.Findings, tryFirst *trial.Options, trials []*report.Trial) func(kube.Key) tracker.TrafficGate {
	gates := map[kube.Key]tracker.TrafficGate{}
	for _, spec := range releasedSpecs(found) {
		model := kube.KeyOf(spec)
		hadCanary := slices.ContainsFunc(trials, func(t *report.Trial) bool { return t.Model == model && t.IsOfCanary() })
		isServing := slices.ContainsFunc(found.Cluster.Store.Snapshot(model).Pods, kube.IsReady)
		gates[model] = tracker.TrafficRequired
		if tryFirst != nil && tryFirst.Canary > 0 && (hadCanary || !isServing || found.IsLiveAlready(model)) {
			gates[model] = tracker.TrafficWatched
		}
	}
	return func(model kube.Key) tracker.TrafficGate { return gates[model] }
}

// withPresentTraffic has a status or a dashboard count the callers of all its models.
func (s session) withPresentTraffic(ctx context.Context, job waiter.Job, o StatusOptions) (waiter.Job, error) {
	if !o.Traffic && s.Waiting.Rules.Traffic == nil {
		return job, nil
	}
	namespaces := sets.New[string]()
	for _, target := range job.Targets {
		namespaces.Insert(target.Namespace)
	}
	var needs []cluster.Need
	for _, namespace := range sets.List(namespaces) {
		needs = append(needs, cluster.PortForwardNeeds(namespace)...)
	}
	job.Probes = append(slices.Clip(job.Probes), traffic.OfPresent(s.Counters))
	return job, s.Client.Require(ctx, needs...)
}
