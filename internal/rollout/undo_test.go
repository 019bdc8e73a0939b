package rollout_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/scene"
)

// released plays a recording's apply to its end, and forgets what that showed.
func released(t *testing.T, recording string, test func(*scene.Scene)) {
	t.Helper()
	scene.Play(t, recording, func(s *scene.Scene) {
		s.Apply(scene.Waiting(tracker.Options{})).Wrote(1).Forget()
		test(s)
	})
}

func undo(s *scene.Scene, o rollout.UndoOptions, ignoreFields ...string) *scene.Scene {
	o.Key = s.Key
	command := s.Command(scene.Options{})
	command.Waiting.Rules.IgnoreFields = ignoreFields
	return s.Ended(rollout.Undo(s.T.Context(), command, o))
}

func hasSpecOf(s *scene.Scene, manifest *unstructured.Unstructured) {
	s.T.Helper()
	if diff := cmp.Diff(manifest.Object["spec"], s.Model().Object["spec"]); diff != "" {
		s.T.Errorf("the stored spec (-want +got):\n%s", diff)
	}
}

// beforePatch changes the stored SeldonDeployment just before the first patch arrives.
func beforePatch(s *scene.Scene, change func(model *unstructured.Unstructured)) {
	raced := false
	s.Intercept(func(r fakeapi.Request) *http.Response {
		if r.Verb == "patch" && !raced {
			raced = true
			model := s.Model()
			change(model)
			s.Put(model)
		}
		return nil
	})
}

func TestUndoOfABrokenRelease(t *testing.T) {
	released(t, "1.17.1/model-missing", func(s *scene.Scene) {
		undo(s, rollout.UndoOptions{Mode: rollout.UndoDryRun}).Gives().Says("(dry run)", "sim-nomodel → gs://models/churn/1", "keeps its 2 pods").Wrote(1)
		undo(s, rollout.UndoOptions{Mode: rollout.UndoAndWait}).Gives(tracker.Available).Wrote(2).Omits("ManagedElsewhere", "DefaultPinned")
		hasSpecOf(s, s.Previous)
		byManager := func(r fakeapi.Request) bool { return r.URL.Query().Get("fieldManager") == "seldon-undo" }
		if got := s.Count(byManager); got != 1 {
			t.Errorf("%d requests by seldon-undo", got)
		}
	})
}

func TestUndoWritesNothing(t *testing.T) {
	for name, test := range map[string]struct {
		recording string
		options   rollout.UndoOptions
		reason    status.Reason
		says      string
	}{
		"an unknown hash":      {"1.17.1/image", rollout.UndoOptions{Hash: "abc"}, status.NotFound, "kubectl seldon history churn -n"},
		"an unknown predictor": {"1.17.1/image", rollout.UndoOptions{Predictor: "typo"}, status.NotFound, "the spec has: main"},
		"a first release":      {"1.17.1/create", rollout.UndoOptions{}, status.NotFound, "no earlier revision"},
		"a lost variable":      {"1.17.1/env-dropped", rollout.UndoOptions{}, rollout.Unrecoverable, "spec.containers[classifier].env"},
	} {
		t.Run(name, func(t *testing.T) {
			released(t, test.recording, func(s *scene.Scene) { undo(s, test.options).Fails(test.reason).Says(test.says).Wrote(1) })
		})
	}
	t.Run("the present revision", func(t *testing.T) {
		released(t, "1.17.1/image", func(s *scene.Scene) {
			undo(s, rollout.UndoOptions{Hash: "578d44db57", Mode: rollout.UndoAndWait}).Gives(tracker.Available).Says("already asks").Wrote(1)
		})
	})
	t.Run("no right to patch", func(t *testing.T) {
		released(t, "1.17.1/image", func(s *scene.Scene) {
			s.Deny(func(need cluster.Need) bool { return need.Verb == "patch" })
			undo(s, rollout.UndoOptions{}).Fails(status.Forbidden).Wrote(1)
		})
	})
}

func TestUndoAndASecondWriter(t *testing.T) {
	t.Run("of the spec", func(t *testing.T) {
		released(t, "1.17.1/image", func(s *scene.Scene) {
			beforePatch(s, func(model *unstructured.Unstructured) { scene.Container(model)["image"] = "theirs:1" })
			undo(s, rollout.UndoOptions{}).Gives(tracker.Superseded).Says("nothing was undone")
			if got := scene.Container(s.Model())["image"]; got != "theirs:1" {
				t.Errorf("the image is %s", got)
			}
		})
	})
	t.Run("of a label", func(t *testing.T) {
		released(t, "1.17.1/image", func(s *scene.Scene) {
			beforePatch(s, func(model *unstructured.Unstructured) { model.SetLabels(map[string]string{"team": "a"}) })
			hasSpecOf(undo(s, rollout.UndoOptions{}).Gives(), s.Previous)
			if s.Model().GetLabels()["team"] != "a" {
				t.Error("the label is lost")
			}
		})
	})
}

func TestUndoWhoseAnswerIsLost(t *testing.T) {
	released(t, "1.17.1/image", func(s *scene.Scene) {
		s.Intercept(func(r fakeapi.Request) *http.Response {
			if r.Verb != "patch" {
				return nil
			}
			defer s.Serve(r).Body.Close()
			return fakeapi.Refuse(http.StatusGatewayTimeout, "", "no answer")
		})
		hasSpecOf(undo(s, rollout.UndoOptions{}).Gives().Says("has been written"), s.Previous)
	})
}

func TestUndoWarnsOfTheToolThatManagesTheModel(t *testing.T) {
	for want, metadata := range map[string]string{
		"Flux manages":                `{labels: {helm.toolkit.fluxcd.io/name: churn}, annotations: {meta.helm.sh/release-name: churn}}`,
		"Argo CD manages":             `{annotations: {argocd.argoproj.io/tracking-id: churn}}`,
		"as release web":              `{annotations: {meta.helm.sh/release-name: web}}`,
		"Prefer helm rollback web -n": `{annotations: {meta.helm.sh/release-name: web}}`,
		"helm upgrade or rollback that changes these fields needs --force-conflicts": `{annotations: {meta.helm.sh/release-name: web}, managedFields: [{manager: helm, operation: Apply}]}`,
		"force-conflicts": `{managedFields: [{manager: pipeline, operation: Apply}]}`,
	} {
		t.Run(want, func(t *testing.T) {
			released(t, "1.17.1/image", func(s *scene.Scene) {
				model, marks := s.Model(), s.Object("{kind: Any, metadata: "+metadata+"}")
				model.SetLabels(marks.GetLabels())
				model.SetAnnotations(marks.GetAnnotations())
				model.SetManagedFields(marks.GetManagedFields())
				s.Put(model)
				undo(s, rollout.UndoOptions{Mode: rollout.UndoDryRun}).Says("ManagedElsewhere", want, "there too: spec.predictors[main]")
			})
		})
	}
}

func TestHistoryAndUndoMaskVariables(t *testing.T) {
	released(t, "1.17.1/env-removed", func(s *scene.Scene) {
		removed := scene.Container(s.Previous)["env"].([]any)
		variable := removed[len(removed)-1].(map[string]any)
		history := func(shown bool) {
			command := s.Command(scene.Options{})
			command.Waiting.Rules.ShowEnvValues = shown
			revisions, err := rollout.History(s.T.Context(), command, s.Key, "")
			if err != nil || len(revisions) != 2 {
				t.Fatalf("got %v, %v", revisions, err)
			}
			fmt.Fprintln(&s.Shown, revisions[1].Changes)
		}
		history(false)
		undo(s, rollout.UndoOptions{Mode: rollout.UndoDryRun}).Says(fmt.Sprintf("env[%s]", variable["name"])).Omits(variable["value"].(string))
		history(true)
		s.Says(variable["value"].(string))
	})
}

func TestUndoWarnsOfAConfigMapThatWasWrittenSince(t *testing.T) {
	released(t, "1.17.1/image", func(s *scene.Scene) {
		model := s.Model()
		model.Object["spec"].(map[string]any)["predictors"].([]any)[0].(map[string]any)["graph"].(map[string]any)["envSecretRefName"] = "bucket"
		s.Put(model)
		o := rollout.UndoOptions{Mode: rollout.UndoDryRun}
		s.Put(secret(s, "MQ=="))
		undo(s, o, "graph.envSecretRefName").Gives().Omits("ConfigChanged")
		s.Delete(secret(s, ""))
		s.ApplyAs("vault", secret(s, "Mg=="))
		undo(s, o, "graph.envSecretRefName").Gives().Says("ConfigChanged Secret bucket was written 0s ago by vault")
	})
}
