package layout

// A Table aligns rows. Each column is as wide as its widest cell, and vanishes if all are empty.
type Table struct {
	Columns []Column
	Gutter  int
	// If the rows are too wide, columns give way from left to right, or with WidestFirst in that order.
	WidestFirst bool
}

// A Column is one of a Table.
type Column struct {
	// Least is the width that it may shrink to. Zero means that it does not shrink.
	Least int
	// Clip shortens a cell. Nil means Line.Clip.
	Clip       func(Line, int) Line
	AlignRight bool
}

// Fit returns a line for each row.
func (t Table) Fit(rows [][]Line, width int) []Line {
	widths, excess := make([]int, len(t.Columns)), -t.Gutter-width
	for i := range t.Columns {
		for _, row := range rows {
			widths[i] = max(widths[i], row[i].Width())
		}
		if widths[i] > 0 {
			excess += widths[i] + t.Gutter
		}
	}
	if t.WidestFirst {
		t.shrinkWidest(widths, excess)
		excess = 0
	}
	lines := make([]Line, len(rows))
	for i, c := range t.Columns {
		if widths[i] == 0 {
			continue
		}
		allowed := widths[i]
		if c.Least > 0 && excess > 0 {
			allowed = max(allowed-excess, c.Least)
		}
		cells, used := make([]Line, len(rows)), 0
		for r, row := range rows {
			cells[r] = c.fit(row[i], allowed)
			used = max(used, cells[r].Width())
		}
		excess -= widths[i] - used
		for r, cell := range cells {
			if lines[r] != nil {
				lines[r] = Join(lines[r], Spaces(t.Gutter))
			}
			if c.AlignRight {
				cell = Join(Spaces(used-cell.Width()), cell)
			}
			lines[r] = Join(lines[r], cell.Pad(used))
		}
	}
	return lines
}

func (t Table) shrinkWidest(widths []int, excess int) {
	for range excess {
		widest := -1
		for i, c := range t.Columns {
			if c.Least > 0 && widths[i] > c.Least && (widest < 0 || widths[i] > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return
		}
		widths[widest]--
	}
}

func (c Column) fit(cell Line, width int) Line {
	if c.Clip == nil || cell.Width() <= width {
		return cell.Clip(width)
	}
	return c.Clip(cell, width)
}
