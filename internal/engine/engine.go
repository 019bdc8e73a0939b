// Package engine is the one loop that feeds Snapshots to Trackers, for the commands, wait.For, replay and the
// tests. Slow work runs beside the loop and reports back to it, so nothing here needs a lock.
package engine

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/tracker"
)

// A Source keeps a store up to date: from a cluster, or from a trace.
type Source interface {
	Objects() *store.Store
	Now() time.Time
	// Wait returns once the store has changed, the time has come (zero is never), or woken is ready.
	// At the end of a trace it returns io.EOF.
	Wait(ctx context.Context, until time.Time, woken <-chan struct{}) error
	// Refresh has a namespace read afresh. Its Connection says Reading until that is done.
	Refresh(namespace string)
}

// A Recorder is told all that the Trackers are shown.
type Recorder interface {
	Change(store.Change)
	// Round ends a batch of changes that are seen together.
	Round(now time.Time, connections map[string]store.Connection)
}

// An Engine runs several waits side by side. Source, NewTracker and Show are required.
type Engine struct {
	Source Source
	// Keys are what is waited for. With none, it is every SeldonDeployment that there is or will be.
	Keys       []kube.Key
	NewTracker func(key kube.Key, now time.Time) *tracker.Tracker
	// Show is called in the loop, with one Update at a time.
	Show func(tracker.Update)
	// Endless is set if the Trackers never come to a result.
	Endless bool

	// Logs fetches a problem's last log lines for a result and, with LiveLogs, for as long as the problem lasts.
	Logs     LogReader
	LiveLogs bool
	Probes   []Probe
	Tasks    []Task
	Recorder Recorder
	// Ended are called with the key of each wait that comes to a result, at once: Show may have to wait for its logs.
	Ended []func(kube.Key)
}

// A loop is the state of one Run.
type loop struct {
	Engine
	*jobs
	objects *store.Store
	// waits is in the order of Keys.
	waits []*oneWait
	byKey map[kube.Key]*oneWait
}

type oneWait struct {
	key     kube.Key
	tracker *tracker.Tracker
	// last is the latest Update.
	last tracker.Update
	// changed is set while there is news that the Tracker has not seen, and connection is the one that it saw last.
	changed    bool
	connection store.Connection
	// refreshed is the last Update.Decides for which the cluster was read afresh.
	refreshed time.Time
	logs      logs
}

func (w *oneWait) hasEnded() bool  { return w.last.Result != nil }
func (w *oneWait) hasPassed() bool { return w.hasEnded() && w.last.Outcome == tracker.Available }

// Run returns once every wait has shown its result. The waits that are still open when ctx or
// a trace ends are given one too. An error is the Source's.
func (e Engine) Run(ctx context.Context) error {
	l := &loop{Engine: e, jobs: newJobs(ctx), objects: e.Source.Objects(), byKey: map[kube.Key]*oneWait{}}
	defer l.stop()
	if e.Recorder != nil {
		l.objects.OnChange = e.Recorder.Change
	}
	for _, key := range e.Keys {
		l.open(key, e.Source.Now())
	}
	err := l.run(ctx)
	if err != nil && ctx.Err() == nil && !errors.Is(err, io.EOF) {
		return err
	}
	for _, w := range l.waits {
		if !w.hasEnded() && !e.Endless {
			l.publish(w, w.tracker.Stop(e.Source.Now(), OutcomeOf(ctx.Err())))
		}
	}
	for slices.ContainsFunc(l.waits, func(w *oneWait) bool { return w.logs.holdResult }) {
		<-l.woken
		l.takeReports()
	}
	return nil
}

// OutcomeOf returns the outcome of a wait that its context's error has stopped. With none, a trace has ended.
func OutcomeOf(err error) tracker.Outcome {
	if errors.Is(err, context.Canceled) {
		return tracker.Interrupted
	}
	return tracker.TimedOut
}

func (l *loop) open(key kube.Key, now time.Time) {
	w := &oneWait{key: key, tracker: l.NewTracker(key, now), changed: true, logs: newLogs()}
	l.waits, l.byKey[key] = append(l.waits, w), w
}

func (l *loop) run(ctx context.Context) error {
	for {
		l.takeReports()
		wake := l.round(l.Source.Now())
		if !l.Endless && !slices.ContainsFunc(l.waits, func(w *oneWait) bool { return !w.hasEnded() }) {
			return nil
		}
		if err := l.Source.Wait(ctx, wake, l.woken); err != nil {
			return err
		}
	}
}

// round shows each Tracker what is new to it, and returns when the first wants to look again.
func (l *loop) round(now time.Time) (wake time.Time) {
	due := l.refresh(now)
	if l.Recorder != nil {
		// A replay must learn of the fresh read before it lets the deadline pass.
		l.Recorder.Round(kube.Earlier(now, due), l.objects.Connections())
	}
	l.noteChanges(now)
	for _, w := range l.waits {
		connection := l.objects.Connection(w.key.Namespace)
		switch {
		case connection.Reading, w.hasEnded() && !w.hasPassed():
			continue
		case w.changed && connection.Outage == "", !connection.Equal(w.connection), hasCome(w.last.Wake, now):
			w.changed, w.connection = false, connection
			l.look(w, now)
		}
		wake = kube.Earlier(wake, w.last.Wake)
	}
	l.waits = slices.DeleteFunc(l.waits, func(w *oneWait) bool {
		if w.last.Gone && len(l.Keys) == 0 {
			delete(l.byKey, w.key)
		}
		return l.byKey[w.key] == nil
	})
	return wake
}

// refresh reads afresh where time alone is about to bring a verdict, since a watch that has
// gone silent looks just like a problem that lasts. It returns the first such deadline.
func (l *loop) refresh(now time.Time) (due time.Time) {
	for _, w := range l.waits {
		if decides := w.last.Decides; hasCome(decides, now) && !decides.Equal(w.refreshed) {
			w.refreshed, due = decides, kube.Earlier(due, decides)
			l.Source.Refresh(w.key.Namespace)
		}
	}
	return due
}

func (l *loop) noteChanges(now time.Time) {
	var added []kube.Key
	for key := range l.objects.TakeChanged() {
		if w := l.byKey[key]; w != nil {
			w.changed = true
		} else if len(l.Keys) == 0 && key.IsModel() && l.objects.Has(key) {
			added = append(added, key)
		}
	}
	slices.SortFunc(added, kube.Key.Compare)
	for _, key := range added {
		l.open(key, now)
	}
}

func (l *loop) look(w *oneWait, now time.Time) {
	snapshot := l.objects.Snapshot(w.key)
	u := w.tracker.Recheck(now, snapshot)
	if w.hasPassed() && u.Result != nil && u.Outcome == tracker.Available {
		return // it still holds
	}
	l.publish(w, u)
	if w.hasEnded() {
		return
	}
	look := Look{Key: w.key, Update: u, Snapshot: snapshot, jobs: l.jobs, objects: l.objects}
	look.fail = func(err error) {
		if !w.hasEnded() {
			l.publish(w, w.tracker.Fail(l.Source.Now(), err))
		}
	}
	for _, probe := range l.Probes {
		probe.Sample(look)
	}
	for _, task := range l.Tasks {
		task(look)
	}
}

func hasCome(when, now time.Time) bool { return !when.IsZero() && !when.After(now) }
