package rollout_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/pkg/wait"
	"example.com/kubectl-seldon/test/fakeapi"
)

func TestStatusSaysHowTheSpecDiffersFromWhatServes(t *testing.T) {
	play(t, brokenImage, func(s *scene) {
		s.apply(rollout.ApplyOptions{WaitOptions: waiting(wait.Options{})}).gives(wait.Failed)
		o := rollout.StatusOptions{Selection: rollout.Selection{Namespace: s.Key.Namespace, Names: []string{s.Key.Name}}}
		o.KubectlFlags = "--context prod"
		report, err := rollout.Status(s.t.Context(), s.Client(), o, false)
		if err != nil {
			s.t.Fatal(err)
		}
		row := report.Rows[0]
		if len(row.SinceServing) != 1 || !strings.HasSuffix(row.SinceServing[0].Path, ".image") || row.SinceServing[0].To != container(s.Next)["image"] {
			s.t.Errorf("the differences are %v", row.SinceServing)
		}
		if want := "kubectl seldon undo churn --wait -n " + s.Key.Namespace + " --context prod"; row.Undo != want {
			s.t.Errorf("got %q, want %q", row.Undo, want)
		}
	})
}

func TestAWaitStreamsTheLogsOfANewPod(t *testing.T) {
	play(t, "real-node/crash-loop", func(s *scene) {
		s.Intercept(func(r fakeapi.Request) *http.Response {
			if r.URL.Query().Get("follow") != "true" {
				return nil
			}
			line := time.Now().Format(time.RFC3339Nano) + " fetching https://user:s3cr3t-value@bucket.example/m\n"
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(line))}
		})
		o, wanted := waiting(wait.Options{}), make(chan struct{})
		close(wanted)
		o.PodLogs = rollout.LogOptions{Stream: wanted, Show: func(l engine.LogLine) { fmt.Fprintln(&s.shown, l.Container, "logs", l.Text) }}
		s.apply(rollout.ApplyOptions{WaitOptions: o}).gives(wait.Failed).says("classifier logs fetching https://").omits("s3cr3t", "seldon-container-engine logs")
	})
}
