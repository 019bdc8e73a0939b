package tui

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/wait"
)

// severity has the failures in the order in which they decide the exit code.
var severity = []wait.Outcome{wait.Error, wait.Failed, wait.Superseded, wait.TimedOut, wait.Interrupted, wait.Progressing, wait.Available}

// worstFirst goes by nothing that changes often, so that rows keep their places.
func worstFirst(a, b *rollout) int {
	return cmp.Or(
		slices.Index(severity, a.Outcome)-slices.Index(severity, b.Outcome),
		falseFirst(len(a.Problems) == 0, len(b.Problems) == 0),
		falseFirst(len(a.Warnings) == 0, len(b.Warnings) == 0),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
	)
}

// summary counts the rollouts, which come worst first, by their outcome.
func (f frame) summary(all []*rollout) []line {
	var (
		counts  line
		elapsed time.Duration
		outage  []line
		run     int
	)
	for i, r := range all {
		elapsed = max(elapsed, r.Elapsed+r.since(f.now))
		if r.Outage != "" && r.Result == nil && outage == nil {
			outage = f.standing(r)
		}
		if run++; i == len(all)-1 || all[i+1].Outcome != r.Outcome {
			m := outcomeMark(r.Outcome)
			counts, run = join(counts, spaces(gutter), m.prefix(), m.tone.text(fmt.Sprint(run, " ", r.Outcome))), 0
		}
	}
	title, clock := strong.text(words.Count(len(all), "SeldonDeployment")), faint.text(seconds(elapsed))
	if whole := join(title, counts); whole.width()+gutter+clock.width() <= f.width {
		return append([]line{f.spread(whole, clock)}, outage...)
	}
	return append([]line{f.spread(title, clock), counts[1:]}, outage...)
}

// list returns a line of titles, and then a row for each rollout.
func (f frame) list(all []*rollout, selected int) []line {
	namespaces := slices.ContainsFunc(all, func(r *rollout) bool { return r.Namespace != all[0].Namespace })
	// name, verdict, operator, ready, old
	columns := []column{{least: 16, keepEnd: namespaces}, {}, {}, {}, {alignRight: true}}
	rows := [][]line{{faint.text("    NAME"), faint.text("VERDICT"), faint.text("OPERATOR"), faint.text("READY"), faint.text("OLD")}}
	for i, r := range all {
		m, c := outcomeMark(r.Outcome), r.Report.Counts
		if m.tone != bad && len(r.Problems)+len(r.Warnings) > 0 {
			m.symbol = markWarning.symbol
		}
		name, cursor, t := r.Name, "  ", plain
		if namespaces {
			name = r.Namespace + "/" + name
		}
		if i == selected {
			cursor, t = "▸ ", strong
		}
		ready, old := plain.text(fmt.Sprintf("%d/%d", c.Ready, c.Wanted)), line(nil)
		if f.width >= 100 {
			ready = join(bar(c, barWidth/2), spaces(1), ready)
		}
		if c.Old > 0 {
			old = caution.text(fmt.Sprint(c.Old))
		}
		rows = append(rows, []line{join(strong.text(cursor), m.prefix(), t.text(name)), m.tone.text(string(r.Outcome)), operatorState(r), ready, old})
	}
	lines := table(columns, rows, f.width)
	// The reasons take what room is left, and are left out if that is too little to read them.
	if f.width-lines[0].width() >= 14 {
		lines[0] = join(lines[0], spaces(gutter), faint.text("WHY"))
		for i, r := range all {
			lines[i+1] = join(lines[i+1], spaces(gutter), f.why(r))
		}
	}
	return lines
}

// why is the one thing to know about a rollout.
func (f frame) why(r *rollout) line {
	switch {
	case r.Outcome == wait.Progressing && r.Outage == "" && len(r.Problems) > 0:
		p := r.Problems[0]
		text := caution.text(string(p.Reason))
		if !p.Fails.IsZero() {
			text = join(text, plain.text(", "), bad.text("fails in "+f.countdown(p)))
		}
		return join(text, plain.text(": "+p.Message))
	case r.Outcome == wait.Available && len(r.Warnings) > 0:
		return join(caution.text(string(r.Warnings[0].Reason)), plain.text(": "+r.Warnings[0].Message))
	case r.Reason == "":
		return faint.text(r.Message)
	default:
		return join(outcomeMark(r.Outcome).tone.text(string(r.Reason)), plain.text(": "+r.Message))
	}
}
