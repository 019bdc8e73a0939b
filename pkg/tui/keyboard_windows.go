package tui

import (
	"os"

	"github.com/charmbracelet/x/term"
)

// openKeyboard returns the console's input, or nil if there is no console.
func openKeyboard() *os.File {
	// Changing the console's mode takes the right to write.
	console, err := os.OpenFile("CONIN$", os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	return console
}

// inBackground is false, since Windows has no job control.
func inBackground(uintptr) bool { return false }

// makeRaw has the console pass on each key at once, and returns its earlier modes.
func makeRaw(fd uintptr) (*term.State, error) { return term.MakeRaw(fd) }
