package report

import (
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/tracker"
)

// A Stage is the part of a command that a wait belongs to. Traces store these values.
type Stage string

// The stages that wait.
const (
	// Try is the wait for copies in the verb try, and TryFirst the same before a release.
	Try      Stage = "try"
	TryFirst Stage = "try-first"
	// Canary is the wait while pods of copies serve the live models' callers.
	Canary Stage = "canary"
	// Release is the wait for what was applied or restarted, by this command or by someone else.
	Release  Stage = "release"
	Rollback Stage = "rollback"
	Undo     Stage = "undo"
)

// IsOfCopies reports whether the stage waits for copies, and not for live models.
func (s Stage) IsOfCopies() bool { return s == Try || s == TryFirst || s == Canary }

// IsReturn reports whether the stage waits for an earlier spec to be back.
func (s Stage) IsReturn() bool { return s == Rollback || s == Undo }

// KeyOf returns the key under which this stage shows a target. A copy has the name of its model.
func (s Stage) KeyOf(target tracker.Target) kube.Key {
	if s == Canary {
		return kube.Key{Kind: kube.Canary, Namespace: target.Namespace, Name: target.Name}
	}
	if s.IsOfCopies() && target.Applied != nil {
		return kube.Key{Kind: kube.Copy, Namespace: target.Namespace, Name: sdep.CopyOf(target.Applied)}
	}
	return target.Key()
}

// Present returns a target's Update as this stage shows it.
func (s Stage) Present(target tracker.Target, u tracker.Update) tracker.Update {
	switch {
	case s == Canary:
		u.Kind = kube.Canary
		return EditResult(u, func(r *tracker.Result) { r.Kind = kube.Canary })
	case s.IsOfCopies():
		return asCopyOf(s.KeyOf(target).Name, u)
	case s == Rollback:
		return EditResult(u, func(r *tracker.Result) { r.Message = "after the rollback, " + r.Message })
	}
	return u
}

// EditResult changes a copy of the Update's result, if it has one.
func EditResult(u tracker.Update, edit func(*tracker.Result)) tracker.Update {
	if u.Result == nil {
		return u
	}
	u.Result = new(*u.Result)
	edit(u.Result)
	u.Outcome, u.Reason, u.Message = u.Result.Outcome, u.Result.Reason, u.Result.Message
	return u
}
