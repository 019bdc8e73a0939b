package tui

import (
	"fmt"
	"slices"
	"strings"
)

// A sheet is a page before it is cut to the screen: a body that scrolls, between parts that do not.
type sheet struct {
	top, body, bottom []line
	// room is how many lines of the body are shown, from offset on.
	room, offset int
	// keys are the ones worth a hint, each a key and what it does.
	keys [][2]string
}

func (l sheet) maxOffset() int { return max(len(l.body)-l.room, 0) }

func (l sheet) end() int { return min(l.offset+l.room, len(l.body)) }

// scroll gives the body what is left of a height, and moves it as near to an offset as it goes.
func (l *sheet) scroll(height, offset int) {
	l.room = max(height-len(l.top)-len(l.bottom)-1, 1) // less the footer
	l.offset = min(offset, l.maxOffset())
}

// screen returns a text of exactly the terminal's height.
func (m *model) screen() string {
	l := m.sheet()
	lines := slices.Concat(l.top, l.body[l.offset:l.end()], l.bottom)
	screen := make([]line, m.height)
	copy(screen, lines)
	if m.height > 1 {
		screen[m.height-1] = m.footer(l)
	}
	painted := make([]string, len(screen))
	for i, text := range screen {
		painted[i] = text.Clip(m.width).Paint(m.styles)
	}
	return strings.Join(painted, "\n")
}

func (m *model) sheet() sheet {
	f := frame{width: m.width, now: m.now(), unfolded: m.unfolded}
	var l sheet
	p := m.page()
	switch {
	case p == helpPage:
		f.tight = true
		l = sheet{top: f.heading(strong.Text("Help")), body: help(m.quitRollsBack), keys: [][2]string{{"esc", "back"}}}
	case len(m.rollouts) == 0 && len(m.all) > 0:
		l = sheet{top: slices.Concat(f.summary(m.all), m.filterLine(), []line{plain.Text("nothing matches")})}
	case len(m.rollouts) == 0 && m.hadAny:
		l = sheet{top: []line{plain.Text("there is no SeldonDeployment")}}
	case len(m.rollouts) == 0:
		l = sheet{top: []line{join(markBusy.prefix(), plain.Text("reading the cluster"))}}
	case p == listPage:
		return m.listSheet(f)
	case p == timelinePage:
		r := m.rollouts[m.selected()]
		f.tight = true
		l = sheet{top: append(f.header(r), f.heading(strong.Text("Timeline"))...), body: f.timeline(r), keys: [][2]string{{"esc", "back"}}}
	default:
		l = m.detailSheet(f, m.rollouts[m.selected()])
	}
	l.scroll(m.height, m.offsets[p])
	return l
}

// listSheet draws only the rows that are in sight, since there may be hundreds.
func (m *model) listSheet(f frame) sheet {
	f.tight = true
	at := m.selected()
	r := m.rollouts[at]
	// A row has little room for its reason, so the selected one's is spelled out.
	why := append(f.why(r).Wrap(f.width, 2), nil)[:2]
	l := sheet{
		top:    slices.Concat(f.summary(m.all), m.filterLine(), []line{nil}),
		body:   make([]line, len(m.rollouts)),
		bottom: append(f.heading(strong.Text(r.Namespace+"/"+r.key().Label())), why...),
		keys:   [][2]string{{"/", "filter"}, {"enter", "open"}},
	}
	l.scroll(m.height, min(m.offsets[listPage], at))
	l.offset = max(l.offset, at+1-l.room)
	// Causes may push the healthy rows out of sight, but not the selected one.
	needed := at + 1
	for i, other := range m.rollouts {
		if other.needsALook() {
			needed = max(needed, i+1)
		}
	}
	rows := f.list(m.rollouts, l.offset, l.end(), at, l.offset+l.room-needed)
	l.top[len(l.top)-1], l.body = rows[0], slices.Replace(l.body, l.offset, l.end(), rows[1:]...)
	return l
}

// detailSheet gives the timeline the room that the body leaves, and a few lines in any case.
func (m *model) detailSheet(f frame, r *rollout) sheet {
	f.whole = true
	l := sheet{top: f.header(r), body: f.body(r), keys: [][2]string{{"t", "timeline"}, {"f", "unfold"}}}
	if m.unfolded {
		l.keys[1][1] = "fold"
	}
	if m.logs != nil {
		l.keys = append(l.keys, [2]string{"l", "logs"})
	}
	if len(m.all) > 1 {
		l.keys = slices.Insert(l.keys, 0, [2]string{"esc", "list"})
	}
	least := m.height / 7
	if m.showLogs {
		least = m.height / 3
	}
	left := func() int { return m.height - 1 - len(l.top) - len(l.body) - len(f.heading(nil)) }
	for _, way := range []struct{ tight, whole bool }{{true, true}, {true, false}} {
		if left() < least {
			f.tight, f.whole = way.tight, way.whole
			l.top, l.body = f.header(r), f.body(r)
		}
	}
	room := max(left(), least)
	if m.showLogs {
		l.bottom = append(f.heading(strong.Text("Logs")), f.lastLogs(m.logs(r.Update), room)...)
	} else if recent := f.recent(r, room); len(recent) > 0 {
		l.bottom = append(f.heading(strong.Text("Timeline")), recent...)
	}
	return l
}

func (f frame) lastLogs(logs []string, height int) []line {
	if len(logs) == 0 {
		return []line{faint.Text("no lines yet from a new pod that is not ready")}
	}
	var lines []line
	for _, text := range logs[max(len(logs)-height, 0):] {
		lines = append(lines, logText(text, f.width))
	}
	return lines
}

func (m *model) footer(l sheet) line {
	var more []string
	if l.offset > 0 {
		more = append(more, fmt.Sprintf("↑ %d", l.offset))
	}
	if below := l.maxOffset() - l.offset; below > 0 {
		more = append(more, fmt.Sprintf("↓ %d", below))
	}
	var position, hints line
	if more != nil {
		position = busy.Text(strings.Join(more, " ") + " more")
	}
	quit := [2]string{"q", "quit"}
	if m.quitRollsBack {
		quit = [2]string{"q ctrl-c", "roll back and quit"}
	}
	// Hints are dropped from the left, so that the ways to help and out remain.
	for _, k := range slices.Backward(append(l.keys, [2]string{"?", "help"}, quit)) {
		longer := join(strong.Text(k[0]), faint.Text(" "+k[1]+"  "), hints)
		if longer.Width()+position.Width() > m.width {
			break
		}
		hints = longer
	}
	return join(hints.Pad(m.width-position.Width()), position)
}
