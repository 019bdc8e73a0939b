package predict

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/words"
)

// A row is a request that is not yet in any protocol.
type row struct {
	columns []column
	cells   []string
}

func (d *Documents) addRows(path string, text []byte) error {
	documents, notes, err := readRows(text, d.labelColumn, maxDocuments-len(d.All))
	if err != nil {
		return fmt.Errorf("%s %w", path, err)
	}
	for _, note := range notes {
		d.Notes = append(d.Notes, path+": "+note)
	}
	for _, document := range documents {
		document.Path = path
		if err := d.add(document); err != nil {
			return err
		}
	}
	return nil
}

func readRows(text []byte, labelColumn string, maxRows int) (documents []Document, notes []string, err error) {
	t, err := readTable(text, maxRows)
	if err != nil {
		return nil, nil, err
	}
	labelAt := -1
	if labelColumn != "" {
		if labelAt, err = t.columnNamed(labelColumn); err != nil {
			return nil, nil, err
		}
	}
	var label column
	var features []column
	for i, name := range t.header.cells {
		kind, note, err := t.kindOf(i)
		if err != nil {
			return nil, nil, err
		}
		if note != "" {
			notes = append(notes, note)
		}
		if i == labelAt {
			label = column{name, kind}
		} else {
			features = append(features, column{name, kind})
		}
	}
	if len(features) == 0 {
		return nil, nil, errors.New("has no column but the label")
	}
	for _, r := range t.rows {
		document := Document{Name: fmt.Sprint("line ", r.line), Line: r.line, row: &row{features, r.cells}}
		if labelAt >= 0 {
			if !label.isMissing(r.cells[labelAt]) {
				document.Label = r.cells[labelAt]
			}
			document.row.cells = slices.Delete(r.cells, labelAt, labelAt+1)
		}
		documents = append(documents, document)
	}
	return documents, notes, nil
}

// each returns a part of a request for each cell, with commas between them.
func (r *row) each(part func(c column, cell string) string) string {
	parts := make([]string, len(r.cells))
	for i, cell := range r.cells {
		parts[i] = part(r.columns[i], cell)
	}
	return strings.Join(parts, ",")
}

func (r *row) isNumeric() bool {
	return !slices.ContainsFunc(r.columns, func(c column) bool { return !c.isNumeric() })
}

func seldonRequest(r *row) string {
	names := r.each(func(c column, _ string) string { return jsonString(c.name) })
	return `{"data":{"names":[` + names + `],"ndarray":[[` + r.each(column.asJSON) + `]]}}`
}

// tensorflowRequest names the columns only if one tensor cannot hold them all.
func tensorflowRequest(r *row) string {
	if r.isNumeric() {
		return `{"instances":[[` + r.each(column.asJSON) + `]]}`
	}
	member := func(c column, cell string) string { return jsonString(c.name) + ":" + c.asJSON(cell) }
	return `{"instances":[{` + r.each(member) + `}]}`
}

var v2Datatypes = map[columnKind]string{textColumn: "BYTES", integerColumn: "INT64", floatColumn: "FP64", booleanColumn: "BOOL"}

// v2Request has one tensor of numbers, or else an input for each column, which MLServer makes a data frame of.
func v2Request(r *row) string {
	if r.isNumeric() {
		return fmt.Sprintf(`{"inputs":[{"name":"input-0","shape":[1,%d],"datatype":"FP64","data":[%s]}]}`,
			len(r.cells), r.each(column.asJSON))
	}
	input := func(c column, cell string) string {
		var parameters string
		if c.kind == textColumn {
			parameters = `"parameters":{"content_type":"str"},`
		}
		return fmt.Sprintf(`{"name":%s,"shape":[1,1],"datatype":%q,%s"data":[%s]}`,
			jsonString(c.name), v2Datatypes[c.kind], parameters, c.asJSON(cell))
	}
	return `{"parameters":{"content_type":"pd"},"inputs":[` + r.each(input) + `]}`
}

// maxRowsSize bounds the requests that are made of rows, each of which repeats the header.
const maxRowsSize = 4 * maxTotalSize

// inProtocol returns the check with a request for each of its rows.
func (c Check) inProtocol(protocolName string) (Check, error) {
	if !slices.ContainsFunc(c.Cases, func(one Case) bool { return one.Request.row != nil }) {
		return c, nil
	}
	p, err := protocolNamed(protocolName)
	if err != nil {
		return c, err
	}
	var size int
	fields := object{p.requestFields[0]: true}
	c.Cases = slices.Clone(c.Cases)
	for i := range c.Cases {
		request := &c.Cases[i].Request
		if request.row == nil {
			continue
		}
		request.Text, request.fields = []byte(p.rowRequest(request.row)), fields
		size += len(request.Text)
		switch {
		case len(request.Text) > MaxFileSize:
			return c, fmt.Errorf("the request in %s %w", request.Name, errFileTooLarge)
		case size > maxRowsSize:
			return c, fmt.Errorf("as requests, the rows are larger than the limit of %d MiB", maxRowsSize>>20)
		}
	}
	c.Request = c.Cases[0].Request.Text
	return c, nil
}

// maxPreviewLength bounds the request that a dry run shows, in bytes.
const maxPreviewLength = 4000

// Previews shows, for each check, the first request, if that is not sent as it stands in its file.
func (c Checks) Previews(mask func(string) string) (lines []string) {
	for _, predictor := range slices.Sorted(maps.Keys(c)) {
		cases := c[predictor].Cases
		if len(cases) == 0 || cases[0].Request.row == nil && !cases[0].Request.unwrapped {
			continue
		}
		first := cases[0].Request
		lines = append(lines, fmt.Sprintf("the first of %s, from line %d of %s, would be %s", words.Count(len(cases), "request"),
			first.Line, words.Line(first.Path), Check{Mask: mask}.excerpt(string(first.Text), maxPreviewLength)))
	}
	return lines
}
