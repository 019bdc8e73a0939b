package engine_test

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/cluster/watch"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/scene"
)

// A run is an Engine on a simulated cluster, with what it has shown.
type run struct {
	engine.Engine
	engine.Extras
	results map[string]tracker.Result
}

func newRun(s *scene.Scene, rules tracker.Options, names ...string) *run {
	r := &run{results: map[string]tracker.Result{}}
	for _, name := range names {
		r.Keys = append(r.Keys, kube.ModelKey(s.Key.Namespace, name))
	}
	r.NewTracker = func(key kube.Key, now time.Time) *tracker.Tracker {
		return tracker.New(tracker.Target{Namespace: key.Namespace, Name: key.Name}, nil, now, rules)
	}
	r.Show = func(u tracker.Update) {
		if u.Result != nil {
			r.results[u.Name] = *u.Result
		}
	}
	return r
}

func (r *run) until(ctx context.Context, s *scene.Scene) map[string]tracker.Result {
	c := engine.NewCluster(s.Client(), watch.Scope{Namespace: s.Key.Namespace})
	if err := c.Prepare(ctx); err != nil {
		s.T.Fatal(err)
	}
	c.Run(ctx, r.Engine, r.Extras)()
	return r.results
}

type probeFunc func(engine.Look)

func (f probeFunc) Sample(look engine.Look) { f(look) }

func TestEachWaitEndsOnItsOwn(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Apply(scene.Options{}, s.Manifest(scene.Model{}), s.Manifest(scene.Model{Name: "fraud", Image: "model:crash"}))
		results := newRun(s, tracker.Options{}, "churn", "fraud").until(s.T.Context(), s)
		good, bad := results["churn"], results["fraud"]
		if good.Outcome != tracker.Available || bad.Reason != status.CrashLoop || good.Elapsed > fakeapi.Startup+time.Second || bad.Elapsed <= good.Elapsed {
			s.T.Errorf("got %+v and %+v", good, bad)
		}
	})
}

func TestWaitThatHasPassedIsJudgedAgainWhileAnotherIsOpen(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(s.Manifest(scene.Model{})).Apply(scene.Options{}, s.Manifest(scene.Model{Name: "fraud"}))
		time.AfterFunc(time.Second, func() { s.Delete(s.Model()) })
		if got := newRun(s, tracker.Options{}, "churn", "fraud").until(s.T.Context(), s)["churn"]; got.Reason != status.NotFound {
			s.T.Errorf("got %+v", got)
		}
	})
}

func TestOpenWaitsGetAResultWhenTheContextEnds(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Apply(scene.Options{}, s.Manifest(scene.Model{}))
		signalled, signal := context.WithCancel(s.T.Context())
		defer signal()
		time.AfterFunc(time.Second/2, signal)
		expired, cancel := context.WithTimeout(s.T.Context(), time.Second)
		defer cancel()
		first := newRun(s, tracker.Options{}, "churn").until(signalled, s)["churn"]
		second := newRun(s, tracker.Options{}, "churn").until(expired, s)["churn"]
		if first.Outcome != tracker.Interrupted || second.Outcome != tracker.TimedOut {
			s.T.Errorf("got %s and %s", first.Outcome, second.Outcome)
		}
	})
}

func TestDeadlineDoesNotPassOnASilentWatch(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Apply(scene.Options{}, s.Manifest(scene.Model{}))
		s.Delay(time.Hour, scene.Verb("watch"))
		if got := newRun(s, tracker.Options{Timeout: 2 * fakeapi.Startup}, "churn").until(s.T.Context(), s)["churn"]; got.Outcome != tracker.Available {
			s.T.Errorf("got %+v", got)
		}
	})
}

func TestSampleOfAProbeReachesTheVerdict(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(s.Manifest(scene.Model{}))
		r := newRun(s, tracker.Options{}, "churn")
		r.NewTracker = func(key kube.Key, now time.Time) *tracker.Tracker {
			target := tracker.Target{Namespace: key.Namespace, Name: key.Name, Applied: s.Model()}
			return tracker.New(target, nil, now, tracker.Options{StableFor: time.Hour})
		}
		var once sync.Once
		r.Extras.Probes = []engine.Probe{probeFunc(func(look engine.Look) {
			once.Do(func() {
				look.Go(func(context.Context) {
					<-time.After(time.Minute)
					overwrite := &status.Overwrite{Kind: "ConfigMap", Name: "settings", Keys: []string{"a"}}
					look.Record(store.Sample{Overwrite: overwrite}.For(look.Key, "Overwrite", "settings"))
				})
			})
		})}
		if got := r.until(s.T.Context(), s)["churn"]; got.Outcome != tracker.Superseded || got.Elapsed != time.Minute {
			s.T.Errorf("got %+v", got)
		}
	})
}

func TestSlowWorkHoldsUpNoVerdictAndEndsWithTheLoop(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Apply(scene.Options{}, s.Manifest(scene.Model{}))
		r := newRun(s, tracker.Options{}, "churn")
		var started, ended atomic.Int32
		r.Tasks = []engine.Task{func(look engine.Look) {
			started.Add(1)
			look.Go(func(ctx context.Context) {
				<-ctx.Done()
				ended.Add(1)
			})
		}}
		got := r.until(s.T.Context(), s)["churn"]
		if got.Outcome != tracker.Available || got.Elapsed > fakeapi.Startup+time.Second || started.Load() == 0 || ended.Load() != started.Load() {
			s.T.Errorf("got %+v; %d tasks started, and %d ended", got, started.Load(), ended.Load())
		}
	})
}

func TestDashboardTakesInModelsThatAppear(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		r := newRun(s, tracker.Options{Endless: true})
		last := map[string]tracker.Outcome{}
		r.Endless, r.Show = true, func(u tracker.Update) { last[u.Name] = u.Outcome }
		time.AfterFunc(time.Second, func() { s.ApplyAs("helm", s.Manifest(scene.Model{})) })
		ctx, cancel := context.WithTimeout(s.T.Context(), time.Minute)
		defer cancel()
		r.until(ctx, s)
		if !maps.Equal(last, map[string]tracker.Outcome{"churn": tracker.Available}) {
			s.T.Errorf("got %v", last)
		}
	})
}
