// Package terminal runs a command on a pty, and keeps the screen that a person would see.
package terminal

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"charm.land/cvt"
	uv "github.com/charmbracelet/ultraviolet"
)

// A Cell is one character. Wide ones are not provided for.
type Cell struct {
	Rune rune
	Style
}

// A Style is how a Cell looks.
type Style struct {
	// Colour is #rrggbb, or empty for the default.
	Colour string
	Bold   bool
}

// A Screen is what a terminal shows.
type Screen struct {
	Rows                    [][]Cell
	Alternate, CursorHidden bool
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

// screenOf copies what an emulator shows, below what has scrolled out of its sight.
func screenOf(e *cvt.Emulator) Screen {
	s := Screen{Alternate: e.IsAltScreen(), CursorHidden: e.CursorHidden()}
	addRows := func(count int, at func(x, y int) *uv.Cell) {
		for y := range count {
			row := make([]Cell, e.Width())
			for x := range row {
				row[x] = cellOf(at(x, y))
			}
			s.Rows = append(s.Rows, row)
		}
	}
	if !s.Alternate {
		addRows(e.ScrollbackLen(), e.ScrollbackCellAt)
	}
	addRows(e.Height(), e.CellAt)
	return s
}

func cellOf(c *uv.Cell) Cell {
	if c == nil || c.Content == "" {
		return Cell{Rune: ' '}
	}
	cell := Cell{Style: Style{Bold: c.Style.Attrs&uv.AttrBold != 0}}
	cell.Rune, _ = utf8.DecodeRuneInString(c.Content)
	if c.Style.Fg != nil {
		r, g, b, _ := c.Style.Fg.RGBA()
		cell.Colour = fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
	}
	return cell
}
