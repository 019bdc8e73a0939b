// Package trace writes and replays recordings of a command's waits: gzipped JSON Lines, in which each wait has
// a header, and then the changes to objects. docs/reference/traces.md defines the format.
package trace

import (
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/traffic/judge"
	"example.com/kubectl-seldon/pkg/status"
)

// Format is the version that is written. Formats 1 and 2 hold one wait only.
const Format = 3

// Header is the first line of a wait.
type Header struct {
	Format    int    `json:"format"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// AppliedAtLine is the line with which the wait begins.
	AppliedAtLine int `json:"appliedAtLine,omitempty"`
	// End is when the recording stopped. Without it, that is the time of the last line.
	End time.Time `json:"end,omitzero"`
	// Wait is there in what --trace-file writes.
	Wait *Wait `json:"wait,omitempty"`
}

// Wait is how a live wait was set up. In a trace that has it, lines of the same time were seen together.
type Wait struct {
	Stage   report.Stage `json:"stage,omitempty"`
	Start   time.Time    `json:"start"`
	Targets []Target     `json:"targets"`
	Options Options      `json:"options"`
	// Unreadable has the kinds that could not be read before the wait, by namespace.
	Unreadable map[string][]string `json:"unreadable,omitempty"`
	// ByNamespace is set if the lines about the connection say all about it, for one namespace each.
	ByNamespace bool `json:"byNamespace,omitempty"`
}

// Target is one object that was waited for.
type Target struct {
	// Kind is empty for a SeldonDeployment.
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Applied means that the answer to its apply is among the lines from AppliedAtLine on, in this order.
	Applied  bool                       `json:"applied,omitempty"`
	Manifest *unstructured.Unstructured `json:"manifest,omitempty"`
	// Dropped has the paths in the Manifest that the cluster's CRD drops.
	Dropped *tracker.DroppedFields `json:"dropped,omitempty"`
	// Services are those in the manifests that had to select its pods.
	Services []status.Service `json:"services,omitempty"`
	// Predict means that its pods were asked for predictions, whose outcomes are among the lines.
	Predict bool `json:"predict,omitempty"`
	// Traffic means that the counts of its callers' requests are among the lines.
	Traffic  tracker.TrafficGate `json:"traffic,omitempty"`
	Canaries []tracker.Canary    `json:"canaries,omitempty"`
}

func (t Target) key() kube.Key { return kube.FromPublic(t.Kind, t.Namespace, t.Name) }

// Options are tracker.Options under names that do not change with the Go type.
type Options struct {
	Timeout           metav1.Duration `json:"timeout"`
	StallTimeout      metav1.Duration `json:"stallTimeout"`
	Debounce          metav1.Duration `json:"debounce"`
	StableFor         metav1.Duration `json:"stableFor"`
	MaxRestarts       int32           `json:"maxRestarts"`
	NoFailFast        bool            `json:"noFailFast,omitempty"`
	Recreates         bool            `json:"recreates,omitempty"`
	IgnoreTerminating bool            `json:"ignoreTerminating,omitempty"`
	IgnoreFields      []string        `json:"ignoreFields,omitempty"`
	FailOn            []status.Reason `json:"failOn,omitempty"`
	Traffic           *judge.Limits   `json:"traffic,omitempty"`
}

func recordOptions(o tracker.Options) Options {
	return Options{
		Timeout: metav1.Duration{Duration: o.Timeout}, StallTimeout: metav1.Duration{Duration: o.StallTimeout},
		Debounce: metav1.Duration{Duration: o.Debounce}, StableFor: metav1.Duration{Duration: o.StableFor},
		MaxRestarts: o.MaxRestarts, NoFailFast: o.NoFailFast, Recreates: o.Recreates,
		IgnoreTerminating: o.IgnoreTerminating, IgnoreFields: o.IgnoreFields, FailOn: o.FailOn, Traffic: o.Traffic,
	}
}

// Options returns those of the recorded wait, or the defaults.
func (h Header) Options() tracker.Options {
	if h.Wait == nil {
		return tracker.Options{}
	}
	o := h.Wait.Options
	if h.Format < 3 { // those waits did not ask whether a Service selects the pods
		o.IgnoreFields = append(slices.Clip(o.IgnoreFields), drift.EndpointsPath)
	}
	return tracker.Options{
		Options: status.Options{MaxRestarts: o.MaxRestarts, IgnoreTerminating: o.IgnoreTerminating, IgnoreFields: o.IgnoreFields},
		Timeout: o.Timeout.Duration, StallTimeout: o.StallTimeout.Duration, Debounce: o.Debounce.Duration,
		StableFor: o.StableFor.Duration, NoFailFast: o.NoFailFast, Recreates: o.Recreates, FailOn: o.FailOn, Traffic: o.Traffic,
	}
}

// The types of line.
const (
	added    = "ADDED"
	modified = "MODIFIED"
	deleted  = "DELETED"
)

type rawLine struct {
	Time   time.Time       `json:"time"`
	Type   string          `json:"type"`
	Object json.RawMessage `json:"object"`
	// Format tells the header of the next wait from a change.
	Format int `json:"format,omitempty"`
}

// watchKind is not an object of the cluster, but stands for the connection to a namespace,
// or without one to all. The deletion of the latter ends the recording.
const watchKind = "Watch"

type watchObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	store.Connection  `json:",inline"`
}

func newWatchObject(namespace string, c store.Connection) watchObject {
	return watchObject{
		TypeMeta:   metav1.TypeMeta{APIVersion: store.APIVersion, Kind: watchKind},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "watch", UID: "watch"}, Connection: c,
	}
}
