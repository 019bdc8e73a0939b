package engine

import (
	"time"

	"example.com/kubectl-seldon/pkg/status"
)

// State is the part of an Update that the engine and its tasks act on.
type State struct {
	// Wake and Decides are as in wait.Update.
	Wake, Decides time.Time
	// Ended is set once there is a result, and Passed if that is Available.
	Ended, Passed bool
	// Heartbeat is set if the Update has one. Gone is as in wait.Update.
	Heartbeat, Gone bool
	Report          status.Report
	// Due are the problems that have lasted long enough to end a wait.
	Due []status.Problem
	// Cause is the problem that the result names, or nil.
	Cause *status.Problem
}

// A Tracker is a wait.Tracker, with the function that shows its Updates. Track makes one.
type Tracker struct {
	observe, recheck func(time.Time, status.Snapshot) update
	abort            func(time.Time, error) update
}

// An update is what a Tracker makes of a Snapshot.
type update struct {
	State
	show func(logs func(status.Problem) []string)
}

// Track takes a *wait.Tracker. Show is called in the loop, with one wait.Update at a time.
// Those two types cannot be named here, since package wait calls this one.
func Track[U interface {
	State() State
	WithLogs(func(status.Problem) []string) U
}](tracker interface {
	Observe(time.Time, status.Snapshot) U
	Recheck(time.Time, status.Snapshot) U
	Abort(time.Time, error) U
}, show func(U)) Tracker {
	wrap := func(u U) update {
		return update{u.State(), func(logs func(status.Problem) []string) { show(u.WithLogs(logs)) }}
	}
	return Tracker{
		observe: func(now time.Time, s status.Snapshot) update { return wrap(tracker.Observe(now, s)) },
		recheck: func(now time.Time, s status.Snapshot) update { return wrap(tracker.Recheck(now, s)) },
		abort:   func(now time.Time, cause error) update { return wrap(tracker.Abort(now, cause)) },
	}
}
