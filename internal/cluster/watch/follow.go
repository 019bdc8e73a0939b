package watch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
)

const (
	// Without watches, each stream is listed every pollEvery, or less often if that would be more than one list each pollSpacing.
	pollEvery   = 2 * time.Second
	pollSpacing = 20 * time.Millisecond
	// Watches that break in turn, with slow lists, may never all be current. After maxBreaks of one, they are given up.
	maxBreaks = 3
)

// A Follower keeps a Watcher's store up to date, as the Source of an engine. It is not safe for concurrent use.
type Follower struct {
	*Watcher
	ctx      context.Context //nolint:containedctx // the lifetime of the streams' goroutines
	cancel   context.CancelFunc
	group    sync.WaitGroup
	messages chan message

	// polling says why the streams are listed and not watched, or is empty.
	polling string
	silence silence
	// due is when time alone next changes something here, or zero.
	due time.Time
}

// Follow starts the watches, after Prepare. After a write it first reads everything afresh, so that nothing is older than that.
func (w *Watcher) Follow(ctx context.Context, afterWrite bool) *Follower {
	f := &Follower{Watcher: w, messages: make(chan message, 1024), silence: newSilence(time.Now())}
	f.ctx, f.cancel = context.WithCancel(ctx)
	for _, s := range w.where((*stream).inUse) {
		f.start(s, afterWrite && s.importance != explanatory)
	}
	f.settle(time.Now())
	return f
}

// Cancel ends the watches, which close in the background.
func (f *Follower) Cancel() { f.cancel() }

// Stop ends the watches, and waits for that.
func (f *Follower) Stop() {
	f.cancel()
	f.group.Wait()
}

// Objects returns the store.
func (f *Follower) Objects() *store.Store { return f.Store }

// Now reads the clock.
func (f *Follower) Now() time.Time { return time.Now() }

// Wait takes in the streams' news.
func (f *Follower) Wait(ctx context.Context, until time.Time, woken <-chan struct{}) error {
	var timeUp <-chan time.Time
	until = kube.Earlier(until, f.due)
	if !until.IsZero() {
		timeUp = time.After(time.Until(until))
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timeUp:
	case <-woken:
	case m := <-f.messages:
		f.receive(m)
	}
	for range len(f.messages) {
		f.receive(<-f.messages)
	}
	f.settle(time.Now())
	return nil
}

// start gives a stream a new goroutine, which goes on from its version unless it is to be read afresh.
func (f *Follower) start(s *stream, afresh bool) {
	if s.stop != nil {
		s.stop()
	}
	s.run, s.check, s.selected = s.run+1, nil, s.narrow(f.scope, s.namespace)
	if s.selected.none {
		s.behind, s.err = time.Time{}, nil
		return
	}
	version := s.version
	if afresh {
		version, s.behind, s.err = "", time.Now(), nil
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(f.ctx)
	r, send := f.request(s), f.sender(ctx, s)
	if f.polling == "" {
		f.group.Go(func() { r.follow(ctx, version, send) })
	} else {
		every := max(pollEvery, time.Duration(len(f.streams))*pollSpacing)
		f.group.Go(func() { r.poll(ctx, every, send) })
	}
}

func (f *Follower) sender(ctx context.Context, s *stream) func(message) {
	run := s.run
	return func(m message) {
		m.stream, m.run = s, run
		if ctx.Err() != nil {
			return
		}
		select {
		case f.messages <- m:
		case <-ctx.Done():
		}
	}
}

// pollInstead gives up on watches for the rest of the wait.
func (f *Follower) pollInstead(why string) {
	f.polling = why + "; polling instead"
	held := slices.ContainsFunc(f.streams, func(s *stream) bool { return s.check.pending() && s.check.holds })
	for _, s := range f.where((*stream).inUse) {
		f.start(s, true)
		if held { // a verdict still waits for its fresh read
			f.startCheck(s, time.Now(), true)
		}
	}
}

func (f *Follower) receive(m message) {
	s, now := m.stream, time.Now()
	switch {
	case m.run != s.run:
	case m.checked != nil:
		m.checked.check.take(m.checked.list, m.err, now)
	case m.list != nil:
		if f.polling == "" || !newer(s.version, m.list.version) || !s.behind.IsZero() { // a check may have overtaken a poll
			f.replace(s, m.list)
		}
		s.behind, s.err = time.Time{}, nil
	case m.change != nil:
		f.silence.heard(now)
		f.apply(s, *m.change)
		s.advance(m.change.Object.GetResourceVersion())
	case m.bookmark != "":
		f.silence.heard(now)
		s.advance(m.bookmark)
	case errors.Is(m.err, errEndedAtOnce):
		f.pollInstead("a proxy between here and the API server seems to close each watch at once")
	case s.importance == explanatory && apierrors.IsForbidden(m.err):
		s.stop()
		s.unusable = m.err
	case m.broken:
		if s.behind.IsZero() {
			s.breaks++
		}
		s.behind, s.err = kube.Earlier(s.behind, now), m.err
	}
}

func (s *stream) advance(version string) {
	if newer(version, s.version) {
		s.version = version
	}
}

// settle acts on the news, and tells the store how far it can be believed.
func (f *Follower) settle(now time.Time) {
	if f.learnt {
		f.learnt = false
		for _, s := range f.where(f.outdated) {
			f.start(s, true)
		}
	}
	for _, s := range f.addQuotaStreams() {
		f.start(s, true)
	}
	keepsBreaking := func(s *stream) bool { return s.breaks >= maxBreaks && s.importance != explanatory }
	if f.polling == "" && slices.ContainsFunc(f.streams, keepsBreaking) {
		f.pollInstead("the watches keep breaking")
	}
	f.due = kube.Earlier(f.checkSilence(now), f.concludeChecks(now))
	f.due = kube.Earlier(f.due, f.setConnections(now, f.polling))
	for _, s := range f.where(func(s *stream) bool { return s.breaks > 0 }) {
		if c := f.Store.Connection(s.namespace); !c.Reading && c.Outage == "" {
			s.breaks = 0
		}
	}
}
