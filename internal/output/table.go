package output

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"example.com/kubectl-seldon/internal/layout"
)

// fitColumns aligns rows as kubectl does. It shortens the given columns, the widest first, until the rows fit a width.
func fitColumns(rows [][]string, width int, flexible ...int) (lines []string) {
	table := layout.Table{Columns: make([]layout.Column, len(rows[0])), Gutter: 3, WidestFirst: true}
	for _, i := range flexible {
		table.Columns[i] = layout.Column{Least: 12, Clip: shorten}
	}
	cells := make([][]layout.Line, len(rows))
	for r, row := range rows {
		for _, cell := range row {
			cells[r] = append(cells[r], layout.Tone(0).Text(cell))
		}
	}
	for _, line := range table.Fit(cells, width) {
		lines = append(lines, line.String())
	}
	return lines
}

// shorten keeps the start of a sentence, and the end of a name, which is where pods and images differ.
func shorten(cell layout.Line, width int) layout.Line {
	if strings.Contains(cell.String(), " ") {
		return cell.Clip(width)
	}
	return layout.Tone(0).Text(ansi.TruncateLeft(cell.String(), cell.Width()-width+1, layout.Ellipsis))
}
