package predict

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/kubectl-seldon/internal/words"
)

// A record is one row of a CSV or TSV file, with its cells trimmed.
type record struct {
	line  int
	cells []string
}

func (r record) filled() (count int) {
	for _, cell := range r.cells {
		if cell != "" {
			count++
		}
	}
	return count
}

// isBlank also holds for a line of dashes, as under a header.
func (r record) isBlank() bool {
	return !slices.ContainsFunc(r.cells, func(cell string) bool { return strings.Trim(cell, "-–—") != "" })
}

// A table is a header and its rows, all of the same width. The errors about it follow the name of its file.
type table struct {
	header record
	rows   []record
}

const (
	// delimiters are in the order in which they win a tie. A comma is the likeliest to be part of a value.
	delimiters = "\t;,|"
	// sampleRecords is how many records show which delimiter a file has.
	sampleRecords = 20
	// maxCells bounds the memory for a file of little but delimiters.
	maxCells = 16 << 20
)

// readTable stops after more than maxRows.
func readTable(text []byte, maxRows int) (*table, error) {
	if !bytes.Contains(text, []byte("\n")) { // as Excel for the Mac saves it
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	if start := bytes.TrimSpace(text); bytes.HasPrefix(start, []byte(`{"`)) || bytes.HasPrefix(start, []byte(`[{`)) {
		return nil, errors.New("has JSON, although it is named as a file of rows")
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("is not UTF-8 text: save it as UTF-8")
	}
	text = withoutDelimiterHint(text)
	delimiter := delimiterOf(text)
	if bytes.Count(text, []byte(string(delimiter))) > maxCells {
		return nil, fmt.Errorf("has more than the limit of %d cells", maxCells)
	}
	records, err := readRecords(text, delimiter, maxRows+2)
	if parse, ok := errors.AsType[*csv.ParseError](err); ok {
		return nil, fmt.Errorf(`has a stray or unclosed quote in line %d: put such a cell in quotes, and write "" for a quote in it`,
			parse.StartLine)
	}
	if len(records) < 2 {
		return nil, errors.New("needs a header, and at least one row below it")
	}
	t := &table{header: records[0], rows: records[1:]}
	if err := t.checkWidths(delimiter); err != nil {
		return nil, err
	}
	t.dropEmptyColumns()
	return t, t.checkHeader()
}

var delimiterHint = regexp.MustCompile(`(?i)^"?sep=."?\r?\n`)

// withoutDelimiterHint empties a first line such as "sep=;", which is there for Excel.
func withoutDelimiterHint(text []byte) []byte {
	return text[max(len(delimiterHint.Find(text))-1, 0):]
}

// delimiterOf returns the one that cuts the most records into the same number of cells.
func delimiterOf(text []byte) rune {
	best, bestCount := ',', 0
	for _, delimiter := range delimiters {
		records, _ := readRecords(text, delimiter, sampleRecords) // the records before an error count
		counts := map[int]int{}
		for _, r := range records {
			counts[len(r.cells)]++
		}
		for width, count := range counts {
			if width > 1 && count > bestCount && (count >= counts[1] || len(records[0].cells) > 1) {
				best, bestCount = delimiter, count
			}
		}
	}
	return best
}

// readRecords passes over the empty ones.
func readRecords(text []byte, delimiter rune, limit int) ([]record, error) {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord = delimiter, -1
	reader.TrimLeadingSpace = delimiter != '\t' // it would take a tab for a space
	var records []record
	for len(records) < limit {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return records, err
		}
		r := record{cells: cells}
		r.line, _ = reader.FieldPos(0)
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		if !r.isBlank() {
			records = append(records, r)
		}
	}
	return records, nil
}

// checkWidths also drops the empty cells that a delimiter at the end of a row leaves.
func (t *table) checkWidths(delimiter rune) error {
	if t.hasTitle() {
		return fmt.Errorf("has a title or a comment in line %d, %s, where the header must be: remove the lines above the header",
			t.header.line, quoted(strings.Join(t.header.cells, "")))
	}
	for len(t.header.cells) > len(t.rows[0].cells) && t.header.cells[len(t.header.cells)-1] == "" {
		t.header.cells = t.header.cells[:len(t.header.cells)-1]
	}
	width := len(t.header.cells)
	for i, r := range t.rows {
		if len(r.cells) >= width && (record{cells: r.cells[width:]}).filled() == 0 {
			t.rows[i].cells = r.cells[:width]
			continue
		}
		advice := "give each row a cell for each column, and remove any title, note or total"
		if len(r.cells) > width && delimiter == ',' {
			advice = "remove any title above the header, write a point for a decimal comma, and put other cells with a comma in quotes"
		}
		return fmt.Errorf("has %s in line %d, and %d in its header in line %d: %s",
			words.Count(len(r.cells), "cell"), r.line, width, t.header.line, advice)
	}
	return nil
}

// hasTitle finds a first row with one cell, soon followed by a row of several that can be the real header.
func (t *table) hasTitle() bool {
	isHeader := func(r record) bool { return r.filled() > 1 && !slices.ContainsFunc(r.cells, isNumber) }
	return t.header.filled() == 1 && slices.ContainsFunc(t.rows[:min(len(t.rows), sampleRecords)], isHeader)
}

func (t *table) dropEmptyColumns() {
	used := make([]bool, len(t.header.cells))
	all := append([]record{t.header}, t.rows...)
	for _, r := range all {
		for i, cell := range r.cells {
			used[i] = used[i] || cell != ""
		}
	}
	for n, r := range all {
		kept := r.cells[:0]
		for i, cell := range r.cells {
			if used[i] {
				kept = append(kept, cell)
			}
		}
		all[n].cells = kept
	}
	t.header, t.rows = all[0], all[1:]
}

func (t *table) checkHeader() error {
	if t.startsWithData() {
		return fmt.Errorf("has numbers in line %d, where the header must be: add a line with the names of the columns", t.header.line)
	}
	seen := map[string]bool{}
	for i, name := range t.header.cells {
		switch {
		case name == "" && i == 0, name == "Unnamed: 0":
			return fmt.Errorf("has no name for its first column, in line %d: "+
				"name it or, if it is the index of a data frame, save with index=False", t.header.line)
		case name == "":
			return fmt.Errorf("has no name for column %d, in line %d: name it, and remove any title above the header", i+1, t.header.line)
		case seen[name]:
			return fmt.Errorf("has two columns named %s", quoted(name))
		}
		seen[name] = true
	}
	for _, r := range t.rows {
		if len(r.cells) > 1 && slices.Equal(r.cells, t.header.cells) {
			return fmt.Errorf("has its header again in line %d: remove that line", r.line)
		}
	}
	return nil
}

// startsWithData finds a first row that has numbers just where the next one has.
// A data frame with no names for its columns counts them from 0.
func (t *table) startsWithData() bool {
	var numbers int
	countsColumns := true
	for i, cell := range t.header.cells {
		below := t.rows[0].cells[i]
		if cell != "" && below != "" && isNumber(cell) != isNumber(below) {
			return false
		}
		if isNumber(cell) {
			countsColumns = countsColumns && cell == strconv.Itoa(numbers)
			numbers++
		}
	}
	return numbers == 1 || numbers > 1 && !countsColumns
}

// columnNamed prefers the exact name to one in another letter case.
func (t *table) columnNamed(name string) (int, error) {
	if i := slices.Index(t.header.cells, name); i >= 0 {
		return i, nil
	}
	matches := func(cell string) bool { return strings.EqualFold(cell, strings.TrimSpace(name)) }
	i := slices.IndexFunc(t.header.cells, matches)
	switch {
	case i < 0:
		return 0, fmt.Errorf("has no column %s for --label-column; it has %s", quoted(name), words.Line(words.Some(t.header.cells, 10)))
	case slices.ContainsFunc(t.header.cells[i+1:], matches):
		return 0, fmt.Errorf("has several columns like %s: give --label-column in the right letter case", quoted(name))
	}
	return i, nil
}

// quoted makes a cell safe to show.
func quoted(cell string) string { return `"` + Check{}.excerpt(cell, 40) + `"` }
