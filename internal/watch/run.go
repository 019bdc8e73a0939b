package watch

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/internal/store"
)

const (
	// grace is how long a list may take before that is called an outage.
	grace = 2 * time.Second
	// freshFor is how long a reading of everything stands in for another.
	freshFor = time.Second
)

// A Recorder is told all that the Schedule is shown.
type Recorder interface {
	Change(store.Change)
	// Round ends a batch of changes that are seen together.
	Round(now time.Time, outage string)
}

// A run is the state of Watcher.Run.
type run struct {
	*Watcher
	messages chan message
	group    sync.WaitGroup
	// unsynced is when the store last ceased to be up to date, and synced when it was last all read.
	unsynced, synced time.Time
	// confirming is the deadline for which everything is being read afresh, or zero.
	confirming time.Time
	// begun is set once the Schedule has seen the whole.
	begun bool
}

// Run reads everything afresh, so that nothing is older than a write made since Prepare, and then
// drives the Schedule until it is done or ctx ends. The recorder may be nil.
func (w *Watcher) Run(ctx context.Context, schedule *store.Schedule, recorder Recorder) error {
	w.recorder = recorder
	r := &run{Watcher: w, messages: make(chan message, 1024)}
	ctx, cancel := context.WithCancel(ctx)
	defer r.group.Wait()
	defer cancel()
	r.restart(ctx, func(*stream) bool { return true })
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		next := r.round(ctx, schedule, time.Now())
		if next.Done {
			return nil
		}
		if timer.Stop(); !next.Wake.IsZero() {
			timer.Reset(time.Until(next.Wake))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timer.C:
		case m := <-r.messages:
			r.receive(ctx, m)
			for range len(r.messages) {
				r.receive(ctx, <-r.messages)
			}
		}
	}
}

// round shows the Schedule the store, unless that is in the middle of being read.
func (r *run) round(ctx context.Context, schedule *store.Schedule, now time.Time) store.Interest {
	// A watch that has gone silent looks just like a problem that lasts, so time alone decides nothing.
	if due := schedule.Next().Decides; !due.IsZero() && !due.After(now) && r.confirming.IsZero() && now.Sub(r.synced) > freshFor {
		r.confirming = due
		r.restart(ctx, func(s *stream) bool { return s.importance != explanatory })
	}
	outage := ""
	if behind := r.behind(now); behind == nil {
		if !r.confirming.IsZero() || !r.begun {
			r.synced = now
		}
		r.unsynced, r.begun = time.Time{}, true
	} else {
		if r.unsynced.IsZero() {
			r.unsynced = now
		}
		switch {
		case r.Store.Connection("").Outage != "":
			outage = r.Store.Connection("").Outage
		case behind.err != nil:
			outage = fmt.Sprintf("%s cannot be watched at %s: %s", behind.resource.Resource, r.client.Config.Host, cluster.Cause(behind.err))
		case now.Sub(r.unsynced) >= grace:
			outage = fmt.Sprintf("the API server at %s is not answering for %s", r.client.Config.Host, behind.resource.Resource)
		default:
			return store.Interest{Wake: r.unsynced.Add(grace)}
		}
	}
	r.Store.SetConnection("", store.Connection{Outage: outage, Unreadable: r.Store.Connections()[""].Unreadable})
	if r.recorder != nil {
		// A replay must see what the confirmation found before it lets the deadline pass.
		r.recorder.Round(store.Earlier(now, r.confirming), outage)
	}
	r.confirming = time.Time{}
	schedule.Run(now)
	return schedule.Next()
}

// behind returns a stream that the store is not up to date with, preferring one that knows why.
func (r *run) behind(now time.Time) *stream {
	var behind *stream
	for _, s := range r.streams {
		// Events are given a moment at the start, so that an instant verdict has its explanation.
		excused := s.importance == explanatory && (r.begun || s.err != nil || !r.unsynced.IsZero() && now.Sub(r.unsynced) >= grace)
		if !s.synced && !excused && (behind == nil || behind.err == nil && s.err != nil) {
			behind = s
		}
	}
	return behind
}

func (r *run) restart(ctx context.Context, which func(*stream) bool) {
	for _, s := range r.streams {
		if !which(s) {
			continue
		}
		if s.stop != nil {
			s.stop()
		}
		ctx, stop := context.WithCancel(ctx)
		s.run, s.stop, s.synced, s.err = s.run+1, stop, false, nil
		request, run := r.request(s), s.run
		r.group.Go(func() {
			request.follow(ctx, func(m message) {
				m.stream, m.run = s, run
				if ctx.Err() != nil {
					return
				}
				select {
				case r.messages <- m:
				case <-ctx.Done():
				}
			})
		})
	}
}

func (r *run) receive(ctx context.Context, m message) {
	s := m.stream
	switch {
	case m.run != s.run:
		return
	case m.listed:
		s.synced, s.err = true, nil
		r.replace(s, m.list)
	case m.change != nil:
		m.list = []store.Object{m.change.Object}
		if known, ok := r.Store.Get(m.change.Object.GetUID()).(*unstructured.Unstructured); ok && known.GetGeneration() == m.change.Object.GetGeneration() {
			m.list = nil
		}
		r.apply(s, *m.change)
	default:
		s.synced, s.err = false, m.err
	}
	for _, object := range m.list {
		if s.name == sdep.Kind && s.scope.learn(object.(*unstructured.Unstructured), false) {
			r.restart(ctx, func(other *stream) bool { return other.scope == s.scope && other.labelled })
		}
	}
}
