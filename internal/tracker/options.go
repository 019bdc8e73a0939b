// Package tracker turns Snapshots over time into one Result. It does no I/O and reads no clock, and is the
// only place that knows of debounces, deadlines and transitions. pkg/wait exports its types.
package tracker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/traffic/judge"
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
	// Services, if set, must each select a ready pod of a SeldonDeployment, as its own do.
	Services []status.Service
	// Traffic says whether the model's callers are counted, for Options.Traffic.
	Traffic TrafficGate
	// Canaries, if there are any, are judged in place of the model's own pods, for Options.StableFor.
	Canaries []Canary
	// Dropped names the Manifest's fields that the cluster's CRD does not store. If it is nil, wait.For asks the cluster.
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

// Key names the object that is waited for.
func (t Target) Key() kube.Key { return kube.FromPublic(t.Kind, t.Namespace, t.Name) }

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
	// Traffic, if set, are the limits for the Targets whose callers are counted.
	Traffic *judge.Limits
	// Recreates says that the caller deletes a Deployment whose selector is refused, which then fails no wait.
	Recreates bool
	// Endless never comes to a Result, for a dashboard.
	Endless bool
}

// Warnings lists the reasons that Options.FailOn takes.
func Warnings() []status.Reason {
	return []status.Reason{
		status.RewriteLoop, status.MixedDigests, status.ScaledToZero, status.Recreate, status.ForeignPods, status.OperatorSilent,
		status.Restarting, status.ValueIgnored,
	}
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
