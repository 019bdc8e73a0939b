package rollout_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/scene"
)

// logOf answers a request for a log with one line, which has a timestamp as the kubelet's do.
func logOf(text string) *http.Response {
	line := time.Now().Format(time.RFC3339Nano) + " " + text + "\n"
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(line))}
}

// The kubelet answers 400 for a container that it has removed. That is as expected only of a pod that has ended.
func TestLogsPassesOverAnEvictedPod(t *testing.T) {
	scene.Play(t, "real-node/evicted-again", func(s *scene.Scene) {
		s.Apply(scene.Waiting(tracker.Options{})).Gives(tracker.Failed)
		isLog := func(r fakeapi.Request) bool { return strings.HasSuffix(r.URL.Path, "/log") }
		isEvicted := func(r fakeapi.Request) bool {
			phase, _, _ := unstructured.NestedString(s.Get("pods", r.Namespace, r.Name).Object, "status", "phase")
			return phase == "Failed"
		}
		refuses, refused := isEvicted, 0
		s.Intercept(func(r fakeapi.Request) *http.Response {
			if !isLog(r) {
				return nil
			} else if refuses(r) {
				refused++
				return fakeapi.Refuse(http.StatusBadRequest, "", "the container is terminated")
			}
			return logOf("still here")
		})
		logs := func() *scene.Scene {
			return s.Ended(report.Summary{}, rollout.Logs(s.T.Context(), s.Command(scene.Options{}), rollout.LogsOptions{Key: s.Key}, func(l describe.LogLine) { fmt.Fprintln(&s.Shown, l.Text) }))
		}
		logs().Gives().Says("still here")
		if refused == 0 {
			s.T.Fatal("no evicted pod was asked for its log")
		}
		refuses = scene.Everything
		logs().Fails(status.Unreachable).Says("the container is terminated")
	})
}
