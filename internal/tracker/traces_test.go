package tracker_test

import (
	"encoding/json"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/test/tracetest"
)

func checkVerdict(t *testing.T, tr *tracetest.Trace, run tracetest.Run) {
	t.Helper()
	got, want := run.Result, tr.Expect
	if got.Outcome != want.Outcome || want.Reason != "" && got.Reason != want.Reason {
		t.Fatalf("got %s (%s) at line %d: %s %v; want %s (%s)", got.Outcome, got.Reason, run.Line, got.Message, got.Report.Drift, want.Outcome, want.Reason)
	}
	if got.Outcome == tracker.Available && run.Line < want.NotBeforeLine {
		t.Fatalf("Available at line %d, before the cluster came to rest at line %d", run.Line, want.NotBeforeLine)
	}
}

// checkSays looks for the header's text in what the plain output prints.
func checkSays(t *testing.T, tr *tracetest.Trace, run tracetest.Run) {
	t.Helper()
	var printed strings.Builder
	plain := output.NewPlain(&printed, &printed, output.PlainOptions{})
	for _, u := range run.Updates {
		plain.Update(u)
	}
	if err := plain.Finish(output.Ending{Summary: report.Summary{Results: []report.Result{{Result: run.Result}}}}); err != nil {
		t.Fatal(err)
	}
	text, says := printed.String(), strings.ToLower(tr.Expect.Says)
	if _, verdict, failed := strings.Cut(text, "✗"); failed {
		text = verdict
	}
	if strings.Contains(strings.ToLower(text), says) {
		return
	}
	// A trace has no logs. The text is taken to be from one if the verdict would show a log, and no object has the text.
	objects, err := json.Marshal(tr.Lines)
	if err != nil {
		t.Fatal(err)
	}
	if p := run.Result.Problem; p != nil && p.Crashed && !strings.Contains(strings.ToLower(string(objects)), says) {
		t.Logf("only a log could give %q", tr.Expect.Says)
		return
	}
	t.Errorf("%q is not in:\n%s", tr.Expect.Says, text)
}

func TestTracesGiveTheirVerdict(t *testing.T) {
	for _, name := range tracetest.Names(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := tracetest.Load(t, name)
			run := tr.Run(t, tracker.Options{})
			checkVerdict(t, tr, run)
			checkSays(t, tr, run)
			if run.Result.Outcome == tracker.Available && !run.Updates[len(run.Updates)-1].Time.Equal(tr.Lines[run.Line-2].Time) {
				t.Errorf("Available came from a timer, not on the change that completed it")
			}
			// Watches of different kinds are not ordered with each other.
			for seed := range uint64(12) {
				delayed := delayKinds(tr, rand.New(rand.NewPCG(seed, 1)))
				t.Logf("seed %d", seed)
				checkVerdict(t, delayed, delayed.Run(t, tracker.Options{}))
			}
		})
	}
}

// delayKinds holds back each kind's changes by its own, varying, amount, and keeps the order within a kind.
func delayKinds(tr *tracetest.Trace, random *rand.Rand) *tracetest.Trace {
	const longest = 8 * time.Second
	delayed := *tr
	delayed.Lines = slices.Clone(tr.Lines)
	delayed.Header.End = tr.Header.End.Add(longest)
	lag, last := map[string]time.Duration{}, map[string]time.Time{}
	after := delayed.Lines[tr.Header.AppliedAtLine-1:]
	for i := range after {
		kind := after[i].Object.GetObjectKind().GroupVersionKind().Kind
		if _, ok := lag[kind]; !ok || random.IntN(10) == 0 {
			lag[kind] = time.Duration(random.IntN(2)) * time.Duration(random.Int64N(int64(longest)))
		}
		if due := after[i].Time.Add(lag[kind]); due.After(last[kind]) {
			last[kind] = due
		}
		after[i].Time = last[kind]
	}
	slices.SortStableFunc(after, func(a, b trace.Line) int { return a.Time.Compare(b.Time) })
	return &delayed
}

func TestSeldonsExamplesAreAvailableAtRest(t *testing.T) {
	for _, path := range tracetest.Corpus(t, "at-rest/*.jsonl.gz") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			tr := tracetest.Read(t, path)
			run := tr.Run(t, tracker.Options{})
			checkVerdict(t, tr, run)
			if notes := run.Result.Report.Notes; len(notes) > 0 {
				t.Logf("notes: %v", notes)
			}
		})
	}
}
