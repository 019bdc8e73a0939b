package compat

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	manifestFile = "churn.json"
	seldonV1     = "machinelearning.seldon.io/v1"
	churn        = `{"apiVersion": "` + seldonV1 + `", "kind": "SeldonDeployment",
		"metadata": {"name": "churn", "namespace": "default", "uid": "u", "generation": 1, "resourceVersion": "1"},
		"spec": {"predictors": [{"name": "main", "graph": {"name": "m", "implementation": "SKLEARN_SERVER", "modelUri": "gs://m/1"}}]}}`
)

// serveCluster writes a kubeconfig and a manifest into home, for a server that starts far faster than a sandbox.
// It holds one SeldonDeployment that no operator has seen, and refuses to change it.
func serveCluster(t *testing.T, home string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Query().Has("watch") {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		}
		code, body := answer(r)
		w.WriteHeader(code)
		_, _ = fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	kubeconfig := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c,
		contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, server.URL)
	must(t, os.WriteFile(filepath.Join(home, "kubeconfig"), []byte("---\n"+kubeconfig), 0o600))
	must(t, os.WriteFile(filepath.Join(home, manifestFile), []byte(churn), 0o600))
}

func answer(r *http.Request) (code int, body string) {
	failure := func(code int, reason string) (int, string) {
		return code, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "reason": %q, "message": %[2]q}`, code, reason)
	}
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/selfsubjectaccessreviews"):
		return http.StatusCreated, `{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "status": {"allowed": true}}`
	case r.Method != http.MethodGet:
		return failure(http.StatusBadRequest, "BadRequest")
	case path == "/apis/"+seldonV1:
		return http.StatusOK, `{"resources": [{"name": "seldondeployments", "kind": "SeldonDeployment", "namespaced": true}]}`
	case strings.HasSuffix(path, "/seldondeployments/churn"):
		return http.StatusOK, churn
	case strings.HasSuffix(path, "/seldondeployments"):
		items := churn
		if r.URL.Query().Has("labelSelector") {
			items = ""
		}
		return http.StatusOK, `{"apiVersion": "` + seldonV1 + `", "kind": "SeldonDeploymentList", "items": [` + items + "]}"
	case strings.HasPrefix(path, "/api/v1/"), strings.HasPrefix(path, "/apis/apps/v1/"):
		return http.StatusOK, emptyList(path)
	}
	return failure(http.StatusNotFound, "NotFound")
}

func emptyList(path string) string {
	kinds := map[string]string{"deployments": "Deployment", "replicasets": "ReplicaSet", "pods": "Pod", "services": "Service", "events": "Event", "resourcequotas": "ResourceQuota"}
	version := "v1"
	if strings.HasPrefix(path, "/apis/apps/") {
		version = "apps/v1"
	}
	return fmt.Sprintf(`{"apiVersion": %q, "kind": "%sList", "items": []}`, version, kinds[filepath.Base(path)])
}
