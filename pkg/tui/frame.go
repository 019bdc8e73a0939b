package tui

import (
	"fmt"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/layout"
	"example.com/kubectl-seldon/internal/words"
)

// A frame is the setting that a view is drawn in.
type frame struct {
	width int
	now   time.Time
	// static is set for Print, which has no height to keep to and no clock that runs.
	static bool
	// unfolded shows all of every list and every message.
	unfolded bool
	// tight leaves out blank lines and what is said twice, for a view that would not fit otherwise.
	tight bool
	// whole cuts no message short, for a view that has the room.
	whole bool
}

// lines returns how many lines a message may take, if usually it is n.
func (f frame) lines(n int) int {
	if f.unfolded || f.static || f.whole {
		return layout.Unlimited
	}
	return n
}

// shown returns how many of total items to list. It never folds just one, which would save nothing.
func (f frame) shown(total, limit int) int {
	if f.unfolded || total <= limit+1 {
		return total
	}
	return limit
}

// folded stands for what a list leaves out.
func (f frame) folded(what string) line {
	how := "f unfolds"
	if f.static {
		how = "pipe the output to see all"
	}
	return faint.Text(fmt.Sprintf("%s %s (%s)", layout.Ellipsis, what, how))
}

// hang wraps text to the right of a label.
func (f frame) hang(label, text line, limit int) []line {
	indent := label.Width()
	lines := text.Wrap(f.width-indent, limit)
	for i := range lines {
		lines[i] = join(label, lines[i])
		label = spaces(indent)
	}
	return lines
}

// heading starts a section.
func (f frame) heading(title line) []line {
	if f.width < layout.Unlimited {
		title = join(faint.Text("── "), title, spaces(1))
		title = join(title, faint.Text(strings.Repeat("─", max(f.width-title.Width(), 0))))
	}
	if f.tight {
		return []line{title}
	}
	return []line{nil, title}
}

// spread puts two texts at the two ends of a line. The left one gives way.
func (f frame) spread(left, right line) line {
	if f.width == layout.Unlimited {
		return join(left, spaces(gutter), right)
	}
	room := f.width - right.Width()
	return join(left.Clip(room-gutter).Pad(room), right)
}

// age is worded as kubectl words it.
func (f frame) age(created time.Time) string {
	if created.IsZero() {
		return ""
	}
	return words.Age(created, f.now)
}

// seconds words a time that is running. Tenths would be wrong until the next redraw.
func seconds(d time.Duration) string { return words.Duration(d.Truncate(time.Second)) }
