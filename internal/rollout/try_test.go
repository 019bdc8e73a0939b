package rollout_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/trial"
	"example.com/kubectl-seldon/internal/waiter"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/scene"
)

func try(s *scene.Scene, o trial.Options, objects ...*unstructured.Unstructured) *scene.Scene {
	return s.Ended(rollout.Try(s.T.Context(), s.Command(scene.Options{}), rollout.TryOptions{Manifests: s.Manifests(objects...), Trial: o}))
}

// leftNoCopy checks that only the scene's own model is left, once the garbage collector has had a moment.
func leftNoCopy(s *scene.Scene) {
	s.T.Helper()
	<-time.After(time.Second)
	for _, resource := range []string{"jobs", "seldondeployments", "configmaps", "pods"} {
		for _, object := range s.All(resource) {
			if strings.Contains(object.GetName(), "try") {
				s.T.Errorf("%s %s is left:\n%s", resource, object.GetName(), &s.Shown)
			}
		}
	}
}

// onceCopyExists calls then at the request that creates the copy's SeldonDeployment.
func onceCopyExists(s *scene.Scene, then func()) {
	var once sync.Once
	s.OnWrite(func(r fakeapi.Request, written *unstructured.Unstructured) {
		if r.Verb == "create" && sdep.Is(written) {
			once.Do(then)
		}
	})
}

func TestTryChangesNothingThatIsLive(t *testing.T) {
	for image, want := range map[string]tracker.Outcome{"model:2": tracker.Available, "model:crash": tracker.Failed} {
		scene.Simulate(t, func(s *scene.Scene) {
			s.Released(settings(s, `{a: "1"}`), s.Manifest(scene.Model{Container: scene.ReadsSettings}))
			try(s, trial.Options{}, settings(s, `{a: "2"}`), s.Manifest(scene.Model{Image: image, Container: scene.ReadsSettings}))
			leftNoCopy(s.Gives(want).Says("trying it as churn-try-"))
			s.HasImage("model:1").Runs("model:1 map[a:1]")
			if s.Results[0].Kind != kube.Copy || s.Results[0].Name != "churn" || !s.Untouched {
				s.T.Errorf("got %+v", s.Summary)
			}
		})
	}
}

func TestTryFirstReleasesOnlyWhatHasPassed(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		o := scene.Atomically(tracker.Options{}).TryingFirst()
		s.Released(s.Manifest(scene.Model{}))
		leftNoCopy(s.Apply(o, s.Manifest(scene.Model{Image: "model:crash"})).Gives(tracker.Failed).Says("CrashLoop").HasImage("model:1"))
		leftNoCopy(s.Apply(o, s.Manifest(scene.Model{Image: "model:2"})).Gives(tracker.Available).Runs("model:2"))
		s.Forget().Apply(o, s.Manifest(scene.Model{Image: "model:2"})).Gives(tracker.Available).Omits("trying it")
	})
}

func TestTryOfManyModelsRunsAFewAtATime(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		var models []*unstructured.Unstructured
		for _, name := range strings.Split("abcdef", "") {
			models = append(models, s.Manifest(scene.Model{Name: name}))
		}
		most := 0
		s.OnWrite(func(r fakeapi.Request, _ *unstructured.Unstructured) {
			if r.Verb == "create" {
				most = max(most, len(s.All("jobs")))
			}
		})
		leftNoCopy(try(s, trial.Options{}, models...).Gives(slices.Repeat([]tracker.Outcome{tracker.Available}, 6)...))
		if most != 4 {
			s.T.Errorf("%d copies at once", most)
		}
	})
}

func TestSignalDuringATryRemovesTheCopy(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(s.Manifest(scene.Model{}))
		ctx, signal := context.WithCancel(s.T.Context())
		defer signal()
		onceCopyExists(s, func() { time.AfterFunc(time.Second, signal) })
		s.ApplyUntil(ctx, scene.Atomically(tracker.Options{}).TryingFirst(), s.Manifest(scene.Model{Image: "model:2"}))
		leftNoCopy(s.Gives(tracker.Interrupted).HasImage("model:1"))
	})
}

func TestStableForIsSpentOnTheReleaseAlone(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		o := scene.Atomically(tracker.Options{StableFor: time.Minute, Timeout: 90 * time.Second}).TryingFirst()
		s.Released(s.Manifest(scene.Model{})).Apply(o, s.Manifest(scene.Model{Image: "model:2"})).Gives(tracker.Available)
	})
}

func TestNothingIsWrittenIfTheTimeThatIsLeftCannotSuffice(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		o := scene.Atomically(tracker.Options{StableFor: time.Minute, Timeout: time.Minute + fakeapi.Startup}).TryingFirst()
		s.Released(s.Manifest(scene.Model{})).Apply(o, s.Manifest(scene.Model{Image: "model:2"})).Says("nothing was written").HasImage("model:1")
		if timeout := waiter.TimeoutOf(s.Err); !errors.Is(s.Err, context.DeadlineExceeded) || timeout.Reason != waiter.OutOfTime {
			s.T.Errorf("got %v", s.Err)
		}
	})
}

func TestTimeoutNamesItsStep(t *testing.T) {
	for step, isSlow := range map[string]func(fakeapi.Request) bool{
		"planning the copies": func(r fakeapi.Request) bool { return r.URL.Query().Has("dryRun") },
		"creating the copies": func(r fakeapi.Request) bool {
			return r.IsWrite() && r.Verb == "create" && r.Resource == "seldondeployments"
		},
		"writing the manifests": func(r fakeapi.Request) bool { return r.Verb == "patch" && r.Resource == "seldondeployments" },
	} {
		scene.Simulate(t, func(s *scene.Scene) {
			s.Released(s.Manifest(scene.Model{})).Delay(time.Hour, isSlow)
			s.Apply(scene.Waiting(tracker.Options{Timeout: 8 * time.Second}).TryingFirst(), s.Manifest(scene.Model{Image: "model:2"}))
			if timeout := waiter.TimeoutOf(s.Err); timeout.Reason != waiter.OutOfTime || !strings.HasSuffix(timeout.Message, step) {
				s.T.Errorf("%s: got %v", step, s.Err)
			}
		})
	}
}

func TestChangeByOthersDuringATryIsNotOverwritten(t *testing.T) {
	reader := scene.Model{Container: scene.ReadsSettings}
	for says, hotfix := range map[string]func(*scene.Scene) *unstructured.Unstructured{
		"changed its spec":               func(s *scene.Scene) *unstructured.Unstructured { return s.Manifest(scene.Model{Image: "model:fixed"}) },
		"changed ConfigMap settings (a)": func(s *scene.Scene) *unstructured.Unstructured { return settings(s, `{a: fixed}`) },
	} {
		scene.Simulate(t, func(s *scene.Scene) {
			s.Released(settings(s, `{a: "1"}`), s.Manifest(reader))
			onceCopyExists(s, func() { s.ApplyAs("on-call", hotfix(s)) })
			next := reader
			next.Image = "model:2"
			s.Apply(scene.Atomically(tracker.Options{}).TryingFirst(), settings(s, `{a: "1"}`), s.Manifest(next))
			s.Gives(tracker.Superseded).Says(says).Omits("configured")
		})
	}
}

func TestGatesAreCheckedAgainAfterATry(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(settings(s, `{a: "1"}`), s.Manifest(scene.Model{}))
		onceCopyExists(s, func() { s.Delete(settings(s, "{}")) })
		o := scene.Atomically(tracker.Options{}).TryingFirst().FailingOn(status.MissingReference)
		s.Apply(o, s.Manifest(scene.Model{Image: "model:2", Container: scene.ReadsSettings}))
		s.Gives(tracker.Failed).Says("trying it", "needs ConfigMap settings").HasImage("model:1")
	})
}

func TestLimitFailsIfNoRequestIsForThePredictorThatChanges(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(s.Manifest(scene.Model{}))
		next := s.Manifest(scene.Model{Predictor: "traffic: 90"})
		addCanary(s, next, "model:2")
		o := scene.Atomically(tracker.Options{}).TryingFirst()
		o.Requests, o.TryFirst.Limits.MaxChanged = predict.Requests{"churn/main": request}, new(2.0)
		s.Apply(o, next).Gives(tracker.Failed).Says("NotCompared", "predictor canary").Wrote(0)
	})
}

func TestNewPredictorIsComparedWithTheLiveOneThatHasTheMostTraffic(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(withCanary(s, "model:2"))
		for asked, want := range map[string]string{"canary": "canary", "renamed": "main"} {
			pod, err := predict.FindLivePod(s.T.Context(), s.Client(), s.Key, asked)
			if err != nil || pod.Predictor != want || !strings.HasPrefix(pod.Pod, "churn-"+want) {
				s.T.Errorf("%s is compared with %+v: %v", asked, pod, err)
			}
		}
	})
}

func TestCopyThatMayDriveTheLiveAutoscalerIsNotScraped(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		model := scene.Model{Name: "scaled", Component: "kedaSpec: {triggers: [{type: prometheus}]}"}
		s.Put(s.Manifest(model))
		model.Image = "model:2"
		o := scene.Options{}.TryingFirst().DryRun(cmdutil.DryRunClient)
		o.Requests = predict.Requests{"": request}
		s.Apply(o, s.Manifest(model)).Says("SharedMetrics", "prometheus.io/scrape set to false")
	})
}

// addCanary gives a manifest a second predictor, with a tenth of the traffic.
func addCanary(s *scene.Scene, manifest *unstructured.Unstructured, image string) {
	predictors := func(model *unstructured.Unstructured) []any {
		return model.Object["spec"].(map[string]any)["predictors"].([]any)
	}
	canary := predictors(s.Manifest(scene.Model{Image: image, Predictor: "traffic: 10"}))[0].(map[string]any)
	canary["name"] = "canary"
	manifest.Object["spec"].(map[string]any)["predictors"] = append(predictors(manifest), canary)
}

func TestJobOfACopyIsPartOfTheDryRun(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Refuse(http.StatusBadRequest, "Jobs need an owner", func(r fakeapi.Request) bool { return r.Verb == "create" && r.Resource == "jobs" })
		s.Apply(scene.Options{}.TryingFirst().DryRun(cmdutil.DryRunServer), s.Manifest(scene.Model{}))
		s.Fails(status.Rejected).Says("the Job that owns it", "Jobs need an owner").Wrote(0)
	})
}

func TestTraceHoldsEveryWaitOfACommand(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace")
	var live report.Result
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(s.Manifest(scene.Model{}))
		o := scene.Atomically(tracker.Options{}).TryingFirst()
		o.Trace, s.Err = trace.Create(s.T.Context(), path, false)
		o.Requests = predict.Requests{"": request}
		o.Ask = func(_ context.Context, e sdep.Entrypoint, _ predict.Check) predict.Answer {
			return map[bool]predict.Answer{true: good, false: wrong}[strings.Contains(e.Pod, "-try-")]
		}
		live = s.Apply(o, s.Manifest(scene.Model{Image: "model:2"})).Gives(tracker.Failed).Results[0]
		if err := o.Trace.Close(); err != nil {
			s.T.Fatal(err)
		}
	})
	s := replay(t, path).Gives(tracker.Failed).Says("rollback Available")
	if got := s.Results[0]; got.Message != live.Message || got.Key() != live.Key() || !strings.Contains(s.Shown.String(), "churn-try-") {
		t.Errorf("replayed as %+v:\n%s", got, &s.Shown)
	}
}

// The last release wrote this trace, in format 2.
func TestTryOfAnEarlierReleaseIsReplayed(t *testing.T) {
	replay(t, "../trace/testdata/format-2/try.jsonl.gz").Gives(tracker.Failed).Says("AnswersChanged")
}

func replay(t *testing.T, path string) *scene.Scene {
	t.Helper()
	recorded, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	reader, err := trace.NewReader(bytes.NewReader(recorded))
	if err != nil {
		t.Fatal(err)
	}
	s := &scene.Scene{T: t}
	asRecorded := func(rules tracker.Options) (tracker.Options, error) { return rules, nil }
	return s.Ended(rollout.Replay(t.Context(), reader, s, rollout.ReplayOptions{Rules: asRecorded, Pace: func(time.Time) {}}))
}
