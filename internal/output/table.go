package output

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"example.com/kubectl-seldon/internal/words"
)

const (
	gutter = 3
	// leastWidth is how narrow a column may get.
	leastWidth = 12
)

// fitColumns aligns rows as kubectl does. It shortens the given columns, the widest first, until the rows fit a width. One below 1 is no limit.
func fitColumns(rows [][]string, width int, flexible ...int) []string {
	if len(rows) == 0 {
		return nil
	}
	widths := make([]int, len(rows[0]))
	total := gutter * (len(widths) - 1)
	for i := range widths {
		for _, row := range rows {
			row[i] = words.Line(row[i])
			widths[i] = max(widths[i], ansi.StringWidth(row[i]))
		}
		total += widths[i]
	}
	for ; width > 0 && total > width && len(flexible) > 0; total-- {
		widest := slices.MaxFunc(flexible, func(a, b int) int { return widths[a] - widths[b] })
		if widths[widest] <= leastWidth {
			break
		}
		widths[widest]--
	}
	var lines []string
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			cell = shorten(cell, widths[i])
			line.WriteString(cell + strings.Repeat(" ", max(widths[i]-ansi.StringWidth(cell), 0)+gutter))
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
	}
	return lines
}

// shorten keeps the start of a sentence, and the end of a name, which is where pods and images differ.
func shorten(cell string, width int) string {
	excess := ansi.StringWidth(cell) - width
	switch {
	case excess <= 0:
		return cell
	case strings.Contains(cell, " "):
		return ansi.Truncate(cell, width, "…")
	}
	return ansi.TruncateLeft(cell, excess+1, "…")
}
