package watch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/scene"
)

const outage = "the wait is paused"

func TestWatchThatEndsCleanlyIsResumedWithoutAList(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{CutAfter: 2 * time.Second})
		s.Apply(scene.WithRollback(tracker.Options{StableFor: 20 * time.Second})).Gives(tracker.Available).Omits(outage, "polling instead")
		models := func(name string) int {
			return s.Count(func(r fakeapi.Request) bool { return r.Verb == name && r.Resource == "seldondeployments" })
		}
		// Before the write, after it, and before time alone gives the verdict.
		if models("list") != 3 || models("watch") < 10 {
			t.Errorf("%d lists and %d watches", models("list"), models("watch"))
		}
	})
}

func TestBufferedWatchesAreFoundOutLongBeforeTheTimeout(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{Buffer: true})
		s.Apply(scene.WithRollback(tracker.Options{})).Gives(tracker.Available).Says("seems to buffer them", "polling instead").Wrote(1)
		if took := s.Results[0].Elapsed; took > 20*time.Second {
			t.Errorf("it took %s", took)
		}
	})
}

func TestNoTimeoutEndsAWaitWithoutAFreshRead(t *testing.T) {
	for name, o := range map[string]tracker.Options{"timeout": {Timeout: 30 * time.Second}, "stall": {StallTimeout: 30 * time.Second}} {
		t.Run(name, func(t *testing.T) {
			scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
				time.AfterFunc(4500*time.Millisecond, func() { s.SetWatchFaults(fakeapi.WatchFaults{Buffer: true}) })
				s.Apply(scene.WithRollback(o)).Gives(tracker.Available).Says("seems to buffer them").Wrote(1)
			})
		})
	}
}

func TestWatchesThatNeverWorkGiveWayToLists(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{Buffer: true, CutAfter: time.Millisecond})
		s.Apply(scene.WithRollback(tracker.Options{})).Gives(tracker.Available).Says("close each watch at once")
	})
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Refuse(http.StatusBadGateway, "no streams here", scene.Verb("watch"))
		s.Apply(scene.WithRollback(tracker.Options{Timeout: time.Minute})).Gives(tracker.Available).Says("polling instead").Wrote(1)
	})
}

func TestListingResumesSoonAfterAnOutage(t *testing.T) {
	for _, ends := range []time.Duration{20 * time.Second, 20700 * time.Millisecond, 21400 * time.Millisecond} {
		scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
			s.SetWatchFaults(fakeapi.WatchFaults{Buffer: true, CutAfter: time.Millisecond})
			s.Refuse(http.StatusServiceUnavailable, "down", scene.During(3*time.Second, ends, scene.Everything))
			s.Apply(scene.WithRollback(tracker.Options{})).Gives(tracker.Available).Says("polling instead", outage)
			if late := s.Results[0].Elapsed - ends; late > time.Second {
				t.Errorf("it ended %s after the outage", late)
			}
		})
	}
}

func TestUnchangedApplyTakesFewRoundTrips(t *testing.T) {
	scene.Play(t, "1.17.1/unchanged", func(s *scene.Scene) {
		s.Delay(time.Second, func(r fakeapi.Request) bool { return r.Verb == "list" || r.Resource == "seldondeployments" })
		s.Apply(scene.Waiting(tracker.Options{})).Gives(tracker.Available)
		// One to prepare, one to apply and one to read afresh; and one for past events, since the recording has no times of writes.
		if took := s.Results[0].Elapsed; took != 4*time.Second {
			t.Errorf("it took %s", took)
		}
	})
}

func TestStableForOutlastsOutagesAndSlowLists(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{CutAfter: 2 * time.Second})
		s.Refuse(http.StatusServiceUnavailable, "down", scene.During(15*time.Second, 25*time.Second, scene.Everything))
		s.Apply(scene.WithRollback(tracker.Options{StableFor: 20 * time.Second, Timeout: 35 * time.Second})).Gives(tracker.Available).Says(outage)
	})
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Delay(2500*time.Millisecond, scene.Everything)
		s.Apply(scene.WithRollback(tracker.Options{StableFor: 10 * time.Second, Timeout: 70 * time.Second})).Gives(tracker.Available).Omits(outage)
	})
}

func TestServerMayTakeAMinuteToAnswer(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Delay(55*time.Second, scene.Everything)
		s.Apply(scene.WithRollback(tracker.Options{})).Gives(tracker.Available).Wrote(1)
	})
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Delay(time.Hour, scene.Everything)
		s.Apply(scene.WithRollback(tracker.Options{})).Fails(status.Unreachable).Says("no answer within").Wrote(0)
	})
}

func TestOptionalKindThatKeepsFailingIsSkipped(t *testing.T) {
	for _, code := range []int32{http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusServiceUnavailable} {
		for _, from := range []time.Duration{0, time.Second} {
			t.Run(fmt.Sprint(code, " from ", from), func(t *testing.T) {
				scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
					s.SetWatchFaults(fakeapi.WatchFaults{CutAfter: 2 * time.Second})
					s.Refuse(code, "conversion webhook failed", scene.During(from, time.Hour, scene.Resource("virtualservices")))
					s.Apply(scene.WithRollback(tracker.Options{Timeout: time.Minute})).Gives(tracker.Available).Says("VirtualServices cannot be read")
				})
			})
		}
	}
}

func TestKindThatAloneShowsTheChangeIsNeverSkipped(t *testing.T) {
	scene.Play(t, scene.TrafficOnly, func(s *scene.Scene) {
		s.Refuse(http.StatusInternalServerError, "conversion webhook failed", scene.Resource("virtualservices"))
		s.Apply(scene.WithRollback(tracker.Options{})).Fails(status.Unreachable).Says("shows only in VirtualServices").Wrote(0)
	})
	scene.Play(t, scene.TrafficOnly, func(s *scene.Scene) {
		s.Refuse(http.StatusInternalServerError, "conversion webhook failed", func(r fakeapi.Request) bool {
			return r.Resource == "virtualservices" && s.Count(fakeapi.Request.IsWrite) > 0
		})
		s.Apply(scene.WithRollback(tracker.Options{Timeout: time.Minute})).Gives(tracker.TimedOut).Says("Unreachable").Wrote(1)
	})
	scene.Play(t, scene.TrafficOnly, func(s *scene.Scene) {
		s.Deny(func(need cluster.Need) bool { return need.Resource.Resource == "virtualservices" })
		m := s.Manifests(s.Next)
		time.AfterFunc(time.Second, func() {
			_, _ = rollout.Apply(s.T.Context(), rollout.Command{Client: s.Client()}, rollout.ApplyOptions{Manifests: s.Manifests(s.Next)})
		})
		s.Ended(rollout.Watch(s.T.Context(), s.Command(scene.Options{}), rollout.StatusOptions{Manifests: &m})).
			Gives(tracker.Error).Says("Forbidden", "VirtualService")
	})
}

// elsewhere returns the next spec, and copies of it in other namespaces, where no operator acts.
func elsewhere(s *scene.Scene, copies int) []*unstructured.Unstructured {
	all := []*unstructured.Unstructured{s.Next}
	for i := range copies {
		all = append(all, s.Next.DeepCopy())
		all[i+1].SetNamespace(fmt.Sprint("other-", i))
	}
	return all
}

func TestEachNamespaceIsJudgedByItsOwnWatches(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Refuse(http.StatusServiceUnavailable, "down", func(r fakeapi.Request) bool {
			return r.Namespace == "other-0" && s.Count(fakeapi.Request.IsWrite) == 2 && !r.IsWrite()
		})
		s.Apply(scene.WithRollback(tracker.Options{Timeout: time.Minute}), elsewhere(s, 1)...).Gives(tracker.Available, tracker.TimedOut)
	})
}

func TestManyNamespacesShareWatchesWhereTheRightsAllow(t *testing.T) {
	const namespaces = 20
	o := tracker.Options{Timeout: 15 * time.Second}
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Apply(scene.Waiting(o), elsewhere(s, namespaces-1)...).Says("churn Available")
		if watches, lists := s.Count(scene.Verb("watch")), s.Count(scene.Verb("list")); watches > 20 || lists > 60 {
			t.Errorf("%d watches and %d lists", watches, lists)
		}
	})
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Deny(func(need cluster.Need) bool { return need.Namespace == "" })
		s.Apply(scene.Waiting(o), elsewhere(s, namespaces-1)...).Says("churn Available").Wrote(namespaces)
	})
}

func TestPastEventsOfPodsAreReadOnlyWhereOneIsNotReady(t *testing.T) {
	for recording, want := range map[string]bool{"1.17.1/unchanged": false, "1.17.1/fix-after-failure": true} {
		scene.Play(t, recording, func(s *scene.Scene) {
			s.Apply(scene.Waiting(tracker.Options{})).Gives(tracker.Available)
			scans := s.Count(func(r fakeapi.Request) bool {
				return r.Verb == "list" && strings.HasPrefix(r.URL.Query().Get("fieldSelector"), "involvedObject.kind=Pod")
			})
			if scans > 0 != want {
				t.Errorf("%s: %d lists of events", recording, scans)
			}
		})
	}
}

func TestQuotasAreReadOnlyOncePodsAreRefused(t *testing.T) {
	for recording, want := range map[string]bool{scene.Upgrade: false, "1.17.1/quota": true} {
		scene.Play(t, recording, func(s *scene.Scene) {
			s.Apply(scene.Waiting(tracker.Options{}))
			if read := s.Count(scene.Resource("resourcequotas")) > 0; read != want {
				t.Errorf("%s: read: %v", recording, read)
			}
		})
	}
}

func TestWatchesThatBreakInTurnGiveWayToLists(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Intercept(func(r fakeapi.Request) *http.Response {
			if r.Verb == "list" {
				<-time.After(2500 * time.Millisecond)
			}
			if r.Verb != "watch" {
				return nil
			}
			body, out := io.Pipe()
			life := 2 * time.Second
			if r.Resource == "pods" && s.Count(func(r fakeapi.Request) bool { return r.Verb == "watch" && r.Resource == "pods" }) <= 2 {
				life += 2250 * time.Millisecond // from then on, the pods are listed while the rest is watched
			}
			time.AfterFunc(life, func() { out.CloseWithError(errors.New("stream error: INTERNAL_ERROR")) })
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
		})
		ctx, cancel := context.WithTimeout(s.T.Context(), 10*time.Minute)
		defer cancel()
		o := scene.WithRollback(tracker.Options{Timeout: time.Minute})
		s.ApplyUntil(ctx, o).Gives(tracker.Available).Says("keep breaking", "polling instead")
	})
}

func TestKindThatIsSlowToFailDoesNotHideATimeout(t *testing.T) {
	scene.Play(t, scene.BrokenImage, func(s *scene.Scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{CutAfter: 2 * time.Second})
		isDown := scene.During(time.Second, time.Hour, scene.Resource("virtualservices"))
		s.Intercept(func(r fakeapi.Request) *http.Response {
			if !isDown(r) {
				return nil
			}
			select {
			case <-time.After(30 * time.Second): // as long as the API server waits for a conversion webhook
			case <-r.Context().Done():
			}
			return fakeapi.Refuse(http.StatusInternalServerError, "", "conversion webhook failed")
		})
		s.Apply(scene.WithRollback(tracker.Options{Timeout: 5 * time.Minute, NoFailFast: true})).Gives(tracker.TimedOut).Says("rollback Available")
	})
}
