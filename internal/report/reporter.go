package report

import (
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// A Reporter is the stages' way to a Sink. It masks the secrets that it has learnt, and is safe for concurrent use.
type Reporter struct {
	mu     sync.Mutex
	sink   Sink
	masker *redact.Masker
	// hasSecrets is set once a Secret has been learnt.
	hasSecrets bool
	// OnLearn, if set, is given all that Learn is.
	OnLearn func(...*unstructured.Unstructured)
}

// NewReporter masks nothing if showSecrets is set. The sink may be nil for a command that sends no events.
func NewReporter(sink Sink, showSecrets bool) *Reporter {
	return &Reporter{sink: sink, masker: redact.Unless(showSecrets)}
}

// Learn has the secrets in these objects masked from now on. Nil ones are passed over.
func (r *Reporter) Learn(objects ...*unstructured.Unstructured) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.masker = r.masker.With(objects...)
	for _, object := range objects {
		r.hasSecrets = r.hasSecrets || object != nil && object.GetKind() == podconfig.Secret
	}
	if r.OnLearn != nil {
		r.OnLearn(objects...)
	}
}

// Masker knows the secrets that have been learnt so far.
func (r *Reporter) Masker() *redact.Masker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.masker
}

// Mask returns a text without secrets.
func (r *Reporter) Mask(text string) string { return r.Masker().Text(text) }

// MaskError takes the secrets out of a command's error, and returns it.
func (r *Reporter) MaskError(err error) error {
	if known, ok := errors.AsType[*cmderror.Error](err); ok {
		known.Message = r.Mask(known.Message)
		known.Details = r.Masker().Lines(known.Details)
	}
	return err
}

// MaskUpdate takes the values of Secrets out of an Update. A Tracker knows the secrets in a spec, but sees no Secret.
func (r *Reporter) MaskUpdate(u tracker.Update) tracker.Update {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.hasSecrets {
		return u
	}
	return redact.Quotes(r.masker, u)
}

// Send has the Sink to itself for the time of a call. What it is given must be masked already.
func (r *Reporter) Send(events func(Sink)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sink != nil {
		events(r.sink)
	}
}

// Announce tells of a write, or of a decision.
func (r *Reporter) Announce(key kube.Key, message string) {
	r.Warn(key, status.Warning{Message: message})
}

// Warn shows a warning that is no part of a wait, and returns it as it was shown.
func (r *Reporter) Warn(key kube.Key, w status.Warning) Notice {
	notice := Notice{Key: key, Reason: w.Reason, Message: r.Mask(w.Message)}
	r.Send(func(sink Sink) { sink.Notice(notice) })
	return notice
}

// Refused returns the result of a write that was not made.
func (r *Reporter) Refused(key kube.Key, err error) Result {
	refusal := cmderror.From(err, status.Unreachable)
	result := Ended(key, tracker.Error, refusal.Reason, r.Mask(refusal.Message))
	if refusal.Reason == status.SpecChanged || refusal.Reason == status.Deleted {
		result.Outcome = tracker.Superseded
	}
	result.Next = refusal.Next
	return result
}
