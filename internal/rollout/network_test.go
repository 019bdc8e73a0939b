package rollout_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
	"example.com/kubectl-seldon/test/fakeapi"
)

const (
	upgrade     = "1.17.1/image"
	brokenImage = "1.17.1/image-missing"
	trafficOnly = "1.19-istio/traffic-only"
	outage      = "nothing is decided"
)

func withRollback(o wait.Options) rollout.ApplyOptions {
	return rollout.ApplyOptions{WaitOptions: waiting(o), Rollback: true}
}

func TestWatchThatEndsCleanlyIsResumedWithoutAList(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{CutAfter: 2 * time.Second})
		s.apply(withRollback(wait.Options{StableFor: 20 * time.Second})).gives(wait.Available).omits(outage, "by listing")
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
	play(t, upgrade, func(s *scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{Buffer: true})
		s.apply(withRollback(wait.Options{})).gives(wait.Available).says("buffers them", "by listing").wrote(1)
		if took := s.results[0].Elapsed; took > 20*time.Second {
			t.Errorf("it took %s", took)
		}
	})
}

func TestNoTimeoutEndsAWaitWithoutAFreshRead(t *testing.T) {
	for name, o := range map[string]wait.Options{"timeout": {Timeout: 30 * time.Second}, "stall": {StallTimeout: 30 * time.Second}} {
		t.Run(name, func(t *testing.T) {
			play(t, upgrade, func(s *scene) {
				time.AfterFunc(4500*time.Millisecond, func() { s.SetWatchFaults(fakeapi.WatchFaults{Buffer: true}) })
				s.apply(withRollback(o)).gives(wait.Available).says("buffers them").wrote(1)
			})
		})
	}
}

func TestWatchesThatNeverWorkGiveWayToLists(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{Buffer: true, CutAfter: time.Millisecond})
		s.apply(withRollback(wait.Options{})).gives(wait.Available).says("ends each watch at once")
	})
	play(t, upgrade, func(s *scene) {
		s.refuse(http.StatusBadGateway, "no streams here", verb("watch"))
		s.apply(withRollback(wait.Options{Timeout: time.Minute})).gives(wait.Available).says("by listing").wrote(1)
	})
}

func TestListingResumesSoonAfterAnOutage(t *testing.T) {
	for _, ends := range []time.Duration{20 * time.Second, 20700 * time.Millisecond, 21400 * time.Millisecond} {
		play(t, upgrade, func(s *scene) {
			s.SetWatchFaults(fakeapi.WatchFaults{Buffer: true, CutAfter: time.Millisecond})
			s.refuse(http.StatusServiceUnavailable, "down", during(3*time.Second, ends, everything))
			s.apply(withRollback(wait.Options{})).gives(wait.Available).says("by listing", outage)
			if late := s.results[0].Elapsed - ends; late > time.Second {
				t.Errorf("it ended %s after the outage", late)
			}
		})
	}
}

func TestUnchangedApplyTakesFewRoundTrips(t *testing.T) {
	play(t, "1.17.1/unchanged", func(s *scene) {
		s.delay(time.Second, func(r fakeapi.Request) bool { return r.Verb == "list" || r.Resource == "seldondeployments" })
		s.apply(rollout.ApplyOptions{WaitOptions: waiting(wait.Options{})}).gives(wait.Available)
		// One to prepare, one to apply and one to read afresh; and one for past events, since the recording has no times of writes.
		if took := s.results[0].Elapsed; took != 4*time.Second {
			t.Errorf("it took %s", took)
		}
	})
}

func TestOutageAtTheTimeoutIsNoReasonToRollBack(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{CutAfter: 2 * time.Second})
		s.refuse(http.StatusServiceUnavailable, "down", during(time.Second, 31*time.Second, everything))
		s.apply(withRollback(wait.Options{Timeout: 30 * time.Second})).gives(wait.TimedOut).says("Unreachable", "not rolled back").wrote(1)
	})
}

func TestStableForOutlastsOutagesAndSlowLists(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{CutAfter: 2 * time.Second})
		s.refuse(http.StatusServiceUnavailable, "down", during(15*time.Second, 25*time.Second, everything))
		s.apply(withRollback(wait.Options{StableFor: 20 * time.Second, Timeout: 35 * time.Second})).gives(wait.Available).says(outage)
	})
	play(t, upgrade, func(s *scene) {
		s.delay(2500*time.Millisecond, everything)
		s.apply(withRollback(wait.Options{StableFor: 10 * time.Second, Timeout: 70 * time.Second})).gives(wait.Available).omits(outage)
	})
}

func TestServerMayTakeAMinuteToAnswer(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.delay(55*time.Second, everything)
		s.apply(withRollback(wait.Options{})).gives(wait.Available).wrote(1)
	})
	play(t, upgrade, func(s *scene) {
		s.delay(time.Hour, everything)
		s.apply(withRollback(wait.Options{})).fails(status.Unreachable).says("no answer within").wrote(0)
	})
}

func TestOptionalKindThatKeepsFailingIsSkipped(t *testing.T) {
	for _, code := range []int32{http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusServiceUnavailable} {
		for _, from := range []time.Duration{0, time.Second} {
			t.Run(fmt.Sprint(code, " from ", from), func(t *testing.T) {
				play(t, upgrade, func(s *scene) {
					s.SetWatchFaults(fakeapi.WatchFaults{CutAfter: 2 * time.Second})
					s.refuse(code, "conversion webhook failed", during(from, time.Hour, resource("virtualservices")))
					s.apply(withRollback(wait.Options{Timeout: time.Minute})).gives(wait.Available).says("VirtualServices cannot be read")
				})
			})
		}
	}
}

func TestKindThatAloneShowsTheChangeIsNeverSkipped(t *testing.T) {
	play(t, trafficOnly, func(s *scene) {
		s.refuse(http.StatusInternalServerError, "conversion webhook failed", resource("virtualservices"))
		s.apply(withRollback(wait.Options{})).fails(status.Unreachable).says("shows only in VirtualServices").wrote(0)
	})
	play(t, trafficOnly, func(s *scene) {
		s.refuse(http.StatusInternalServerError, "conversion webhook failed", func(r fakeapi.Request) bool {
			return r.Resource == "virtualservices" && s.Count(fakeapi.Request.IsWrite) > 0
		})
		s.apply(withRollback(wait.Options{Timeout: time.Minute})).gives(wait.TimedOut).says("Unreachable").wrote(1)
	})
	play(t, trafficOnly, func(s *scene) {
		s.Deny(func(need cluster.Need) bool { return need.Resource.Resource == "virtualservices" })
		m := s.manifests(s.Next)
		time.AfterFunc(time.Second, func() {
			_, _ = rollout.Apply(s.t.Context(), s.Client(), rollout.ApplyOptions{Manifests: s.manifests(s.Next)}, &scene{})
		})
		s.ended(rollout.Watch(s.t.Context(), s.Client(), rollout.StatusOptions{Manifests: &m, WaitOptions: waiting(wait.Options{})}, s)).
			gives(wait.Error).says("Forbidden", "VirtualService")
	})
}

// elsewhere returns the next spec, and copies of it in other namespaces, where no operator acts.
func (s *scene) elsewhere(copies int) []*unstructured.Unstructured {
	all := []*unstructured.Unstructured{s.Next}
	for i := range copies {
		all = append(all, s.Next.DeepCopy())
		all[i+1].SetNamespace(fmt.Sprint("other-", i))
	}
	return all
}

func TestEachNamespaceIsJudgedByItsOwnWatches(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.refuse(http.StatusServiceUnavailable, "down", func(r fakeapi.Request) bool {
			return r.Namespace == "other-0" && s.Count(fakeapi.Request.IsWrite) == 2 && !r.IsWrite()
		})
		s.apply(withRollback(wait.Options{Timeout: time.Minute}), s.elsewhere(1)...).gives(wait.Available, wait.TimedOut)
	})
}

func TestManyNamespacesShareWatchesWhereTheRightsAllow(t *testing.T) {
	const namespaces = 20
	o := wait.Options{Timeout: 15 * time.Second}
	play(t, upgrade, func(s *scene) {
		s.apply(rollout.ApplyOptions{WaitOptions: waiting(o)}, s.elsewhere(namespaces-1)...).says("churn Available")
		if watches, lists := s.Count(verb("watch")), s.Count(verb("list")); watches > 20 || lists > 60 {
			t.Errorf("%d watches and %d lists", watches, lists)
		}
	})
	play(t, upgrade, func(s *scene) {
		s.Deny(func(need cluster.Need) bool { return need.Namespace == "" })
		s.apply(rollout.ApplyOptions{WaitOptions: waiting(o)}, s.elsewhere(namespaces-1)...).says("churn Available").wrote(namespaces)
	})
}

func TestPastEventsOfPodsAreReadOnlyWhereOneIsNotReady(t *testing.T) {
	for recording, want := range map[string]bool{"1.17.1/unchanged": false, "1.17.1/fix-after-failure": true} {
		play(t, recording, func(s *scene) {
			s.apply(rollout.ApplyOptions{WaitOptions: waiting(wait.Options{})}).gives(wait.Available)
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
	for recording, want := range map[string]bool{upgrade: false, "1.17.1/quota": true} {
		play(t, recording, func(s *scene) {
			s.apply(rollout.ApplyOptions{WaitOptions: waiting(wait.Options{})})
			if read := s.Count(resource("resourcequotas")) > 0; read != want {
				t.Errorf("%s: read: %v", recording, read)
			}
		})
	}
}

func TestWatchesThatBreakInTurnGiveWayToLists(t *testing.T) {
	play(t, upgrade, func(s *scene) {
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
		ctx, cancel := context.WithTimeout(s.t.Context(), 10*time.Minute)
		defer cancel()
		o := withRollback(wait.Options{Timeout: time.Minute})
		o.Manifests = s.manifests(s.Next)
		s.ended(rollout.Apply(ctx, s.Client(), o, s)).gives(wait.Available).says("keep breaking", "by listing")
	})
}

func TestOutageThatUsesUpTheTimeForStableForIsNoReasonToRollBack(t *testing.T) {
	play(t, upgrade, func(s *scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{CutAfter: 2 * time.Second})
		s.refuse(http.StatusServiceUnavailable, "down", during(time.Second, 50*time.Second, everything))
		s.apply(withRollback(wait.Options{StableFor: 20 * time.Second, Timeout: time.Minute})).gives(wait.TimedOut).says("not rolled back").wrote(1)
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

func TestRollbackOutlastsAShortOutage(t *testing.T) {
	play(t, brokenImage, func(s *scene) {
		var backAt atomic.Int64
		client, err := cluster.Connect(&rest.Config{Host: s.Config().Host, Transport: losing{s.Server, func(*http.Request) bool { return time.Now().Unix() < backAt.Load() }}})
		if err != nil {
			s.t.Fatal(err)
		}
		o := withRollback(wait.Options{})
		o.Manifests = s.manifests(s.Next)
		s.ended(rollout.Apply(s.t.Context(), client, o, onResult{s, func() { backAt.CompareAndSwap(0, time.Now().Unix()+3) }})).
			gives(wait.Failed).says("rollback Available").wrote(2)
	})
}

type onResult struct {
	*scene
	then func()
}

func (v onResult) Update(u wait.Update) {
	if u.Result != nil {
		v.then()
	}
}

func TestKindThatIsSlowToFailDoesNotHideATimeout(t *testing.T) {
	play(t, brokenImage, func(s *scene) {
		s.SetWatchFaults(fakeapi.WatchFaults{CutAfter: 2 * time.Second})
		isDown := during(time.Second, time.Hour, resource("virtualservices"))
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
		s.apply(withRollback(wait.Options{Timeout: 5 * time.Minute, NoFailFast: true})).gives(wait.TimedOut).says("rollback Available")
	})
}
