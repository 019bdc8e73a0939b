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
func (s session) withTraffic(job waiter.Job, checkOf func(kube.Key) waiter.TrafficCheck) waiter.Job {
	if s.Waiting.Rules.Traffic == nil {
		return job
	}
	return job.WithTraffic(s.Counters, checkOf)
}

func alwaysRequired(kube.Key) waiter.TrafficCheck {
	return waiter.TrafficCheck{Gate: tracker.TrafficRequired}
}

// releasedSpecs returns those of all that a release writes or restarts, and then waits for.
func releasedSpecs(found *preflight.Findings) (specs []*unstructured.Unstructured) {
	for _, f := range found.Forecasts {
		if found.IsAwaited(f.Key) || found.Request.RestartOnConfigChange {
			specs = append(specs, f.Next)
		}
	}
	return specs
}

// trafficChecks returns how the callers of each model in a release are judged.
func trafficChecks(found *preflight.Findings, tryFirst *trial.Options, trials []*report.Trial) func(kube.Key) waiter.TrafficCheck {
	checks := map[kube.Key]waiter.TrafficCheck{}
	for _, spec := range releasedSpecs(found) {
		model := kube.KeyOf(spec)
		checks[model] = alwaysRequired(model)
		if tryFirst != nil && tryFirst.Canary > 0 {
			checks[model] = checkAfterCanary(found, model, trials)
		}
	}
	return func(model kube.Key) waiter.TrafficCheck { return checks[model] }
}

// checkAfterCanary is for a release with --canary. Its rollout needs requests of its own only for what no canary has tried.
func checkAfterCanary(found *preflight.Findings, model kube.Key, trials []*report.Trial) waiter.TrafficCheck {
	check := waiter.TrafficCheck{Gate: tracker.TrafficRequired}
	var copied, served []string
	for _, t := range trials {
		switch {
		case t.Model != model:
		case t.IsOfCanary():
			served, check.Canary = t.Predictors, t.Result.Report.Traffic
		default:
			copied = t.Predictors
		}
	}
	hasCallers := slices.ContainsFunc(found.Cluster.Store.Snapshot(model).Pods, kube.IsReady)
	switch {
	case !hasCallers, len(served) > 0 && len(served) == len(copied):
		check.Gate = tracker.TrafficWatched
	case len(copied) == 0 && found.IsLiveAlready(model): // the same job may have failed on it before
		check.Gate = tracker.TrafficSampled
	}
	return check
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
