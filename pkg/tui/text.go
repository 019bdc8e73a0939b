package tui

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"example.com/kubectl-seldon/internal/words"
)

const ellipsis = "…"

// A span is text in one tone.
type span struct {
	text string
	tone tone
}

// A line is laid out as bare text, and painted only if it is shown.
type line []span

// text is the only way for a string to become a line, so that nothing
// from the cluster can reach the terminal with an escape sequence in it.
func (t tone) text(s string) line { return line{{words.Line(s), t}} }

func join(parts ...line) line { return slices.Concat(parts...) }

func spaces(n int) line { return line{{text: strings.Repeat(" ", max(n, 0))}} }

func (l line) width() int {
	total := 0
	for _, s := range l {
		total += textWidth(s.text)
	}
	return total
}

func textWidth(s string) int {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return uniseg.StringWidth(s)
		}
	}
	return len(s)
}

// fitting returns the length in bytes of the longest start of s that fits a width.
func fitting(s string, width int) int {
	for rest, state := s, -1; rest != ""; {
		var cells int
		end := len(s) - len(rest)
		_, rest, cells, state = uniseg.FirstGraphemeClusterInString(rest, state)
		width -= cells
		if width < 0 {
			return end
		}
	}
	return len(s)
}

func (l line) pad(width int) line { return join(l, spaces(width-l.width())) }

// clip cuts off the end of a line that is too wide.
func (l line) clip(width int) line {
	if l.width() <= width {
		return l
	}
	if width < 1 {
		return nil
	}
	var kept line
	room := width - 1
	for _, s := range l {
		if end := fitting(s.text, room); end < len(s.text) {
			return append(kept, span{s.text[:end] + ellipsis, s.tone})
		}
		kept, room = append(kept, s), room-textWidth(s.text)
	}
	return kept
}

// clipStart cuts off the start instead, since pods and images differ at their
// ends. It leaves whole parts of the name if it can.
func (l line) clipStart(width int) line {
	excess := l.width() - width
	if excess <= 0 {
		return l
	}
	last := l[len(l)-1]
	rest := last.text[fitting(last.text, excess+1):]
	if i := strings.IndexAny(rest, "-/"); i >= 0 && i <= len(rest)*2/3 {
		rest = rest[i:]
	}
	return join(l[:len(l)-1], line{{ellipsis + rest, last.tone}}).clip(width)
}

// wrap breaks a line at spaces, and not at the hyphens of a name. It clips the last of limit lines.
func (l line) wrap(width, limit int) []line {
	var lines []line
	for len(lines) < limit-1 {
		head, rest := l.split(width)
		if len(rest) == 0 || head.width() == 0 {
			break
		}
		lines, l = append(lines, head), rest
	}
	return append(lines, l.clip(width))
}

// split breaks a line at the last space that fits or, if there is none, within a word.
func (l line) split(width int) (head, rest line) {
	at := func(i, end, resume int) (line, line) {
		return join(l[:i], line{{l[i].text[:end], l[i].tone}}), join(line{{l[i].text[resume:], l[i].tone}}, l[i+1:])
	}
	for i, s := range l {
		end := fitting(s.text, width)
		if space := strings.LastIndexByte(s.text[:min(end+1, len(s.text))], ' '); space >= 0 {
			head, rest = at(i, space, space+1)
		}
		switch {
		case end == len(s.text):
			width -= textWidth(s.text)
		case head.width() > 0:
			return head, rest
		default:
			return at(i, end, end)
		}
	}
	return l, nil
}
