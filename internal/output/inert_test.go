package output

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

const hostile = "::stop-commands::x\n::error::y\r##[group]z ##vso[task.complete] \x1b]0;title\a\x1b[2J\u009b2J\u202e <img src=x> [a](b) | `c` %0A std::vector"

func hostileResult() tracker.Result {
	many := []string{hostile}
	pod := status.Pod{Name: hostile, Hash: hostile, Image: hostile, State: hostile, Stale: hostile}
	return tracker.Result{Namespace: "models", Name: "churn", Outcome: tracker.Failed, Reason: status.CrashLoop, Message: hostile, Next: hostile,
		Problem:  &status.Problem{Message: hostile, Pod: hostile, Details: many, Events: many, Logs: many},
		Warnings: []status.Warning{{Message: hostile}}, Report: status.Report{StalePods: []status.Pod{pod}, Notes: many}}
}

func show(t *testing.T, view View) {
	r := hostileResult()
	view.Notice(report.Notice{Message: hostile})
	view.Update(tracker.Update{Name: r.Name, Namespace: r.Namespace, Transitions: []tracker.Transition{{Message: hostile}}, Result: &r})
	view.Log(describe.LogLine{Pod: status.Pod{Name: hostile}, Container: hostile, Text: hostile})
	if err := view.Finish(Ending{Summary: report.Summary{Results: []report.Result{{Result: r}}}, Err: &cmderror.Error{Message: hostile, Details: []string{hostile}}}); err != nil {
		t.Fatal(err)
	}
}

func checkInert(t *testing.T, text string) {
	t.Helper()
	for _, active := range []string{"\x1b", "\a", "\r", "\u009b", "\u202e", "##[", "##vso[", "::error::", "::stop-commands"} {
		if strings.Contains(text, active) {
			t.Errorf("%q got through:\n%s", active, text)
		}
	}
}

func TestPlainTextStaysText(t *testing.T) {
	var out bytes.Buffer
	show(t, NewPlain(&out, &out, PlainOptions{}))
	checkInert(t, out.String())
	if !strings.Contains(out.String(), "std::vector") {
		t.Errorf("harmless text was changed:\n%s", &out)
	}
}

func TestJSONIsInertAndKeepsTheText(t *testing.T) {
	var out, errOut bytes.Buffer
	show(t, NewJSON(&out, &errOut, time.Now))
	checkInert(t, out.String()+errOut.String())
	for line := range strings.Lines(out.String()) {
		var parsed struct{ Message string }
		if err := json.Unmarshal([]byte(line), &parsed); err != nil || parsed.Message != hostile {
			t.Errorf("%v: %s", err, line)
		}
	}
}

func TestReportsAreInert(t *testing.T) {
	r := hostileResult()
	rows := []report.Row{{Update: tracker.Update{Name: r.Name, Message: hostile, Report: r.Report, Problems: []tracker.Pending{{Problem: *r.Problem}}, Result: &r}}}
	for _, format := range []string{"", "wide", "json", "yaml"} {
		var out bytes.Buffer
		if err := (Report{Format: format, Tree: true}).Print(&out, rows); err != nil || !strings.Contains(out.String(), "vector") {
			t.Fatal(format, err, &out)
		}
		checkInert(t, out.String())
	}
}

func TestGitHubGetsOnlyOurOwnCommandsAndMarkup(t *testing.T) {
	var out, commands bytes.Buffer
	path := filepath.Join(t.TempDir(), "summary.md")
	show(t, GitHub{View: NewPlain(&out, &out, PlainOptions{}), Commands: &commands, SummaryFile: path, Now: time.Now})
	checkInert(t, commands.String())
	lines := strings.Split(strings.TrimSpace(commands.String()), "\n")
	if len(lines) != 2 || !strings.HasPrefix(lines[0], "::error title=churn Failed (CrashLoop)::") || !strings.Contains(lines[0], "%250A") {
		t.Errorf("annotations:\n%s", &commands)
	}
	summary, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	checkInert(t, string(summary))
	for _, markup := range []string{"<img", "[a]", "`c`", ") | `"} {
		if bytes.Contains(summary, []byte(markup)) {
			t.Errorf("%s got through:\n%s", markup, summary)
		}
	}
}
