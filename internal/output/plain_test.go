package output

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/preflight/preview"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

func recorded(t *testing.T, trace string) []tracker.Update {
	t.Helper()
	return tracetest.Load(t, trace).Run(t, tracker.Options{}).Updates
}

// renamed also moves the Updates to one start, so that several recordings can be played side by side.
func renamed(updates []tracker.Update, key kube.Key) []tracker.Update {
	updates = slices.Clone(updates)
	for i := range updates {
		u := &updates[i]
		u.Kind, u.Namespace, u.Name, u.Time = key.PublicKind(), key.Namespace, key.Name, time.Unix(0, 0).Add(u.Elapsed)
		if u.Result != nil {
			u.Result = new(*u.Result)
			u.Result.Kind, u.Result.Namespace, u.Result.Name = key.PublicKind(), key.Namespace, key.Name
		}
	}
	return updates
}

func model(name string) kube.Key { return kube.ModelKey("models", name) }

// play shows waits side by side, and returns their Ending.
func play(view View, waits ...[]tracker.Update) (e Ending) {
	var keys []kube.Key
	for _, updates := range waits {
		r := report.Result{Result: *updates[len(updates)-1].Result}
		keys, e.Results = append(keys, r.Key()), append(e.Results, r)
	}
	view.Covers(keys)
	all := slices.Concat(waits...)
	slices.SortStableFunc(all, func(a, b tracker.Update) int { return a.Time.Compare(b.Time) })
	for _, u := range all {
		view.Update(u)
	}
	return e
}

// A log has both streams of a Plain view.
type log struct {
	*Plain
	t    *testing.T
	text *strings.Builder
}

func newLog(t *testing.T) log {
	var text strings.Builder
	return log{NewPlain(&text, &text, PlainOptions{}), t, &text}
}

func (l log) finish(e Ending) []string {
	l.t.Helper()
	if err := l.Finish(e); err != nil {
		l.t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(l.text.String()), "\n")
}

func (l log) has(want bool, texts ...string) {
	l.t.Helper()
	for _, text := range texts {
		if strings.Contains(l.text.String(), text) != want {
			l.t.Errorf("%q is there: %t\n%s", text, !want, l.text)
		}
	}
}

func TestFifteenModelsMakeAShortLogThatEndsInTheFailures(t *testing.T) {
	waits := [][]tracker.Update{renamed(recorded(t, "real-node/crash-loop"), model("crash")), renamed(recorded(t, "real-node/image-missing"), model("typo"))}
	upgrade := recorded(t, "real-node/image")
	for i := range 13 {
		waits = append(waits, renamed(upgrade, model(fmt.Sprint("model-", i))))
	}
	l := newLog(t)
	lines := l.finish(play(l, waits...))
	end := strings.Join(lines[len(lines)-11:], "\n")
	if len(lines) > 60 || !strings.HasPrefix(end, "✗ crash Failed") || !strings.Contains(end, "✗ typo Failed") || !strings.HasPrefix(lines[len(lines)-1], "✗ 13 of 15") {
		t.Errorf("%d lines:\n%s", len(lines), l.text)
	}
	l.has(true, "typo: Failed (ImagePull); details at the end", "still waiting for model-0, model-1, model-10 and 10 more: creating container")
	l.has(false, "the operator says", "STALE POD")
}

func TestTheLastLineIsNoTickIfAnotherObjectWasRefused(t *testing.T) {
	upgrade := recorded(t, "1.17.1/image")
	for _, waits := range [][][]tracker.Update{{upgrade}, {renamed(upgrade, model("a")), renamed(upgrade, model("b"))}} {
		var out, errOut strings.Builder
		l := log{NewPlain(&out, &errOut, PlainOptions{}), t, &out}
		e := play(l, waits...)
		e.Err = cmderror.New(status.Rejected, "configmap/a was refused")
		if lines := l.finish(e); !strings.HasPrefix(lines[len(lines)-1], "✗ ") {
			t.Errorf("it ends in a success:\n%s", &out)
		}
	}
}

func TestAPassThatIsReopenedEndsInItsFailure(t *testing.T) {
	l := newLog(t)
	play(l, renamed(recorded(t, "1.17.1/image"), model("churn")))
	l.finish(play(l, renamed(recorded(t, "1.17.1/crash-loop"), model("churn"))))
	l.has(true, "✓ churn Available", "✗ churn Failed")
}

func TestNamesTellKindsAndNamespacesApart(t *testing.T) {
	crash, l := recorded(t, "1.17.1/crash-loop"), newLog(t)
	view := GitHub{View: l.Plain, Commands: l.text, Now: time.Now}
	e := play(view, renamed(crash, kube.ModelKey("a", "churn")), renamed(crash, kube.Key{Kind: "Deployment", Namespace: "b", Name: "churn"}))
	if err := view.Finish(e); err != nil {
		t.Fatal(err)
	}
	l.has(true, "✗ a/churn Failed", "✗ b/deployment/churn Failed", "title=a/churn ", "title=b/deployment/churn ", "0 of 2 rollouts")
	l.has(false, "] churn:")
}

func TestTheLastLinesSayWhatIsLive(t *testing.T) {
	crash, upgrade := renamed(recorded(t, "1.17.1/crash-loop"), model("churn")), renamed(recorded(t, "1.17.1/image"), model("churn"))
	broken := renamed(recorded(t, "real-node/image-missing"), model("churn"))
	for _, c := range []struct {
		rollback   []tracker.Update
		settings   report.State
		row, wants string
	}{
		{upgrade, report.Restored, "restored: configmap/settings, churn", ", and was rolled back: the previous spec is Available"},
		{broken, report.Restored, "restored: configmap/settings, churn", ", and the rollback of churn ended as Failed (ImagePull)"},
		{upgrade, report.Updated, "new: configmap/settings", "; only a part of the release was rolled back"},
		{upgrade, report.Unknown, "not known: configmap/settings", "; only a part of the release was rolled back"},
		{upgrade, report.Created, "created: configmap/settings", "; every change was rolled back, but the objects that the release created still exist"},
	} {
		l := newLog(t)
		e := play(l, crash)
		e.Results[0].Rollback = &play(l, c.rollback).Results[0].Result
		e.Live = &report.Live{Objects: []report.LiveObject{
			{Key: kube.Key{Kind: "ConfigMap", Namespace: "models", Name: "settings"}, State: c.settings}, {Key: model("churn"), State: report.Restored},
		}}
		if lines := l.finish(e); lines[len(lines)-1] != "✗ churn Failed (CrashLoop)"+c.wants {
			t.Errorf("the last line is %q", lines[len(lines)-1])
		}
		l.has(true, "  "+c.row+"\n")
	}
}

func TestAClearedWarningDoesNotTrailASuccess(t *testing.T) {
	updates := renamed(recorded(t, "1.17.1/image"), model("churn"))
	updates[len(updates)-1].Result.Warnings = []status.Warning{{Reason: status.OperatorSilent}, {Reason: status.MixedDigests}}
	l := newLog(t)
	l.finish(play(l, updates))
	l.has(true, "MixedDigests")
	l.has(false, "OperatorSilent")
}

func TestStalePodsThatHoldUpAWaitAreListedToFit(t *testing.T) {
	pod := status.Pod{Name: "churn-main-0-classifier-5b6fb859df-2slbp", State: "Ready", Image: "registry.example/team/classifier:1.0", Stale: "its Deployment is no longer in the spec"}
	l := newLog(t)
	l.Width = 80
	l.Update(tracker.Update{Name: "churn", Reason: status.StalePods, Report: status.Report{StalePods: []status.Pod{pod}}, Transitions: []tracker.Transition{{Kind: tracker.Delayed}}})
	l.has(true, "STALE POD", "-2slbp", "classifier:1.0")
	for line := range strings.Lines(l.text.String()) {
		if ansi.StringWidth(line) > l.Width {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestTheFleetTableTellsAFailedUpgradeFromAnOutage(t *testing.T) {
	updates := recorded(t, "1.17.1/unschedulable")
	row := report.Row{Update: updates[len(updates)-1]}
	row.Report.SpecWrite.Time = row.Time.Add(-time.Hour)
	row.Message = "why"
	for layout, want := range map[Report]string{
		{NoHeaders: true}:                 "churn Failed ProgressDeadlineExceeded 0/2 2 Creating <none> 2 60m Unschedulable",
		{NoHeaders: true, Format: "wide"}: "churn Failed ProgressDeadlineExceeded 0/2 2 Creating <none> main why 2 60m Unschedulable 0 registry.example/classifier:1.0 main=100",
	} {
		var out strings.Builder
		err := layout.Print(&out, []report.Row{row})
		if got := strings.Join(strings.Fields(out.String()), " "); err != nil || got != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestChangeThatWasPreviewedIsNotPrintedAgain(t *testing.T) {
	updates := renamed(recorded(t, "1.17.1/image"), model("churn"))
	var out strings.Builder
	view := NewPlain(&out, &out, PlainOptions{})
	view.Previewed(model("churn"), preview.Preview{Changes: updates[0].Changes})
	play(view, updates)
	if got := strings.Count(out.String(), "classifier:1.0 → "); got != 1 {
		t.Errorf("the change is there %d times:\n%s", got, &out)
	}
}
