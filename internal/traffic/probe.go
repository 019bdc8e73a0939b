package traffic

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

const (
	// interval is the time between two readings of a model's pods, up to fewPods of them. With more, it is twice that.
	interval = time.Second
	fewPods  = 20
	// oneLook is for how long a one-shot status counts.
	oneLook = 5 * time.Second
	// recentSpan is how far back a dashboard counts, at least. It counts twice as far back at most.
	recentSpan = 30 * time.Second
)

// A Probe counts the requests of models' callers. It is an engine.Probe.
type Probe struct {
	source Source
	// sidesOf sorts a model's pods into new and old. It returns false for a model that is not counted.
	sidesOf func(engine.Look) (sides, bool)
	// ofPresent is set if all pods count alike, and only recent requests do.
	ofPresent bool
	models    map[kube.Key]*counting
}

// OfRollouts returns the probe that compares the new pods of these models with the old pods.
func OfRollouts(source Source, models []kube.Key) *Probe {
	return &Probe{source: source, models: map[kube.Key]*counting{}, sidesOf: func(look engine.Look) (sides, bool) {
		if !slices.Contains(models, look.Key) {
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
	c = &counting{source: p.source, ofPresent: p.ofPresent}
	p.models[look.Key] = c
	c.sides.Store(&s)
	look.Go(func(ctx context.Context) {
		c.run(ctx, look.Only, func(sample *status.Traffic) {
			look.Record(store.Sample{Traffic: sample}.For(look.Key, "Traffic", "traffic"))
		})
	})
}

// counting is the work on one model.
type counting struct {
	source    Source
	ofPresent bool
	// sides is that of the latest look, or nil once the model has gone.
	sides atomic.Pointer[sides]

	// last has the pods that were read in the round before.
	last map[sdep.MetricsEndpoint]Counters
	// tally is what is reported. For the present, younger takes its place from time to time.
	tally, younger *tally
}

// run reads the pods until ctx ends or, for the only look, twice.
func (c *counting) run(ctx context.Context, only bool, record func(*status.Traffic)) {
	defer c.forgetAllBut(nil)
	for first := true; ; first = false {
		s := c.sides.Load()
		if s == nil {
			return
		}
		r, fault := c.read(ctx, s.pods)
		if ctx.Err() != nil {
			return
		}
		now := time.Now()
		c.add(*s, r, now)
		sample := c.tally.sample(*s, now)
		sample.Fault = fault
		record(sample)
		if only && (!first || len(c.last) == 0) {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(c.pause(only, len(s.pods))):
		}
	}
}

func (c *counting) pause(only bool, pods int) time.Duration {
	switch {
	case only:
		return oneLook
	case pods > fewPods || c.ofPresent:
		return 2 * interval
	}
	return interval
}

func (c *counting) add(s sides, r round, now time.Time) {
	if c.tally == nil || c.tally.isOutdated(s) {
		c.tally, c.younger = newTally(now), newTally(now)
	}
	c.tally.add(s, r, !c.ofPresent)
	if !c.ofPresent {
		return
	}
	c.younger.add(s, r, false)
	if now.Sub(c.younger.since) >= recentSpan {
		c.tally, c.younger = c.younger, newTally(now)
	}
}

// read reads all pods at once. The fault is about a new pod that could not be read.
func (c *counting) read(ctx context.Context, pods []Pod) (r round, fault string) {
	counters, errs := make([]Counters, len(pods)), make([]error, len(pods))
	var reading sync.WaitGroup
	for i, pod := range pods {
		reading.Go(func() { counters[i], errs[i] = c.source.Read(ctx, pod.MetricsEndpoint) })
	}
	reading.Wait()

	r, now := round{}, map[sdep.MetricsEndpoint]Counters{}
	for i, pod := range pods {
		if errs[i] != nil {
			c.source.Forget(pod.MetricsEndpoint)
			if pod.isNew {
				fault = "the executor's metrics in pod " + pod.Pod + " cannot be read: " + words.Line(errs[i].Error())
			}
			continue
		}
		now[pod.MetricsEndpoint] = counters[i]
		if earlier, wasRead := c.last[pod.MetricsEndpoint]; wasRead {
			r[pod.Pod] = counters[i].since(earlier)
		}
	}
	c.forgetAllBut(now)
	return r, fault
}

func (c *counting) forgetAllBut(kept map[sdep.MetricsEndpoint]Counters) {
	for endpoint := range c.last {
		if _, stays := kept[endpoint]; !stays {
			c.source.Forget(endpoint)
		}
	}
	c.last = kept
}
