//go:build unix

package e2e

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

var schema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	return jsonschema.NewCompiler().Compile(filepath.Join(root, "docs", "output.schema.json"))
})

// A jsonResult is the part of a result line that tests look at.
type jsonResult struct {
	Type, Name, Outcome, Reason, Message string
	Applied, Changed                     bool
	ExitCode                             int
	SkippedChecks                        []string
	Rollback                             *jsonResult
	Durations                            struct{ TotalSeconds, UnreachableSeconds float64 }
}

func (r result) conforms(document string) {
	r.t.Helper()
	compiled, err := schema()
	if err != nil {
		r.t.Fatal(err)
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(document))
	if err == nil {
		err = compiled.Validate(value)
	}
	if err != nil {
		r.t.Fatalf("%v\nin %s", err, document)
	}
}

// results checks that stdout is JSON Lines by the schema, ending in the results, and returns those.
func (r result) results() []jsonResult {
	r.t.Helper()
	var results []jsonResult
	for line := range strings.Lines(r.stdout) {
		r.conforms(line)
		var parsed jsonResult
		if err := json.Unmarshal([]byte(line), &parsed); err != nil {
			r.t.Fatal(err)
		}
		if parsed.Type == "result" {
			results = append(results, parsed)
		} else if len(results) > 0 {
			r.t.Fatalf("a line follows the results: %s", line)
		}
	}
	if len(results) == 0 {
		r.t.Fatalf("there is no result:\n%s", r.all)
	}
	return results
}

func TestOneShotStatus(t *testing.T) {
	u := newUser(t)
	u.seldon("status").exits(0).says("there is no SeldonDeployment in namespace")
	u.deploy(model{metadata: "labels: {team: risk}"}, model{name: "fraud"})

	table := strings.Fields(u.seldon("status", "-l", "team=risk").exits(0).stdout)
	if got, want := strings.Join(table[:len(table)-4], " "), "NAME STATUS REASON READY OLD OPERATOR AGE SERVING CHANGED CAUSE churn Available <none> 1/1 0 Available"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	u.seldon("status", "-A", "-l", "team=risk", "-o", "wide").exits(0).says("NAMESPACE", u.namespace, "1 pod ready on this spec")
	u.seldon("status", "-o", "name").exits(0).says("seldondeployment.machinelearning.seldon.io/fraud\n")
	u.seldon("status", "-o", "yaml").exits(0).says("outcome: Available")
	u.seldon("status", "sdep/churn").exits(0).says(deployment).omits("fraud", "\x1b")
	r := u.seldon("status", "-o", "json").exits(0)
	r.conforms(r.stdout)

	u.seldon("status", "churn", "chrun").exits(1).says("Available", "(NotFound)", "chrun")
	u.seldon("status", "-l", "team=typo").exits(1).says("(NotFound)")
	u.seldon("apply", "--wait", "--max-restarts=3", "-f", u.manifest(model{name: "fraud", tag: "sim-crash"})).exits(3)
	u.until("the pod backs off", func() bool { return u.seldon("status", "fraud").says("FileNotFoundError").code == 3 })
}

func TestGitHubActionsGetsAnAnnotationAndASummary(t *testing.T) {
	u := newUser(t)
	summary := u.file("summary.md", "")
	ci := u.with("GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY="+summary)
	file := u.manifest(model{tag: "sim-missing"})
	ci.seldon("apply", "--wait", "--debounce=1s", "-f", file).exits(3).says("\n::error title=churn Failed (ImagePull)::image ")
	ci.seldon("apply", "--wait", "--debounce=1s", "-o", "json", "-f", file).exits(3).says("::error title=").results()
	text, err := os.ReadFile(summary)
	u.must(err)
	if got := strings.Count(string(text), "/churn | Failed (ImagePull) |"); got != 2 {
		t.Errorf("the summary has %d rows, want 2:\n%s", got, text)
	}
}

func TestTraceReplaysWithTheSameVerdictAndHoldsNoValues(t *testing.T) {
	u := newUser(t)
	withToken := func(tag, token string) model {
		return model{tag: tag, container: "env: [{name: TOKEN, value: " + token + "}]"}
	}
	u.deploy(withToken("1", "first-s3cr3t"))
	for _, c := range []struct {
		code int
		args []string
	}{
		{0, []string{"apply", "--wait", "-f", u.manifest(withToken("1", "second-s3cr3t"), model{name: "fraud"})}},
		{0, []string{"status", "-w", "churn"}},
		{4, []string{"status", "-w", "--timeout=8s", "-f", u.manifest(withToken("1", "third-s3cr3t"))}},
		{3, []string{"apply", "--wait", "--debounce=2s", "-f", u.manifest(withToken("sim-missing", "second-s3cr3t"))}},
	} {
		path := u.file("trace.jsonl.gz", "")
		live := u.seldon(append(c.args, "-o", "json", "--trace-file", path)...).exits(c.code).omits("s3cr3t").results()
		replayed := u.seldon("replay", path, "-o", "json").exits(c.code).results()
		for i, want := range live {
			if got := replayed[i]; got.Name != want.Name || got.Reason != want.Reason || got.Message != want.Message || got.Changed != want.Changed {
				t.Errorf("%v: replayed %+v, live %+v", c.args, got, want)
			}
		}
		file, err := os.Open(path)
		u.must(err)
		defer file.Close()
		if info, err := file.Stat(); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the mode is %v (%v)", info.Mode(), err)
		}
		unzipped, err := gzip.NewReader(file)
		u.must(err)
		if text, err := io.ReadAll(unzipped); err != nil || strings.Contains(string(text), "s3cr3t") {
			t.Errorf("the trace holds a value, or is broken (%v)", err)
		}
	}
}

func TestTraceIsReadableAfterAKill(t *testing.T) {
	u := newUser(t)
	path := u.file("trace.jsonl.gz", "")
	u.start("apply", "--wait", "--trace-file", path, "-f", u.manifest(model{tag: "sim-unready"})).prints("0 of 1 new pod").signal(syscall.SIGKILL).wait()
	u.seldon("replay", path).exits(4).says("breaks off", "0 of 1 new pod")
}

func TestCompletionOffersNamesNamespacesAndContexts(t *testing.T) {
	u := newUser(t)
	u.kubectl("apply", "-f", u.manifest(model{}, model{name: "fraud"}))
	link := filepath.Join(t.TempDir(), "kubectl_complete-seldon")
	u.must(os.Symlink(plugin, link))
	shell := u.with("PATH=" + filepath.Dir(link) + ":" + filepath.Dir(plugin))
	complete := func(args ...string) result {
		return shell.spawn(box.Kubectl, append([]string{"__complete", "seldon"}, args...)...).wait().exits(0)
	}
	complete("status", "ch").says("churn\n").omits("fraud")
	complete("restart", "sdep/").says("sdep/churn\n", "sdep/fraud\n")
	complete("status", "-n", "test-").says(u.namespace + "\n")
	complete("status", "--context", "").says(u.kubectl("config", "current-context") + "\n")
}

func TestLogsOfNewPodsAreStreamed(t *testing.T) {
	u := newUser(t)
	u.seldon("apply", "--wait", "--logs", "--max-restarts=2", "-f", u.manifest(model{tag: "sim-crash"})).exits(3).says(" classifier │ FileNotFoundError")
}

func TestProblemsLeavesOutTheHealthy(t *testing.T) {
	u := newUser(t)
	u.deploy(model{}, model{name: "fraud"})
	u.seldon("status", "--problems").exits(0).says("all are Available").omits("churn")
	u.seldon("apply", "--wait", "--debounce=1s", "-f", u.manifest(model{name: "fraud", tag: "sim-missing"})).exits(3)
	u.seldon("status", "--problems", "--no-headers").says("fraud", "ImagePull").omits("churn", "NAME")
}
