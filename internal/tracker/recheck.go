package tracker

import (
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// Recheck is Observe for a caller that still waits for others after this wait has ended Available. While
// that result holds, it returns the same Update. Otherwise the wait is open again, and goes on to a new
// Result. Neither an outage nor scaling reopens it, and any other Result is final, as is a complete Job.
func (t *Tracker) Recheck(now time.Time, s status.Snapshot) Update {
	if t.last.Result == nil {
		return t.Observe(now, s)
	}
	// A Job that passed on an event is judged again if one of its name turns up.
	finalJob := t.target.Kind == kube.Job && (t.evaluator != nil || s.Workload == nil)
	if t.last.Outcome != Available || finalJob || len(t.target.Canaries) > 0 || s.Outage != "" || t.stillAvailable(s) {
		return t.last
	}
	t.last.Result, t.last.Outcome, t.stable = nil, Progressing, stability{}
	t.timeline.reopen(now)
	u := t.Observe(now, s)
	u.Transitions = slices.Insert(u.Transitions, 0,
		Transition{Kind: Progressed, Elapsed: u.Elapsed, Message: "the rollout was Available earlier, but has changed since"})
	return u
}

func (t *Tracker) stillAvailable(s status.Snapshot) bool {
	if t.target.observe(s) != nil || t.target.evaluator != t.evaluator {
		return false
	}
	report := t.evaluate(s)
	isNewFailure := func(p status.Problem) bool {
		return p.Patience != status.Never && !slices.ContainsFunc(t.last.Report.Problems, func(known status.Problem) bool {
			return known.Key == p.Key && known.Patience == p.Patience
		})
	}
	failing := slices.ContainsFunc(report.Problems, isNewFailure) ||
		slices.ContainsFunc(report.Warnings, func(w status.Warning) bool { return slices.Contains(t.options.FailOn, w.Reason) })
	return !failing && (report.Available || onlyScaling(t.last.Report, report))
}

// onlyScaling reports whether a rollout that was Available has merely gained or lost replicas since.
func onlyScaling(passed, now status.Report) bool {
	otherDrift := slices.ContainsFunc(now.Drift, func(d status.Drift) bool { return d.Path != "replicas" })
	if otherDrift || now.Operator.State == sdep.StateFailed || now.Counts.Old > passed.Counts.Old || len(now.Deployments) == 0 {
		return false
	}
	wasReady := map[string]int32{}
	for _, d := range passed.Deployments {
		wasReady[d.Name] = d.Counts.Ready
	}
	return !slices.ContainsFunc(now.Deployments, func(d status.Deployment) bool {
		return d.Predictor != "" && (!d.CarriesSpec || d.Counts.Ready < min(d.Counts.Wanted, wasReady[d.Name]))
	})
}
