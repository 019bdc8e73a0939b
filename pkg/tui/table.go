package tui

const gutter = 2

// A column is as wide as its widest cell, and vanishes if all are empty.
type column struct {
	// least is the width that it may shrink to. Zero means that it does not shrink.
	least int
	// keepEnd makes it shrink from the start.
	keepEnd    bool
	alignRight bool
}

// table aligns rows. If they are too wide, columns give way from left to right.
func table(columns []column, rows [][]line, width int) []line {
	widths := make([]int, len(columns))
	excess := -gutter - width
	for i := range columns {
		for _, row := range rows {
			widths[i] = max(widths[i], row[i].width())
		}
		if widths[i] > 0 {
			excess += widths[i] + gutter
		}
	}
	lines := make([]line, len(rows))
	for i, c := range columns {
		if widths[i] == 0 {
			continue
		}
		allowed := widths[i]
		if c.least > 0 && excess > 0 {
			allowed = max(allowed-excess, c.least)
		}
		cells, used := make([]line, len(rows)), 0
		for r, row := range rows {
			cells[r] = c.fit(row[i], allowed)
			used = max(used, cells[r].width())
		}
		excess -= widths[i] - used
		for r, cell := range cells {
			if lines[r] != nil {
				lines[r] = join(lines[r], spaces(gutter))
			}
			if c.alignRight {
				cell = join(spaces(used-cell.width()), cell)
			}
			lines[r] = join(lines[r], cell.pad(used))
		}
	}
	return lines
}

func (c column) fit(cell line, width int) line {
	if c.keepEnd {
		return cell.clipStart(width)
	}
	return cell.clip(width)
}
