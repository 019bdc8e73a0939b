package fieldpath

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Value returns what an object's JSON has at a path, or nil.
func Value(object map[string]any, path string) any {
	steps, err := split(path)
	if err != nil {
		return nil
	}
	var value any = object
	for _, step := range steps {
		value = child(value, step)
	}
	return value
}

// child takes one step. It finds a list's entry as Diff names it: by name, or else by position.
func child(parent any, step string) any {
	key := strings.Trim(step, "[]")
	list, isList := parent.([]any)
	if !isList {
		fields, _ := parent.(map[string]any)
		return fields[key]
	}
	if i := slices.IndexFunc(list, func(entry any) bool { return child(entry, "name") == key }); i >= 0 {
		return list[i]
	}
	if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(list) {
		return list[i]
	}
	return nil
}

// Writers says who has written the fields of a stored workload, by its managedFields and its last-applied annotation.
type Writers struct {
	object      map[string]any
	managers    []manager
	lastApplied map[string]any
	// serverSide has the fields of a server-side apply. It and lastApplied are never both set.
	serverSide map[string]any
}

type manager struct {
	metav1.ManagedFieldsEntry
	fields map[string]any
}

// WritersOf passes over a record that cannot be read.
func WritersOf(stored *unstructured.Unstructured) Writers {
	w := Writers{object: stored.Object}
	_ = json.Unmarshal([]byte(stored.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &w.lastApplied)
	for _, entry := range stored.GetManagedFields() {
		m := manager{ManagedFieldsEntry: entry}
		if entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &m.fields) == nil {
			w.managers = append(w.managers, m)
		}
	}
	// A tool that has handed the object over leaves its record behind, so the latest one counts.
	var latest *manager
	for i, m := range w.managers {
		applies := m.Operation == metav1.ManagedFieldsOperationApply && w.sendsManifests(m) ||
			w.owns(m.fields, Key("metadata.annotations", corev1.LastAppliedConfigAnnotation)) == owned
		if applies && (latest == nil || latest.Time.Before(m.Time)) {
			latest = &w.managers[i]
		}
	}
	if latest != nil && latest.Operation == metav1.ManagedFieldsOperationApply {
		w.lastApplied, w.serverSide = nil, latest.fields
	}
	return w
}

// sendsManifests tells a manager of the whole workload from one that patches a part, by the fields that every manifest has.
func (w Writers) sendsManifests(m manager) bool {
	required := "spec.selector"
	if w.object["kind"] == "Job" {
		required = "spec.template.spec.restartPolicy"
	}
	return w.owns(m.fields, required) == owned || m.Manager == "kubectl-replace"
}

// Declared reports whether the manifest that was last applied is on record, and has this path.
func (w Writers) Declared(path string) bool {
	return Value(w.lastApplied, path) != nil || w.owns(w.serverSide, path) == owned
}

// Applied is Declared where there is such a record. A tool that leaves none, as Helm 3, also owns the defaults of what it sent.
func (w Writers) Applied(path string) bool {
	if w.lastApplied != nil || w.serverSide != nil {
		return w.Declared(path)
	}
	return slices.ContainsFunc(w.managers, func(m manager) bool { return w.sendsManifests(m) && w.owns(m.fields, path) == owned })
}

// MayOwn is false only of a path that no manager has written.
func (w Writers) MayOwn(path string) bool {
	return slices.ContainsFunc(w.managers, func(m manager) bool { return w.owns(m.fields, path) != notOwned })
}

type ownership int

const (
	notOwned ownership = iota
	// maybeOwned is below a value that the manager owns whole, which may be atomic, or may have been sent empty.
	maybeOwned
	owned
)

// owns follows a path through the object and a manager's fields together, since those name a list's entries by their keys.
func (w Writers) owns(fields map[string]any, path string) ownership {
	steps, err := split(path)
	if err != nil {
		return maybeOwned
	}
	var value any = w.object
	for _, step := range steps {
		if fields == nil {
			return notOwned
		}
		_, inList := value.([]any)
		value = child(value, step)
		if len(fields) == 0 || inList && value == nil {
			return maybeOwned
		}
		if inList {
			fields = entryFields(fields, value)
		} else {
			fields, _ = fields["f:"+strings.Trim(step, "[]")].(map[string]any)
		}
	}
	if fields == nil {
		return notOwned
	}
	return owned
}

// entryFields returns the part of a list's fields that is about this entry, or nil.
func entryFields(list map[string]any, entry any) map[string]any {
	for name, fields := range list {
		var keys map[string]any
		text, keyed := strings.CutPrefix(name, "k:")
		matches := keyed && json.Unmarshal([]byte(text), &keys) == nil
		for key, want := range keys {
			matches = matches && fmt.Sprint(child(entry, key)) == fmt.Sprint(want)
		}
		if matches {
			found, _ := fields.(map[string]any)
			return found
		}
	}
	return nil
}
