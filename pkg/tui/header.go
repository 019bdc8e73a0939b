package tui

import (
	"cmp"
	"slices"

	"charm.land/lipgloss/v2"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/layout"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/wait"
)

// A mark is a symbol, and the tone that goes with it.
type mark struct {
	symbol string
	tone   layout.Tone
}

var (
	markGood    = mark{"✓", good}
	markBusy    = mark{"◐", busy}
	markOld     = mark{"○", caution}
	markWarning = mark{"!", caution}
	markBad     = mark{"✗", bad}
	markFlip    = mark{"↯", caution}
	markQuiet   = mark{"·", faint}
)

func (m mark) prefix() line { return m.tone.Text(m.symbol + " ") }

func outcomeMark(outcome wait.Outcome) mark {
	switch outcome {
	case wait.Available:
		return markGood
	case wait.Progressing:
		return markBusy
	case wait.Superseded, wait.Interrupted:
		return markWarning
	default:
		return markBad
	}
}

// label starts a row of the header.
func label(t layout.Tone, name string) line { return join(spaces(2), t.Text(name)).Pad(12) }

// header has the verdict, and right under it the operator's.
func (f frame) header(r *rollout) []line {
	m := outcomeMark(r.Outcome)
	verdict := m.tone.Text(string(r.Outcome))
	if r.Report.NotServing {
		m = markBad
	}
	if r.Reason != "" {
		verdict = join(verdict, faint.Text(" ("+string(r.Reason)+")"))
	}
	corner := r.Namespace
	if !f.static {
		corner += " · " + seconds(r.Elapsed+r.since(f.now))
	}
	// The verdict is the last thing to give way to long names.
	room := f.width - verdict.Width() - 2 - 2*gutter
	right := faint.Text(corner).ClipStart(max(room-lipgloss.Width(r.key().Label()), 10))
	title := join(m.prefix(), strong.Text(r.key().Label()).Clip(max(room-right.Width(), 10)), spaces(gutter), verdict)

	lines := []line{f.spread(title, right)}
	if r.Report.NotServing {
		lines = append(lines, join(label(bad, "Outage"), bad.Text(describe.NotServing)))
	}
	if r.key().IsModel() && r.Report.CopyOf != "" {
		lines = append(lines, f.hang(label(faint, "Copy"), plain.Text("of "+r.Report.CopyOf+", which is being tried"), f.lines(1))...)
	}
	if (r.key().IsModel() || r.Kind == kube.Copy) && (r.Report.Operator.State != "" || len(r.Report.Deployments) > 0) {
		lines = append(lines, f.hang(label(faint, "Operator"), operatorSays(r), f.lines(1))...)
	}
	return slices.Concat(lines, f.standing(r), f.callers(r))
}

// callers has the canaries, and what callers' requests have got.
func (f frame) callers(r *rollout) (lines []line) {
	for _, pod := range r.Report.Canaries {
		lines = append(lines, f.hang(label(caution, "Canary"), plain.Text(pod.Name), f.lines(1))...)
	}
	title := "Callers"
	for _, text := range describe.Callers(r.Report.Traffic) {
		lines = append(lines, f.hang(label(faint, title), plain.Text(text), f.lines(1))...)
		title = ""
	}
	return lines
}

// standing says what is awaited, or why the verdict is what it is.
func (f frame) standing(r *rollout) []line {
	limit := 2
	if f.static || f.whole {
		limit = layout.Unlimited
	}
	switch {
	case r.Outage != "" && r.Result == nil:
		return f.hang(label(bad, "Offline"), join(plain.Text(r.Outage), caution.Text("; this is what was last seen")), limit)
	case r.Outcome == wait.Progressing:
		return f.hang(label(faint, "Awaiting"), join(plain.Text(describe.Brief(r.Message)), faint.Text(f.activityAge(r))), limit)
	default:
		return f.hang(label(faint, "Why"), plain.Text(describe.Brief(r.Message)), limit)
	}
}

func operatorSays(r *rollout) line {
	state, counts := r.Report.Operator.State, r.Report.Counts
	text := join(plain.Text("says "), operatorState(r))
	if state == "" {
		text = plain.Text("has written no status")
	}
	switch {
	case counts.Old > 0 && state == sdep.StateAvailable:
		text = join(text, caution.Text(", but "+words.OldPods(counts.Old, counts.Updated)))
	case counts.Old > 0:
		text = join(text, plain.Text("; "+words.OldPods(counts.Old, counts.Updated)))
	}
	if r.flips > 0 {
		text = join(text, spaces(gutter), markFlip.prefix(), caution.Text(words.Count(r.flips, "error")+" cleared"))
	}
	return text
}

// operatorState is green only where the verdict bears it out.
func operatorState(r *rollout) line {
	state, t := r.Report.Operator.State, plain
	switch {
	case state == sdep.StateFailed:
		t = bad
	case state == sdep.StateAvailable && r.Outcome == wait.Available:
		t = good
	case state == sdep.StateAvailable:
		t = caution
	}
	return t.Text(cmp.Or(state, "-"))
}

// serving continues the header with what answers requests, where that is not what the spec asks for.
func (f frame) serving(r *rollout) []line {
	var lines []line
	if old := describe.StillServing(r.Report); len(old) > 0 && (f.static || len(r.Problems) > 0 && !f.tight) {
		lines = f.hang(label(faint, "Serving"), plain.Text(describe.PodsWithModels(old)), f.lines(1))
	}
	if len(r.Report.Routes) > 0 {
		lines = append(lines, f.hang(label(caution, "Traffic"), plain.Text(describe.Routes(r.Report.Routes)), f.lines(2))...)
	}
	return lines
}

// written says who last changed the spec, unless the reader is watching that very change.
func (f frame) written(r *rollout) []line {
	write := r.Report.SpecWrite
	if write.Time.IsZero() || !f.static && len(r.Changes) > 0 {
		return nil
	}
	return f.hang(label(faint, "Written"), plain.Text(f.age(write.Time)+" ago, by "+write.Manager), f.lines(1))
}

// body is all that is between the header and the timeline, with what is wrong before what is merely so.
func (f frame) body(r *rollout) []line {
	return slices.Concat(f.serving(r), f.changes(r.Changes), f.written(r), f.problems(r), f.warnings(r.Warnings),
		f.tree(r), f.stalePods(r.Report.StalePods), f.drift(r.Report.Drift), f.notes(r))
}
