package drift

import (
	"bytes"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// ObservedPath is the path that waives the proof that the operator has read a write.
	// It names the field that the operator leaves empty.
	ObservedPath = "status.observedGeneration"
	// EventTTL is how long an API server keeps an event by default.
	EventTTL = time.Hour
)

// The API server notes in managedFields who last wrote what, to the second. These are the fields that tell writers apart.
var tellingFields = []string{"spec", "status", "ownerReferences", "containers", "initContainers", "image", LastAppliedAnnotation}

// Owns reports whether an entry has a field of this name, anywhere in the object.
func Owns(entry metav1.ManagedFieldsEntry, field string) bool {
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+field+`"`))
}

// SummarizeWriters returns the entries with only the fields that this package reads, which is a small part of their size.
func SummarizeWriters(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	var all []metav1.ManagedFieldsEntry
	for _, entry := range entries {
		var fields []string
		for _, field := range tellingFields {
			if Owns(entry, field) {
				fields = append(fields, `"f:`+field+`":{}`)
			}
		}
		if len(fields) > 0 {
			all = append(all, metav1.ManagedFieldsEntry{
				Manager:  entry.Manager,
				Time:     entry.Time,
				FieldsV1: metav1.NewFieldsV1("{" + strings.Join(fields, ",") + "}"),
			})
		}
	}
	return all
}

// A Write is the last one to some part of an object. It is zero if the API server has not noted any.
type Write struct {
	Manager string
	Time    time.Time
}

func lastWrite(object metav1.Object, counts func(metav1.ManagedFieldsEntry) bool) Write {
	var last Write
	for _, entry := range object.GetManagedFields() {
		if entry.Time != nil && !entry.Time.Time.Before(last.Time) && counts(entry) {
			last = Write{entry.Manager, entry.Time.Time}
		}
	}
	return last
}

// SpecWrite returns the last write by anyone who owns a part of the spec. It may have changed only a label.
func SpecWrite(object metav1.Object) Write {
	return lastWrite(object, func(e metav1.ManagedFieldsEntry) bool { return Owns(e, "spec") && !Owns(e, "status") })
}

// StatusWrite returns the last write that changed the status.
func StatusWrite(object metav1.Object) Write {
	return lastWrite(object, func(e metav1.ManagedFieldsEntry) bool { return Owns(e, "status") })
}

// OperatorWrite returns the operator's last write to an object that it has made.
func OperatorWrite(object metav1.Object) Write { return lastWrite(object, byCreator) }

// byCreator knows the operator by what else it writes, since its name as a manager is that of its binary.
func byCreator(entry metav1.ManagedFieldsEntry) bool {
	return Owns(entry, "ownerReferences") || Owns(entry, LastAppliedAnnotation)
}

// IsHandEdit reports whether an entry records a write to the containers by someone other than the
// object's controller. Unlike a webhook's work, such an edit is not what the controller asked for.
func IsHandEdit(entry metav1.ManagedFieldsEntry) bool {
	return (Owns(entry, "containers") || Owns(entry, "initContainers")) && !byCreator(entry)
}

// IsImageEdit reports whether an entry records such a write to an image.
func IsImageEdit(entry metav1.ManagedFieldsEntry) bool {
	return IsHandEdit(entry) && Owns(entry, "image")
}
