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
	page, err := fs.ReadFile(root, "docs/development/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	err = fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if folder := filepath.ToSlash(filepath.Dir(path)); strings.HasSuffix(path, ".go") && !strings.Contains(string(page), "`"+folder+"`") {
			t.Errorf("docs/development/architecture.md does not list %s", folder)
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheBinaryIsBuiltOnTheSpecifiedPackages(t *testing.T) {
	root := tracetest.Root(t)
	imports := runGo(t, root, "list", "-deps", "-f", `{{if and .Module .Module.Main}}{{join .Imports "\n"}}{{end}}`, "./cmd/seldonctl")
	for _, module := range []string{"github.com/spf13/cobra", "k8s.io/client-go", "k8s.io/cli-runtime", "charm.land/bubbletea/v2", "charm.land/lipgloss/v2"} {
		if !strings.Contains(imports, module) {
			t.Errorf("the plugin's own code no longer imports %s", module)
		}
	}
	if verdict := runGo(t, root, "list", "-deps", "./pkg/status"); strings.Contains(verdict, "spdy") || strings.Contains(verdict, "k8s.io/kubectl") {
		t.Error("pkg/status does no I/O, and must not pull in kubectl or the port-forward stack")
	}
}
