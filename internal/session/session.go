// Package session runs the waits of one command side by side, and shows them in one View.
package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// A Session is used once.
type Session struct {
	View    output.View
	Options wait.Options
	Start   time.Time
	Now     func() time.Time
	// Targets is empty for a dashboard of all there are. Before has the cluster before each one's apply.
	Targets []wait.Target
	Before  map[store.Key]*status.Snapshot

	// Logs returns the function that fetches a problem's last log lines. It may be nil.
	Logs func(store.Key, status.Problem) func(context.Context) []string
	// LiveLogs fetches them for problems that have not ended the wait, too.
	LiveLogs bool
	// Intervene may act on an Update before it is shown. If it returns an error, that ends the wait.
	Intervene func(context.Context, wait.Update, status.Snapshot) error
	// Rephrase, if set, changes the message of each result.
	Rephrase func(wait.Result) string

	// mu guards the View and the waits, which the fetches of logs share with the watch.
	mu      sync.Mutex
	waits   map[store.Key]*oneWait
	fetches sync.WaitGroup
}

type oneWait struct {
	tracker *wait.Tracker
	last    wait.Update
	// logs has the lines for each run of each container. An entry is nil until they have come.
	logs map[string][]string
}

// Key names a target.
func Key(t wait.Target) store.Key { return store.Key{Namespace: t.Namespace, Name: t.Name} }

// Run has drive show it the store, and returns the targets' results in their order. If drive returns
// before they are all there, the rest are Interrupted if ctx was cancelled, and else TimedOut.
func (s *Session) Run(ctx context.Context, objects *store.Store, drive func(*store.Schedule) error) ([]wait.Result, error) {
	s.waits = map[store.Key]*oneWait{}
	var keys []store.Key
	for _, target := range s.Targets {
		keys = append(keys, Key(target))
		s.open(target, s.Start)
	}
	err := drive(store.NewSchedule(objects, keys, func(key store.Key, now time.Time, snapshot status.Snapshot) store.Interest {
		return s.observe(ctx, key, now, snapshot)
	}))
	if err != nil && ctx.Err() == nil {
		s.fetches.Wait()
		return nil, err
	}
	outcome := wait.TimedOut
	if errors.Is(ctx.Err(), context.Canceled) {
		outcome = wait.Interrupted
	}
	for _, key := range keys {
		s.mu.Lock()
		if w := s.waits[key]; w.last.Result == nil && !s.Options.Endless {
			s.publish(ctx, w, w.tracker.Stop(s.Now(), outcome))
		}
		s.mu.Unlock()
	}
	s.fetches.Wait()
	var results []wait.Result
	for _, key := range keys {
		if result := s.waits[key].last.Result; result != nil {
			results = append(results, *result)
		}
	}
	return results, nil
}

func (s *Session) open(target wait.Target, start time.Time) *oneWait {
	w := &oneWait{tracker: wait.NewTracker(target, s.Before[Key(target)], start, s.Options), logs: map[string][]string{}}
	s.waits[Key(target)] = w
	return w
}

func (s *Session) observe(ctx context.Context, key store.Key, now time.Time, snapshot status.Snapshot) store.Interest {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.waits[key]
	if w == nil {
		w = s.open(wait.Target{Namespace: key.Namespace, Name: key.Name}, now)
	}
	u := w.tracker.Observe(now, snapshot)
	s.publish(ctx, w, u)
	if s.Intervene != nil && u.Result == nil {
		if err := s.Intervene(ctx, u, snapshot); err != nil && ctx.Err() == nil {
			u = failed(w.tracker.Stop(now, wait.Failed), err)
			s.publish(ctx, w, u)
		}
	}
	return store.Interest{Wake: u.Wake, Decides: u.Decides, Done: u.Result != nil}
}

// failed gives an Update that was stopped the reason of the problem that could not be mended.
func failed(u wait.Update, err error) wait.Update {
	result := *u.Result
	if i := slices.IndexFunc(u.Problems, func(p wait.Pending) bool { return p.Due }); i >= 0 {
		result.Problem, result.Reason, result.Next = &u.Problems[i].Problem, u.Problems[i].Reason, u.Problems[i].Next
	}
	result.Message = err.Error()
	u.Result, u.Reason, u.Message = &result, result.Reason, result.Message
	return u
}

// publish shows an Update: at once, unless it is a result whose logs have yet to be fetched.
func (s *Session) publish(ctx context.Context, w *oneWait, u wait.Update) {
	if u.Result != nil && s.Rephrase != nil {
		result := *u.Result
		result.Message = s.Rephrase(result)
		u.Result, u.Message = &result, result.Message
	}
	w.last = u
	key := store.Key{Namespace: u.Namespace, Name: u.Name}
	if r := u.Result; r != nil && r.Problem != nil && r.Problem.Crashed && r.Outcome != wait.Interrupted && s.Logs != nil {
		s.fetch(ctx, key, *r.Problem, func(lines []string) {
			result, problem := *r, *r.Problem
			problem.Logs, result.Problem, w.last.Result = lines, &problem, &result
			s.View.Update(w.withLogs(w.last))
		})
		return
	}
	for _, p := range u.Problems {
		if _, asked := w.logs[runOf(p.Problem)]; asked || !p.Crashed || !s.LiveLogs || s.Logs == nil || u.Result != nil {
			continue
		}
		w.logs[runOf(p.Problem)] = nil
		s.fetch(ctx, key, p.Problem, func(lines []string) {
			if w.logs[runOf(p.Problem)], w.logs[p.Key] = lines, lines; w.last.Result == nil {
				w.last.Transitions = nil
				s.View.Update(w.withLogs(w.last))
			}
		})
	}
	s.View.Update(w.withLogs(u))
}

func runOf(p status.Problem) string { return fmt.Sprint(p.Key, "#", p.Restarts) }

// fetch calls then, with the lock held, once the lines have come.
func (s *Session) fetch(ctx context.Context, key store.Key, p status.Problem, then func([]string)) {
	read := s.Logs(key, p)
	s.fetches.Go(func() {
		lines := read(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		then(lines)
	})
}

// withLogs gives each problem the last lines that have come for it.
func (w *oneWait) withLogs(u wait.Update) wait.Update {
	u.Problems = slices.Clone(u.Problems)
	for i := range u.Problems {
		u.Problems[i].Logs = w.logs[u.Problems[i].Key]
	}
	return u
}
