// Package wait follows a SeldonDeployment until its rollout has converged, or cannot.
//
// [For] does so on a cluster. A [Tracker] is its core without the I/O: it turns
// Snapshots over time into one [Result], and is the only place that knows of
// debounces, deadlines and transitions.
package wait

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// A Target says which SeldonDeployment to wait for, and for which spec. With
// neither Applied nor Manifest, the wait follows whichever spec is the newest.
type Target struct {
	Namespace, Name string
	// Kind is empty for a SeldonDeployment, and else Deployment, StatefulSet, DaemonSet or Job.
	Kind string
	// Applied is the API server's answer to the caller's own write.
	Applied *unstructured.Unstructured
	// Previous is the object before that write. It is optional, and settles the few changes that content cannot.
	Previous *unstructured.Unstructured
	// Manifest is a spec that someone else applies. The wait begins with its arrival.
	Manifest *unstructured.Unstructured
	// Predict, if set, is a request that each new pod of a SeldonDeployment must answer well.
	Predict *Request
	// Dropped names the Manifest's fields that the cluster's CRD does not store. If it is nil, [For] asks the cluster.
	Dropped *DroppedFields
}

// DroppedFields are not waited for, and a note names them.
type DroppedFields struct {
	// Paths are such as spec.predictors[0].componentSpecs[0].spec.hostUsers.
	Paths []string `json:"paths"`
}

func (d *DroppedFields) paths() []string {
	if d == nil {
		return nil
	}
	return d.Paths
}

// Written returns the Target for a SeldonDeployment or another workload that the caller has created or updated, given the
// API server's answer and the object as it was before, or nil. They may be typed or unstructured.
func Written(answer, previous runtime.Object) (Target, error) {
	convert := func(object runtime.Object) (*unstructured.Unstructured, error) {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
		converted := &unstructured.Unstructured{Object: content}
		// A typed client leaves the kind out. Seldon's own types are not in this scheme.
		if kinds, _, _ := scheme.Scheme.ObjectKinds(object); len(kinds) > 0 {
			converted.SetGroupVersionKind(kinds[0])
		}
		return converted, err
	}
	if isNil(answer) {
		return Target{}, errors.New("the API server's answer is nil")
	}
	applied, err := convert(answer)
	if err != nil {
		return Target{}, err
	}
	if applied.GetUID() == "" {
		return Target{}, errors.New("the object has no UID: pass what the API server returned, not what was sent")
	}
	target := Target{Namespace: applied.GetNamespace(), Name: applied.GetName(), Applied: applied}
	if kube.IsWorkload(applied) {
		target.Kind = applied.GetKind()
	} else if kind := applied.GetKind(); kind != "" && kind != sdep.Kind {
		return Target{}, fmt.Errorf("a %s cannot be waited for", kind)
	}
	if !isNil(previous) {
		target.Previous, err = convert(previous)
	}
	return target, err
}

// isNil also holds for a nil pointer, which is what a client's Get leaves in a variable of the object's own type.
func isNil(object runtime.Object) bool {
	value := reflect.ValueOf(object)
	return !value.IsValid() || value.Kind() == reflect.Pointer && value.IsNil()
}

// The defaults of Options.
const (
	DefaultStallTimeout = 15 * time.Minute
	DefaultDebounce     = 20 * time.Second
)

// None turns off a duration whose zero value stands for its default.
const None time.Duration = -1

// Options tune a wait. The zero value has the defaults.
type Options struct {
	status.Options

	// Timeout bounds the whole wait. Zero is no bound.
	Timeout time.Duration
	// StallTimeout ends a wait that has made no progress for this long.
	StallTimeout time.Duration
	// Debounce is how long a failure that may clear must last.
	Debounce time.Duration
	// StableFor is how long Available must hold.
	StableFor time.Duration
	// NoFailFast leaves it to the timeouts to end a bad rollout.
	NoFailFast bool
	// FailOn turns these warnings into failures.
	FailOn []status.Reason
	// Recreates says that the caller deletes a Deployment whose selector is refused, which then fails no wait.
	// [For] deletes none.
	Recreates bool
	// Endless never comes to a Result, for a dashboard.
	Endless bool
}

// Warnings lists the reasons that Options.FailOn takes.
func Warnings() []status.Reason {
	return []status.Reason{status.RewriteLoop, status.MixedDigests, status.ScaledToZero, status.Recreate, status.ForeignPods, status.OperatorSilent,
		status.Restarting, status.ValueIgnored}
}

// Validate reports a malformed option.
func (o Options) Validate() error {
	if o.Timeout < 0 || o.StableFor < 0 || o.StallTimeout < None || o.Debounce < None {
		return errors.New("a duration must not be negative")
	}
	if o.Timeout > 0 && o.StableFor >= o.Timeout {
		return fmt.Errorf("a rollout cannot be stable for %s within a timeout of %s", o.StableFor, o.Timeout)
	}
	for _, reason := range o.FailOn {
		if !slices.Contains(Warnings(), reason) {
			return fmt.Errorf("%q is not a warning; the warnings are %v", reason, Warnings())
		}
	}
	return o.Options.Validate()
}

func (o Options) withDefaults() Options {
	o.StallTimeout = max(cmp.Or(o.StallTimeout, DefaultStallTimeout), 0)
	o.Debounce = max(cmp.Or(o.Debounce, DefaultDebounce), 0)
	return o
}
