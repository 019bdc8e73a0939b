package rollout_test

import (
	"net/http"
	"reflect"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/scene"
)

func TestFailedRolloutIsRolledBack(t *testing.T) {
	scene.Play(t, scene.BrokenImage, func(s *scene.Scene) {
		before := s.Model()
		s.Apply(scene.WithRollback(tracker.Options{})).Gives(tracker.Failed).Says("ImagePull", "rollback Available after the rollback").Wrote(2)
		if after := s.Model(); !reflect.DeepEqual(after.Object["spec"], before.Object["spec"]) || !reflect.DeepEqual(after.GetAnnotations(), before.GetAnnotations()) {
			t.Errorf("it is %v, and was %v", after, before)
		}
	})
}

func TestRollbackGivesStoppedPodsTimeToDisappear(t *testing.T) {
	for lingers, want := range map[time.Duration]time.Duration{800 * time.Millisecond: 800 * time.Millisecond, time.Hour: 3 * time.Second} {
		scene.Play(t, scene.BrokenImage, func(s *scene.Scene) {
			stopped := s.Object(`{apiVersion: v1, kind: Pod, status: {phase: Failed}, metadata: {name: stopped, uid: stopped,
				deletionTimestamp: "2000-01-01T00:00:00Z", labels: {seldon-deployment-id: churn}}}`)
			var rolledBack time.Time
			s.Intercept(func(r fakeapi.Request) *http.Response {
				if r.IsWrite() && s.Count(fakeapi.Request.IsWrite) == 2 {
					rolledBack = time.Now()
					s.Put(stopped)
					time.AfterFunc(lingers, func() { s.Delete(stopped) })
				}
				return nil
			})
			s.Apply(scene.WithRollback(tracker.Options{})).Gives(tracker.Failed).Says("rollback Available")
			if took := time.Since(rolledBack); took != want {
				t.Errorf("with a pod that stays for %s, it ended after %s", lingers, took)
			}
		})
	}
}

func TestRollbackNeverOverwritesASecondWriter(t *testing.T) {
	scene.Play(t, scene.BrokenImage, func(s *scene.Scene) {
		s.Intercept(func(r fakeapi.Request) *http.Response {
			if r.IsWrite() && s.Count(fakeapi.Request.IsWrite) == 2 {
				theirs := s.Model()
				scene.Container(theirs)["image"] = "theirs"
				s.Put(theirs)
			}
			return nil
		})
		s.Apply(scene.WithRollback(tracker.Options{})).Gives(tracker.Failed).Says("rollback Superseded not rolled back")
		if image := scene.Container(s.Model())["image"]; image != "theirs" {
			t.Errorf("the image is %s", image)
		}
	})
}

func TestOutageAtTheTimeoutIsNoReasonToRollBack(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{CutAfter: 2 * time.Second})
		s.Refuse(http.StatusServiceUnavailable, "down", scene.During(time.Second, 31*time.Second, scene.Everything))
		s.Apply(scene.WithRollback(tracker.Options{Timeout: 30 * time.Second})).Gives(tracker.TimedOut).Says("Unreachable", "not rolled back").Wrote(1)
	})
}

func TestOutageThatUsesUpTheTimeForStableForIsNoReasonToRollBack(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{CutAfter: 2 * time.Second})
		s.Refuse(http.StatusServiceUnavailable, "down", scene.During(time.Second, 50*time.Second, scene.Everything))
		s.Apply(scene.WithRollback(tracker.Options{StableFor: 20 * time.Second, Timeout: time.Minute})).Gives(tracker.TimedOut).Says("not rolled back").Wrote(1)
	})
}

// losing is a connection that loses the requests that match.
type losing struct {
	http.RoundTripper
	matches func(*http.Request) bool
}

func (l losing) RoundTrip(r *http.Request) (*http.Response, error) {
	if l.matches(r) {
		return nil, syscall.ECONNREFUSED
	}
	return l.RoundTripper.RoundTrip(r)
}

func TestRollbackWaitsOutAnOutage(t *testing.T) {
	scene.Play(t, scene.BrokenImage, func(s *scene.Scene) {
		var backAt atomic.Int64
		client, err := cluster.Connect(&rest.Config{Host: s.Config().Host, Transport: losing{s.Server, func(*http.Request) bool { return time.Now().Unix() < backAt.Load() }}})
		if err != nil {
			s.T.Fatal(err)
		}
		o := scene.WithRollback(tracker.Options{}).Of(s.Manifests(s.Next))
		command := s.Command(o)
		// Longer than any one request is retried for.
		command.Client, command.Sink = client, onResult{s, func() { backAt.CompareAndSwap(0, time.Now().Unix()+90) }}
		s.Ended(rollout.Apply(s.T.Context(), command, o.ApplyOptions)).Gives(tracker.Failed).Says("rollback Available").Wrote(2)
	})
}

type onResult struct {
	*scene.Scene
	then func()
}

func (v onResult) Update(u tracker.Update) {
	if u.Result != nil {
		v.then()
	}
}

func TestReplacedPodsAreNotListedAfterARollback(t *testing.T) {
	scene.Play(t, "1.17.1/crash-loop", func(s *scene.Scene) {
		r := s.Apply(scene.WithRollback(tracker.Options{})).Gives(tracker.Failed).Results[0]
		if pods := describe.Starting(r.Report); len(pods) > 0 || r.Next != "" || r.Undo != "" || len(describe.StillServing(r.Report)) == 0 || !s.Live.RolledBack() {
			t.Errorf("still listed: %v; next: %q; undo: %q; live: %+v", pods, r.Next, r.Undo, s.Live)
		}
	})
}

func TestStuckOldPodIsNoReasonToRollBack(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Put(s.Object(`{apiVersion: v1, kind: Pod, metadata: {name: stuck, deletionTimestamp: "2000-01-01T00:00:00Z", labels: {seldon-deployment-id: churn},
			ownerReferences: [{kind: ReplicaSet, name: gone, uid: gone, controller: true}]}}`))
		s.Apply(scene.Atomically(tracker.Options{Timeout: time.Minute})).Gives(tracker.TimedOut).Says("StalePods", "a rollback would not remove the old pods").Wrote(1)
		if s.Results[0].Undo != "" {
			t.Errorf("the advice is %s", s.Results[0].Undo)
		}
	})
}

func TestAtomicReleaseStopsAtItsFirstFailure(t *testing.T) {
	scene.Play(t, scene.BrokenImage, func(s *scene.Scene) {
		slow := s.Previous.DeepCopy()
		slow.SetName("slow")
		s.Apply(scene.Atomically(tracker.Options{}), slow, s.Next).Gives(tracker.Progressing, tracker.Failed).Says("stopped because of churn", "rollback Available", "delete seldondeployment.machinelearning.seldon.io/slow")
		if took := s.Results[0].Elapsed - s.Results[1].Elapsed; took > time.Second || s.Live.RolledBack() {
			t.Errorf("the other wait went on for %s; %+v", took, s.Live)
		}
	})
}

func TestPodsThatKeepTheNewValuesAreNamed(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Put(settings(s, `{a: "1"}`))
		stored := s.Model()
		for _, model := range []*unstructured.Unstructured{stored, s.Next} {
			scene.Container(model)["envFrom"] = []any{map[string]any{"configMapRef": map[string]any{"name": "settings"}}}
		}
		s.Put(stored)
		another(s, "failing", readsKey("a"))
		failing := s.Next.DeepCopy()
		failing.SetName("failing")
		o := tracker.Options{Timeout: time.Minute, Options: status.Options{IgnoreFields: []string{"spec.containers[classifier].envFrom"}}}
		s.Apply(scene.WithRollback(o), s.Next, failing, settings(s, `{a: "2"}`)).Gives(tracker.Available, tracker.TimedOut).
			Says("restoring ConfigMap settings", "churn ConfigChanged ConfigMap settings has been restored", "seldon restart churn").Omits("failing ConfigChanged")
	})
}
