package tui

import (
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"golang.org/x/term"
)

// descriptor returns out's, and whether it is a terminal.
func descriptor(out io.Writer) (fd int, isTerminal bool) {
	file, ok := out.(interface{ Fd() uintptr })
	if !ok {
		return 0, false
	}
	fd = int(file.Fd())
	return fd, term.IsTerminal(fd)
}

// terminalSize returns zeros if out is no terminal, or does not know its size.
func terminalSize(out io.Writer) (width, height int) {
	if fd, ok := descriptor(out); ok {
		if width, height, err := term.GetSize(fd); err == nil {
			return width, height
		}
	}
	return 0, 0
}

// A tone is what a piece of text means. It only ever repeats what a symbol or a word says.
type tone int

const (
	plain tone = iota
	strong
	faint
	good
	busy
	caution
	bad
)

// A palette gives each tone its look. The nil palette writes no escape codes.
type palette map[tone]lipgloss.Style

// newPalette goes by the environment alone. Its colours are of middling
// brightness, and so read on a light background as on a dark one.
func newPalette(out io.Writer) palette {
	if _, ok := descriptor(out); !ok || os.Getenv("TERM") == "dumb" {
		return nil
	}
	style := lipgloss.NewRenderer(out).NewStyle()
	colour := func(rgb, of256, of16 string) lipgloss.Style {
		return style.Foreground(lipgloss.CompleteColor{TrueColor: rgb, ANSI256: of256, ANSI: of16})
	}
	return palette{
		strong:  style.Bold(true),
		faint:   colour("#7d828a", "244", ""), // some themes make the grey of the 16 their background
		good:    colour("#23964a", "28", "2"),
		busy:    colour("#2f84e0", "32", "6"),
		caution: colour("#bd7700", "136", "3"),
		bad:     colour("#e5484d", "167", "1").Bold(true),
	}
}

func (p palette) paint(l line) string {
	var b strings.Builder
	for _, s := range l {
		if style, ok := p[s.tone]; ok && s.text != "" {
			b.WriteString(style.Render(s.text))
		} else {
			b.WriteString(s.text)
		}
	}
	return strings.TrimRight(b.String(), " ")
}
