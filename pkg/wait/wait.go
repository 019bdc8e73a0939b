// Package wait follows a SeldonDeployment until its rollout has converged, or cannot. [For] does the waiting, and
// [Written] makes the Target for a write of your own.
package wait

import (
	"time"

	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// Options tune a wait. The zero value has the defaults.
type Options struct {
	status.Options
	// Timeout bounds the whole wait. Zero is no bound.
	Timeout time.Duration
	// StallTimeout ends a wait that has made no progress for this long. The default is 15 minutes.
	StallTimeout time.Duration
	// Debounce is how long a failure that may clear must last. The default is 20 seconds.
	Debounce time.Duration
	// StableFor is how long Available must hold.
	StableFor time.Duration
	// NoFailFast leaves it to the timeouts to end a bad rollout.
	NoFailFast bool
	// FailOn turns these warnings into failures.
	FailOn []status.Reason
}

// None turns off a duration whose zero value stands for its default.
const None = tracker.None

func (o Options) forTracker() tracker.Options {
	return tracker.Options{
		Options: o.Options, Timeout: o.Timeout, StallTimeout: o.StallTimeout, Debounce: o.Debounce,
		StableFor: o.StableFor, NoFailFast: o.NoFailFast, FailOn: o.FailOn,
	}
}

type (
	// A Target says what to wait for: a Namespace and a Name, and perhaps the spec, as Applied or as Manifest.
	// With neither, the wait follows whichever spec is the newest.
	Target = tracker.Target
	// A Request is a test request that each new pod must answer well. Set it as a Target's Predict.
	Request = tracker.Request
	// A Result is how a wait ended: its Outcome, Reason and Message, the Problem behind a failure, and the last Report.
	Result = tracker.Result
	// An Update is a wait as it stands, with the Transitions since the previous Update.
	Update = tracker.Update
	// A Transition is one line of a wait's timeline.
	Transition = tracker.Transition
	// An Outcome is how a wait ended or, until then, how it stands.
	Outcome = tracker.Outcome
)

// The outcomes. Only Available is a success, and Error means that the wait could not be made.
const (
	Available   = tracker.Available
	Progressing = tracker.Progressing
	Failed      = tracker.Failed
	TimedOut    = tracker.TimedOut
	Superseded  = tracker.Superseded
	Interrupted = tracker.Interrupted
	Error       = tracker.Error
)
