package trace

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
)

// A Writer records the waits of a command. Each round is flushed to the file, which so stays readable after a kill.
type Writer struct {
	file   *file
	zip    *gzip.Writer
	masker *redact.Hasher
	err    error

	// header and before are held back until the first round, which fixes AppliedAtLine.
	header      *Header
	before      []store.Change
	pending     []store.Change
	known       map[types.UID]bool
	generations map[types.UID]int64
	connections map[string]store.Connection
	last        time.Time
}

// Create opens a trace that only its owner can read. A file that is there stays as it is until the wait begins.
func Create(ctx context.Context, path string, showEnvValues bool) (*Writer, error) {
	file, err := openFile(ctx, path)
	if err != nil {
		return nil, err
	}
	w := &Writer{file: file, known: map[types.UID]bool{}, generations: map[types.UID]int64{}, connections: map[string]store.Connection{}}
	w.zip, _ = gzip.NewWriterLevel(file, gzip.BestSpeed) // only a wrong level is an error
	if !showEnvValues {
		w.masker = redact.NewHasher()
	}
	return w, nil
}

// Begin records how the wait is set up, and the cluster as it was read before any apply.
// The wait follows those that have been recorded before it.
func (w *Writer) Begin(stage report.Stage, start time.Time, targets []tracker.Target, o tracker.Options, before *store.Store) {
	w.zip.Reset(w.file) // each wait is a gzip member, so the file is whole between two waits
	w.pending, w.connections = nil, nil
	clear(w.known)
	setup := &Wait{Stage: stage, Start: start.UTC(), Options: recordOptions(o), Unreadable: map[string][]string{}, ByNamespace: true}
	for namespace, connection := range before.Connections() {
		if len(connection.Unreadable) > 0 {
			setup.Unreadable[namespace] = connection.Unreadable
		}
	}
	w.header, w.last = &Header{Format: Format, Name: targets[0].Name, Namespace: targets[0].Namespace, Wait: setup}, start
	for _, object := range before.Objects() {
		w.learn(object)
		w.before = append(w.before, store.Change{Object: object})
	}
	for _, t := range targets {
		target := Target{
			Kind: t.Kind, Namespace: t.Namespace, Name: t.Name, Applied: t.Applied != nil, Dropped: t.Dropped, Predict: t.Predict != nil,
			Services: t.Services, Traffic: t.Traffic, Canaries: t.Canaries,
		}
		if t.Applied != nil {
			applied := t.Applied.DeepCopy()
			applied.SetManagedFields(drift.SummarizeWriters(applied.GetManagedFields()))
			w.Change(store.Change{Object: applied})
		}
		if t.Manifest != nil {
			target.Manifest = &unstructured.Unstructured{}
			w.fail(target.Manifest.UnmarshalJSON(w.encode(t.Manifest)))
		}
		setup.Targets = append(setup.Targets, target)
	}
}

// Learn has the secrets in objects that are not recorded, such as Secrets, taken out of messages too.
func (w *Writer) Learn(objects ...*unstructured.Unstructured) {
	if w.masker != nil {
		w.masker.Learn(objects...)
	}
}

// learn notes the secrets of a model or of another workload. It passes over a change that leaves the spec as it was.
func (w *Writer) learn(object kube.Object) {
	if w.masker == nil || object == nil || w.generations[object.GetUID()] == object.GetGeneration() {
		return
	}
	w.generations[object.GetUID()] = object.GetGeneration()
	switch o := object.(type) {
	case *unstructured.Unstructured:
		w.Learn(o)
	case *appsv1.Deployment:
		if metav1.GetControllerOf(o) == nil { // a model's has only what its spec has
			spec := &unstructured.Unstructured{}
			w.fail(sdep.Convert(o, &spec.Object))
			w.Learn(spec)
		}
	}
}

// Change holds a change for the next Round.
func (w *Writer) Change(change store.Change) {
	w.learn(change.Object)
	w.pending = append(w.pending, change)
}

// Round writes the changes that the wait is about to see.
func (w *Writer) Round(now time.Time, connections map[string]store.Connection) {
	first := w.header != nil
	if !first && len(w.pending) == 0 && maps.EqualFunc(connections, w.connections, store.Connection.Equal) {
		return
	}
	if first {
		// With no apply, the wait begins with the first line on the connection.
		w.header.AppliedAtLine = 2 + len(w.before)
		if !w.header.Wait.Targets[0].Applied {
			w.header.AppliedAtLine += len(w.pending)
		}
		w.write(w.header)
		w.writeChanges(w.before)
		w.header, w.before = nil, nil
	}
	w.advance(now)
	w.writeChanges(w.pending)
	w.pending = nil
	if first {
		w.writeLine(added, newWatchObject("", store.Connection{}))
	}
	for _, namespace := range slices.Sorted(maps.Keys(connections)) {
		if c := connections[namespace]; !c.Equal(w.connections[namespace]) {
			w.writeLine(modified, newWatchObject(namespace, c))
		}
	}
	w.connections = maps.Clone(connections)
	if w.err == nil {
		w.err = w.zip.Flush()
	}
}

// advance gives each round a time of its own, since that is what tells rounds apart.
func (w *Writer) advance(now time.Time) {
	// Counting from the start keeps a step of the wall clock out of the trace.
	w.last = w.last.Add(max(now.Sub(w.last), time.Nanosecond))
}

// End marks the end of the wait.
func (w *Writer) End(now time.Time) {
	w.advance(now)
	w.writeLine(deleted, newWatchObject("", w.connections[""]))
	if w.err == nil {
		w.err = w.zip.Close()
	}
}

// Close reports any error in writing the trace.
func (w *Writer) Close() error { return errors.Join(w.err, w.file.Close()) }

func (w *Writer) writeChanges(changes []store.Change) {
	for _, change := range changes {
		kind, uid := added, change.Object.GetUID()
		if change.Deleted {
			kind = deleted
		} else if w.known[uid] {
			kind = modified
		}
		w.known[uid] = true
		w.writeLine(kind, change.Object)
	}
}

func (w *Writer) writeLine(kind string, object any) {
	w.write(rawLine{Time: w.last.UTC(), Type: kind, Object: w.encode(object)})
}

func (w *Writer) encode(object any) []byte {
	text, err := json.Marshal(object)
	if err == nil && w.masker != nil {
		text, err = w.masker.Object(text)
	}
	w.fail(err)
	return text
}

func (w *Writer) write(value any) {
	if w.err == nil {
		w.err = json.NewEncoder(w.zip).Encode(value)
	}
}

func (w *Writer) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}
