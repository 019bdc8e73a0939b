package tracker

import (
	"time"

	"example.com/kubectl-seldon/pkg/status"
)

// A Request is one for a prediction. It is sent through a port-forward, which needs get and create on pods/portforward.
type Request struct {
	// Request is the JSON body, in the SeldonDeployment's protocol.
	Request []byte
	// Expect, if not empty, is JSON that the answer must contain.
	Expect []byte
	// Tolerance is how far a number may be from the expected one, relative to it or, from an expected 0, absolute. Zero means equal.
	Tolerance float64
	// Timeout bounds the wait for each answer. Zero is 30 seconds.
	Timeout time.Duration
	// Path, if not empty, is the route to post to, in place of the protocol's own.
	Path string
}

// cannotAsk ends a wait whose pods cannot be asked however long it goes on, and reports whether it has.
// Neither case speaks against the model.
func (t *Tracker) cannotAsk(u *Update) bool {
	var refusing bool
	for _, p := range u.Report.Predictions {
		if p.Outcome != status.PredictionUnreachable {
			continue
		}
		if p.Cause == status.CauseForbidden {
			t.end(u, Error, status.Forbidden, "you may not port-forward to pod "+p.Pod+", to ask it for a prediction", nil)
			return true
		}
		refusing = refusing || !p.FailingSince.IsZero()
	}
	t.refusing.set(refusing && u.Reason == status.Unreachable, t.watched)
	if !t.lasted(u, t.refusing, t.options.Debounce, true) || t.options.NoFailFast {
		return false
	}
	t.end(u, TimedOut, u.Reason, u.Message, nil)
	return true
}
