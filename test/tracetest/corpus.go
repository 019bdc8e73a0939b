package tracetest

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// Corpus lists files that were made from Seldon's own examples, and so are not part of this repository. Without them, the test is skipped.
func Corpus(t testing.TB, pattern string) []string {
	t.Helper()
	corpus := cmp.Or(os.Getenv("SELDON_CORPUS"), filepath.Join(Root(t), "..", "shared", "corpus"))
	paths, _ := filepath.Glob(filepath.Join(corpus, pattern))
	if len(paths) == 0 {
		t.Skipf("there is no %s in %s; set SELDON_CORPUS", pattern, corpus)
	}
	return paths
}

// Examples returns the SeldonDeployment of each of Seldon's example manifests, by the name of its file.
func Examples(t testing.TB) map[string]*unstructured.Unstructured {
	t.Helper()
	all := map[string]*unstructured.Unstructured{}
	for _, path := range Corpus(t, "manifests/*") {
		objects, err := manifest.Read(t.Context(), manifest.Sources{Files: []string{path}})
		if err != nil {
			t.Fatal(err)
		}
		for _, object := range objects {
			if sdep.Is(object) {
				all[filepath.Base(path)] = object.Unstructured
			}
		}
	}
	return all
}
