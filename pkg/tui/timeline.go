package tui

import (
	"fmt"
	"slices"

	"example.com/kubectl-seldon/internal/layout"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/wait"
)

var transitionMarks = map[tracker.TransitionKind]mark{
	tracker.SpecChanged:       {"Δ", busy},
	tracker.ProblemFound:      markBad,
	tracker.ProblemCleared:    markGood,
	tracker.Flipped:           markFlip,
	tracker.Warned:            markWarning,
	tracker.ConnectionChanged: markWarning,
	tracker.ServingChanged:    markWarning,
	ended:                     {"■", strong},
}

func stamp(when string, m mark) line {
	return join(faint.Text(fmt.Sprintf("%6s ", when)), m.prefix())
}

func (f frame) transition(t wait.Transition, limit int) []line {
	m, ok := transitionMarks[t.Kind]
	if !ok {
		m = markQuiet
	}
	text := plain.Text(t.Message)
	if t.Kind == tracker.Flipped {
		text = caution.Text(t.Message)
	}
	return f.hang(stamp(words.Duration(t.Elapsed), m), text, limit)
}

// debouncing ends the timeline with the problems that are being given time to clear.
func (f frame) debouncing(r *rollout) []line {
	var lines []line
	for _, p := range r.Problems {
		if r.Result != nil || p.Fails.IsZero() && !r.debounces(p) {
			continue
		}
		what, lasted := string(p.Reason), p.Lasted+r.since(f.now)
		if r.debounces(p) {
			what = "Failed"
		}
		var fate line
		switch {
		case r.Outage != "":
			lasted, fate = p.Lasted, plain.Text("paused by the outage")
		case p.Fails.IsZero():
			fate = plain.Text("may still clear; no deadline")
		default:
			fate = join(bad.Text("fails in "+f.countdown(p)), plain.Text(" unless it clears"))
		}
		lines = append(lines, join(stamp("now", markFlip), caution.Text(what+" for "+seconds(lasted)+": "), fate))
	}
	return lines
}

// timeline is the whole of it.
func (f frame) timeline(r *rollout) []line {
	var lines []line
	for _, t := range r.timeline {
		lines = append(lines, f.transition(t, layout.Unlimited)...)
	}
	return append(lines, f.debouncing(r)...)
}

// recent is the end of the timeline, in at most height lines. The last flip stays
// in it, since it explains a Failed that the reader may have seen somewhere else.
func (f frame) recent(r *rollout, height int) []line {
	lines := f.debouncing(r)
	lines = lines[:min(len(lines), height)]

	flipAt, flip := -1, []line(nil)
	for i, t := range r.timeline {
		if t.Kind == tracker.Flipped && height-len(lines) > 1 {
			flipAt = i
		}
	}
	if flipAt >= 0 {
		flip = f.transition(r.timeline[flipAt], min((height-len(lines))/8+2, 3))
	}
	for i, t := range slices.Backward(r.timeline) {
		switch {
		case i == flipAt:
			lines, flip = slices.Concat(flip, lines), nil
		case len(flip)+len(lines) >= height:
			return slices.Concat(flip, lines)
		default:
			lines = slices.Concat(f.transition(t, 1), lines)
		}
	}
	return lines
}
