package rollout

import (
	"slices"

	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// masked returns a copy without secrets where it quotes the cluster. A Tracker knows those in the spec, but has never seen a Secret.
func masked(u wait.Update, m *redact.Masker) wait.Update {
	u.Message, u.Report = m.Text(u.Message), maskedReport(u.Report, m)
	u.Problems = changed(u.Problems, func(p *wait.Pending) { maskProblem(&p.Problem, m) })
	u.Transitions = changed(u.Transitions, func(t *wait.Transition) { t.Message = m.Text(t.Message) })
	if u.Result == nil {
		return u
	}
	r := *u.Result
	r.Message, r.Report = m.Text(r.Message), maskedReport(r.Report, m)
	r.Flips = changed(r.Flips, func(f *wait.Flip) { f.Cause = m.Text(f.Cause) })
	if r.Problem != nil {
		r.Problem = new(*r.Problem)
		maskProblem(r.Problem, m)
	}
	u.Result = &r
	return u
}

func maskedReport(r status.Report, m *redact.Masker) status.Report {
	r.Message, r.Activity, r.Operator.Description = m.Text(r.Message), m.Text(r.Activity), m.Text(r.Operator.Description)
	r.Problems = changed(r.Problems, func(p *status.Problem) { maskProblem(p, m) })
	return r
}

func maskProblem(p *status.Problem, m *redact.Masker) {
	p.Message, p.Details, p.Events = m.Text(p.Message), m.Lines(p.Details), m.Lines(p.Events)
	p.PodEvents = changed(p.PodEvents, func(e *status.Event) { e.Message = m.Text(e.Message) })
}

// changed leaves the original as it is, since the Tracker still has it.
func changed[T any](all []T, change func(*T)) []T {
	all = slices.Clone(all)
	for i := range all {
		change(&all[i])
	}
	return all
}
