//go:build unix

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// develop runs a command that must work, with the caller's Go settings and caches, and returns its output.
func develop(t testing.TB, dir string, command ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(variable string) bool { // those of a make or a git hook that runs the tests
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"MAKEFLAGS", "VERSION", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"}, name)
	})
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", command, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// tool returns the path of a development tool, which it installs if need be.
func tool(t testing.TB, name string) string {
	t.Helper()
	return develop(t, root, "hack/tool.sh", name)
}

// links returns a new folder that has these programs, by name.
func (u *user) links(programs map[string]string) string {
	u.t.Helper()
	dir := u.t.TempDir()
	for name, path := range programs {
		u.must(os.Symlink(path, filepath.Join(dir, name)))
	}
	return dir
}

func (u *user) contentOf(path ...string) string {
	u.t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	u.must(err)
	return string(text)
}

// freshClone has what is committed, no tag and no remote. It returns the version that its builds should report.
func freshClone(t testing.TB, from string) (dir, version string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(from, ".git")); err != nil {
		t.Skip("this copy of the source is not a Git repository")
	}
	dir = t.TempDir()
	develop(t, dir, "git", "clone", "--quiet", "--depth=1", "--no-tags", "--origin=origin", "file://"+from, ".")
	develop(t, dir, "git", "remote", "remove", "origin")
	return dir, "v0.0.0-g" + develop(t, dir, "git", "log", "-1", "--format=%h")
}

// usesInstalled tries the plugin in bin, with nothing else on PATH but kubectl.
func (u *user) usesInstalled(bin, version string) {
	u.t.Helper()
	u = u.with("PATH=" + u.links(map[string]string{"kubectl": box.Kubectl}) + ":" + bin)
	u.seldon("version").exits(0).says("kubectl-seldon " + version + " ")
	u.deploy(model{})
	u.onlyRuns("1", 1)
	u.spawn(box.Kubectl, "__complete", "seldon", "status", "ch").wait().exits(0).says("churn\n")
}

func TestInstallFromAClone(t *testing.T) {
	u := newUser(t)
	clone, version := freshClone(t, root)
	bin := filepath.Join(t.TempDir(), "my bin")
	develop(t, clone, "make", "install", "BINDIR="+bin)
	u.must(os.RemoveAll(clone))
	u.usesInstalled(bin, version)
}

func TestInstallFromARelease(t *testing.T) {
	u := newUser(t)
	clone, version := freshClone(t, root)
	dist := filepath.Join(clone, "dist")
	server := httptest.NewServer(http.StripPrefix("/"+version, http.FileServer(http.Dir(dist))))
	t.Cleanup(server.Close)
	makeDist := []string{
		"env", "PATH=" + u.links(map[string]string{"goreleaser": tool(t, "goreleaser")}) + ":" + os.Getenv("PATH"),
		"make", "dist", "PLATFORMS=" + runtime.GOOS + "_" + runtime.GOARCH, "RELEASE_URL=" + server.URL,
	}
	develop(t, clone, makeDist...)
	manifest := filepath.Join(dist, "seldon.yaml")

	t.Run("by krew", func(t *testing.T) {
		u := newUser(t)
		for _, text := range []string{u.contentOf(clone, "plugins", "krew.yaml"), u.contentOf(manifest)} {
			u.spawn(tool(t, "validate-krew-manifest"), "-skip-install", "-manifest", u.file("seldon.yaml", text)).wait().exits(0)
		}
		home := t.TempDir()
		u = u.with("HOME="+home, "KREW_NO_UPGRADE_CHECK=1")
		installed := u.spawn(tool(t, "krew"), "install", "--manifest", manifest).wait().exits(0).says("ln -s ")
		if text := u.contentOf(home, ".krew", "store", "seldon", version, "LICENSE"); text != u.contentOf(clone, "LICENSE") {
			t.Errorf("the installed LICENSE differs:\n%s", text)
		}
		caveat := regexp.MustCompile(`ln -s .*`).FindString(installed.all)
		u.spawn("sh", "-c", caveat).wait().exits(0)
		u.usesInstalled(filepath.Join(home, ".krew", "bin"), version)
	})

	t.Run("by the GitHub workflow", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("the workflow is for a Linux runner")
		}
		u := newUser(t)
		var workflow struct {
			Jobs map[string]struct{ Steps githubSteps }
		}
		u.parse(u.contentOf(recipe("github/workflows/deploy.yml")), &workflow)
		sum, archive, _ := strings.Cut(strings.TrimSpace(u.contentOf(dist, "checksums.txt")), "  ")
		path := u.file("path", "")
		install := func(sum string) result {
			return u.with("RUNNER_TEMP="+t.TempDir(), "GITHUB_PATH="+path).startStep(workflow.Jobs["deploy"].Steps, "Install kubectl-seldon",
				"${{ vars.KUBECTL_SELDON_URL }}", server.URL+"/"+version+"/"+archive, "${{ vars.KUBECTL_SELDON_SHA256 }}", sum).wait()
		}
		install(strings.Repeat("0", len(sum))).exits(1).says("FAILED")
		install(sum).exits(0)
		u.spawn(filepath.Join(strings.TrimSpace(u.contentOf(path)), "kubectl-seldon"), "version").wait().exits(0).says(version)
	})

	t.Run("another builder gets the same archive", func(t *testing.T) {
		u := newUser(t)
		other, _ := freshClone(t, clone)
		u.must(os.Chmod(filepath.Join(other, "LICENSE"), 0o600))
		develop(t, other, slices.Concat([]string{"env", "TZ=Asia/Tokyo"}, makeDist, []string{"VERSION=" + version})...)
		if got, want := u.contentOf(other, "dist", "checksums.txt"), u.contentOf(dist, "checksums.txt"); got != want {
			t.Errorf("the second build gave %s, the first %s", got, want)
		}
	})
}
