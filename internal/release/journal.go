package release

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
)

// A State says which version of an object is live.
type State string

// The states.
const (
	// Unchanged is for an object that the apply left as it was, NotApplied for one that it did not write, and Restored for one that has gone back.
	Unchanged  State = "unchanged"
	NotApplied State = "notApplied"
	Restored   State = "restored"
	// Updated and Created objects have the release's version.
	Updated State = "updated"
	Created State = "created"
	// Superseded ones have been changed or deleted by someone else since.
	Superseded State = "superseded"
	// Unknown is for a write that was sent and never answered.
	Unknown State = "unknown"
)

// A Journal has what each write of a release changed, in the order of the Plan.
type Journal struct{ entries []*Entry }

// An Entry is one object of a release.
type Entry struct {
	Ref
	State State
	// Why says why it has not gone back, if that was tried.
	Why *cmderror.Error

	manifest *unstructured.Unstructured
	writes   []Write
}

// NewJournal starts with the outcomes of a Reversible plan.
func NewJournal(outcomes []Outcome) *Journal {
	j := &Journal{}
	for _, o := range outcomes {
		j.entry(o.Ref).manifest = o.Manifest.Unstructured
		if o.Err == nil || o.InDoubt {
			j.Add(o.Write)
		}
	}
	return j
}

func (j *Journal) entry(ref Ref) *Entry {
	i := slices.IndexFunc(j.entries, func(e *Entry) bool {
		return e.Key == ref.Key && e.Resource.GroupResource() == ref.Resource.GroupResource()
	})
	if i < 0 {
		i, j.entries = len(j.entries), append(j.entries, &Entry{Ref: ref, State: NotApplied})
	}
	return j.entries[i]
}

// Add notes a write that was made, or may have been.
func (j *Journal) Add(w Write) {
	e := j.entry(w.Ref)
	e.writes = append(e.writes, w)
	e.settle()
}

// settle works out the state from the writes.
func (e *Entry) settle() {
	e.State = Unchanged
	for _, w := range e.writes {
		switch {
		case w.After == nil:
			e.State = Unknown
		case !w.unread && (w.Before == nil || w.Before.GetUID() != w.After.GetUID()):
			e.State = Created
			return
		case w.unread || w.changedSomething():
			e.State = Updated
		}
	}
}

func (w Write) changedSomething() bool {
	t := w.transfer()
	r := t.reverter()
	return !reflect.DeepEqual(r.object(w.Before, w.After, w.After), w.After) || !t.revert(t.after, time.Time{}).equal(t.after)
}

// Supersede notes that someone else has changed or deleted a model or another workload.
func (j *Journal) Supersede(key kube.Key) { j.entry(RefOf(key)).State = Superseded }

// Entries returns them all.
func (j *Journal) Entries() []*Entry { return j.entries }

// RunsPods reports whether it is a model or another workload.
func (e *Entry) RunsPods() bool {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(e.Resource.GroupVersion().WithKind(e.Kind))
	return sdep.Is(object) || kube.IsWorkload(object)
}

// Versions returns those of the object that are known, oldest first.
func (e *Entry) Versions() []*unstructured.Unstructured {
	var all []*unstructured.Unstructured
	for _, w := range e.writes {
		all = append(all, w.Before, w.After)
	}
	return slices.DeleteFunc(append(all, e.manifest), func(object *unstructured.Unstructured) bool { return object == nil })
}

// IsReadBy reports whether it is a ConfigMap or Secret in which the release changed something that these models or workloads use.
func (e *Entry) IsReadBy(readers ...*unstructured.Unstructured) bool {
	return slices.ContainsFunc(e.writes, func(w Write) bool {
		next := cmp.Or(w.After, e.manifest)
		if next == nil || !podconfig.Is(next) {
			return false
		}
		keys := podconfig.ChangedKeys(w.Before, next)
		return len(keys) > 0 && slices.ContainsFunc(readers, func(reader *unstructured.Unstructured) bool {
			return reader != nil && reader.GetNamespace() == e.Namespace &&
				slices.ContainsFunc(podconfig.OfObject(reader), func(r podconfig.Reference) bool { return r.Uses(next, keys) })
		})
	})
}

// LostKeys returns those that the release added to a ConfigMap or Secret which has gone back, and without which a reader's pods do not start.
func (e *Entry) LostKeys(reader *unstructured.Unstructured) []string {
	if e.State != Restored || reader.GetNamespace() != e.Namespace {
		return nil
	}
	needed := sets.New[string]()
	for _, r := range podconfig.OfObject(reader) {
		if r.Kind == e.Kind && r.Name == e.Name && !r.Optional {
			needed.Insert(r.Keys...)
		}
	}
	before, after := podconfig.Values(e.writes[0].Before), podconfig.Values(e.writes[len(e.writes)-1].After)
	return sets.List(needed.Intersection(sets.KeySet(after)).Difference(sets.KeySet(before)))
}
