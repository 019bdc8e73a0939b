package release

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	smd "sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// An owner is what tells the entries of managedFields apart.
type owner struct {
	manager, apiVersion, subresource string
	operation                        metav1.ManagedFieldsOperationType
}

type share struct {
	fields *smd.Set
	time   *metav1.Time
}

// owners are an object's managedFields.
type owners map[owner]share

func ownersOf(object *unstructured.Unstructured) owners {
	all := owners{}
	for _, e := range object.GetManagedFields() {
		set := smd.NewSet()
		if e.FieldsV1 != nil {
			_ = set.FromJSON(bytes.NewReader(e.FieldsV1.GetRawBytes())) // the API server has written it with the same code
		}
		all[owner{e.Manager, e.APIVersion, e.Subresource, e.Operation}] = share{set, e.Time}
	}
	return all
}

func (o owners) of(id owner) *smd.Set { return cmp.Or(o[id].fields, smd.NewSet()) }

func (o owners) equal(other owners) bool {
	return maps.EqualFunc(o, other, func(a, b share) bool { return a.fields.Equals(b.fields) })
}

// store writes them into an object.
func (o owners) store(object *unstructured.Unstructured) {
	entries := []metav1.ManagedFieldsEntry{{}} // which clears them, where an empty list would leave them alone
	if len(o) > 0 {
		entries = nil
	}
	for id, s := range o {
		text, _ := s.fields.ToJSON() // it writes to memory
		entries = append(entries, metav1.ManagedFieldsEntry{
			Manager: id.manager, Operation: id.operation, APIVersion: id.apiVersion, Subresource: id.subresource,
			Time: s.time, FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(text)),
		})
	}
	object.SetManagedFields(entries)
}

// A transfer is what one write did to the ownership of fields.
type transfer struct {
	before, after owners
	manager       string
}

func (w Write) transfer() transfer { return transfer{ownersOf(w.Before), ownersOf(w.After), w.Manager} }

// isOurs includes the managers that kubectl and the API server make up during a server-side apply.
func (t transfer) isOurs(id owner) bool {
	return id.subresource == "" &&
		slices.Contains([]string{t.manager, rollbackManager, "kubectl-last-applied", "before-first-apply"}, id.manager)
}

// wroteMeanwhile reports whether another manager wrote between our read and our write. Losing fields to us is no write.
func (t transfer) wroteMeanwhile(id owner) bool {
	_, stays := t.after[id]
	return !t.isOurs(id) && (id.subresource == "status" || stays && !t.after[id].time.Equal(t.before[id].time) ||
		!t.after.of(id).Difference(t.before.of(id)).Empty())
}

// reverter leaves alone the fields of those managers, unless they became ours.
func (t transfer) reverter() reverter {
	theirs, ours := smd.NewSet(), smd.NewSet()
	for id, s := range t.after {
		if t.wroteMeanwhile(id) {
			theirs = theirs.Union(s.fields).Union(t.before.of(id))
		} else if t.isOurs(id) {
			ours = ours.Union(s.fields)
		}
	}
	return reverter{theirs: theirs.Difference(ours), ours: ours}
}

// revert returns the present owners without the transfer. A field that someone has taken since stays theirs alone.
// Whoever gets a field back gets the time now, since the newest of those times is taken for that of the spec.
func (t transfer) revert(present owners, now time.Time) owners {
	taken, result := t.reverter().theirs, owners{}
	for id, s := range present {
		taken = taken.Union(s.fields.Difference(t.after.of(id)))
	}
	for id := range sets.KeySet(present).Union(sets.KeySet(t.before)) {
		s := share{present.of(id), present[id].time}
		if t.isOurs(id) {
			s.fields = s.fields.Difference(t.after.of(id).Difference(t.before.of(id)))
		}
		if lost := t.before.of(id).Difference(t.after.of(id)).Difference(taken); !lost.Empty() {
			s = share{s.fields.Union(lost), &metav1.Time{Time: now}}
		}
		if !s.fields.Empty() {
			result[id] = s
		}
	}
	return result
}

// Removes reports whether an apply that leaves out a field removes it: because the last one had it, or
// because its manager is the only one that owns it. The path is one of field names.
func (o Options) Removes(stored *unstructured.Unstructured, path ...string) bool {
	var last map[string]any
	// Under its default manager, a server-side apply takes over from a client-side one.
	if json.Unmarshal([]byte(stored.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &last) == nil &&
		(!o.ServerSide || o.FieldManager == "kubectl") {
		if _, had, _ := unstructured.NestedFieldNoCopy(last, path...); had {
			return true
		}
	}
	var field smd.Path
	for _, name := range path {
		field = append(field, smd.FieldNameElement(name))
	}
	all := ownersOf(stored)
	maps.DeleteFunc(all, func(_ owner, s share) bool { return !s.fields.Has(field) })
	_, ours := all[owner{manager: o.FieldManager, apiVersion: stored.GetAPIVersion(), operation: metav1.ManagedFieldsOperationApply}]
	return o.ServerSide && ours && len(all) == 1
}
