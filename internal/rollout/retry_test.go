package rollout_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/scene"
)

func reader(s *scene.Scene, image string) *unstructured.Unstructured {
	return s.Manifest(scene.Model{Image: image, Container: scene.ReadsSettings})
}

// diedAfterWriting applies objects as a job does that is killed before it can wait or restart.
func diedAfterWriting(s *scene.Scene, objects ...*unstructured.Unstructured) *scene.Scene {
	s.Apply(scene.Options{}, objects...).Gives()
	<-time.After(time.Minute)
	return s.Forget()
}

func TestSignalRollsBackOnlyAnAtomicRelease(t *testing.T) {
	for mode, want := range map[release.Mode]string{release.Atomic: "model:1", release.RollBackOnFailure: "model:2"} {
		scene.Simulate(t, func(s *scene.Scene) {
			s.Released(settings(s, `{a: "1"}`), reader(s, "model:1"))
			ctx, signal := context.WithCancel(s.T.Context())
			defer signal()
			start := time.Now()
			time.AfterFunc(time.Second, signal)
			s.ApplyUntil(ctx, scene.InMode(mode, tracker.Options{}), settings(s, `{a: "2"}`), reader(s, "model:2"))
			s.Gives(tracker.Interrupted).HasImage(want)
			if time.Since(start) > time.Second || s.Live.RolledBack() != (mode == release.Atomic) {
				s.T.Errorf("after %s, %+v is live", time.Since(start), s.Live)
			}
		})
	}
}

func TestRollbackOnASignalEndsInTimeIfTheServerIsSilent(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(s.Manifest(scene.Model{}))
		ctx, signal := context.WithCancel(s.T.Context())
		defer signal()
		start := time.Now()
		time.AfterFunc(time.Second, signal)
		s.Delay(time.Hour, scene.During(time.Second, time.Hour, scene.Everything))
		s.ApplyUntil(ctx, scene.Atomically(tracker.Options{}), s.Manifest(scene.Model{Image: "model:2"})).Gives(tracker.Interrupted)
		if took := time.Since(start) - time.Second; took >= 5*time.Second || !s.Live.Has(report.Updated) {
			s.T.Errorf("after %s, %+v is live", took, s.Live)
		}
	})
}

func TestSecondRunRollsBackToWhatWasServing(t *testing.T) {
	for name, o := range map[string]scene.Options{
		"atomic":    scene.Atomically(tracker.Options{}),
		"try first": scene.Atomically(tracker.Options{}).TryingFirst(),
	} {
		for _, second := range []string{"model:crash", "model:crash-too"} {
			t.Run(name+" "+second, func(t *testing.T) {
				scene.Simulate(t, func(s *scene.Scene) {
					diedAfterWriting(s.Released(s.Manifest(scene.Model{})), s.Manifest(scene.Model{Image: "model:crash"}))
					s.Apply(o, s.Manifest(scene.Model{Image: second}))
					if o.TryFirst != nil && second != "model:crash" { // its copy fails, and this run has no part in the live spec
						s.Gives(tracker.Failed).Says("trying it").HasImage("model:crash")
						return
					}
					s.Says("still serving", "rollback Available").HasImage("model:1").Runs("model:1")
				})
			})
		}
	}
}

func TestSecondRunSaysThatTheFailingSpecIsLive(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		broken := s.Manifest(scene.Model{Image: "model:crash"})
		diedAfterWriting(s, broken).Apply(scene.Atomically(tracker.Options{}), broken).Gives(tracker.Failed).Says("no older revision was serving")
		if len(s.Live.Failing) != 1 || len(s.Live.Next) == 0 {
			s.T.Errorf("got %+v", s.Live)
		}
	})
}

func TestUnchangedApplyOfASettledModelNeverRollsBack(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(s.Manifest(scene.Model{})).Released(s.Manifest(scene.Model{Image: "model:2"}))
		o := asking(tracker.Options{}, wrong, time.Hour, &atomic.Int32{})
		o.Apply.Mode = release.Atomic
		s.Apply(o, s.Manifest(scene.Model{Image: "model:2"})).Gives(tracker.Failed).Wrote(0)
	})
}

func TestSettingsThatAnEarlierRunWroteRestartThePodsOnce(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		next := []*unstructured.Unstructured{settings(s, `{a: "2"}`), reader(s, "model:1"), cache(s, "cache:1", "")}
		diedAfterWriting(s.Released(settings(s, `{a: "1"}`), next[1], next[2]), next[0])
		s.Apply(scene.Waiting(tracker.Options{}), next[:2]...).Gives(tracker.Available).Says("churn ConfigChanged")
		s.Apply(scene.Atomically(tracker.Options{}), next...).Gives(tracker.Available, tracker.Available).Runs("cache:1 map[a:2]", "model:1 map[a:2]")
		s.Forget().Apply(scene.Atomically(tracker.Options{}), next...).Gives(tracker.Available, tracker.Available).Omits("restarting")
	})
}

func TestRollbackKeepsAKeyThatAnotherReleaseNeeds(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(settings(s, `{a: "1"}`), reader(s, "model:1"))
		time.AfterFunc(time.Second, func() {
			theirs := s.Manifest(scene.Model{Name: "fraud"})
			readsKey("b")(theirs)
			s.ApplyAs("another-pipeline", theirs)
		})
		s.Apply(scene.Atomically(tracker.Options{}), settings(s, `{a: "2", b: "2", c: "2"}`), reader(s, "model:crash"))
		s.Gives(tracker.Failed).HasImage("model:1")
		if data := fmt.Sprint(s.All("configmaps")[0].Object["data"]); data != "map[a:1 b:2]" || !strings.Contains(s.Live.Objects[0].Why, "fraud") {
			s.T.Errorf("the ConfigMap has %s: %+v", data, s.Live.Objects[0].Why)
		}
	})
}

func TestHotfixOfTheSettingsDuringTheWaitSupersedesIt(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(settings(s, `{a: "1"}`), reader(s, "model:1"))
		time.AfterFunc(time.Second, func() { s.ApplyAs("on-call", settings(s, `{a: fixed}`)) })
		s.Apply(scene.Atomically(tracker.Options{StableFor: time.Minute}), settings(s, `{a: "2"}`), reader(s, "model:2"))
		s.Gives(tracker.Superseded).Says("on-call", "ConfigMap settings").Wrote(2)
		if config, model := s.Live.Objects[0], s.Live.Objects[1]; config.State != report.Superseded || model.State != report.Updated {
			s.T.Errorf("the ConfigMap is said to be %s, and the model %s", config.State, model.State)
		}
	})
}

func TestRollbackLeavesAnotherPipelinesRolloutOfARestartedModel(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		fraud := func(image string) *unstructured.Unstructured {
			return s.Manifest(scene.Model{Name: "fraud", Image: image, Container: scene.ReadsSettings})
		}
		s.Released(settings(s, `{a: "1"}`), reader(s, "model:1"), fraud("model:1"))
		s.ApplyAs("another-pipeline", fraud("model:2"))
		<-time.After(time.Second)
		ctx, signal := context.WithTimeout(s.T.Context(), time.Second)
		defer signal()
		s.ApplyUntil(ctx, scene.Atomically(tracker.Options{}), settings(s, `{a: "2"}`), reader(s, "model:2")).HasImage("model:1")
		if image := scene.Container(s.All("seldondeployments")[1])["image"]; image != "model:2" {
			s.T.Errorf("the other pipeline's model has %s:\n%s", image, &s.Shown)
		}
	})
}

func TestWorkloadIsRestartedIfTheApplyLeavesItsPods(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(settings(s, `{a: "1"}`), cache(s, "cache:1", ""))
		s.ApplyAs("on-call", cache(s, "cache:1", "hostname: debug"))
		<-time.After(time.Minute)
		o := scene.Atomically(tracker.Options{})
		s.Apply(o, settings(s, `{a: "2"}`), cache(s, "cache:1", "")).Gives(tracker.Available).Runs("cache:1 map[a:2]")
		s.Forget().Apply(o, settings(s, `{a: "3"}`), cache(s, "cache:2", "")).Gives(tracker.Available).Omits("restarting").Runs("cache:2 map[a:3]")
	})
}

func TestReturnToPodsThatStillServeGivesThemTheSettings(t *testing.T) {
	for name, object := range map[string]func(s *scene.Scene, image string) *unstructured.Unstructured{
		"model":      reader,
		"Deployment": func(s *scene.Scene, image string) *unstructured.Unstructured { return cache(s, image, "") },
	} {
		t.Run(name, func(t *testing.T) {
			scene.Simulate(t, func(s *scene.Scene) {
				diedAfterWriting(s.Released(settings(s, `{a: "1"}`), object(s, "model:1")), settings(s, `{a: "2"}`), object(s, "model:crash"))
				s.Apply(scene.Atomically(tracker.Options{}), settings(s, `{a: "2"}`), object(s, "model:1")).Gives(tracker.Available).Runs("model:1 map[a:2]")
			})
		})
	}
}

func TestHotfixDuringTheTryOfASecondRunIsNotRolledBack(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		next := []*unstructured.Unstructured{settings(s, `{a: crash}`), reader(s, "model:2")}
		diedAfterWriting(s.Released(settings(s, `{a: "1"}`), reader(s, "model:1")), next...)
		time.AfterFunc(time.Second, func() { s.ApplyAs("on-call", settings(s, `{a: fixed}`)) })
		s.Apply(scene.Atomically(tracker.Options{}).TryingFirst(), next...).Says("Superseded", "ConfigMap settings").HasImage("model:2")
	})
}

func TestHotfixOfUnchangedSettingsKeepsTheirReader(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		fraud := func(image string) *unstructured.Unstructured {
			return s.Manifest(scene.Model{Name: "fraud", Image: image})
		}
		s.Released(settings(s, `{a: "1"}`), reader(s, "model:1"), fraud("model:1"))
		time.AfterFunc(time.Second, func() { s.ApplyAs("on-call", settings(s, `{a: fixed}`)) })
		s.Apply(scene.Atomically(tracker.Options{StableFor: time.Minute}), settings(s, `{a: "1"}`), reader(s, "model:2"), fraud("model:crash"))
		s.Gives(tracker.Superseded, tracker.Failed).HasImage("model:2")
	})
}

func TestRollbackBesideAHotfixKeepsAKeyThatTheRestNeeds(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		other := func(image string) *unstructured.Unstructured {
			return s.Manifest(scene.Model{Name: "other", Image: image})
		}
		fraud := s.Manifest(scene.Model{Name: "fraud"})
		s.Released(settings(s, `{a: "1"}`), reader(s, "model:1"), fraud, other("model:1"))
		readsKey("b")(fraud)
		time.AfterFunc(time.Second, func() { s.ApplyAs("on-call", other("model:fixed")) })
		s.Apply(scene.Atomically(tracker.Options{}), settings(s, `{a: "1", b: "2"}`), reader(s, "model:crash"), fraud, other("model:2")).HasImage("model:1")
		if data := fmt.Sprint(s.All("configmaps")[0].Object["data"]); data != "map[a:1 b:2]" {
			s.T.Errorf("the ConfigMap has %s:\n%s", data, &s.Shown)
		}
	})
}

// A killed command makes no further request, and so no rollback. The same job is then run again.
func TestReleaseThatIsKilledAtAnyWriteCanBeRunAgain(t *testing.T) {
	seeds := 22
	if testing.Short() {
		seeds = 4
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			for write, killed := 1, true; killed; write++ {
				scene.Simulate(t, func(s *scene.Scene) { killed = killAndRunAgain(s, rand.New(rand.NewPCG(uint64(seed), 0)), write) })
			}
		})
	}
}

// killAndRunAgain reports whether the first run got as far as this write.
func killAndRunAgain(s *scene.Scene, random *rand.Rand, write int) (killed bool) {
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	value, image, cacheImage := oneOf("old", "new", "new", "crash"), oneOf("model:1", "model:2", "model:crash"), oneOf("cache:1", "cache:2")
	next := []*unstructured.Unstructured{settings(s, "{a: "+value+"}"), reader(s, image), cache(s, cacheImage, "")}
	o := scene.Atomically(tracker.Options{})
	o.Apply.ServerSide = random.IntN(2) == 0
	again := o
	switch random.IntN(4) {
	case 0:
		o, again = o.TryingFirst(), o.TryingFirst()
	case 1: // as if the first run's copy had passed by luck
		again = o.TryingFirst()
	}
	pause := time.Duration(random.IntN(3)) * 20 * time.Second
	s.Apply(o, settings(s, "{a: old}"), reader(s, "model:1"), cache(s, "cache:1", "")).Gives(tracker.Available, tracker.Available)
	<-time.After(time.Minute)

	ctx, kill := context.WithCancel(s.T.Context())
	defer kill()
	var writes atomic.Int32
	s.Intercept(func(r fakeapi.Request) *http.Response {
		if r.IsWrite() && int(writes.Add(1)) == write {
			kill()
		}
		if ctx.Err() != nil {
			return fakeapi.Refuse(http.StatusBadRequest, "", "the process is gone")
		}
		return nil
	})
	s.ApplyUntil(ctx, o, next...)
	killed = ctx.Err() != nil
	s.Intercept(nil)
	for _, lease := range s.All("jobs") {
		s.Delete(lease) // as its TTL does
	}
	<-time.After(pause + time.Second)

	fmt.Fprintln(&s.Forget().Shown, "killed at write", write, "and run again after", pause)
	s.Apply(again, next...)
	if isGood := !strings.Contains(value+image, "crash"); isGood {
		s.Gives(tracker.Available, tracker.Available).Runs(cacheImage+" map[a:"+value+"]", image+" map[a:"+value+"]")
		return killed
	}
	if s.Err != nil || s.Results.AllAvailable() {
		s.T.Fatalf("a bad release gave %v:\n%s", s.Err, &s.Shown)
	}
	checkAccount(s, value)
	return killed
}

// checkAccount compares what a failed run says is live with the cluster.
func checkAccount(s *scene.Scene, value string) {
	isBad := map[string]bool{
		"churn":    strings.Contains(scene.Container(s.Model())["image"].(string), "crash"),
		"settings": s.All("configmaps")[0].Object["data"].(map[string]any)["a"] == "crash",
	}
	if s.Live == nil { // only a copy has failed
		saysSo := strings.Contains(s.Shown.String(), "an earlier run has already applied") || strings.Contains(s.Shown.String(), "ConfigMap settings was written")
		if (isBad["churn"] || isBad["settings"]) && !saysSo {
			s.T.Errorf("nothing says that the failing release is live: %v\n%s", isBad, &s.Shown)
		}
		return
	}
	if (isBad["churn"] || isBad["settings"]) && (s.Live.RolledBack() || len(s.Live.Next) == 0) {
		s.T.Errorf("%v, with the value %s, is said to be %+v\n%s", isBad, value, s.Live, &s.Shown)
	}
	for _, object := range s.Live.Objects {
		if object.State == report.Restored && isBad[object.Name] {
			s.T.Errorf("%s is said to be restored:\n%s", object.Name, &s.Shown)
		}
	}
}
