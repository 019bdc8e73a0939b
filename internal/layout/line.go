// Package layout measures text, fits it to a width and aligns it in tables, for the live view and for plain text.
package layout

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"example.com/kubectl-seldon/internal/words"
)

// Ellipsis stands for what is left out.
const Ellipsis = "…"

// A Tone says how a piece of text is to look. What each means is up to whoever paints it.
type Tone int

// A span is text in one tone.
type span struct {
	text string
	tone Tone
}

// A Line is laid out as bare text, and painted only if it is shown.
type Line []span

// Text is the only way for a string to become a Line, so that nothing
// from the cluster can reach the terminal with an escape sequence in it.
func (t Tone) Text(s string) Line { return Line{{words.Line(s), t}} }

// Join puts lines end to end.
func Join(parts ...Line) Line { return slices.Concat(parts...) }

// Spaces returns a line of n spaces.
func Spaces(n int) Line { return Line{{text: strings.Repeat(" ", max(n, 0))}} }

// Width is the number of cells that it takes on a terminal.
func (l Line) Width() int {
	total := 0
	for _, s := range l {
		total += lipgloss.Width(s.text)
	}
	return total
}

// fitting returns the length in bytes of the longest start of s that fits a width.
func fitting(s string, width int) int { return len(ansi.Truncate(s, max(width, 0), "")) }

// Pad adds spaces at the end, up to a width.
func (l Line) Pad(width int) Line { return Join(l, Spaces(width-l.Width())) }

// Clip cuts off the end of a line that is too wide.
func (l Line) Clip(width int) Line {
	if l.Width() <= width {
		return l
	}
	if width < 1 {
		return nil
	}
	var kept Line
	room := width - 1
	for _, s := range l {
		if end := fitting(s.text, room); end < len(s.text) {
			return append(kept, span{s.text[:end] + Ellipsis, s.tone})
		}
		kept, room = append(kept, s), room-lipgloss.Width(s.text)
	}
	return kept
}

// ClipStart cuts off the start instead, since pods and images differ at their
// ends. It leaves whole parts of the name if it can.
func (l Line) ClipStart(width int) Line {
	excess := l.Width() - width
	if excess <= 0 {
		return l
	}
	last := l[len(l)-1]
	rest := last.text[fitting(last.text, excess+1):]
	if i := strings.IndexAny(rest, "-/"); i >= 0 && i <= len(rest)*2/3 {
		rest = rest[i:]
	}
	return Join(l[:len(l)-1], Line{{Ellipsis + rest, last.tone}}).Clip(width)
}

// Wrap breaks a line at spaces, and not at the hyphens of a name. It clips the last of limit lines.
func (l Line) Wrap(width, limit int) []Line {
	var lines []Line
	for len(lines) < limit-1 {
		head, rest := l.split(width)
		if len(rest) == 0 || head.Width() == 0 {
			break
		}
		lines, l = append(lines, head), rest
	}
	return append(lines, l.Clip(width))
}

// split breaks a line at the last space that fits or, if there is none, within a word.
func (l Line) split(width int) (head, rest Line) {
	at := func(i, end, resume int) (Line, Line) {
		return Join(l[:i], Line{{l[i].text[:end], l[i].tone}}), Join(Line{{l[i].text[resume:], l[i].tone}}, l[i+1:])
	}
	for i, s := range l {
		end := fitting(s.text, width)
		if space := strings.LastIndexByte(s.text[:min(end+1, len(s.text))], ' '); space >= 0 {
			head, rest = at(i, space, space+1)
		}
		switch {
		case end == len(s.text):
			width -= lipgloss.Width(s.text)
		case head.Width() > 0:
			return head, rest
		default:
			return at(i, end, end)
		}
	}
	return l, nil
}

// Paint renders each piece with the style of its tone, if it has one. It leaves out spaces at the end.
func (l Line) Paint(styles map[Tone]lipgloss.Style) string {
	var b strings.Builder
	for _, s := range l {
		if style, styled := styles[s.tone]; styled && s.text != "" {
			s.text = style.Render(s.text)
		}
		b.WriteString(s.text)
	}
	return strings.TrimRight(b.String(), " ")
}

func (l Line) String() string { return l.Paint(nil) }
