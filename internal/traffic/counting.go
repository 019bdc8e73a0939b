package traffic

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/traffic/judge"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

const (
	// interval is the time between two readings of a model's pods, up to fewPods of them. With more, it is twice that.
	interval = time.Second
	fewPods  = 20
	// recentSpan is how far back a dashboard counts, at least. It counts twice as far back at most.
	recentSpan = 30 * time.Second
)

// counting is the work on one model.
type counting struct {
	source    Source
	ofPresent bool
	earlier   *status.Traffic
	// sides is that of the latest look, or nil once the model has gone.
	sides atomic.Pointer[sides]

	// last has the latest reading of each pod that serves.
	last map[sdep.MetricsEndpoint]reading
	// tally is what is reported. For the present, younger takes its place from time to time.
	tally, younger *tally
}

type reading struct {
	Counters
	hasAnswered bool
}

// faults say why a new pod, and why an old pod, could not be read. Each is empty if all could be.
type faults struct{ ofNew, ofOld string }

// run reads the pods until ctx ends or, for the only look, twice.
func (c *counting) run(ctx context.Context, only bool, record func(*status.Traffic)) {
	defer c.forgetAllBut(nil)
	var lastFault string
	for first := true; ; first = false {
		s := c.sides.Load()
		if s == nil {
			return
		}
		r, failed := c.read(ctx, s.pods)
		if ctx.Err() != nil {
			return
		}
		now := time.Now()
		c.add(*s, r, now)
		sample := c.tally.sample(*s, now)
		sample.Fault = failed.ofNew
		if c.tally.holdsBackNewPods() {
			sample.Fault = cmp.Or(sample.Fault, failed.ofOld)
		}
		if only { // a pod needs both readings
			sample.Fault = cmp.Or(sample.Fault, lastFault)
		}
		lastFault = sample.Fault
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
		return judge.ShortSample
	case pods > fewPods || c.ofPresent:
		return 2 * interval
	}
	return interval
}

func (c *counting) add(s sides, r round, now time.Time) {
	if c.tally == nil || c.tally.isOutdated(s) {
		c.tally, c.younger = newTally(now), newTally(now)
		c.tally.startWith(c.earlier)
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

// read reads all pods at once. A pod that cannot be read keeps its last reading, so that none of its requests is missed.
func (c *counting) read(ctx context.Context, pods []Pod) (round, faults) {
	counters, errs := make([]Counters, len(pods)), make([]error, len(pods))
	var group sync.WaitGroup
	for i, pod := range pods {
		group.Go(func() { counters[i], errs[i] = c.source.Read(ctx, pod.MetricsEndpoint) })
	}
	group.Wait()

	var failed faults
	r, now := round{}, map[sdep.MetricsEndpoint]reading{}
	for i, pod := range pods {
		last, wasRead := c.last[pod.MetricsEndpoint]
		if errs[i] != nil {
			c.source.Forget(pod.MetricsEndpoint)
			failed.add(pod, errs[i])
			if wasRead {
				now[pod.MetricsEndpoint] = last
			}
			continue
		}
		now[pod.MetricsEndpoint] = reading{counters[i], pod.hasAnswered}
		if wasRead && last.hasAnswered == pod.hasAnswered { // or else the plugin's own request came in between
			r[pod.Pod] = counters[i].since(last.Counters)
		}
	}
	c.forgetAllBut(now)
	return r, failed
}

func (f *faults) add(pod Pod, err error) {
	fault := "the executor's metrics in pod " + pod.Pod + " cannot be read: " + words.Line(err.Error())
	if pod.isNew {
		f.ofNew = fault
	} else {
		f.ofOld = fault
	}
}

func (c *counting) forgetAllBut(kept map[sdep.MetricsEndpoint]reading) {
	for endpoint := range c.last {
		if _, stays := kept[endpoint]; !stays {
			c.source.Forget(endpoint)
		}
	}
	c.last = kept
}
