package tui

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/layout"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

const (
	leastWhyWidth = 14
	widthForBars  = 100
)

// severity has the failures in the order in which they decide the exit code.
var severity = []wait.Outcome{
	wait.Error, wait.Failed, wait.Superseded, wait.TimedOut, wait.Interrupted, wait.Progressing, wait.Available,
}

// worstFirst goes by nothing that changes often, so that rows keep their places.
func worstFirst(a, b *rollout) int {
	return cmp.Or(
		describe.TrueFirst(a.Report.NotServing, b.Report.NotServing),
		describe.TrueFirst(b.isAside(), a.isAside()),
		slices.Index(severity, a.Outcome)-slices.Index(severity, b.Outcome),
		describe.TrueFirst(len(a.Problems) > 0, len(b.Problems) > 0),
		describe.TrueFirst(len(a.Warnings) > 0, len(b.Warnings) > 0),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Kind, b.Kind),
	)
}

// isAside marks what a dashboard shows but need not worry about: a copy, and a model that has just been deleted.
func (r *rollout) isAside() bool {
	return r.key().IsModel() && r.Result == nil && (r.Report.CopyOf != "" || r.Reason == status.Deleted)
}

func (r *rollout) needsALook() bool {
	return !r.isAside() && (r.Outcome != wait.Available || len(r.Warnings) > 0)
}

// summary counts the rollouts by their outcome.
func (f frame) summary(all []*rollout) []line {
	var (
		counts  line
		elapsed time.Duration
		outage  []line
		down    int
	)
	byOutcome := map[wait.Outcome]int{}
	for _, r := range all {
		elapsed = max(elapsed, r.Elapsed+r.since(f.now))
		if r.Outage != "" && r.Result == nil && outage == nil {
			outage = f.standing(r)
		}
		if byOutcome[r.Outcome]++; r.Report.NotServing {
			down++
		}
	}
	for _, outcome := range severity {
		if m := outcomeMark(outcome); byOutcome[outcome] > 0 {
			counts = join(counts, spaces(gutter), m.prefix(), m.tone.Text(fmt.Sprint(byOutcome[outcome], " ", outcome)))
		}
	}
	if down > 0 {
		outage = append(outage, join(markBad.prefix(), bad.Text(describe.NotServing+" for "+words.Count(down, "model"))))
	}
	noun := sdep.Kind
	if slices.ContainsFunc(all, func(r *rollout) bool { return !r.key().IsModel() }) {
		noun = "rollout"
	}
	title, clock := strong.Text(words.Count(len(all), noun)), faint.Text(seconds(elapsed))
	if whole := join(title, counts); whole.Width()+gutter+clock.Width() <= f.width {
		return append([]line{f.spread(whole, clock)}, outage...)
	}
	return append([]line{f.spread(title, clock), counts[1:]}, outage...)
}

// list returns a line of titles, and then a row for each of the rollouts from first to before end.
// As far as there are spare lines, a cause that does not fit its row goes under it.
func (f frame) list(all []*rollout, first, end, selected, spare int) []line {
	namespaces := slices.ContainsFunc(all, func(r *rollout) bool { return r.Namespace != all[0].Namespace })
	name := func(r *rollout) string {
		if namespaces {
			return r.Namespace + "/" + r.key().Label()
		}
		return r.key().Label()
	}
	// The longest name is laid out too, and dropped again, so that the columns keep still as the list scrolls.
	longest := slices.MaxFunc(all, func(a, b *rollout) int { return len(name(a)) - len(name(b)) })
	rows := [][]line{{
		faint.Text("    NAME"), faint.Text("VERDICT").Pad(len(wait.Progressing)), faint.Text("OPERATOR").Pad(len(sdep.StateAvailable)),
		faint.Text("READY"), faint.Text("SERVING"), faint.Text("OLD"),
	}}
	columns := []layout.Column{{Least: 16}, {}, {}, {}, {AlignRight: true}, {AlignRight: true}}
	row := f.row
	if slices.ContainsFunc(all, func(r *rollout) bool { return r.Report.Traffic != nil }) {
		rows[0] = append(rows[0], faint.Text("REQ/S"), faint.Text("ERRORS"), faint.Text("LATENCY"))
		columns = append(columns, slices.Repeat([]layout.Column{{AlignRight: true}}, 3)...)
		row = func(r *rollout, name string, selected bool) []line {
			return append(f.row(r, name, selected), callerCells(r)...)
		}
	}
	for _, r := range all[first:end] {
		rows = append(rows, row(r, name(r), r == all[selected]))
	}
	if namespaces {
		columns[0].Clip = line.ClipStart
	}
	lines := layout.Table{Columns: columns, Gutter: gutter}.Fit(append(rows, row(longest, name(longest), false)), f.width)[:len(rows)]

	// The reasons take what room is left, unless that is too little to read them.
	hasColumn, listed := f.width-lines[0].Width() >= leastWhyWidth, lines[:1:1]
	if hasColumn {
		listed[0] = join(listed[0], spaces(gutter), faint.Text("WHY"))
	}
	for i, r := range all[first:end] {
		row, under := lines[i+1], f.hang(spaces(6), f.why(r), 3)
		whole := join(row, spaces(gutter), f.why(r))
		switch {
		case whole.Width() > f.width && len(under) <= spare && r.needsALook():
			listed, spare = append(append(listed, row), under...), spare-len(under)
		case hasColumn:
			listed = append(listed, whole)
		default:
			listed = append(listed, row)
		}
	}
	return listed
}

func (f frame) row(r *rollout, name string, selected bool) []line {
	m, counts := outcomeMark(r.Outcome), r.Report.Counts
	verdict := m.tone.Text(string(r.Outcome))
	serving := plain.Text(fmt.Sprint(len(describe.Serving(r.Report))))
	if r.Report.NotServing {
		m, serving = markBad, bad.Text("0")
	} else if m != markBad && len(r.Problems)+len(r.Warnings) > 0 {
		m = markWarning
	}
	title := join(spaces(2), m.prefix(), plain.Text(name))
	if selected {
		title = join(strong.Text("▸ "), m.prefix(), strong.Text(name))
	}
	ready := plain.Text(fmt.Sprintf("%d/%d", counts.Ready, counts.Wanted))
	if f.width >= widthForBars {
		ready = join(bar(counts, barWidth/2), spaces(1), ready)
	}
	var old line
	if counts.Old > 0 {
		old = caution.Text(fmt.Sprint(counts.Old))
	}
	return []line{title, verdict, operatorState(r), ready, serving, old}
}

// callerCells sums up all predictors. The details of a rollout have each.
func callerCells(r *rollout) []line {
	traffic := r.Report.Traffic
	if traffic == nil || traffic.Duration == 0 {
		return make([]line, 3)
	}
	var all status.Requests
	for _, p := range traffic.Predictors {
		all = all.Plus(p.New)
	}
	errors := plain
	if all.ServerErrors > 0 {
		errors = caution
	}
	return []line{
		plain.Text(describe.RequestRate(all, traffic.Duration)), errors.Text(describe.ErrorRate(all)), plain.Text(describe.MeanLatency(all)),
	}
}

// why is the one thing to know about a rollout.
func (f frame) why(r *rollout) line {
	if r.Report.NotServing {
		return join(bad.Text(describe.NotServing), plain.Text("; "), f.cause(r))
	}
	return f.cause(r)
}

func (f frame) cause(r *rollout) line {
	switch {
	case r.key().IsModel() && r.Report.CopyOf != "":
		return faint.Text("a copy of " + r.Report.CopyOf + ", which is being tried")
	case r.Outcome == wait.Progressing && r.Outage == "" && len(r.Problems) > 0:
		p := r.Problems[0]
		text := caution.Text(string(p.Reason))
		if !p.Fails.IsZero() {
			text = join(text, plain.Text(", "), bad.Text("fails in "+f.countdown(p)))
		}
		return join(text, plain.Text(": "+p.Message))
	case r.Outcome == wait.Available && len(r.Warnings) > 0:
		return join(caution.Text(string(r.Warnings[0].Reason)), plain.Text(": "+r.Warnings[0].Message))
	case r.Outcome == wait.Available && len(r.Report.Canaries) > 0:
		return caution.Text("a canary serves beside its pods")
	case r.Reason == "":
		return faint.Text(r.Message)
	default:
		return join(outcomeMark(r.Outcome).tone.Text(string(r.Reason)), plain.Text(": "+r.Message+f.activityAge(r)))
	}
}

// activityAge says for how long the awaited pod has been doing what the message says.
func (f frame) activityAge(r *rollout) string {
	if r.Outcome != wait.Progressing || r.Outage != "" {
		return ""
	}
	return words.For(describe.Awaited(r.Report).Since, f.now)
}
