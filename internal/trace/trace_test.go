package trace_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fuzztest"
	"example.com/kubectl-seldon/test/tracetest"
)

// record writes a trace again, as a live wait would have.
func record(t *testing.T, tr *tracetest.Trace) string {
	path := filepath.Join(t.TempDir(), "trace.jsonl.gz")
	w, err := trace.Create(t.Context(), path, false)
	if err != nil {
		t.Fatal(err)
	}
	before, at := store.New(), tr.Header.AppliedAtLine
	for _, line := range tr.Lines[:at-2] {
		before.Apply(line.Change)
	}
	target := tracker.Target{Namespace: tr.Header.Namespace, Name: tr.Header.Name, Applied: tr.Snapshot(at).SeldonDeployment}
	w.Begin(report.Release, tr.Lines[at-2].Time, []tracker.Target{target}, tracker.Options{}, before)
	for _, line := range tr.Lines[at-2:] {
		w.Change(line.Change)
		w.Round(line.Time, nil)
	}
	w.End(tr.Header.End)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return path
}

func unzip(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(unzipped)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestMaskingKeepsEveryVerdictAndItsMoment(t *testing.T) {
	for _, name := range tracetest.Names(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := tracetest.Load(t, name)
			want, got := tr.Run(t, tracker.Options{}).Result, tracetest.Read(t, record(t, tr)).Run(t, tracker.Options{}).Result
			if got.Outcome != want.Outcome || got.Message != want.Message || (got.Elapsed-want.Elapsed).Abs() > time.Millisecond {
				t.Errorf("got %s after %s: %s\nwant %s after %s: %s", got.Outcome, got.Elapsed, got.Message, want.Outcome, want.Elapsed, want.Message)
			}
		})
	}
}

func TestMaskingKeepsTheDriftOfEveryRendering(t *testing.T) {
	tr := &tracetest.Trace{Header: trace.Header{AppliedAtLine: 2}}
	renderings := tracetest.Renderings(t, "1.17.1")
	original := store.New()
	add := func(o kube.Object) {
		original.Apply(store.Change{Object: o})
		tr.Lines = append(tr.Lines, trace.Line{Number: len(tr.Lines) + 2, Time: time.Unix(1, 0), Change: store.Change{Object: o}})
	}
	for _, r := range renderings {
		add(r.SeldonDeployment)
		for _, d := range r.Deployments {
			add(d)
		}
		for _, other := range r.Others {
			add(other)
		}
	}
	tr.Header.Namespace, tr.Header.Name = tr.Lines[0].Object.GetNamespace(), tr.Lines[0].Object.GetName()
	masked := store.New()
	for _, line := range tracetest.Read(t, record(t, tr)).Lines {
		if line.Object != nil {
			masked.Apply(line.Change)
		}
	}
	if len(masked.SeldonDeployments()) < 100 {
		t.Fatalf("only %d specs", len(masked.SeldonDeployments()))
	}
	for _, key := range masked.SeldonDeployments() {
		got, want := status.Evaluate(masked.Snapshot(key), status.Options{}), status.Evaluate(original.Snapshot(key), status.Options{})
		if !slices.Equal(got.Drift, want.Drift) {
			t.Errorf("%s: got %v, want %v", key.Name, got.Drift, want.Drift)
		}
	}
}

var encoded = regexp.MustCompile(`[A-Za-z0-9+/]{100,}=*`)

// expand appends to text whatever is encoded in it, at any depth.
func expand(text []byte) []byte {
	for _, blob := range encoded.FindAll(text, -1) {
		inner, err := drift.UnpackLastApplied(string(blob))
		if err != nil {
			inner, _ = base64.StdEncoding.DecodeString(string(blob))
		}
		text = append(text, expand(inner)...)
	}
	return text
}

func TestNoCopyOfAValueIsLeft(t *testing.T) {
	const name = "1.17.1/env-added"
	variable := regexp.MustCompile(`"name\\?":\\?"THRESHOLD\\?",\\?"value\\?":\\?"([^"\\]*)`)
	original := variable.FindAllSubmatch(expand(unzip(t, tracetest.Path(t, name))), -1)
	masked := variable.FindAllSubmatch(expand(unzip(t, record(t, tracetest.Load(t, name)))), -1)
	if len(original) == 0 || len(masked) < 10 {
		t.Fatalf("the variable is there %d times, and %d in the copy", len(original), len(masked))
	}
	for _, match := range masked {
		if !bytes.HasPrefix(match[1], []byte("masked-")) {
			t.Fatalf("left: %s", match[0])
		}
	}
}

func judge(data []byte) (*tracker.Result, error) {
	reader, err := trace.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	replay, err := trace.NewReplay(reader.Header, reader)
	if err != nil {
		return nil, err
	}
	last, err := replay.Run(context.Background(), reader.Header.Options(), func(tracker.Update) {})
	if err != nil {
		return nil, err
	}
	_, err = reader.NextWait()
	return &last[0], err
}

func TestOnlyThreeFieldsOfTheHeaderAreRequired(t *testing.T) {
	tr := tracetest.Load(t, "1.17.1/create")
	_, body, _ := bytes.Cut(unzip(t, tracetest.Path(t, "1.17.1/create")), []byte("\n"))
	header := fmt.Sprintf(`{"format": 1, "name": %q, "namespace": %q}`, tr.Header.Name, tr.Header.Namespace)
	if result, err := judge(append([]byte(header+"\n"), body...)); err != nil || result.Outcome != tracker.Available {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestBlankLinesDoNotMoveTheStartOfTheWait(t *testing.T) {
	text := unzip(t, tracetest.Path(t, "1.17.1/crash-loop"))
	result, err := judge(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n  \r\n")))
	if err != nil || result.Reason != status.CrashLoop {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestTraceThatIsCutShortNeverPasses(t *testing.T) {
	data, err := os.ReadFile(record(t, tracetest.Load(t, "1.17.1/image")))
	if err != nil {
		t.Fatal(err)
	}
	if result, err := judge(data[:len(data)*3/4]); err != nil || result.Outcome != tracker.TimedOut {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestWrongChecksumIsAnErrorEvenAfterTheVerdict(t *testing.T) {
	data, err := os.ReadFile(tracetest.Path(t, "1.17.1/image"))
	if err != nil {
		t.Fatal(err)
	}
	data[len(data)-8] ^= 1
	if _, err := judge(data); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("got %v", err)
	}
}

// testdata/format-1 was written by --trace-file. Every later release must give these verdicts on it.
func TestFormat1StaysReadable(t *testing.T) {
	for name, want := range map[string]tracker.Outcome{"apply": tracker.Available, "status": tracker.Available, "manifest": tracker.TimedOut, "failed": tracker.Failed} {
		result, err := judge(unzip(t, filepath.Join("testdata", "format-1", name+".jsonl.gz")))
		if err != nil || result.Outcome != want {
			t.Errorf("%s: %+v, %v", name, result, err)
		}
	}
}

func TestFormat2StaysReadable(t *testing.T) {
	for name, want := range map[string]string{
		"predictions":    "[cache Available  0] [churn Available  2] [migrate Available  0]",
		"bad-prediction": "[churn Failed BadPrediction 2]",
	} {
		tr := tracetest.Read(t, filepath.Join("testdata", "format-2", name+".jsonl.gz"))
		var got []string
		for _, u := range tr.Run(t, tr.Header.Options()).Updates {
			if u.Result != nil {
				got = append(got, fmt.Sprint([]any{u.Name, u.Outcome, u.Reason, len(u.Report.Predictions)}))
			}
		}
		slices.Sort(got)
		if tr.Header.Format != 2 || strings.Join(got, " ") != want {
			t.Errorf("%s, of format %d: %v", name, tr.Header.Format, got)
		}
	}
}

func TestBadTracesAreNamed(t *testing.T) {
	const header = `{"format":1,"name":"a","namespace":"b","appliedAtLine":2}` + "\n"
	line := func(kind, object string) string {
		return header + fmt.Sprintf(`{"time":"2026-01-01T00:00:00Z","type":%q,"object":%s}`, kind, object) + "\n"
	}
	for text, want := range map[string]string{
		"":                                     "it is empty",
		"kind: Pod\n":                          "it is not a trace",
		`{"format":1}` + "\n":                  "must have format, name and namespace",
		`{"format":4,"name":[]}` + "\n":        "upgrade kubectl-seldon",
		header:                                 "ends before its wait begins",
		header + "{]\n":                        "line 2",
		line("BOOKMARK", "{}"):                 `line 2: the type is "BOOKMARK"`,
		line("ADDED", "null"):                  "line 2: it has no object",
		line("ADDED", `{"kind":"Service"}`):    "it has no SeldonDeployment b/a",
		header + strings.Repeat("[", 1000):     "nested deeper than the limit",
		header + strings.Repeat("x", 9<<20):    "longer than the limit",
		header + strings.Repeat("\n", 1000001): "larger than the limit",
	} {
		if _, err := judge([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.70q: got %v, want %q", text, err, want)
		}
	}
}

// However a trace is damaged, it ends in an error or a verdict, and an Available has its pods.
func FuzzReplay(f *testing.F) {
	tr := tracetest.Load(f, "1.17.1/create")
	snapshot := tr.Snapshot(0)
	objects := []any{snapshot.Deployments[0], snapshot.ReplicaSets[0], snapshot.Pods[0], snapshot.Pods[1], snapshot.SeldonDeployment}
	sample := fmt.Appendf(nil, `{"format":1,"name":%q,"namespace":%q,"appliedAtLine":6,"end":"2027-01-01T00:00:00Z"}`+"\n", tr.Header.Name, tr.Header.Namespace)
	for _, object := range objects {
		text, _ := json.Marshal(object)
		sample = fmt.Appendf(sample, `{"time":"2026-12-31T23:00:00Z","type":"ADDED","object":%s}`+"\n", text)
	}
	if result, err := judge(sample); err != nil || result.Outcome != tracker.Available {
		f.Fatalf("the sample itself gives %+v, %v", result, err)
	}
	fuzztest.Seed(f, 300, sample)
	f.Fuzz(func(t *testing.T, data []byte) {
		result, err := judge(data)
		if err == nil && result.Outcome == tracker.Available && result.Report.Counts.Ready < result.Report.Counts.Wanted {
			t.Errorf("Available with %+v", result.Report.Counts)
		}
	})
}
