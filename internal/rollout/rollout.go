// Package rollout is what each verb does, as functions of a context, a client and options.
// A verb reads the cluster before any write, which tells the old objects from the new, and again after it.
package rollout

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/release/preview"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// A View is shown what a verb does, with secrets masked. Its methods are called one at a time.
type View interface {
	Applied(release.Outcome)
	Previewed(kube.Key, preview.Preview)
	Tried(*Trial)
	Notice(Notice)
	Update(wait.Update)
}

// A Notice is a warning that is no part of a wait, or the announcement of a write.
type Notice struct {
	// Key is empty if it is about no one object.
	kube.Key
	// Reason is empty for an announcement.
	Reason  status.Reason
	Message string
}

// A Result is a wait's, with that of the rollback if one was tried. If the verb
// returns an error, a Result with no Outcome is of a wait that never began.
type Result struct {
	wait.Result
	Rollback *wait.Result
	// Undo is the command that goes back to an earlier revision, if that would help.
	Undo string
}

// A Summary is how a verb has ended.
type Summary struct {
	Results []Result
	// Live is set if a release that could be rolled back has not gone well.
	Live *Live
	// Interrupted is set if a signal came during a rollback.
	Interrupted bool
	// Trials are of the copies that were run. Untouched is set if the verb was to try first, and has written nothing else.
	Trials    []*Trial
	Untouched bool
}

// Key names what the result is about.
func (r Result) Key() kube.Key { return kube.FromPublic(r.Kind, r.Namespace, r.Name) }

// WaitOptions are those of every verb that can wait.
type WaitOptions struct {
	wait.Options
	// Wait is set if the verb is to wait. Without it, only the options of a single look count.
	Wait bool
	// Start is when the command began. The Timeout counts from then.
	Start time.Time
	// LiveLogs fetches the logs of a container that crashes while the wait goes on, and not only for its result.
	LiveLogs bool
	PodLogs  engine.LogOptions
	// Covers, if set, is told what a verb is about before anything is shown. A key may stand for a whole namespace, or for all.
	Covers func([]kube.Key)
	// Requests are the predictions that pods must answer. Ask, if set, takes the place of port-forwards.
	Requests Requests
	Ask      func(context.Context, sdep.Entrypoint, predict.Check) predict.Answer
	// Trace records the wait, but not that for a rollback. It may be nil.
	Trace *trace.Writer
}

// Bound returns a context that ends with the Timeout.
func (o WaitOptions) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if o.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, o.Start.Add(o.Timeout))
}

// A run is one call of a verb.
type run struct {
	client  *cluster.Client
	view    View
	options WaitOptions
	masker  *redact.Masker
	// hasSecrets is set once the masker has learnt a Secret.
	hasSecrets bool
	// predictions is nil unless there are any to ask for, and requests marks the Targets of those models.
	predictions *engine.Predictions
	requests    map[kube.Key]*wait.Request
	Summary
	// warnings have been shown as notices, and are for the results.
	warnings map[kube.Key][]status.Warning
}

func newRun(client *cluster.Client, o WaitOptions, view View) *run {
	return &run{client: client, view: view, options: o, masker: redact.Unless(o.ShowEnvValues), warnings: map[kube.Key][]status.Warning{}}
}

// learn has the secrets in these objects masked from now on. Nil ones are passed over.
func (r *run) learn(objects ...*unstructured.Unstructured) {
	r.masker = r.masker.With(objects...)
	r.hasSecrets = r.hasSecrets || slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool { return o != nil && o.GetKind() == podconfig.Secret })
	if r.options.Trace != nil {
		r.options.Trace.Learn(objects...)
	}
}

func (r *run) announce(key kube.Key, message string) {
	r.view.Notice(Notice{Key: key, Message: r.masker.Text(message)})
}

func (r *run) warn(key kube.Key, w status.Warning) {
	r.view.Notice(Notice{Key: key, Reason: w.Reason, Message: r.masker.Text(w.Message)})
}

// warnForResult also keeps the warning for the object's result.
func (r *run) warnForResult(key kube.Key, w status.Warning) {
	w.Message = r.masker.Text(w.Message)
	r.warn(key, w)
	r.warnings[key] = append(r.warnings[key], w)
}

// expect notes what must have a result, however the verb ends.
func (r *run) expect(keys ...kube.Key) {
	for _, key := range keys {
		r.result(key)
	}
}

func (r *run) result(key kube.Key) *Result {
	i := slices.IndexFunc(r.Results, func(r Result) bool { return r.Key() == key })
	if i < 0 {
		i, r.Results = len(r.Results), append(r.Results, ended(key, "", "", ""))
	}
	return &r.Results[i]
}

// ended returns a result that comes from no wait.
func ended(key kube.Key, outcome wait.Outcome, reason status.Reason, message string) Result {
	return Result{Result: wait.Result{Kind: key.PublicKind(), Namespace: key.Namespace, Name: key.Name, Outcome: outcome, Reason: reason, Message: message}}
}

func (r *run) record(results ...Result) {
	for _, result := range results {
		result.Warnings = slices.Concat(r.warnings[result.Key()], result.Warnings)
		*r.result(result.Key()) = result
	}
}

// refused returns the result of a write that was not made.
func (r *run) refused(key kube.Key, err error) Result {
	refusal := cmderror.From(err, status.Unreachable)
	result := ended(key, wait.Error, refusal.Reason, r.masker.Text(refusal.Message))
	if refusal.Reason == status.SpecChanged || refusal.Reason == status.Deleted {
		result.Outcome = wait.Superseded
	}
	result.Next = refusal.Next
	return result
}

// finish returns what a verb does: its results, and its error without secrets.
func (r *run) finish(err error) (Summary, error) {
	if known, ok := errors.AsType[*cmderror.Error](err); ok {
		known.Message, known.Details = r.masker.Text(known.Message), r.masker.Lines(known.Details)
	}
	return r.Summary, err
}
