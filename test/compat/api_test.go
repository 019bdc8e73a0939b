package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// compileErrors compiles a program against the source, without linking it, and returns what the compiler says.
func compileErrors(t *testing.T, file string) string {
	t.Helper()
	path, err := filepath.Abs(file)
	must(t, err)
	return strings.TrimSpace(runGo(t, sourceRoot(t), "list", "-e", "-export", "-f", "{{with .Error}}{{.}}{{end}}", path))
}

// The promise covers the Go names that examples/go and the manual show, and so is checked by programs that use those.
func TestProgramsOfTheLastReleaseCompile(t *testing.T) {
	t.Parallel()
	example := filepath.Join("testdata", "go", "example", "main.go")
	if *update {
		text, err := os.ReadFile(filepath.Join(sourceRoot(t), "examples", "go", "main.go"))
		must(t, err)
		must(t, os.WriteFile(example, text, 0o644))
	}
	for _, program := range []string{example, filepath.Join("testdata", "go", "manual", "main.go")} {
		if says := compileErrors(t, program); says != "" {
			t.Errorf("%s no longer compiles (see docs/development/releasing.md):\n%s", program, says)
		}
	}
}

func TestProgramThatUsesAMissingNameIsReported(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "main.go")
	must(t, os.WriteFile(program, []byte(`package main; import "example.com/kubectl-seldon/pkg/wait"; func main() { wait.Gone() }`), 0o644))
	if says := compileErrors(t, program); !strings.Contains(says, "undefined: wait.Gone") {
		t.Errorf("got %q", says)
	}
}
