// Package compat checks that everything the last release offers still works: the Go API, commands,
// flags, JSON fields, table columns and exit codes. testdata describes that release.
package compat

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/kubectl-seldon/test/tracetest"
)

var (
	update = flag.Bool("update", false, "store a description of the source, in place of the last release's")
	source = flag.String("source", "", "the `folder` of the source to check or describe; by default this module")
)

func sourceRoot(t *testing.T) string {
	t.Helper()
	return cmp.Or(*source, tracetest.Root(t))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runGo returns the go command's standard output, and fails the test if the command fails.
func runGo(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

// A plugin is the built program, with a home folder of its own.
type plugin struct{ path, home string }

func (p plugin) run(t *testing.T, args ...string) (stdout string, code int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), p.path, args...)
	cmd.Env = []string{"HOME=" + p.home, "KUBECONFIG=" + filepath.Join(p.home, "kubeconfig")}
	cmd.Dir = p.home
	out, err := cmd.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must(t, err)
	}
	return strings.ReplaceAll(string(out), p.home, "$HOME"), cmd.ProcessState.ExitCode()
}

// missing returns the facts about the release that no longer hold. New facts break nobody.
func missing(released, now []string) []string {
	return slices.DeleteFunc(slices.Clone(released), func(fact string) bool { return slices.Contains(now, fact) })
}

// keeps compares facts with those in a file, which has one on each line.
func keeps(t *testing.T, name string, facts []string) {
	t.Helper()
	path := filepath.Join("testdata", name+".txt")
	if *update {
		sorted := slices.Compact(slices.Sorted(slices.Values(facts)))
		must(t, os.WriteFile(path, []byte(strings.Join(sorted, "\n")+"\n"), 0o644))
	}
	stored, err := os.ReadFile(path)
	must(t, err)
	if gone := missing(strings.Split(strings.TrimSpace(string(stored)), "\n"), facts); len(gone) > 0 {
		t.Errorf("true of the last release, but no longer (see docs/development/releasing.md):\n%s", strings.Join(gone, "\n"))
	}
}

func TestTheProgramKeepsItsInterface(t *testing.T) {
	t.Parallel()
	p := plugin{filepath.Join(t.TempDir(), "kubectl-seldon"), t.TempDir()}
	runGo(t, sourceRoot(t), "build", "-buildvcs=false", "-ldflags=-s -w", "-o", p.path, "./cmd/seldonctl")
	for name, describe := range map[string]func(*testing.T, plugin) []string{
		"flags": describeCommands, "json": describeJSON, "columns": describeColumns, "exit-codes": describeExitCodes,
	} {
		t.Run(name, func(t *testing.T) {
			serveCluster(t, p.home)
			keeps(t, name, describe(t, p))
		})
	}
}

// An edit changes a text from which facts are taken.
type edit struct {
	old, with string
	breaks    bool
}

// checkEdits shows that a kind of fact notices the edits that break users, and only those.
func checkEdits(t *testing.T, text string, facts func(string) []string, edits map[string]edit) {
	t.Helper()
	for name, e := range edits {
		if !strings.Contains(text, e.old) {
			t.Fatalf("%s: there is no %q to edit", name, e.old)
		}
		gone := missing(facts(text), facts(strings.Replace(text, e.old, e.with, 1)))
		if (len(gone) > 0) != e.breaks {
			t.Errorf("%s: the missing facts are %q", name, gone)
		}
	}
}
