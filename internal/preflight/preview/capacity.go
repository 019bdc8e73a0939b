package preview

import (
	"slices"

	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// capacityDrops names each Deployment that would lose half of its ready pods, or more, while they have their traffic.
func (p *forecast) capacityDrops() {
	for _, old := range p.previous {
		serving := p.readyPods(old)
		if serving == 0 || old.Role == sdep.RunsExplainer || callersShare(p.from, old.Predictor.Name) == 0 {
			continue
		}
		if next := sdep.Find(p.workloads, old.Name); next != nil && !p.does(next, Recreate) {
			p.shrinksEarly(next, serving)
		} else {
			p.startsSmall(old, serving)
		}
	}
}

// callersShare returns the percentage of requests that a predictor answers, which is none for a shadow.
func callersShare(s *sdep.SeldonDeployment, predictor string) int32 {
	for i := range s.Spec.Predictors {
		if p := &s.Spec.Predictors[i]; p.Name == predictor && !p.Shadow {
			return s.Share(p)
		}
	}
	return 0
}

// shrinksEarly is about a predictor that hands traffic over. The operator scales it down at once, whereas the pods
// that are to take over need time.
func (p *forecast) shrinksEarly(w *sdep.Workload, serving int32) {
	left := ptr.Deref(w.Replicas, serving)
	if hpa := w.Component.HPA; hpa != nil && w.Component.KEDA == nil {
		left = min(left, hpa.MaxReplicas)
	}
	name := w.Predictor.Name
	if 2*left > serving || callersShare(p.to, name) >= callersShare(p.from, name) {
		return
	}
	i := slices.IndexFunc(p.workloads, func(other *sdep.Workload) bool {
		takesOver := callersShare(p.to, other.Predictor.Name) > callersShare(p.from, other.Predictor.Name)
		return takesOver && other.Role != sdep.RunsExplainer && p.lacksPods(other)
	})
	if i < 0 {
		return
	}
	p.warn(status.CapacityDrop, "Deployment %s shrinks from %d to %s at once, "+
		"before the new pods of predictor %s are ready to take over its traffic. Shift the traffic first, and scale down in a second apply",
		w.Name, serving, words.Count(left, "pod"), p.workloads[i].Predictor.Name)
}

// lacksPods reports whether a workload will have fewer ready pods than it needs, just after the write.
func (p *forecast) lacksPods(w *sdep.Workload) bool {
	return p.does(w, Recreate) || p.readyPods(w) < ptr.Deref(w.Replicas, startingPods(w))
}

// startingPods returns the count that a new Deployment gets if the spec leaves that to an autoscaler, or to the default.
func startingPods(w *sdep.Workload) int32 {
	if w.Component.KEDA != nil {
		var scaler struct {
			Minimum int32 `json:"minReplicaCount"`
		}
		_ = sdep.Convert(w.Component.KEDA, &scaler) // the CRD's schema has checked it
		return max(scaler.Minimum, 1)
	}
	if w.Component.HPA != nil {
		return max(ptr.Deref(w.Component.HPA.MinReplicas, 1), 1)
	}
	return 1
}

// startsSmall is about a Deployment that a new one replaces. That does not inherit the count, and the old pods go as
// soon as its first ones are ready. A count that the spec gives is plain scaling.
func (p *forecast) startsSmall(old *sdep.Workload, serving int32) {
	for _, w := range p.workloads {
		if w.Replicas != nil || !p.does(w, Create, Recreate) || !p.replaces(w, old) {
			continue
		}
		starting := startingPods(w)
		was, is := callersShare(p.from, old.Predictor.Name), callersShare(p.to, w.Predictor.Name)
		if 2*starting > serving || 2*starting*was > serving*is {
			continue
		}
		field := "replicas"
		if w.Component.KEDA != nil {
			field = "kedaSpec.minReplicaCount"
		} else if w.Component.HPA != nil {
			field = "hpaSpec.minReplicas"
		}
		p.warn(status.CapacityDrop,
			"Deployment %s starts with %s, and takes over the traffic of the %d that Deployment %s has now. Set %s to %d for this release",
			w.Name, words.Count(starting, "pod"), serving, old.Name, field, serving)
		return
	}
}

// replaces reports whether a new workload does the work of one that goes, in the same predictor or in one that takes its place.
func (p *forecast) replaces(w, old *sdep.Workload) bool {
	has := func(s *sdep.SeldonDeployment, name string) bool {
		return slices.ContainsFunc(s.Spec.Predictors, func(predictor sdep.Predictor) bool { return predictor.Name == name })
	}
	isRenamed := !has(p.to, old.Predictor.Name) && !has(p.from, w.Predictor.Name)
	if w.Role != old.Role || w.Predictor.Name != old.Predictor.Name && !isRenamed {
		return false
	}
	for _, node := range old.Nodes() {
		if w.Predictor.HasContainer(node.Name) {
			return sdep.Container(w.Component.Spec.Containers, node.Name) != nil
		}
	}
	return entryIndex(w) == entryIndex(old)
}

// entryIndex returns the workload's place in componentSpecs, or -1.
func entryIndex(w *sdep.Workload) int {
	for i := range w.Predictor.Components {
		if w.Component == &w.Predictor.Components[i] {
			return i
		}
	}
	return -1
}

// evictionBlocked warns of several budgets. Each selects all of the SeldonDeployment's pods,
// and the eviction API refuses a pod that has two.
func (p *forecast) evictionBlocked() {
	var budgets []string
	for _, w := range p.workloads {
		if w.Component.PDB != nil {
			budgets = append(budgets, w.Name)
		}
	}
	if len(budgets) > 1 {
		p.warn(status.EvictionBlocked,
			"%s each have a pdbSpec. Every budget selects all of the model's pods, and a pod with two cannot be evicted, "+
				"so no node that runs one can be drained. "+
				"Keep one pdbSpec, which covers them all, or write PodDisruptionBudgets of your own that select by the label app",
			words.Some(budgets, 3))
	}
}
