package rollout_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
	"example.com/kubectl-seldon/test/fakeapi"
)

// released plays a recording's apply to its end, and forgets what that showed.
func released(t *testing.T, recording string, test func(*scene)) {
	t.Helper()
	play(t, recording, func(s *scene) {
		s.apply(rollout.ApplyOptions{WaitOptions: waiting(wait.Options{})}).wrote(1).shown.Reset()
		test(s)
	})
}

func (s *scene) undo(o rollout.UndoOptions) *scene {
	o.Key = s.Key
	return s.ended(rollout.Undo(s.t.Context(), s.Client(), o, s))
}

func (s *scene) hasSpecOf(manifest *unstructured.Unstructured) {
	s.t.Helper()
	if diff := cmp.Diff(manifest.Object["spec"], s.Model().Object["spec"]); diff != "" {
		s.t.Errorf("the stored spec (-want +got):\n%s", diff)
	}
}

// beforePatch changes the stored SeldonDeployment just before the first patch arrives.
func (s *scene) beforePatch(change func(model *unstructured.Unstructured)) {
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
	released(t, "1.17.1/model-missing", func(s *scene) {
		s.undo(rollout.UndoOptions{DryRun: true}).gives().says("(dry run)", "sim-nomodel → gs://models/churn/1", "keeps its 2 pods").wrote(1)
		s.undo(rollout.UndoOptions{WaitOptions: waiting(wait.Options{})}).gives(wait.Available).wrote(2).omits("ManagedElsewhere", "DefaultPinned")
		s.hasSpecOf(s.Previous)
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
			released(t, test.recording, func(s *scene) { s.undo(test.options).fails(test.reason).says(test.says).wrote(1) })
		})
	}
	t.Run("the present revision", func(t *testing.T) {
		released(t, "1.17.1/image", func(s *scene) {
			s.undo(rollout.UndoOptions{Hash: "578d44db57", WaitOptions: waiting(wait.Options{})}).gives(wait.Available).says("already asks").wrote(1)
		})
	})
	t.Run("no right to patch", func(t *testing.T) {
		released(t, "1.17.1/image", func(s *scene) {
			s.Deny(func(need cluster.Need) bool { return need.Verb == "patch" })
			s.undo(rollout.UndoOptions{}).fails(status.Forbidden).wrote(1)
		})
	})
}

func TestUndoAndASecondWriter(t *testing.T) {
	t.Run("of the spec", func(t *testing.T) {
		released(t, "1.17.1/image", func(s *scene) {
			s.beforePatch(func(model *unstructured.Unstructured) { container(model)["image"] = "theirs:1" })
			s.undo(rollout.UndoOptions{}).gives(wait.Superseded).says("nothing was undone")
			if got := container(s.Model())["image"]; got != "theirs:1" {
				t.Errorf("the image is %s", got)
			}
		})
	})
	t.Run("of a label", func(t *testing.T) {
		released(t, "1.17.1/image", func(s *scene) {
			s.beforePatch(func(model *unstructured.Unstructured) { model.SetLabels(map[string]string{"team": "a"}) })
			s.undo(rollout.UndoOptions{}).gives().hasSpecOf(s.Previous)
			if s.Model().GetLabels()["team"] != "a" {
				t.Error("the label is lost")
			}
		})
	})
}

func TestUndoWhoseAnswerIsLost(t *testing.T) {
	released(t, "1.17.1/image", func(s *scene) {
		s.Intercept(func(r fakeapi.Request) *http.Response {
			if r.Verb != "patch" {
				return nil
			}
			defer s.Serve(r).Body.Close()
			return fakeapi.Refuse(http.StatusGatewayTimeout, "", "no answer")
		})
		s.undo(rollout.UndoOptions{}).gives().says("has been written").hasSpecOf(s.Previous)
	})
}

func TestUndoWarnsOfTheToolThatManagesTheModel(t *testing.T) {
	for want, metadata := range map[string]string{
		"Flux manages":    `{labels: {helm.toolkit.fluxcd.io/name: churn}, annotations: {meta.helm.sh/release-name: churn}}`,
		"Argo CD manages": `{annotations: {argocd.argoproj.io/tracking-id: churn}}`,
		"as release web":  `{annotations: {meta.helm.sh/release-name: web}}`,
		"force-conflicts": `{managedFields: [{manager: pipeline, operation: Apply}]}`,
	} {
		t.Run(want, func(t *testing.T) {
			released(t, "1.17.1/image", func(s *scene) {
				model, marks := s.Model(), s.object("{kind: Any, metadata: "+metadata+"}")
				model.SetLabels(marks.GetLabels())
				model.SetAnnotations(marks.GetAnnotations())
				model.SetManagedFields(marks.GetManagedFields())
				s.Put(model)
				s.undo(rollout.UndoOptions{DryRun: true}).says("ManagedElsewhere", want, "there too: spec.predictors[main]")
			})
		})
	}
}

func TestHistoryAndUndoMaskVariables(t *testing.T) {
	released(t, "1.17.1/env-removed", func(s *scene) {
		removed := container(s.Previous)["env"].([]any)
		variable := removed[len(removed)-1].(map[string]any)
		history := func(shown bool) {
			o := rollout.HistoryOptions{Key: s.Key}
			o.ShowEnvValues = shown
			revisions, err := rollout.History(s.t.Context(), s.Client(), o)
			if err != nil || len(revisions) != 2 {
				t.Fatalf("got %v, %v", revisions, err)
			}
			fmt.Fprintln(&s.shown, revisions[1].Changes)
		}
		history(false)
		s.undo(rollout.UndoOptions{DryRun: true}).says(fmt.Sprintf("env[%s]", variable["name"])).omits(variable["value"].(string))
		history(true)
		s.says(variable["value"].(string))
	})
}
