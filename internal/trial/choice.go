package trial

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/preflight/preview"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/pkg/status"
)

// predictorsToTry returns those whose pods would be new, or would get new values. A rollout that someone began earlier,
// and that is unfinished, counts as this release's own. If there are none, a try that is no part of a release takes them all.
func predictorsToTry(found *preflight.Findings, f preflight.Forecast) (names []string) {
	s, err := sdep.Decode(f.Next)
	if err != nil || !f.Key.IsModel() || !found.IsAwaited(f.Key) && !found.Request.RestartOnConfigChange {
		return nil
	}
	changed := sets.New[string]()
	for _, w := range changedWorkloads(found, f, s) {
		if w.Role != sdep.RunsExplainer && ptr.Deref(w.Replicas, 1) > 0 {
			changed.Insert(w.Predictor.Name)
		}
	}
	all := len(changed) == 0 && found.Request.Purpose == preflight.ForTry || movesPorts(s, changed)
	for _, p := range s.Spec.Predictors {
		if all || changed.Has(p.Name) {
			names = append(names, p.Name)
		}
	}
	return names
}

// changedWorkloads returns those for which the release is not known to work, since no pod serves with it yet, or not all do.
func changedWorkloads(found *preflight.Findings, f preflight.Forecast, s *sdep.SeldonDeployment) []*sdep.Workload {
	snapshot, effects := found.Cluster.Store.Snapshot(f.Key), f.Effects
	if len(found.Request.Rules.IgnoreFields) > 0 && len(f.Changes) > 0 {
		// A change that the wait cannot prove replaces pods all the same.
		whole, _ := preview.Of(f.Next, snapshot, status.Options{})
		effects = slices.Concat(effects, whole.Effects)
	}
	now := status.Evaluate(snapshot, found.Request.Rules.Options)
	return slices.DeleteFunc(s.Workloads(), func(w *sdep.Workload) bool {
		getsNewPods := slices.ContainsFunc(effects, func(e preview.Effect) bool {
			return e.Action == preview.Restart || w.Is(e.Deployment) && e.Action >= preview.MayRoll
		})
		return !getsNewPods && !isUnfinished(w, now) && !readsStaleConfig(w, f) && !mayChangeConfigOf(w, found)
	})
}

// isUnfinished reports whether an old pod of the Deployment still serves, or no pod does.
func isUnfinished(w *sdep.Workload, now status.Report) bool {
	ready := 0
	for d, pod := range describe.Pods(now) {
		if !w.Is(d.Name) || !pod.Ready {
			continue
		}
		if pod.Stale != "" {
			return true
		}
		ready++
	}
	isParked := w.Component.KEDA != nil && slices.ContainsFunc(now.Deployments, func(d status.Deployment) bool {
		return w.Is(d.Name) && d.Counts.Wanted == 0
	})
	return ready == 0 && !isParked
}

func readsStaleConfig(w *sdep.Workload, f preflight.Forecast) bool {
	return slices.ContainsFunc(podconfig.Of(w), func(ref podconfig.Reference) bool {
		return slices.ContainsFunc(f.Stale.Reads, func(stale release.StaleConfig) bool {
			return len(stale.Keys) == 0 && stale.Kind == ref.Kind && stale.Name == ref.Name
		})
	})
}

func mayChangeConfigOf(w *sdep.Workload, found *preflight.Findings) bool {
	return slices.ContainsFunc(podconfig.Of(w), func(ref podconfig.Reference) bool {
		manifest := found.Request.Find(kube.Key{Kind: ref.Kind, Namespace: w.Owner.Namespace, Name: ref.Name})
		return manifest != nil && podconfig.Is(manifest) && found.Config.MayChange(ref, manifest)
	})
}

// movesPorts reports whether some predictors would serve on other ports without the rest, since the operator numbers them across all.
func movesPorts(s *sdep.SeldonDeployment, some sets.Set[string]) bool {
	alone := *s
	alone.Spec.Predictors = slices.DeleteFunc(slices.Clone(s.Spec.Predictors), func(p sdep.Predictor) bool { return !some.Has(p.Name) })
	return slices.ContainsFunc(alone.Workloads(), func(w *sdep.Workload) bool {
		return drift.Renumbered(sdep.Find(s.Workloads(), w.Name), w, "http")
	})
}
