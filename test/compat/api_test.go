package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/kubectl-seldon/test/tracetest"
)

func apidiff(t *testing.T, dir string, args ...string) string {
	t.Helper()
	root := tracetest.Root(t)
	tool := execute(t, root, filepath.Join(root, "hack", "tool.sh"), "apidiff")
	return execute(t, dir, strings.TrimSpace(tool), args...)
}

// incompatibleChanges reads apidiff's output, since its exit code is 0 whatever it finds.
func incompatibleChanges(t *testing.T, description, packageDir string) string {
	t.Helper()
	return apidiff(t, packageDir, "-incompatible", description, ".")
}

func TestPackagesKeepTheirAPI(t *testing.T) {
	t.Parallel()
	stored, err := filepath.Abs(filepath.Join("testdata", "api"))
	must(t, err)
	pkg := filepath.Join(sourceRoot(t), "pkg")
	if *update {
		must(t, os.RemoveAll(stored))
		must(t, os.Mkdir(stored, 0o755))
		for _, name := range namesIn(t, pkg) {
			apidiff(t, filepath.Join(pkg, name), "-w", filepath.Join(stored, name), ".")
		}
	}
	for _, name := range namesIn(t, stored) {
		if changes := incompatibleChanges(t, filepath.Join(stored, name), filepath.Join(pkg, name)); changes != "" {
			t.Errorf("pkg/%s breaks programs that use the last release (see docs/development/releasing.md):\n%s", name, changes)
		}
	}
}

func namesIn(t *testing.T, dir string) []string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if len(entries) == 0 {
		t.Fatalf("there is nothing in %s (%v)", dir, err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestOnlyABreakingChangeToAPackageIsReported(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(name, text string) { must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)) }
	description := filepath.Join(dir, "description")
	write("go.mod", "module example.com/p\n")
	write("p.go", "package p\ntype Options struct{ Timeout int }")
	apidiff(t, dir, "-w", description, ".")
	for fields, breaks := range map[string]bool{"Timeout, Debounce int": false, "Timeout string": true, "Deadline int": true} {
		write("p.go", "package p\ntype Options struct{ "+fields+" }")
		if changes := incompatibleChanges(t, description, dir); (changes != "") != breaks {
			t.Errorf("with %s, apidiff reports %q", fields, changes)
		}
	}
}
