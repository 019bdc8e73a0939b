package compat

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/test/fakeapi"
	"example.com/kubectl-seldon/test/tracetest"
)

const (
	// crashing is the namespace of a recording.
	crashing     = "models-706637"
	manifestFile = "churn.json"
	churn        = `{"apiVersion": "machinelearning.seldon.io/v1", "kind": "SeldonDeployment", "metadata": {"name": "churn", "namespace": "default"},
		"spec": {"predictors": [{"name": "main", "graph": {"name": "m", "implementation": "SKLEARN_SERVER", "modelUri": "gs://m/1"}}]}}`
)

// serveCluster writes a kubeconfig and a manifest into home, for a server that starts far faster than a sandbox. No operator acts on it.
// The namespace default holds a model that has no pods, and refuses writes. In the second, an upgrade is crashing.
// In the third, no older pod serves either, so a rollback fails too.
func serveCluster(t *testing.T, home string) {
	t.Helper()
	api, unseen := fakeapi.New(), &unstructured.Unstructured{}
	must(t, unseen.UnmarshalJSON([]byte(churn)))
	api.Put(unseen)
	api.Show(tracetest.Load(t, "1.17.1/crash-loop").Lines...)
	down := tracetest.Load(t, "real-node/crash-loop")
	api.Show(down.Lines...)
	for _, pod := range down.Snapshot(0).Pods {
		if kube.IsReady(pod) {
			api.Delete(api.Get("pods", pod.Namespace, pod.Name))
		}
	}
	api.Intercept(func(r fakeapi.Request) *http.Response {
		if r.IsWrite() && r.Namespace == "default" {
			return fakeapi.Refuse(http.StatusBadRequest, metav1.StatusReasonBadRequest, "no writes here")
		}
		return nil
	})
	server := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: api, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0)})
	t.Cleanup(server.Close)
	kubeconfig := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c,
		contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, server.URL)
	must(t, os.WriteFile(filepath.Join(home, "kubeconfig"), []byte("---\n"+kubeconfig), 0o600))
	must(t, os.WriteFile(filepath.Join(home, manifestFile), []byte(churn), 0o600))
	must(t, os.WriteFile(filepath.Join(home, "upgrade.json"), []byte(strings.Replace(churn, "default", crashing, 1)), 0o600))
	must(t, os.WriteFile(filepath.Join(home, "down.json"), []byte(strings.Replace(churn, "default", down.Header.Namespace, 1)), 0o600))
}
