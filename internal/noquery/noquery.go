// Package noquery keeps Bubble Tea from questioning the terminal. Import it for its side effect.
//
// Bubble Tea 1 asks the terminal for its background colour in an init function, which stalls every
// command for five seconds on a terminal that does not answer. Lip Gloss skips the question once it
// has been given the answer, and this package gives it first: Go initialises the packages that are
// ready in the order of their import paths, and this module's sorts before github.com.
package noquery

import "github.com/charmbracelet/lipgloss"

func init() {
	// Either value will do, since no colour in this module depends on the background.
	lipgloss.SetHasDarkBackground(true)
}
