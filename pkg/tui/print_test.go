//go:build unix

package tui

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"

	"example.com/kubectl-seldon/internal/layout"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

func printToPipe(t *testing.T, u wait.Update) string {
	t.Helper()
	var out strings.Builder
	if err := Print(&out, u); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func printToTerminal(t *testing.T, u wait.Update, width uint16) string {
	t.Helper()
	screen, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	if err := pty.Setsize(tty, &pty.Winsize{Cols: width, Rows: 24}); err != nil {
		t.Fatal(err)
	}
	shown := make(chan []byte)
	go func() {
		all, _ := io.ReadAll(screen) // Linux ends it with an error
		shown <- all
	}()
	if err := Print(tty, u); err != nil {
		t.Error(err)
	}
	_ = tty.Close()
	return strings.ReplaceAll(string(<-shown), "\r\n", "\n")
}

func TestPrint(t *testing.T) {
	t.Setenv("CLICOLOR_FORCE", "1") // a pipe gets no colour all the same
	t.Setenv("NO_COLOR", "")
	updates := crashLoop(t)
	u := updates[len(updates)-1]
	u.Report.Predictors = []status.Predictor{{Name: "main", Traffic: 100}, {Name: "mirror", Shadow: true}}
	u.Report.Notes, u.Report.Skipped = []string{"an admission webhook rewrites the image"}, []string{"VirtualServices"}
	u.Warnings = []status.Warning{{Reason: status.MixedDigests, Message: "pods run different digests of one tag"}}
	checkGolden(t, "print", "=== pipe\n"+printToPipe(t, u)+"=== terminal\n"+ansi.Strip(printToTerminal(t, u, 60)))
}

func TestPrintLeavesNothingOutOfAPipe(t *testing.T) {
	u := manyPods(t, 300)
	u.Message = strings.Repeat("long ", 500) + "end"
	got := printToPipe(t, u)
	if pods := strings.Count(got, "-p0"); pods != 600 || !strings.Contains(got, u.Message) || strings.Contains(got, layout.Ellipsis) {
		t.Errorf("want the whole message, 300 pods in the tree and 300 stale ones; got %d pods in:\n%s", pods, got)
	}
}

func TestColourFollowsTheEnvironment(t *testing.T) {
	u := manyPods(t, 3)
	for _, test := range []struct {
		term, colorterm, noColor string
		// want is the start of the code of a colour, or empty for no codes.
		want string
	}{
		{term: "xterm-256color", want: "\x1b[38;5;"},
		{term: "xterm-256color", colorterm: "truecolor", want: "\x1b[38;2;"},
		{term: "xterm", want: "\x1b[32m"},
		{term: "xterm-256color", noColor: "1"},
		{term: "dumb", colorterm: "truecolor"},
	} {
		for name, value := range map[string]string{"TERM": test.term, "COLORTERM": test.colorterm, "NO_COLOR": test.noColor, "CI": "", "CLICOLOR": ""} {
			t.Setenv(name, value)
		}
		got := printToTerminal(t, u, 80)
		if !strings.Contains(got, test.want) || test.want == "" && strings.Contains(got, "\x1b") {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestPrintSaysWhoWroteTheSpecAndWhereTrafficGoes(t *testing.T) {
	now := time.Date(2026, 1, 4, 0, 0, 0, 0, time.UTC)
	u := wait.Update{Name: "churn", Time: now, Problems: []tracker.Pending{{Problem: status.Problem{Message: "no node fits", Since: now.Add(-3 * time.Hour)}}}}
	u.Report.SpecWrite = status.Write{Manager: "helm", Time: now.Add(-4 * time.Hour)}
	u.Report.Routes = []status.Route{{Predictor: "main", Want: 100, Got: 90}, {Predictor: "canary", Got: 10}}
	var out strings.Builder
	if err := Print(&out, u); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"4h ago, by helm", "no node fits (for 3h)", "main gets 90% (spec: 100%), canary gets 10% (spec: 0%)"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing:\n%s", want, &out)
		}
	}
}
