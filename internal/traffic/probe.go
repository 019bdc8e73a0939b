package traffic

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/pkg/status"
)

// A Probe counts the requests of models' callers. It is an engine.Probe.
type Probe struct {
	source Source
	// sidesOf sorts a model's pods into new and old. It returns false for a model that is not counted.
	sidesOf func(engine.Look) (sides, bool)
	// ofPresent is set if all pods count alike, and only recent requests do.
	ofPresent bool
	// earlier has the counts of the wait before, for the models that had one.
	earlier map[kube.Key]*status.Traffic
	models  map[kube.Key]*counting
}

// OfRollouts returns the probe that compares the new pods of these models with the old pods.
// Each model has the counts from its canary, or nil.
func OfRollouts(source Source, models map[kube.Key]*status.Traffic) *Probe {
	return &Probe{source: source, earlier: models, models: map[kube.Key]*counting{}, sidesOf: func(look engine.Look) (sides, bool) {
		if _, isCounted := models[look.Key]; !isCounted {
			return sides{}, false
		}
		now := look.Update.Report
		return sides{pods: servingPods(now, look.Snapshot), predictors: now.Predictors, changed: changingPredictors(now)}, true
	}}
}

// OfCanaries returns the probe that compares each model's canaries with all its own pods.
func OfCanaries(source Source, canaries map[kube.Key][]Pod) *Probe {
	return &Probe{source: source, models: map[kube.Key]*counting{}, sidesOf: func(look engine.Look) (sides, bool) {
		s := sides{pods: servingPods(look.Update.Report, look.Snapshot), changed: sets.New[string]()}
		for i := range s.pods {
			s.pods[i].isNew = false
		}
		for _, canary := range canaries[look.Key] {
			canary.isNew = true
			s.pods, s.predictors = append(s.pods, canary), append(s.predictors, status.Predictor{Name: canary.Predictor})
			s.changed.Insert(canary.Predictor)
		}
		return s, true
	}}
}

// OfPresent returns the probe for a status or a dashboard, which counts the recent requests of all pods.
func OfPresent(source Source) *Probe {
	return &Probe{source: source, models: map[kube.Key]*counting{}, ofPresent: true, sidesOf: func(look engine.Look) (sides, bool) {
		now := look.Update.Report
		if !look.Key.IsModel() || now.CopyOf != "" {
			return sides{}, false
		}
		s := sides{pods: servingPods(now, look.Snapshot), predictors: now.Predictors}
		for i := range s.pods {
			s.pods[i].isNew = true
		}
		return s, true
	}}
}

// Sample starts counting at the first look at a model, and tells that work of the pods at each later look.
func (p *Probe) Sample(look engine.Look) {
	c := p.models[look.Key]
	if look.Snapshot.SeldonDeployment == nil {
		if c != nil {
			c.sides.Store(nil)
			delete(p.models, look.Key)
		}
		return
	}
	s, isCounted := p.sidesOf(look)
	if !isCounted || look.Snapshot.Outage != "" {
		return
	}
	if c != nil {
		s.changed = s.changed.Union(c.sides.Load().changed)
		c.sides.Store(&s)
		return
	}
	c = &counting{source: p.source, ofPresent: p.ofPresent, earlier: p.earlier[look.Key]}
	p.models[look.Key] = c
	c.sides.Store(&s)
	look.Go(func(ctx context.Context) {
		c.run(ctx, look.Only, func(sample *status.Traffic) {
			look.Record(store.Sample{Traffic: sample}.For(look.Key, "Traffic", "traffic"))
		})
	})
}
