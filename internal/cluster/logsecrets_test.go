package cluster_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/test/fakeapi"
)

const leakyLine = "from-variable from-file injected-value"

// leakyPod returns a server whose one pod has this log. If refusal is set, that is its answer for the Secret files.
func leakyPod(t *testing.T, log string, refusal int32) *fakeapi.Server {
	server := fakeapi.New()
	for _, text := range []string{
		`{apiVersion: v1, kind: Secret, metadata: {name: variables, namespace: ns}, data: {a: ZnJvbS12YXJpYWJsZQ==}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: files, namespace: ns}, data: {a: ZnJvbS1maWxl}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: pod, namespace: ns}, spec: {volumes: [{name: a, secret: {secretName: files}}],
			containers: [{name: model, env: [{name: A, value: injected-value}], envFrom: [{secretRef: {name: variables}}, {secretRef: {name: absent}}]}]}}`,
	} {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), object); err != nil {
			t.Fatal(err)
		}
		server.Put(object)
	}
	if log != "" {
		log = "2026-01-02T03:04:05Z " + log + "\n"
	}
	server.Intercept(func(r fakeapi.Request) *http.Response {
		switch {
		case strings.HasSuffix(r.URL.Path, "/log"):
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(log))}
		case r.Resource == "pods" && r.Verb == "get":
			return fakeapi.Refuse(http.StatusForbidden, "", "a wait need not have this right")
		case r.Name == "files" && refusal != 0:
			return fakeapi.Refuse(refusal, "", "no")
		}
		return nil
	})
	return server
}

var leakyContainer = cluster.Container{Namespace: "ns", Pod: "pod", Name: "model"}

func TestLogsAreMaskedWithTheSecretsOfTheirPod(t *testing.T) {
	for refusal, want := range map[int32]string{
		0:                              "(hidden) (hidden) (hidden)",
		http.StatusForbidden:           "(hidden) from-file (hidden)",
		http.StatusInternalServerError: "",
	} {
		client := leakyPod(t, leakyLine, refusal).Client()
		if got := strings.Join(client.LastLogs(t.Context(), leakyContainer, false, redact.New()), "\n"); got != want {
			t.Errorf("last lines, with %d: got %q, want %q", refusal, got, want)
		}
		got := ""
		err := client.ReadLogs(t.Context(), leakyContainer, corev1.PodLogOptions{}, redact.New(), func(line string, _ time.Time) { got += line })
		if got != want || (err != nil) != (want == "") {
			t.Errorf("stream, with %d: got %q and %v, want %q", refusal, got, err, want)
		}
	}
}

func TestNoSecretIsReadWithNothingToMask(t *testing.T) {
	for log, masker := range map[string]*redact.Masker{"": redact.New(), leakyLine: nil} {
		server := leakyPod(t, log, 0)
		got := strings.Join(server.Client().LastLogs(t.Context(), leakyContainer, false, masker), "\n")
		if reads := server.Count(func(r fakeapi.Request) bool { return r.Resource == "secrets" }); got != log || reads > 0 {
			t.Errorf("got %q after %d reads, want %q after none", got, reads, log)
		}
	}
}
