package rollout_test

import (
	"net/http"
	"strings"
	"testing"

	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/scene"
)

func TestStatusSaysHowTheSpecDiffersFromWhatServes(t *testing.T) {
	scene.Play(t, scene.BrokenImage, func(s *scene.Scene) {
		s.Apply(scene.Waiting(tracker.Options{})).Gives(tracker.Failed)
		o := rollout.StatusOptions{Selection: rollout.Selection{Namespace: s.Key.Namespace, Names: []string{s.Key.Name}}}
		command := s.Command(scene.Options{})
		command.Waiting.Rules.KubectlFlags = "--context prod"
		fleet, err := rollout.Status(s.T.Context(), command, o, false)
		if err != nil {
			s.T.Fatal(err)
		}
		row := fleet.Rows[0]
		if len(row.SinceServing) != 1 || !strings.HasSuffix(row.SinceServing[0].Path, ".image") || row.SinceServing[0].To != scene.Container(s.Next)["image"] {
			s.T.Errorf("the differences are %v", row.SinceServing)
		}
		if want := "kubectl seldon undo churn --wait -n " + s.Key.Namespace + " --context prod"; row.Undo != want {
			s.T.Errorf("got %q, want %q", row.Undo, want)
		}
	})
}

func TestAWaitStreamsTheLogsOfANewPod(t *testing.T) {
	scene.Play(t, "real-node/crash-loop", func(s *scene.Scene) {
		s.Intercept(func(r fakeapi.Request) *http.Response {
			if r.URL.Query().Get("follow") != "true" {
				return nil
			}
			return logOf("fetching https://user:s3cr3t-value@bucket.example/m")
		})
		o, wanted := scene.Waiting(tracker.Options{}), make(chan struct{})
		close(wanted)
		o.PodLogs = engine.LogOptions{Stream: wanted}
		s.Apply(o).Gives(tracker.Failed).Says("classifier logs fetching https://").Omits("s3cr3t", "seldon-container-engine logs")
	})
}
