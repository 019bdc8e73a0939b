package rollout_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/scene"
)

func image(s *scene.Scene, name string) *unstructured.Unstructured {
	return s.Manifest(scene.Model{Image: name})
}

func anyPod(string) bool { return true }

func limited(stableFor time.Duration) scene.Options {
	return scene.Atomically(tracker.Options{StableFor: stableFor}).MaxErrorRate(0.01)
}

func TestErrorsOfCallersRollARolloutBack(t *testing.T) {
	for next, says := range map[string]string{"model:picky": "server errors", "model:strict": "client errors (4xx)"} {
		scene.Simulate(t, func(s *scene.Scene) {
			callers := s.Released(image(s, "model:1")).Call("main")
			s.Apply(limited(time.Minute), image(s, next)).Gives(tracker.Failed).Says("ErrorRate", says, "main, old pods: ", "rollback Available").Runs("model:1")
			if got := callers.Got(); got.Total-got.Good() > 80 {
				s.T.Errorf("callers got %+v", got)
			}
		})
	}
}

func TestErrorsOfCallersNeverPassWithoutFailFast(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:1")).Call("main")
		o := scene.Waiting(tracker.Options{NoFailFast: true, Timeout: time.Minute}).MaxErrorRate(0.01)
		s.Apply(o, image(s, "model:picky")).Gives(tracker.TimedOut).Says("TimedOut ErrorRate")
	})
}

func TestRolloutWaitsForEnoughRequests(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:1")).Call("main")
		s.Apply(limited(0), image(s, "model:2")).Gives(tracker.Available).Says("waiting for callers' requests", "main, new pods: 20 requests, 0 server errors")
	})
}

func TestTooLittleTrafficIsNoPassAndNoReasonToRollBack(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:1")).Call()
		s.Apply(limited(time.Minute), image(s, "model:2")).Gives(tracker.TimedOut).Says("NoTraffic", "got 0 requests", "not rolled back").HasImage("model:2")
	})
}

func TestCountersThatCannotBeReadAreNoPassAndNoReasonToRollBack(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		callers := s.Released(image(s, "model:1")).Call("main")
		time.AfterFunc(30*time.Second, func() { callers.CutOff(anyPod) })
		s.Apply(limited(time.Minute), image(s, "model:2")).Gives(tracker.TimedOut).Says("Unreachable", "the tunnel broke").HasImage("model:2")
	})
}

func TestOwnRequestsAreNotCounted(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		callers, o, start := s.Released(image(s, "model:1")).Call(), limited(0), time.Now()
		o.Requests, o.Rules.Traffic.MinRequests = predict.Requests{"": request}, 1
		o.Ask = func(_ context.Context, e sdep.Entrypoint, _ predict.Check) predict.Answer {
			for _, pod := range s.Behind("churn-main") {
				if pod.Name == e.Pod {
					callers.Send(pod)
				}
			}
			return map[bool]predict.Answer{true: failed, false: good}[time.Since(start) < 15*time.Second]
		}
		s.Apply(o, image(s, "model:2")).Gives(tracker.TimedOut).Says("got 0 requests")
		if callers.Got().Total < 10 {
			s.T.Errorf("only %+v were sent", callers.Got())
		}
	})
}

func TestNewPredictorIsComparedWithTheBusiest(t *testing.T) {
	for main, want := range map[string]tracker.Outcome{"model:1": tracker.Failed, "model:picky": tracker.Available} {
		scene.Simulate(t, func(s *scene.Scene) {
			s.Released(image(s, main)).Call("main", "canary")
			next := s.Manifest(scene.Model{Image: main, Predictor: "traffic: 90"})
			addCanary(s, next, "model:picky")
			s.Apply(limited(30*time.Second), next).Gives(want).Says("main, for comparison: ")
		})
	}
}

func TestPredictorThatTakesOverAllTrafficIsHeldToTheLimit(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		callers := s.Released(image(s, "model:1")).Call("main", "canary")
		next := s.Manifest(scene.Model{Predictor: "traffic: 0"})
		addCanary(s, next, "model:picky")
		next.Object["spec"].(map[string]any)["predictors"].([]any)[1].(map[string]any)["traffic"] = int64(100)
		time.AfterFunc(2500*time.Millisecond, func() { callers.Leave("main") })
		s.Apply(limited(time.Minute), next).Gives(tracker.Failed).Says("ErrorRate").Runs("model:1")
	})
}

func TestStatusThatCannotCountIsNoPass(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:picky")).Call("main").CutOff(anyPod)
		all := rollout.StatusOptions{Selection: rollout.Selection{Namespace: s.Key.Namespace}}
		fleet, err := rollout.Status(s.T.Context(), s.Command(limited(0)), all, false)
		if rows := fleet.Problems().Rows; err != nil || len(rows) != 1 || rows[0].Reason != status.Unreachable {
			s.T.Errorf("got %+v and %v", rows, err)
		}
	})
}

func TestModelWithNoCountersIsRefusedBeforeAnyWrite(t *testing.T) {
	for says, model := range map[string]scene.Model{
		"no-engine": {Predictor: `annotations: {seldon.io/no-engine: "true"}`},
		"Kafka":     {Spec: "serverType: kafka"},
	} {
		scene.Simulate(t, func(s *scene.Scene) {
			s.Apply(limited(0), s.Manifest(model)).Fails(status.Usage).Says(says).Wrote(0)
		})
	}
	scene.Simulate(t, func(s *scene.Scene) {
		s.Deny(func(need cluster.Need) bool { return need.Resource.Resource == "pods/portforward" })
		s.Apply(limited(0), image(s, "model:1")).Fails(status.Forbidden).Wrote(0)
	})
}

func TestEveryVerbThatWaitsJudgesCallers(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:picky")).Released(image(s, "model:picky-too")).Call("main")
		ctx, named := s.T.Context(), rollout.Selection{Namespace: s.Key.Namespace, Names: []string{s.Key.Name}}
		s.Ended(rollout.Watch(ctx, s.Command(limited(0)), rollout.StatusOptions{Selection: named})).Gives(tracker.Failed)
		s.Ended(rollout.Undo(ctx, s.Command(limited(0)), rollout.UndoOptions{Key: s.Key, Mode: rollout.UndoAndWait})).Gives(tracker.Failed)
		s.Ended(rollout.Restart(ctx, s.Command(limited(0)), rollout.RestartOptions{Selection: named, Wait: true})).Gives(tracker.Failed)
	})
}

func TestStatusMakesAProblemOfErrorsAndNoneOfIdleness(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:picky"), s.Manifest(scene.Model{Name: "idle"})).Call("main")
		all, start := rollout.StatusOptions{Selection: rollout.Selection{Namespace: s.Key.Namespace}}, time.Now()
		fleet, err := rollout.Status(s.T.Context(), s.Command(limited(0)), all, false)
		if rows := fleet.Problems().Rows; err != nil || len(rows) != 1 || rows[0].Name != "churn" || rows[0].Reason != status.ErrorRate {
			s.T.Errorf("got %+v and %v", rows, err)
		}
		if took := time.Since(start); took > 6*time.Second {
			s.T.Errorf("two models took %s", took)
		}
		all.Traffic = true
		fleet, err = rollout.Status(s.T.Context(), s.Command(scene.Options{}), all, false)
		if lines := describe.Callers(fleet.Rows[0].Report.Traffic); err != nil || len(fleet.Problems().Rows) > 0 || !strings.Contains(lines[0], "(100%)") {
			s.T.Errorf("with no limit, got %q and %v", lines, err)
		}
	})
}

func TestDashboardForgetsErrorsThatHaveEnded(t *testing.T) {
	scene.Simulate(t, func(s *scene.Scene) {
		s.Released(image(s, "model:picky")).Call("main")
		time.AfterFunc(20*time.Second, func() { s.ApplyAs("on-call", image(s, "model:fixed")) })
		ctx, cancel := context.WithTimeout(s.T.Context(), 2*time.Minute)
		defer cancel()
		s.Ended(rollout.Follow(ctx, s.Command(limited(0)), rollout.StatusOptions{Selection: rollout.Selection{Namespace: s.Key.Namespace}}))
		if shown := s.Shown.String(); !strings.Contains(shown, "Failed: callers") || strings.LastIndex(shown, "Available: ") < strings.LastIndex(shown, "Failed: ") {
			s.T.Error(shown)
		}
	})
}
