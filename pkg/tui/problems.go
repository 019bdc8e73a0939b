package tui

import (
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// How much is shown until it is unfolded.
const (
	maxProblems   = 3
	maxDetails    = 3
	maxEvents     = 2
	maxDrift      = 3
	maxLogLines   = 8
	leastLogLines = 3
)

func (f frame) problems(r *rollout) []line {
	if len(r.Problems) == 0 {
		return nil
	}
	lines := f.heading(strong.Text(words.Count(len(r.Problems), "problem")))
	shown := f.shown(len(r.Problems), maxProblems)
	for _, p := range r.Problems[:shown] {
		lines = append(lines, f.problem(r, p)...)
	}
	if rest := len(r.Problems) - shown; rest > 0 {
		lines = append(lines, f.folded(words.Count(rest, "more problem")))
	}
	return lines
}

func (f frame) problem(r *rollout, p tracker.Pending) []line {
	// Red is for what has ended the wait or is about to.
	m := markWarning
	if r.Outcome == wait.Failed || p.Due || !p.Fails.IsZero() {
		m = markBad
	}
	title := join(m.tone.Text(string(p.Reason)), plain.Text(": "+p.Message))
	if timer := f.timer(r, p); timer != nil {
		title = join(title, spaces(1), timer)
	}
	lines := f.hang(m.prefix(), title, f.lines(2))
	add := func(name string, text line, limit int) {
		lines = append(lines, f.hang(join(spaces(2), faint.Text(name)), text, f.lines(limit))...)
	}
	for _, detail := range p.Details[:f.shown(len(p.Details), maxDetails)] {
		add("", plain.Text(describe.Brief(detail)), 5) // a runtime's error names its cause last
	}
	logLines := maxLogLines
	if f.tight {
		logLines = leastLogLines
	}
	for _, log := range f.last(p.Logs, logLines) {
		add("log │ ", logText(log, f.width-8), 1)
	}
	if p.Pod != "" {
		add("pod   ", plain.Text(p.Pod), 1)
	}
	for _, event := range f.last(describe.Events(p.Problem), maxEvents) {
		add("event ", plain.Text(event), 1)
	}
	// Advice is noise on a Failed that is expected to clear, unless there is room for it.
	if p.Next != "" && (!f.tight || !r.debounces(p)) {
		lines = append(lines, f.advice(join(spaces(2), faint.Text("next  ")), p.Next)...)
	}
	return lines
}

// logText shows the gist of a JSON line that would not fit, whose start is usually a timestamp.
func logText(text string, width int) line {
	if whole := plain.Text(text); whole.Width() <= width {
		return whole
	}
	return plain.Text(describe.Gist(text))
}

func (f frame) last(items []string, limit int) []string {
	if f.unfolded {
		return items
	}
	return items[max(len(items)-limit, 0):]
}

// advice is often a command. In the scrollback it is left for the terminal to wrap, so that it can be copied.
func (f frame) advice(name line, text string) []line {
	if f.static {
		return []line{join(name, busy.Text(text))}
	}
	return f.hang(name, busy.Text(text), f.lines(3))
}

// debounces reports whether p is a Failed of the operator that is being given time to clear.
func (r *rollout) debounces(p tracker.Pending) bool {
	return r.Outcome == wait.Progressing && r.Result == nil && p.Reason == status.OperatorError && !p.Due
}

// timer says how long a problem has lasted and, if it will end the wait, how soon.
func (f frame) timer(r *rollout, p tracker.Pending) line {
	began := describe.Began(p.Problem)
	if f.static && !began.IsZero() {
		return faint.Text("(for " + f.age(began) + ")")
	} else if f.static || r.Result != nil {
		return nil
	}
	if r.Outage != "" {
		return faint.Text("(for " + seconds(p.Lasted) + ", paused by the outage)")
	}
	lasted := faint.Text("(for " + seconds(p.Lasted+r.since(f.now)))
	if !began.IsZero() && began.Before(r.Time.Add(-r.Elapsed-time.Second)) { // it is older than this wait
		lasted = faint.Text("(for " + f.age(began))
	}
	if p.Fails.IsZero() {
		return join(lasted, faint.Text(")"))
	}
	return join(lasted, faint.Text(", "), bad.Text("fails in "+f.countdown(p)), faint.Text(")"))
}

// countdown rounds up, so that it reaches zero when the time does.
func (f frame) countdown(p tracker.Pending) string {
	return seconds(p.Fails.Sub(f.now) + time.Second - 1)
}

func (f frame) warnings(warnings []status.Warning) []line {
	if len(warnings) == 0 {
		return nil
	}
	lines := f.heading(strong.Text(words.Count(len(warnings), "warning")))
	for _, w := range warnings {
		lines = append(lines, f.hang(markWarning.prefix(), join(caution.Text(string(w.Reason)), plain.Text(": "+w.Message)), f.lines(3))...)
	}
	return lines
}

func (f frame) drift(all []status.Drift) []line {
	if len(all) == 0 {
		return nil
	}
	lines := f.heading(strong.Text(words.Count(len(all), "difference") + " from the spec"))
	shown := f.shown(len(all), maxDrift)
	for i, d := range all[:shown] {
		if i == 0 || d.Object != all[i-1].Object {
			lines = append(lines, faint.Text(d.Object))
		}
		lines = append(lines, f.hang(caution.Text("≠ "), plain.Text(d.String()), f.lines(2))...)
	}
	if rest := len(all) - shown; rest > 0 {
		lines = append(lines, f.folded(words.Count(rest, "more difference")))
	}
	return lines
}

func (f frame) notes(r *rollout) []line {
	var lines []line
	for _, note := range r.Report.Notes {
		lines = append(lines, f.hang(markQuiet.prefix(), plain.Text(note), f.lines(3))...)
	}
	if skipped := r.Report.Skipped; len(skipped) > 0 {
		lines = append(lines, f.hang(markQuiet.prefix(), plain.Text("not checked: "+words.Some(skipped, len(skipped))), f.lines(2))...)
	}
	if r.Result != nil && r.Result.Problem == nil && r.Result.Next != "" {
		lines = append(lines, f.advice(join(markQuiet.prefix(), faint.Text("next  ")), r.Result.Next)...)
	}
	if lines == nil {
		return nil
	}
	return slices.Concat(f.heading(strong.Text("Notes")), lines)
}
