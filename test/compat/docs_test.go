package compat

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/kubectl-seldon/test/tracetest"
)

func TestArchitectureListsEveryPackage(t *testing.T) {
	root := os.DirFS(tracetest.Root(t))
	page, err := fs.ReadFile(root, "docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	err = fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if folder := filepath.ToSlash(filepath.Dir(path)); strings.HasSuffix(path, ".go") && !strings.Contains(string(page), "`"+folder+"`") {
			t.Errorf("docs/architecture.md does not list %s", folder)
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
