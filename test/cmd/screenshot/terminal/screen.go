// Package terminal runs a command on a pty, and keeps the screen that a person would see.
package terminal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// A Cell is one character. Wide ones are not provided for.
type Cell struct {
	Rune rune
	Style
}

// A Style is how a Cell looks.
type Style struct {
	// Colour is #rrggbb, or empty for the default and for any that was not given in 24 bits.
	Colour string
	Bold   bool
}

// A Screen is what a terminal shows.
type Screen struct {
	// Rows are as long as what has been written to them.
	Rows                    [][]Cell
	Alternate, CursorHidden bool
	// X and Y are where the cursor is.
	X, Y int
}

// String returns the text, without its trailing spaces.
func (s Screen) String() string {
	lines := make([]string, len(s.Rows))
	for y, row := range s.Rows {
		runes := make([]rune, len(row))
		for x, cell := range row {
			runes[x] = cell.Rune
		}
		lines[y] = strings.TrimRight(string(runes), " ")
	}
	return strings.TrimRight(strings.Join(lines, "\n"), "\n")
}

func (s Screen) clone() Screen {
	s.Rows = slices.Clone(s.Rows)
	for y, row := range s.Rows {
		s.Rows[y] = slices.Clone(row)
	}
	return s
}

// An emulator knows the few sequences that Bubble Tea and Lip Gloss write. It neither
// wraps nor scrolls, so that what would not fit a real screen is there for a test to find.
type emulator struct {
	Screen
	parser *ansi.Parser
	style  Style
	// main is the screen under the alternate one, and mainX and mainY its cursor.
	main         [][]Cell
	mainX, mainY int
}

func newEmulator() *emulator {
	e := &emulator{parser: ansi.NewParser()}
	e.parser.SetHandler(ansi.Handler{Print: e.print, Execute: e.execute, HandleCsi: e.control})
	return e
}

func (e *emulator) write(output []byte) {
	for _, b := range output {
		e.parser.Advance(b)
	}
}

// crop drops what a window that shrinks no longer shows.
func (e *emulator) crop(width, height int) {
	e.Rows = e.Rows[:min(len(e.Rows), height)]
	for y, row := range e.Rows {
		e.Rows[y] = row[:min(len(row), width)]
	}
}

// reachRow makes the cursor's row exist.
func (e *emulator) reachRow() {
	for len(e.Rows) <= e.Y {
		e.Rows = append(e.Rows, nil)
	}
}

func (e *emulator) print(r rune) {
	e.reachRow()
	for len(e.Rows[e.Y]) <= e.X {
		e.Rows[e.Y] = append(e.Rows[e.Y], Cell{Rune: ' '})
	}
	e.Rows[e.Y][e.X] = Cell{r, e.style}
	e.X++
}

func (e *emulator) execute(control byte) {
	switch control {
	case '\r':
		e.X = 0
	case '\n':
		e.Y++
	}
}

func (e *emulator) control(cmd ansi.Cmd, params ansi.Params) {
	first, _, _ := params.Param(0, 0)
	switch final := cmd.Final(); {
	case final == 'H':
		column, _, _ := params.Param(1, 0)
		e.X, e.Y = max(column-1, 0), max(first-1, 0)
	case final == 'J' && first == 2:
		e.Rows = nil
	case final == 'J', final == 'K':
		e.reachRow()
		kept := min(e.X, len(e.Rows[e.Y]))
		if first == 2 {
			kept = 0
		}
		e.Rows[e.Y] = e.Rows[e.Y][:kept]
		if final == 'J' {
			e.Rows = e.Rows[:e.Y+1]
		}
	case final == 'm':
		e.setStyle(params)
	case cmd.Prefix() == '?' && (final == 'h' || final == 'l'):
		e.setMode(ansi.DECMode(first), final == 'h')
	}
}

func (e *emulator) setMode(mode ansi.DECMode, on bool) {
	switch {
	case mode == ansi.TextCursorEnableMode:
		e.CursorHidden = !on
	case mode != ansi.AltScreenSaveCursorMode || on == e.Alternate:
	case on:
		e.Alternate, e.main, e.mainX, e.mainY, e.Rows = true, e.Rows, e.X, e.Y, nil
	default:
		e.Alternate, e.Rows, e.X, e.Y = false, e.main, e.mainX, e.mainY
	}
}

func (e *emulator) setStyle(params ansi.Params) {
	at := func(i int) int {
		value, _, _ := params.Param(i, 0)
		return value
	}
	for i := 0; i < max(len(params), 1); i++ {
		switch {
		case at(i) == 0:
			e.style = Style{}
		case at(i) == 1:
			e.style.Bold = true
		case at(i) == 38 && at(i+1) == 2:
			e.style.Colour = fmt.Sprintf("#%02x%02x%02x", at(i+2), at(i+3), at(i+4))
			i += 4
		case at(i) == 38:
			i += 2
		}
	}
}
