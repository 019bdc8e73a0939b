package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// maxObjects bounds the memory that a trace can ask for.
const maxObjects = 200_000

// Lines is a source of a trace's lines, such as a Reader.
type Lines interface {
	Next() (Line, error)
}

// A Replay runs a trace on a simulated clock.
type Replay struct {
	Store *store.Store
	// Start, Targets and Before are what the live wait began with.
	Start   time.Time
	Targets []wait.Target
	Before  map[store.Key]*status.Snapshot
	// Now is the simulated clock, and Line the number of the last line that has been played.
	Now  time.Time
	Line int

	header  Header
	lines   Lines
	ahead   *Line
	ended   bool
	objects int
}

// NewReplay plays a trace up to the beginning of its wait.
func NewReplay(header Header, lines Lines) (*Replay, error) {
	r := &Replay{Store: store.New(), Before: map[store.Key]*status.Snapshot{}, header: header, lines: lines}
	targets := []Target{{Namespace: header.Namespace, Name: header.Name, Applied: header.AppliedAtLine > 0}}
	if header.Wait != nil {
		targets = header.Wait.Targets
		for namespace, kinds := range header.Wait.Unreadable {
			r.Store.SetConnection(namespace, store.Connection{Unreadable: kinds})
		}
	}
	if err := r.playWhile(func(l *Line) bool { return l.Number < header.AppliedAtLine }); err != nil {
		return nil, err
	}
	for _, t := range targets {
		if t.Applied {
			before := r.Store.Snapshot(t.key())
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
	if r.Start = r.Now; header.Wait != nil {
		r.Start = store.Earlier(header.Wait.Start, r.Now)
	}
	if header.Wait == nil && header.AppliedAtLine > 0 {
		return r, nil
	}
	return r, r.playWhile(r.sameTime)
}

// begin plays the line with which a target's wait begins.
func (r *Replay) begin(t Target) (wait.Target, error) {
	target := wait.Target{Namespace: t.Namespace, Name: t.Name, Manifest: t.Manifest}
	var more func(*Line) bool
	switch last := r.Line; {
	case t.Applied, r.header.Wait != nil && last < max(r.header.AppliedAtLine, 2):
		more = func(*Line) bool { return r.Line == last }
	case r.header.Wait == nil:
		more = func(*Line) bool { return r.Store.Find(t.key()) == nil }
	default:
		return target, nil
	}
	if err := r.playWhile(more); err != nil {
		return target, err
	}
	object := r.Store.Find(t.key())
	switch {
	case r.Line < max(r.header.AppliedAtLine, 2):
		return target, errors.New("it ends before its wait begins")
	case object == nil && (t.Applied || r.header.Wait == nil):
		return target, fmt.Errorf("it has no SeldonDeployment %s as its wait begins", t.key())
	case t.Applied:
		target.Applied = object
	}
	return target, nil
}

func (r *Replay) sameTime(l *Line) bool { return !l.Time.After(r.Now) }

// peek returns the next line, or nil at the end.
func (r *Replay) peek() (*Line, error) {
	if r.ahead == nil && !r.ended {
		line, err := r.lines.Next()
		if r.ended = errors.Is(err, io.EOF); err != nil && !r.ended {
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
	if line.Time.After(r.Now) {
		r.Now = line.Time
	}
	if line.Object == nil {
		r.Store.SetConnection("", store.Connection{Outage: line.Outage})
		return nil
	}
	if object, ok := line.Object.(*unstructured.Unstructured); ok && sdep.Is(object) {
		object.SetNamespace(cmp.Or(object.GetNamespace(), r.header.Namespace))
	}
	if !line.Deleted && r.Store.Get(line.Object.GetUID()) == nil {
		if r.objects++; r.objects > maxObjects {
			return fmt.Errorf("it has more than the limit of %d objects", maxObjects)
		}
	}
	r.Store.Apply(line.Change)
	return nil
}

// Run drives the Schedule until it is done or the trace ends. Before the simulated
// clock moves on it calls pace, which may be nil, with the time to come.
func (r *Replay) Run(ctx context.Context, schedule *store.Schedule, pace func(time.Time)) error {
	for rounds := 0; ; rounds++ {
		schedule.Run(r.Now)
		next := schedule.Next()
		if next.Done || ctx.Err() != nil {
			return ctx.Err()
		}
		if rounds > 2*maxLines {
			return errors.New("it spans too long a time")
		}
		line, err := r.peek()
		if err != nil {
			return err
		}
		until := r.header.End
		if line != nil {
			until = line.Time
		}
		wakes := !next.Wake.IsZero() && (next.Wake.Before(until) || line == nil && next.Wake.Equal(until))
		if wakes {
			until = next.Wake
		}
		if until.After(r.Now) {
			if r.Now = until; pace != nil {
				pace(until)
			}
		}
		switch {
		case wakes:
		case line == nil:
			return nil
		case r.header.Wait != nil:
			err = r.playWhile(r.sameTime)
		default:
			err = r.play(line)
		}
		if err != nil {
			return err
		}
	}
}
