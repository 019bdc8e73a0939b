package tracker

import (
	"time"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/pkg/status"
)

// An Outcome is how a wait ended or, until then, how it stands.
type Outcome string

// The outcomes. Only Available is a success.
const (
	Available   Outcome = "Available"
	Progressing Outcome = "Progressing"
	Failed      Outcome = "Failed"
	TimedOut    Outcome = "TimedOut"
	Superseded  Outcome = "Superseded"
	Interrupted Outcome = "Interrupted"
	// Error means that the job could not be done.
	Error Outcome = "Error"
)

// An Update is all that a view needs to show a wait as it stands.
type Update struct {
	Namespace, Name string
	// Kind is the Target's.
	Kind string
	Time time.Time
	// Elapsed counts from the start of the wait.
	Elapsed time.Duration

	// Outcome, Reason and Message are the verdict so far: while Progressing, what is awaited.
	Outcome Outcome
	Reason  status.Reason
	Message string

	Report status.Report
	// Changes lists what the apply changed.
	Changes []status.Change
	// Problems are the Report's, with their timers.
	Problems []Pending
	// Warnings has every warning so far.
	Warnings []status.Warning
	// Transitions has what happened since the previous Update.
	Transitions []Transition
	// Outage says why nothing can be decided at present, or is empty.
	Outage string

	// Gone is set in an Endless wait some seconds after the SeldonDeployment was deleted. A view can then forget it.
	Gone bool
	// Result is set in the last Update.
	Result *Result
	// Wake is when the Tracker must observe again even if nothing has changed, or zero.
	Wake time.Time
	// Decides is when the passing of time alone would end the wait, by a debounce or a timeout, or zero.
	// Since that result rests on the absence of news, the Snapshot for it should be read afresh.
	Decides time.Time
}

// Key names the object that is waited for.
func (u Update) Key() kube.Key { return kube.FromPublic(u.Kind, u.Namespace, u.Name) }

// DueProblems returns the problems that have lasted long enough to end a wait.
func (u Update) DueProblems() (due []status.Problem) {
	for _, p := range u.Problems {
		if p.Due {
			due = append(due, p.Problem)
		}
	}
	return due
}

// A Pending problem has not ended the wait yet.
type Pending struct {
	status.Problem
	// Lasted is how long it has been seen, outages left out.
	Lasted time.Duration
	// Fails is when it will end the wait unless it clears, or zero if it will not.
	Fails time.Time
	// Due is set once it has lasted long enough, whether or not the Options let it end the wait.
	Due bool
}

// A TransitionKind classes a Transition. More may be added.
type TransitionKind string

// The kinds of Transition.
const (
	// Progressed names something new that is awaited.
	Progressed TransitionKind = "progress"
	// StateChanged gives the operator's own state.
	StateChanged TransitionKind = "operator"
	// SpecChanged names what an apply changed.
	SpecChanged TransitionKind = "change"
	// ProblemFound and ProblemCleared frame a Problem.
	ProblemFound   TransitionKind = "problem"
	ProblemCleared TransitionKind = "cleared"
	// Flipped is a Failed of the operator that cleared.
	Flipped TransitionKind = "flip"
	Warned  TransitionKind = "warning"
	// ConnectionChanged starts or ends an outage.
	ConnectionChanged TransitionKind = "connection"
	// ServingChanged says that the model has lost its last ready pod, or has one again.
	ServingChanged TransitionKind = "serving"
	// Delayed repeats a Minor step that has taken some seconds after all.
	Delayed TransitionKind = "delayed"
	// Heartbeat repeats what is awaited, every 30 seconds.
	Heartbeat TransitionKind = "heartbeat"
)

// A Transition is one line of a wait's timeline.
type Transition struct {
	Kind    TransitionKind
	Elapsed time.Duration
	// Reason is empty for some kinds.
	Reason  status.Reason
	Message string
	// Minor marks a routine step, which a short log can leave out.
	Minor bool
	// Change is the one that a SpecChanged names, if it names one.
	Change status.Change
}

// A Flip is a Failed of the operator that cleared by itself.
type Flip struct {
	// At counts from the start of the wait.
	At, Length time.Duration
	Cause      string
}

// A Result is how one SeldonDeployment's wait ended.
type Result struct {
	Namespace, Name string
	// Kind is the Target's.
	Kind    string
	Outcome Outcome
	// Reason is empty for Available.
	Reason  status.Reason
	Message string
	// Next is what to do about it. It may be empty.
	Next string
	// Applied is set if the wait followed the caller's own write, and Changed if that gave the operator something to do.
	Applied, Changed bool
	Changes          []status.Change

	// SupersededBy is the field manager whose write replaced the spec, if that is known, and SupersededChanges is what it changed.
	SupersededBy      string
	SupersededChanges []status.Change

	// Problem is what failed the wait or, after another end, the likeliest cause. It may be nil.
	Problem *status.Problem
	// Report is the last one.
	Report   status.Report
	Flips    []Flip
	Warnings []status.Warning

	// Elapsed is the length of the wait. Unreachable is the part of it that was outages, and
	// Reconciling the part before the Deployments were up to date.
	Elapsed, Unreachable, Reconciling time.Duration
}

// Key names the object that was waited for.
func (r Result) Key() kube.Key { return kube.FromPublic(r.Kind, r.Namespace, r.Name) }
