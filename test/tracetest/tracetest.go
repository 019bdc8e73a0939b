// Package tracetest loads the recorded rollouts under testdata, and runs them, for tests.
package tracetest

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// A Trace is a whole recording, with the verdict that was found for it with hindsight.
type Trace struct {
	Header trace.Header
	Lines  []trace.Line
	Expect Expect
}

// Expect is the part of a header that only tests read.
type Expect struct {
	Outcome       tracker.Outcome `json:"outcome"`
	Reason        status.Reason   `json:"reason"`
	NotBeforeLine int             `json:"notBeforeLine"`
	// Says is text that a live run prints, in its verdict unless that is Available.
	Says string `json:"says"`
}

// Root returns the folder of the module.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("no go.mod above the working directory (%v)", err)
	return ""
}

// Path returns the file of a trace with a name such as "1.17.1/image".
func Path(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(Root(t), "testdata", "traces", name+".jsonl.gz")
}

// Names lists all the traces or, with -short, a sample.
func Names(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob(Path(t, "*/*"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no traces found (%v)", err)
	}
	for i, path := range paths {
		paths[i] = filepath.Base(filepath.Dir(path)) + "/" + strings.TrimSuffix(filepath.Base(path), ".jsonl.gz")
	}
	return sample(paths)
}

// sample keeps every tenth with -short, since the race detector makes a sweep ten times as slow.
func sample[T any](all []T) []T {
	if !testing.Short() {
		return all
	}
	var kept []T
	for i := 0; i < len(all); i += 10 {
		kept = append(kept, all[i])
	}
	return kept
}

// Load reads a trace by its name.
func Load(t testing.TB, name string) *Trace {
	t.Helper()
	return Read(t, Path(t, name))
}

// Read reads a trace from a file.
func Read(t testing.TB, path string) *Trace {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
	}
	file, err := os.Open(path)
	check(err)
	defer file.Close()
	reader, err := trace.NewReader(file)
	check(err)
	whole := &Trace{Header: reader.Header}
	for {
		line, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
		whole.Lines = append(whole.Lines, line)
	}
	_, err = file.Seek(0, io.SeekStart)
	check(err)
	unzipped, err := gzip.NewReader(file)
	check(err)
	check(json.NewDecoder(unzipped).Decode(&struct {
		Expect *Expect `json:"expect"`
	}{&whole.Expect}))
	return whole
}

// Key names the trace's SeldonDeployment.
func (tr *Trace) Key() kube.Key {
	return kube.ModelKey(tr.Header.Namespace, tr.Header.Name)
}

// Snapshot returns the cluster as it stands after a line, or with 0 at the end.
func (tr *Trace) Snapshot(line int) status.Snapshot {
	s := store.New()
	for _, l := range tr.Lines {
		if l.Object != nil && (line == 0 || l.Number <= line) {
			s.Apply(l.Change)
		}
	}
	return s.Snapshot(tr.Key())
}

// lastStates has the Snapshots that AtRest has read, by name.
var lastStates sync.Map

// AtRest returns the cluster at the end of a trace. It is a copy, which the caller may change.
func AtRest(t testing.TB, name string) status.Snapshot {
	t.Helper()
	cached, ok := lastStates.Load(name)
	if !ok {
		cached = Load(t, name).Snapshot(0)
		lastStates.Store(name, cached)
	}
	s := cached.(status.Snapshot)
	s.SeldonDeployment, s.Workload = s.SeldonDeployment.DeepCopy(), s.Workload.DeepCopy()
	s.Deployments, s.ReplicaSets, s.Pods = copies(s.Deployments), copies(s.ReplicaSets), copies(s.Pods)
	s.Events, s.Others, s.Quotas = copies(s.Events), copies(s.Others), copies(s.Quotas)
	s.Services = slices.Clone(s.Services)
	return s
}

func copies[T interface{ DeepCopy() T }](objects []T) []T {
	var all []T
	for _, object := range objects {
		all = append(all, object.DeepCopy())
	}
	return all
}

type lines []trace.Line

func (l *lines) Next() (trace.Line, error) {
	if len(*l) == 0 {
		return trace.Line{}, io.EOF
	}
	next := (*l)[0]
	*l = (*l)[1:]
	return next, nil
}

// A Run is a wait on a trace of one SeldonDeployment.
type Run struct {
	Updates []tracker.Update
	Result  tracker.Result
	// Line is the highest that had been played when the wait ended.
	Line int
}

// Transitions returns the whole timeline.
func (r Run) Transitions() []tracker.Transition {
	var all []tracker.Transition
	for _, u := range r.Updates {
		all = slices.Concat(all, u.Transitions)
	}
	return all
}

// Run replays the trace. A wait that is still open at its end has timed out.
func (tr *Trace) Run(t testing.TB, o tracker.Options) Run {
	t.Helper()
	source := lines(tr.Lines)
	replay, err := trace.NewReplay(tr.Header, &source)
	if err != nil {
		t.Fatal(err)
	}
	var run Run
	_, err = replay.Run(context.Background(), o, func(u tracker.Update) {
		run.Updates, run.Line = append(run.Updates, u), max(run.Line, replay.Line)
	})
	if err != nil {
		t.Fatal(err)
	}
	run.Result = *run.Updates[len(run.Updates)-1].Result
	return run
}
