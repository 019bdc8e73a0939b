package tui

import (
	"io"
	"os"
	"strings"

	"github.com/muesli/termenv"
	"golang.org/x/term"
)

// descriptor returns a stream's, and whether it is a terminal.
func descriptor(stream any) (fd int, isTerminal bool) {
	file, ok := stream.(interface{ Fd() uintptr })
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
type palette map[tone]codes

// codes go before and after a text.
type codes struct{ on, off string }

// newPalette goes by the environment alone. Its colours are of middling
// brightness, and so read on a light background as on a dark one.
func newPalette(out io.Writer) palette {
	if _, ok := descriptor(out); !ok || os.Getenv("TERM") == "dumb" {
		return nil
	}
	profile := termenv.NewOutput(out).EnvColorProfile()
	colour := func(rgb, of256, of16 string) termenv.Style {
		byProfile := map[termenv.Profile]string{termenv.TrueColor: rgb, termenv.ANSI256: of256, termenv.ANSI: of16}
		return profile.String().Foreground(profile.Color(byProfile[profile]))
	}
	styles := map[tone]termenv.Style{
		strong:  profile.String().Bold(),
		faint:   colour("#7d828a", "244", ""), // some themes make the grey of the 16 their background
		good:    colour("#23964a", "29", "2"),
		busy:    colour("#2f84e0", "32", "6"),
		caution: colour("#bd7700", "136", "3"),
		bad:     colour("#e5484d", "167", "1").Bold(),
	}
	// Rendering each span with its style would cost more than laying out the whole screen.
	p := palette{}
	for t, s := range styles {
		on, off, _ := strings.Cut(s.Styled("x"), "x")
		p[t] = codes{on, off}
	}
	return p
}

func (p palette) paint(l line) string {
	var b strings.Builder
	for _, s := range l {
		if s.text != "" {
			b.WriteString(p[s.tone].on + s.text + p[s.tone].off)
		}
	}
	return strings.TrimRight(b.String(), " ")
}
