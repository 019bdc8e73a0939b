package rollout

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/release/preview"
	"example.com/kubectl-seldon/pkg/status"
)

// predictorsToTry returns those that would get pods which have not run before, or new values under the pods that they have.
// If there are none, a try that is not part of a release takes them all.
func (a *application) predictorsToTry(f forecast) (names []string) {
	s, err := sdep.Decode(f.next)
	if err != nil || !a.isAwaited(f.key) && !a.o.RestartOnConfigChange {
		return nil
	}
	snapshot, effects := a.cluster.Store.Snapshot(f.key), f.Effects
	if len(a.o.IgnoreFields) > 0 && len(f.Changes) > 0 { // a change that the wait cannot prove replaces pods all the same
		whole, _ := preview.Of(f.next, snapshot, status.Options{})
		effects = slices.Concat(effects, whole.Effects)
	}
	changed := sets.New[string]()
	for _, w := range s.Workloads() {
		isDown := slices.ContainsFunc(snapshot.Deployments, func(d *appsv1.Deployment) bool { return w.Is(d.Name) && d.Status.ReadyReplicas == 0 })
		isNew := slices.ContainsFunc(effects, func(e preview.Effect) bool {
			return e.Action == preview.Restart || w.Is(e.Deployment) && (e.Action >= preview.MayRoll || e.Action == preview.Scale && isDown)
		})
		if w.Role != sdep.RunsExplainer && ptr.Deref(w.Replicas, 1) > 0 && (isNew || a.mayChangeConfigOf(w)) {
			changed.Insert(w.Predictor.Name)
		}
	}
	all := len(changed) == 0 && a.o.onlyTries || movesPorts(s, changed)
	for _, p := range s.Spec.Predictors {
		if all || changed.Has(p.Name) {
			names = append(names, p.Name)
		}
	}
	return names
}

// mayChangeConfigOf also counts a ConfigMap or Secret that may not be read, and a new one, for which a stuck pod may be waiting.
func (a *application) mayChangeConfigOf(w *sdep.Workload) bool {
	return slices.ContainsFunc(podconfig.Of(w), func(ref podconfig.Reference) bool {
		key := kube.Key{Kind: ref.Kind, Namespace: w.Owner.Namespace, Name: ref.Name}
		manifest := a.inManifests(key)
		if manifest == nil || !podconfig.Is(manifest) {
			return false
		}
		stored := a.config.stored[key]
		return stored == nil || !ref.Unread && ref.Uses(manifest, a.changedKeys(stored, manifest))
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
