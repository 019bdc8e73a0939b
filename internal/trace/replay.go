package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// maxObjects bounds the memory that a trace can ask for.
const maxObjects = 200_000

// Lines is a source of a trace's lines, such as a Reader.
type Lines interface {
	Next() (Line, error)
}

// A Replay plays a trace on a simulated clock, as the Source of an engine.
type Replay struct {
	// Pace, if set, is called with the time to come before the simulated clock moves on.
	Pace func(time.Time)
	// Start, Targets and Before are what the live wait began with.
	Start   time.Time
	Targets []tracker.Target
	Before  map[kube.Key]*status.Snapshot
	// Line is the number of the last line that has been played.
	Line int

	store   *store.Store
	now     time.Time
	rounds  int
	header  Header
	lines   Lines
	ahead   *Line
	ended   bool
	objects int
}

// NewReplay plays a trace up to the beginning of its wait.
func NewReplay(header Header, lines Lines) (*Replay, error) {
	r := &Replay{store: store.New(), Before: map[kube.Key]*status.Snapshot{}, header: header, lines: lines}
	targets := []Target{{Namespace: header.Namespace, Name: header.Name, Applied: header.AppliedAtLine > 0}}
	if header.Wait != nil {
		targets = header.Wait.Targets
		for namespace := range header.Wait.Unreadable {
			r.setConnection(namespace, store.Connection{})
		}
		r.setConnection("", store.Connection{})
	}
	if err := r.playWhile(func(l *Line) bool { return l.Number < header.AppliedAtLine }); err != nil {
		return nil, err
	}
	for _, t := range targets {
		if t.Applied {
			before := r.store.Snapshot(t.key())
			r.Before[t.key()] = &before
		}
	}
	for _, t := range targets {
		target, err := r.begin(t)
		if err != nil {
			return nil, err
		}
		r.Targets = append(r.Targets, target)
	}
	r.Start = r.now
	if header.Wait != nil {
		r.Start = kube.Earlier(header.Wait.Start, r.now)
	}
	if header.Wait == nil && header.AppliedAtLine > 0 {
		return r, nil
	}
	return r, r.playWhile(r.sameTime)
}

// begin plays the line with which a target's wait begins.
func (r *Replay) begin(t Target) (tracker.Target, error) {
	target := tracker.Target{Kind: t.Kind, Namespace: t.Namespace, Name: t.Name, Manifest: t.Manifest, Dropped: t.Dropped,
		Services: t.Services, Traffic: t.Traffic, Canaries: t.Canaries}
	if t.Predict {
		target.Predict = &tracker.Request{}
	}
	var more func(*Line) bool
	switch last := r.Line; {
	case t.Applied, r.header.Wait != nil && last < max(r.header.AppliedAtLine, 2):
		more = func(*Line) bool { return r.Line == last }
	case r.header.Wait == nil:
		more = func(*Line) bool { return r.store.Find(t.key()) == nil }
	default:
		return target, nil
	}
	if err := r.playWhile(more); err != nil {
		return target, err
	}
	object := r.store.Find(t.key())
	switch {
	case r.Line < max(r.header.AppliedAtLine, 2):
		return target, errors.New("it ends before its wait begins")
	case object == nil && (t.Applied || r.header.Wait == nil):
		return target, fmt.Errorf("it has no %s %s as its wait begins", t.key().Kind, t.key())
	case t.Applied:
		target.Applied = object
	}
	return target, nil
}

func (r *Replay) sameTime(l *Line) bool { return !l.Time.After(r.now) }

// peek returns the next line, or nil at the end.
func (r *Replay) peek() (*Line, error) {
	if r.ahead == nil && !r.ended {
		line, err := r.lines.Next()
		r.ended = errors.Is(err, io.EOF)
		if err != nil && !r.ended {
			return nil, err
		} else if err == nil {
			r.ahead = &line
		}
	}
	return r.ahead, nil
}

func (r *Replay) playWhile(more func(*Line) bool) error {
	for {
		line, err := r.peek()
		if err != nil || line == nil || !more(line) {
			return err
		}
		if err := r.play(line); err != nil {
			return err
		}
	}
}

func (r *Replay) play(line *Line) error {
	r.ahead, r.Line = nil, line.Number
	if line.Time.After(r.now) {
		r.now = line.Time
	}
	if line.Object == nil {
		r.setConnection(line.Namespace, line.Connection)
		return nil
	}
	if object, ok := line.Object.(*unstructured.Unstructured); ok && sdep.Is(object) {
		object.SetNamespace(cmp.Or(object.GetNamespace(), r.header.Namespace))
	}
	if !line.Deleted && r.store.Get(line.Object.GetUID()) == nil {
		r.objects++
		if r.objects > maxObjects {
			return fmt.Errorf("it has more than the limit of %d objects", maxObjects)
		}
	}
	r.store.Apply(line.Change)
	return nil
}

// setConnection completes what an older recorder wrote. That did not note which kinds of
// route were installed, and never blamed a rollout for routes that were missing altogether.
func (r *Replay) setConnection(namespace string, c store.Connection) {
	if w := r.header.Wait; w != nil && !w.ByNamespace {
		c.Unreadable = w.Unreadable[namespace]
		if namespace == "" {
			c.NotInstalled = []string{drift.VirtualService, drift.Mapping}
		}
	}
	r.store.SetConnection(namespace, c)
}

// Objects returns the store.
func (r *Replay) Objects() *store.Store { return r.store }

// Now reads the simulated clock.
func (r *Replay) Now() time.Time { return r.now }

// Refresh does nothing: a trace has the fresh reads that were made.
func (r *Replay) Refresh(string) {}

// Wait plays the next lines, or moves the clock on to wake if that comes first.
func (r *Replay) Wait(ctx context.Context, wake time.Time, _ <-chan struct{}) error {
	r.rounds++
	if r.rounds > 2*maxLines {
		return errors.New("it spans too long a time")
	}
	line, err := r.peek()
	err = cmp.Or(ctx.Err(), err)
	if err != nil {
		return err
	}
	until := r.header.End
	if line != nil {
		until = line.Time
	}
	wakes := !wake.IsZero() && (wake.Before(until) || line == nil && wake.Equal(until))
	if wakes {
		until = wake
	}
	if until.After(r.now) {
		r.now = until
		if r.Pace != nil {
			r.Pace(until)
		}
	}
	switch {
	case wakes:
		return nil
	case line == nil:
		return io.EOF
	case r.header.Wait != nil:
		return r.playWhile(r.sameTime)
	}
	return r.play(line)
}

// Keys lists those of the Targets.
func (r *Replay) Keys() (keys []kube.Key) {
	for _, target := range r.Targets {
		keys = append(keys, target.Key())
	}
	return keys
}

// Stage returns that of the wait. Formats 1 and 2 name none.
func (r *Replay) Stage() report.Stage {
	if r.header.Wait != nil && r.header.Wait.Stage != "" {
		return r.header.Wait.Stage
	}
	if applied := r.Targets[0].Applied; applied != nil && sdep.CopyOf(applied) != "" {
		return report.Try
	}
	return report.Release
}

// Run judges the wait, and returns a result for each of the Targets. All is named as the recorded command named it.
func (r *Replay) Run(ctx context.Context, o tracker.Options, show func(tracker.Update)) ([]tracker.Result, error) {
	results, keys, stage := make([]tracker.Result, len(r.Targets)), r.Keys(), r.Stage()
	e := engine.Engine{Source: r, Keys: keys}
	e.NewTracker = func(key kube.Key, _ time.Time) *tracker.Tracker {
		return tracker.New(r.Targets[slices.Index(keys, key)], r.Before[key], r.Start, o)
	}
	e.Show = func(u tracker.Update) {
		i := slices.Index(keys, u.Key())
		u = stage.Present(r.Targets[i], u)
		results[i] = ptr.Deref(u.Result, tracker.Result{})
		show(u)
	}
	return results, e.Run(ctx)
}
