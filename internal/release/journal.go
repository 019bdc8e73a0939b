package release

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/pkg/status"
)

// A Journal has what each write of a release changed, in the order of the Plan.
type Journal struct{ entries []*Entry }

// An Entry is one object of a release.
type Entry struct {
	Ref
	State report.State
	// Why says why it was not rolled back, if that was tried.
	Why *cmderror.Error

	manifest *unstructured.Unstructured
	writes   []Write
	// keptKeys are those that the release added to a ConfigMap or Secret, and that a rollback leaves to other readers.
	keptKeys []string
	// note says in what way the rollback is not whole, if it is not.
	note string
	// recovered is set if the first of the writes is not this command's: see StartFromServing.
	recovered bool
	// servingSince is when the oldest pod that was ready before the release was created, or zero.
	servingSince time.Time
}

// NewJournal starts with the outcomes of a plan that keeps the previous versions.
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

// A Stored is the part of a release that was in the cluster already.
type Stored struct {
	// Config has its ConfigMaps and Secrets, and Before has its models and workloads.
	Config []*unstructured.Unstructured
	Before map[kube.Key]*status.Snapshot
}

// JournalOfStored is for a release that wrote nothing. A model or workload that has changed since, or cannot be read,
// is left alone by a rollback.
func JournalOfStored(ctx context.Context, client *cluster.Client, manager string, stored Stored) *Journal {
	j, before := &Journal{}, stored.Before
	for _, config := range stored.Config {
		ref := RefOf(kube.KeyOf(config))
		j.entry(ref).manifest = config
		j.Add(Write{Ref: ref, Manager: manager, Before: config, After: config})
	}
	for _, key := range slices.SortedFunc(maps.Keys(before), kube.Key.Compare) {
		ref := RefOf(key)
		// A Snapshot has only a summary of who owns which field.
		whole, err := ref.Get(ctx, client, cluster.IsTransient)
		switch {
		case err != nil:
			j.entry(ref).Why = client.Explain(err)
		case whole == nil || !isAsSeen(whole, before[key]):
			j.Supersede(key)
		default:
			j.Add(Write{Ref: ref, Manager: manager, Before: whole, After: whole})
		}
	}
	return j
}

func isAsSeen(object *unstructured.Unstructured, seen *status.Snapshot) bool {
	if seen.Workload != nil {
		return drift.SameTemplate(PodTemplate(object), PodTemplate(seen.Workload))
	}
	return SameSpec(object, seen.SeldonDeployment)
}

func (j *Journal) entry(ref Ref) *Entry {
	i := slices.IndexFunc(j.entries, func(e *Entry) bool {
		return e.Key == ref.Key && e.Resource.GroupResource() == ref.Resource.GroupResource()
	})
	if i < 0 {
		i, j.entries = len(j.entries), append(j.entries, &Entry{Ref: ref, State: report.NotApplied})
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
	e.State = report.Unchanged
	for _, w := range e.writes {
		switch {
		case w.After == nil:
			e.State = report.Unknown
		case !w.unread && (w.Before == nil || w.Before.GetUID() != w.After.GetUID()):
			e.State = report.Created
			return
		case w.unread || w.changedSomething():
			e.State = report.Updated
		}
	}
}

func (w Write) changedSomething() bool {
	t := w.transfer()
	r := t.reverter()
	return !reflect.DeepEqual(r.object(w.Before, w.After, w.After), w.After) || !t.revert(t.after, time.Time{}).equal(t.after)
}

// Supersede notes that someone else has changed or deleted a model, another workload, a ConfigMap or a Secret.
func (j *Journal) Supersede(key kube.Key) {
	e := j.entry(RefOf(key))
	e.State = report.Superseded
	if !e.RunsPods() { // which keeps its readers from being rolled back
		e.Why = cmderror.New(status.SpecChanged, "a rollback would overwrite the other writer's change")
	}
}

// Entries returns them all.
func (j *Journal) Entries() []*Entry { return j.entries }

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
