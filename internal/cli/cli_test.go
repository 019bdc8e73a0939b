package cli

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/test/tracetest"
)

var update = flag.Bool("update", false, "rewrite the golden files and the command reference")

func golden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s is out of date; rerun with -update (-want +got):\n%s", path, diff)
	}
}

// run names a kubeconfig that does not exist, so that no test can reach a cluster.
func run(ctx context.Context, args ...string) (code int, stdout, stderr string) {
	var out, errOut bytes.Buffer
	args = append([]string{"kubectl-seldon", "--kubeconfig", filepath.Join("testdata", "none")}, args...)
	code = Run(ctx, args, Environment{In: strings.NewReader(""), Out: &out, ErrOut: &errOut, Getenv: func(string) string { return "" }})
	return code, out.String(), errOut.String()
}

func TestUsageErrors(t *testing.T) {
	for line, want := range map[string]string{
		"aply":                                           `unknown command "aply"`,
		"apply":                                          "give the manifests",
		"apply m.yaml":                                   `"m.yaml"`,
		"apply -f m --prune":                             "unknown flag: --prune",
		"apply -f m -k d":                                "-k cannot be used with",
		"apply -f m --timeout 1m":                        "--timeout only applies to a wait, so it needs --wait",
		"apply -f m --rollback-on-failure":               "--rollback-on-failure only applies to a wait",
		"apply -f m -o plain":                            "--output needs --wait",
		"apply -f m --force-conflicts":                   "needs --server-side",
		"apply -f m --atomic --wait=false":               "--atomic implies --wait",
		"apply -f m --wait -o yaml":                      "plain or json",
		"apply -f m --wait --debounce -1s":               "must not be negative",
		"apply -f m --wait --debounce -1ns":              "must not be negative",
		"apply -f m --wait --max-restarts 0":             "at least 1",
		"apply -f m --wait --fail-on CrashLoop":          `"CrashLoop" is not a warning`,
		"apply -f m --wait --ignore-field a[b":           "is not a field path",
		"apply -f m --wait --stable-for 2m --timeout 1m": "cannot be stable",
		"status --debounce 1s":                           "--debounce only applies to a wait, so it needs -w",
		"status -o table":                                "one of wide, json",
		"status a -l b":                                  "in one way",
		"status -l a=(":                                  "--selector",
		"status deployment/a":                            "is not a SeldonDeployment",
		"status -w --follow":                             "-w cannot be used with --follow",
		"status -w --problems":                           "cannot be used with -w",
		"status --logs":                                  "--logs only applies to a wait",
		"status --follow --timeout 1m":                   "needs -w",
		"restart":                                        "give either the names",
		"restart a --stable-for 1m":                      "needs --wait",
		"history":                                        "name one SeldonDeployment",
		"history a -o wide":                              "one of json, yaml",
		"undo a b":                                       "name one SeldonDeployment",
		"undo a --to=":                                   "--to needs a hash",
		"undo a --dry-run --wait":                        "a dry run stores nothing",
		"undo a --stable-for 1m":                         "needs --wait",
		"undo a -o plain":                                "needs --wait or --dry-run",
		"replay t --speed -1":                            "--speed",
	} {
		code, stdout, stderr := run(t.Context(), strings.Fields(line)...)
		if code != 1 || stdout != "" || !strings.HasPrefix(stderr, "✗ Error (Usage): ") || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit %d, stdout %q, stderr %q; want %q", line, code, stdout, stderr, want)
		}
	}
}

func TestExitCodePrecedence(t *testing.T) {
	order := []tracker.Outcome{tracker.Error, tracker.Failed, tracker.Superseded, tracker.TimedOut, tracker.Available}
	for i, want := range []int{1, 3, 5, 4, 0} {
		if got := exitCode(order[i:]); got != want {
			t.Errorf("%v: %d, want %d", order[i:], got, want)
		}
	}
	if got := exitCode([]tracker.Outcome{tracker.Available, ""}); got == 0 {
		t.Error("a wait with no outcome passes")
	}
}

func TestReplayPrintsTheTimelineAndTheSummary(t *testing.T) {
	for name, want := range map[string]int{
		"1.17.1/image": 0, "1.17.1/unchanged": 0, "1.2.1/memory": 0, "1.17.1/model-missing": 3, "1.17.1/unschedulable": 3, "1.17.1/env-dropped": 3,
		"1.13.1/selector-changed": 3, "1.17.1/operator-ignores": 4, "1.17.1/superseded": 5,
	} {
		code, stdout, stderr := run(t.Context(), "replay", tracetest.Path(t, name))
		if code != want || stderr != "" {
			t.Errorf("%s: exit %d, want %d; %s", name, code, want, stderr)
		}
		golden(t, filepath.Join("testdata", filepath.Base(name)+".golden"), stdout)
	}
}

func TestReplayOfARealNode(t *testing.T) {
	for name, want := range map[string]int{
		"image": 0, "slow-pull": 0, "slow-pull-retried": 0, "big-download": 0, "crash-once": 0,
		"crash-loop": 3, "exits-zero": 3, "evicted-again": 3, "image-missing": 3, "liveness-kills": 3, "memory-typo": 3, "model-missing": 3,
		"no-command": 3, "out-of-memory": 3, "post-start-fails": 3, "secret-missing": 3, "volume-missing": 3,
	} {
		code, stdout, stderr := run(t.Context(), "replay", tracetest.Path(t, "real-node/"+name))
		if code != want || stderr != "" {
			t.Errorf("%s: exit %d, want %d; %s", name, code, want, stderr)
		}
		golden(t, filepath.Join("testdata", "real-node", name+".golden"), stdout)
	}
	_, verbose, _ := run(t.Context(), "replay", "--verbose", "--context", "prod", tracetest.Path(t, "real-node/model-missing"))
	golden(t, filepath.Join("testdata", "real-node", "verbose.golden"), verbose)
}

func TestJSONFollowsTheSchemaAndEndsInAResult(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(tracetest.Root(t), "docs", "output.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	terminated, terminate := context.WithCancelCause(t.Context())
	terminate(Signal(syscall.SIGTERM))
	for _, c := range []struct {
		ctx  context.Context
		args []string
		code int
		want string
	}{
		{t.Context(), []string{"replay", tracetest.Path(t, "1.2.1/memory")}, 0, `"debouncedFlips":[{"atSeconds":0.`},
		{t.Context(), []string{"replay", tracetest.Path(t, "1.17.1/crash-loop")}, 3, `"why":"it runs an old template"`},
		{t.Context(), []string{"replay", tracetest.Path(t, "1.17.1/operator-ignores")}, 4, `"reason":"OperatorSilent"`},
		{terminated, []string{"replay", tracetest.Path(t, "1.17.1/image")}, 143, `"outcome":"Interrupted"`},
		{t.Context(), []string{"apply", "--wait", "-f", "absent"}, 1, `"reason":"BadManifest"`},
		{t.Context(), []string{"apply", "--wiat"}, 1, `"reason":"Usage"`},
	} {
		code, stdout, _ := run(c.ctx, append(c.args, "-o", "json")...)
		last := ""
		for last = range strings.Lines(stdout) {
			value, err := jsonschema.UnmarshalJSON(strings.NewReader(last))
			err = errors.Join(err, schema.Validate(value))
			if err != nil {
				t.Errorf("%v: %v", c.args, err)
			}
		}
		if code != c.code || !strings.Contains(last, `"type":"result"`) || !strings.Contains(last, c.want) {
			t.Errorf("%v: exit %d, and the last line is %s", c.args, code, last)
		}
	}
	if schema.Validate(map[string]any{"schemaVersion": 1, "type": "result"}) == nil {
		t.Error("the schema accepts an empty result")
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestLostOutputIsAnError(t *testing.T) {
	var errOut bytes.Buffer
	env := Environment{Out: fullDisk{}, ErrOut: &errOut, Getenv: func(string) string { return "" }}
	if code := Run(t.Context(), []string{"kubectl-seldon", "replay", tracetest.Path(t, "1.17.1/unchanged")}, env); code != 1 || !strings.Contains(errOut.String(), "no space left") {
		t.Errorf("exit %d: %s", code, &errOut)
	}
}

func TestReference(t *testing.T) {
	page := "# Commands\n\nThis page is generated from the commands' own help, by `make docs`.\n"
	for _, verb := range []string{"", "apply", "try", "status", "logs", "history", "undo", "restart", "replay", "version", "completion"} {
		_, help, _ := run(t.Context(), strings.Fields(verb+" --help")...)
		if verb != "" { // the first section has these
			help, _, _ = strings.Cut(strings.Replace(help, exitCodesHelp+"\n\n", "", 1), "\nAll of kubectl's connection flags")
		}
		page += "\n## " + strings.TrimSpace("kubectl seldon "+verb) + "\n\n```text\n" + help + "```\n"
	}
	golden(t, filepath.Join(tracetest.Root(t), "docs", "reference", "commands.md"), page)
}

func TestHelpListsEveryFlagOnce(t *testing.T) {
	for _, cmd := range (&command{kube: genericclioptions.NewConfigFlags(true)}).root().Commands() {
		help := describeFlags(cmd.LocalFlags())
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if n := len(regexp.MustCompile(`(?m)^  (-\w, |    )--`+flag.Name+`[ \[]`).FindAllString(help, -1)); n != 1 {
				t.Errorf("the help of %s lists --%s %d times; see flagGroups", cmd.Name(), flag.Name, n)
			}
		})
	}
}

func TestFlagsForTrafficAreCheckedBeforeAnythingElse(t *testing.T) {
	for flags, says := range map[string]string{
		"apply -f m --max-error-rate 1%":              "needs --wait",
		"apply -f m --wait --max-error-rate 0.01":     "with its sign",
		"apply -f m --wait --max-error-rate 101%":     "from 0 to 100",
		"apply -f m --wait --min-requests 5":          "needs --max-error-rate or --canary",
		"apply -f m --canary 1m --min-requests 0":     "1 or more",
		"apply -f m --canary 0s":                      "takes a duration",
		"apply -f m --canary 1m --try-first=false":    "implies --try-first",
		"apply -f m --wait --max-slowdown 2":          "needs requests to measure",
		"apply -f m --canary 1m --max-slowdown 0.5":   "factor of 1 or more",
		"try -f m --max-error-rate 1%":                "unknown flag",
		"status -w churn --traffic":                   "pass --max-error-rate",
		"status --max-error-rate 1% --min-requests 5": "needs -w",
	} {
		if code, _, errOut := run(t.Context(), strings.Fields(flags)...); code != 1 || !strings.Contains(errOut, says) {
			t.Errorf("%s: exit %d, %s", flags, code, errOut)
		}
	}
}
