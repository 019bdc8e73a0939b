package tui

import (
	"io"
	"os"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"

	"example.com/kubectl-seldon/internal/layout"
)

// A tone is what a piece of text means. It only ever repeats what a symbol or a word says.
const (
	plain layout.Tone = iota
	strong
	faint
	good
	busy
	caution
	bad
)

const gutter = 2

// Every view is put together with these.
type line = layout.Line

var join, spaces = layout.Join, layout.Spaces

// styles give each tone its look. With none, no escape codes are written.
type styles = map[layout.Tone]lipgloss.Style

// stylesFor goes by the environment alone, and never queries the terminal. The colours are
// of middling brightness, and so read on a light background as on a dark one.
func stylesFor(out io.Writer) styles {
	profile := colorprofile.Env(os.Environ())
	// Some CI runners give a job a terminal, but keep a log.
	if !layout.IsTerminal(out) || profile <= colorprofile.ASCII || os.Getenv("NO_COLOR")+os.Getenv("CI") != "" ||
		os.Getenv("CLICOLOR") == "0" {
		return nil
	}
	colour := func(of16, of256, rgb string) lipgloss.Style {
		return lipgloss.NewStyle().Foreground(lipgloss.Complete(profile)(lipgloss.Color(of16), lipgloss.Color(of256), lipgloss.Color(rgb)))
	}
	return styles{
		strong:  lipgloss.NewStyle().Bold(true),
		faint:   colour("", "244", "#7d828a"), // some themes make the grey of the 16 their background
		good:    colour("2", "29", "#23964a"),
		busy:    colour("6", "32", "#2f84e0"),
		caution: colour("3", "136", "#bd7700"),
		bad:     colour("1", "167", "#e5484d").Bold(true),
	}
}
