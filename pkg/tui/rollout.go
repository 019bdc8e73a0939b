package tui

import (
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/wait"
)

const (
	maxTimeline = 500
	// ended is the kind of the timeline's entry for a Result.
	ended tracker.TransitionKind = "result"
)

func keyOf(u wait.Update) kube.Key { return kube.FromPublic(u.Kind, u.Namespace, u.Name) }

// A rollout is the latest Update of one SeldonDeployment, and what is kept from the
// earlier ones. It never changes, so a view can be drawn while the next one is made.
type rollout struct {
	wait.Update
	timeline []wait.Transition
	flips    int
}

func (r *rollout) key() kube.Key { return keyOf(r.Update) }

// next returns the rollout as it stands after an Update.
func (r *rollout) next(u wait.Update) *rollout {
	next := &rollout{Update: u, timeline: r.timeline, flips: r.flips}
	next.adoptResult()
	next.Warnings = describe.Warnings(next.Warnings, u.Report)
	next.keepLogs(r.Problems)
	// An Update comes a second time when its logs have been fetched.
	if !u.Time.Equal(r.Time) || !slices.Equal(u.Transitions, r.Transitions) {
		for _, t := range u.Transitions {
			next.record(t)
		}
	}
	if u.Result != nil && (r.Result == nil || !u.Time.Equal(r.Time)) {
		next.record(wait.Transition{Kind: ended, Elapsed: u.Elapsed, Reason: u.Reason, Message: string(u.Outcome) + ": " + u.Message})
	}
	return next
}

func (r *rollout) record(t wait.Transition) {
	switch t.Kind {
	case tracker.Heartbeat, tracker.Delayed:
		return
	case tracker.Flipped:
		r.flips++
	default:
	}
	if t.Change.Path != "" {
		t.Message = describe.Change(t.Change)
	}
	r.timeline = append(r.timeline[max(len(r.timeline)+1-maxTimeline, 0):], t)
}

// adoptResult takes in what only the Result knows, and puts the problem that it blames first.
func (r *rollout) adoptResult() {
	r.Problems = slices.Clone(r.Problems) // the sender's, which this and keepLogs must not write to
	if r.Result == nil {
		return
	}
	if len(r.Result.Warnings) > len(r.Warnings) {
		r.Warnings = r.Result.Warnings
	}
	if r.Result.Problem == nil {
		return
	}
	blamed := tracker.Pending{Problem: *r.Result.Problem}
	if i := slices.IndexFunc(r.Problems, func(p tracker.Pending) bool { return p.Key == blamed.Key }); i >= 0 {
		blamed.Lasted = r.Problems[i].Lasted
		if len(blamed.Logs) == 0 {
			blamed.Logs = r.Problems[i].Logs
		}
		r.Problems = slices.Delete(r.Problems, i, i+1)
	}
	r.Problems = slices.Insert(r.Problems, 0, blamed)
}

// keepLogs stops logs from flickering, since they are not fetched for every Update.
func (r *rollout) keepLogs(earlier []tracker.Pending) {
	for i, p := range r.Problems {
		for _, old := range earlier {
			if old.Key == p.Key && old.Pod == p.Pod && len(p.Logs) == 0 {
				r.Problems[i].Logs = old.Logs
			}
		}
	}
}

// since returns how far the rollout's clocks have run on from its Update.
func (r *rollout) since(now time.Time) time.Duration {
	if r.Result != nil || r.Time.IsZero() {
		return 0
	}
	return max(now.Sub(r.Time), 0)
}
