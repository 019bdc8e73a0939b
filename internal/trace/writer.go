package trace

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/pkg/wait"
)

// A Writer records a live wait. Each round is flushed to the file, which so stays readable after a kill.
type Writer struct {
	file   *os.File
	zip    *gzip.Writer
	masker *redact.Hasher
	err    error

	// header and before are held back until the first round, which fixes AppliedAtLine.
	header  *Header
	before  []store.Change
	pending []store.Change
	known   map[types.UID]bool
	outage  string
	last    time.Time
}

// Create opens a trace that only its owner can read.
func Create(path string, showEnvValues bool) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600) //nolint:gosec // the user names the file
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		if err := file.Chmod(0o600); err != nil { // it may have been there before
			return nil, errors.Join(err, file.Close())
		}
	}
	w := &Writer{file: file, known: map[types.UID]bool{}}
	w.zip, _ = gzip.NewWriterLevel(file, gzip.BestSpeed) // only a wrong level is an error
	if !showEnvValues {
		w.masker = redact.NewHasher()
	}
	return w, nil
}

// Begin records how the wait is set up, and the cluster as it was read before any apply.
func (w *Writer) Begin(start time.Time, targets []wait.Target, o wait.Options, before *store.Store) {
	setup := &Wait{Start: start.UTC(), Options: recordOptions(o), Unreadable: map[string][]string{}}
	for namespace, connection := range before.Connections() {
		setup.Unreadable[namespace] = connection.Unreadable
	}
	w.header, w.last = &Header{Format: Format, Name: targets[0].Name, Namespace: targets[0].Namespace, Wait: setup}, start
	for _, object := range before.Objects() {
		w.before = append(w.before, store.Change{Object: object})
	}
	for _, t := range targets {
		target := Target{Namespace: t.Namespace, Name: t.Name, Applied: t.Applied != nil}
		if t.Applied != nil {
			applied := t.Applied.DeepCopy()
			applied.SetManagedFields(nil)
			w.pending = append(w.pending, store.Change{Object: applied})
		}
		if t.Manifest != nil {
			target.Manifest = &unstructured.Unstructured{}
			w.fail(target.Manifest.UnmarshalJSON(w.encode(t.Manifest)))
		}
		setup.Targets = append(setup.Targets, target)
	}
}

// Change holds a change for the next Round.
func (w *Writer) Change(change store.Change) { w.pending = append(w.pending, change) }

// Round writes the changes that the wait is about to see.
func (w *Writer) Round(now time.Time, outage string) {
	first := w.header != nil
	if !first && len(w.pending) == 0 && outage == w.outage {
		return
	}
	if first {
		// With no apply, the wait begins with the line on the connection, which completes the first reading.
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
	if w.pending = nil; first {
		w.writeLine(added, newWatchObject(outage))
	} else if outage != w.outage {
		w.writeLine(modified, newWatchObject(outage))
	}
	w.outage = outage
	w.fail(w.zip.Flush())
}

// advance gives each round a time of its own, since that is what tells rounds apart.
func (w *Writer) advance(now time.Time) {
	// Counting from the start keeps a step of the wall clock out of the trace.
	w.last = w.last.Add(max(now.Sub(w.last), time.Nanosecond))
}

// Close ends the trace, and reports any error in writing it.
func (w *Writer) Close(now time.Time) error {
	if w.header != nil {
		w.Round(now, "the cluster had not been read yet")
	}
	if !w.last.IsZero() {
		w.advance(now)
		w.writeLine(deleted, newWatchObject(w.outage))
	}
	return errors.Join(w.err, w.zip.Close(), w.file.Close())
}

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
	if o, ok := object.(*unstructured.Unstructured); ok && w.masker != nil {
		w.masker.Learn(o)
	}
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
