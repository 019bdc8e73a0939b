package rollout_test

import (
	"context"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/scene"
	"example.com/kubectl-seldon/test/tracetest"
)

var (
	request     = predict.Check{Request: []byte(`{"data": {"ndarray": [[1]]}}`)}
	good        = predict.Answer{Outcome: status.PredictionGood, Status: 200, Latency: 3 * time.Millisecond}
	failed      = predict.Answer{Outcome: status.PredictionFailed, Status: 500, Fault: "it answered 500", Detail: "the model's own words"}
	wrong       = predict.Answer{Outcome: status.PredictionWrong, Status: 200, Fault: "its answer differs", Detail: "data.ndarray[0] is 1"}
	unreachable = predict.Answer{Outcome: status.PredictionUnreachable, Fault: "the tunnel broke"}
)

// asking has the model give one answer for a time, and good ones after it.
func asking(o tracker.Options, answer predict.Answer, long time.Duration, asked *atomic.Int32) scene.Options {
	options, start := scene.WithRollback(o), time.Now()
	options.Requests = predict.Requests{"": request}
	options.Ask = func(context.Context, sdep.Entrypoint, predict.Check) predict.Answer {
		asked.Add(1)
		if time.Since(start) < long {
			return answer
		}
		return good
	}
	return options
}

func TestEveryNewPodIsAskedOnce(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		var asked atomic.Int32
		s.Apply(asking(tracker.Options{}, good, 0, &asked)).Gives(tracker.Available).Says("3 pods gave a good prediction within 4ms")
		if asked.Load() != 3 || len(s.Results[0].Report.Predictions) != 3 {
			t.Errorf("asked %d times: %+v", asked.Load(), s.Results[0].Report.Predictions)
		}
	})
}

func TestErrorsGetTheDebounceAndAWrongValueDoesNot(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Apply(asking(tracker.Options{}, failed, 20*time.Second, &atomic.Int32{})).Gives(tracker.Available).Says("it answered 500")
	})
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Apply(asking(tracker.Options{}, failed, time.Hour, &atomic.Int32{})).Gives(tracker.Failed).Says("BadPrediction", "the model's own words", "rollback Available")
	})
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Apply(asking(tracker.Options{}, wrong, time.Hour, &atomic.Int32{})).Gives(tracker.Failed).Says("BadPrediction", "data.ndarray[0]")
		if old := s.Results[0].Report.Counts.Old; old < 2 {
			t.Errorf("only %d old pods were left", old)
		}
	})
}

func TestBrokenTunnelIsNeverTheModelsFault(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Apply(asking(tracker.Options{}, unreachable, 2*time.Minute, &atomic.Int32{})).Gives(tracker.Available).Says("the tunnel broke")
	})
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Apply(asking(tracker.Options{Timeout: time.Minute}, unreachable, time.Hour, &atomic.Int32{})).Gives(tracker.TimedOut).Says("not rolled back").Wrote(1)
	})
}

func TestGraphOverSeveralPodsIsAskedOnceTheOldOnesAreGone(t *testing.T) {
	scene.Play(t, "1.17.1/separate-engine", func(s *scene.Scene) {
		o := asking(tracker.Options{}, wrong, time.Hour, &atomic.Int32{})
		o.Apply.Mode = release.Wait
		s.Apply(o).Gives(tracker.Failed)
		if counts := s.Results[0].Report.Counts; counts.Old > 0 || counts.Ready < counts.Wanted {
			t.Errorf("asked at %+v", counts)
		}
	})
}

func TestWhatCannotBeAskedIsFoundBeforeApplying(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		o := scene.WithRollback(tracker.Options{})
		o.Requests = predict.Requests{"chrun": request}
		s.Apply(o).Fails(status.Usage).Says("no SeldonDeployment chrun")
		o.Requests = predict.Requests{"churn": {Request: []byte(`{"instances": [1]}`)}}
		s.Apply(o).Fails(status.Usage).Says("churn cannot be asked")
		o.Requests = predict.Requests{"churn": request}
		s.Deny(func(need cluster.Need) bool { return need.Resource.Resource == "pods/portforward" })
		s.Apply(o).Fails(status.Forbidden).Says("pods/portforward").Wrote(0)
	})
}

func TestReplayAgreesWithoutTheModelsWords(t *testing.T) {
	for want, long := range map[tracker.Outcome]time.Duration{tracker.Available: 10 * time.Second, tracker.Failed: time.Hour} {
		path := filepath.Join(t.TempDir(), "trace")
		scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
			o := asking(tracker.Options{}, failed, long, &atomic.Int32{})
			o.Trace, s.Err = trace.Create(s.T.Context(), path, false)
			s.Gives().Apply(o).Gives(want)
			if err := o.Trace.Close(); err != nil {
				t.Fatal(err)
			}
			recorded, live := tracetest.Read(t, path), s.Results[0]
			replayed := recorded.Run(t, recorded.Header.Options()).Result
			if replayed.Outcome != want || replayed.Message != live.Message || (replayed.Elapsed-live.Elapsed).Abs() > time.Millisecond {
				t.Errorf("replayed as %+v", replayed)
			}
			if replayed.Problem != nil && len(replayed.Problem.Details) > 0 {
				t.Errorf("the trace has %q", replayed.Problem.Details)
			}
		})
	}
}

func TestOneShotStatusAsksEveryPodNow(t *testing.T) {
	for want, answer := range map[tracker.Outcome]predict.Answer{tracker.Available: good, tracker.Failed: failed, tracker.Progressing: unreachable} {
		scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
			<-time.After(time.Minute)
			var asked atomic.Int32
			o := rollout.StatusOptions{Selection: rollout.Selection{Namespace: s.Key.Namespace}}
			fleet, err := rollout.Status(s.T.Context(), s.Command(asking(tracker.Options{}, answer, time.Hour, &asked)), o, false)
			if err != nil || fleet.Rows[0].Outcome != want || asked.Load() != 3 {
				t.Errorf("want %s: %+v, %v, asked %d times", want, fleet, err, asked.Load())
			}
		})
	}
}

func TestPodThatCannotBeReachedEndsTheWaitWithNoRollback(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		refused := predict.Answer{Outcome: status.PredictionUnreachable, Refused: true, Fault: "as under gVisor"}
		s.Apply(asking(tracker.Options{}, refused, time.Hour, &atomic.Int32{})).Gives(tracker.TimedOut).Says("TimedOut Unreachable", "gVisor").Wrote(1)
		if s.Results[0].Elapsed > 2*time.Minute {
			t.Errorf("it took %s", s.Results[0].Elapsed)
		}
	})
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		forbidden := predict.Answer{Outcome: status.PredictionUnreachable, Cause: status.CauseForbidden}
		s.Apply(asking(tracker.Options{}, forbidden, time.Hour, &atomic.Int32{})).Gives(tracker.Error).Says("Error Forbidden").Wrote(1)
	})
}

func TestRequestForOnePredictorGoesToNoOther(t *testing.T) {
	scene.Play(t, scene.TrafficOnly, func(s *scene.Scene) {
		o := scene.WithRollback(tracker.Options{})
		o.Ask = func(_ context.Context, e sdep.Entrypoint, _ predict.Check) predict.Answer {
			if !strings.Contains(e.Pod, "canary") {
				t.Errorf("%s was asked", e.Pod)
			}
			return good
		}
		o.Requests = predict.Requests{"churn/cnaary": request}
		s.Apply(o).Fails(status.Usage).Says("no predictor cnaary")
		o.Requests = predict.Requests{"churn/canary": request}
		s.Apply(o).Gives(tracker.Available).Says("gave a good prediction")
	})
}

func TestModelThatIsNeverCalledIsNotApplied(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		s.Next.Object["spec"].(map[string]any)["predictors"].([]any)[0].(map[string]any)["graph"].(map[string]any)["type"] = "model"
		s.Apply(asking(tracker.Options{}, good, 0, &atomic.Int32{})).Fails(status.NeverCalled).Wrote(0)
	})
}
