package predict

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// A columnKind is the type of all the values in a column.
type columnKind int

const (
	textColumn columnKind = iota
	integerColumn
	floatColumn
	booleanColumn
)

// A column is one of a table that goes into the requests.
type column struct {
	name string
	kind columnKind
}

func (c column) isNumeric() bool { return c.kind == integerColumn || c.kind == floatColumn }

// missingWords stand for a missing value among numbers or booleans. Among text they are text: NA is Namibia.
var missingWords = []string{"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", `\n`, "?", "-", "–", "—"}

func isMissing(cell string) bool { return slices.Contains(missingWords, strings.ToLower(cell)) }

func isBoolean(cell string) bool {
	return strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false")
}

func isNumber(cell string) bool { return numberIn(cell) != "" }

// numberIn returns a cell's number as JSON with Python's Infinity, or "". It keeps the digits, since a float would
// round a long ID. Digits after a leading zero, as in a postal code, are no number.
func numberIn(cell string) string {
	digits, sign := strings.TrimPrefix(cell, "+"), ""
	for _, minus := range []string{"-", "−"} {
		if rest, found := strings.CutPrefix(cell, minus); found {
			digits, sign = rest, "-"
		}
	}
	if strings.EqualFold(digits, "inf") || strings.EqualFold(digits, "infinity") {
		return sign + "Infinity"
	}
	mantissa, exponent := digits, ""
	if i := strings.IndexAny(digits, "eE"); i >= 0 {
		mantissa, exponent = digits[:i], digits[i:]
		if _, err := strconv.ParseInt(exponent[1:], 10, 16); err != nil {
			return ""
		}
	}
	whole, fraction, hasPoint := strings.Cut(mantissa, ".")
	switch {
	case whole == "" && fraction == "", !isDigits(whole), !isDigits(fraction), len(whole) > 1 && whole[0] == '0':
		return ""
	case hasPoint && (whole == "" || fraction == ""):
		return sign + cmp.Or(whole, "0") + "." + cmp.Or(fraction, "0") + exponent
	}
	return sign + digits
}

func isDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// numberFormats are the ways in which a spreadsheet shows a number, and whose value can only be guessed.
var numberFormats = sync.OnceValue(func() []numberFormat {
	return []numberFormat{
		{regexp.MustCompile(`^[-+−]?[\d.]*\d,\d[\d,.]*([eE][-+]?\d+)?$`), "a decimal comma or a thousands separator"},
		{regexp.MustCompile(`^[-+−]?\d{1,3}([\p{Zs}'’]\d{3})+([.,]\d+)?$`), "a thousands separator"},
		{regexp.MustCompile(`^[-+−]?\d[\d.,]*\p{Zs}?%$`), "a percent sign"},
		{regexp.MustCompile(`^[-+−(]?(\p{Sc}\p{Zs}?[-−(]?\d[\d.,\p{Zs}]*|\d[\d.,\p{Zs}]*\p{Sc})\)?$`), "a currency sign"},
		{regexp.MustCompile(`^(\(\d[\d.,]*\)|\d[\d.,]*-)$`), "an accountant's minus sign"},
		{regexp.MustCompile(`^(#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)|####+)$`), "a spreadsheet's error in its place"},
	}
})

type numberFormat struct {
	pattern *regexp.Regexp
	cause   string
}

// formatOf returns what keeps a cell from being a plain number, or "" for a cell that is text.
func formatOf(cell string) string {
	for _, format := range numberFormats() {
		if format.pattern.MatchString(cell) {
			return format.cause
		}
	}
	return ""
}

// maxStrayCells is how few words among numbers are more likely a slip, or a row of totals, than a category.
const maxStrayCells = 2

// A census counts the kinds of cells in a column.
type census struct {
	integers, floats, booleans, missing int
	// others has the rows with any other cell.
	others []record
}

func (t *table) censusOf(i int) (c census) {
	for _, r := range t.rows {
		cell := r.cells[i]
		number := numberIn(cell)
		switch {
		case number != "" && isDigits(strings.TrimPrefix(number, "-")):
			c.integers++
		case number != "":
			c.floats++
		case isMissing(cell):
			c.missing++
		case isBoolean(cell):
			c.booleans++
		default:
			c.others = append(c.others, r)
		}
	}
	return c
}

// kindOf returns an error rather than guess, and a note if a column with numbers in it is text.
func (t *table) kindOf(i int) (kind columnKind, note string, err error) {
	c := t.censusOf(i)
	numbers, name := c.integers+c.floats, quoted(t.header.cells[i])
	switch {
	case len(c.others) > 0:
	case c.booleans > 0 && numbers > 0:
		return textColumn, "column " + name + " is read as text, since it has both numbers and true or false", nil
	case c.booleans > 0:
		return booleanColumn, "", nil
	case c.floats+c.missing > 0:
		return floatColumn, "", nil
	default:
		return integerColumn, "", nil
	}
	first := c.others[0]
	found := fmt.Sprintf("has %s in line %d, column %s", quoted(first.cells[i]), first.line, name)
	isText := func(r record) bool { return formatOf(r.cells[i]) == "" }
	switch {
	case !slices.ContainsFunc(c.others, isText):
		return 0, "", fmt.Errorf("%s, a number with %s: save plain numbers, such as 1234.5", found, formatOf(first.cells[i]))
	case numbers == 0:
		return textColumn, "", nil
	case len(c.others) <= maxStrayCells && numbers > len(c.others) && !isDigits(first.cells[i]):
		return 0, "", fmt.Errorf("%s, among numbers: correct or empty the cell, or remove the row if it is a total or a note", found)
	}
	return textColumn, fmt.Sprintf("column %s is read as text, since line %d has %s", name, first.line, quoted(first.cells[i])), nil
}

// isMissing reports whether a cell of the column has no value.
func (c column) isMissing(cell string) bool {
	return cell == "" || c.kind != textColumn && isMissing(cell)
}

// asJSON returns a cell of the column.
func (c column) asJSON(cell string) string {
	switch {
	case c.isMissing(cell):
		return "null"
	case c.kind == booleanColumn:
		return strconv.FormatBool(strings.EqualFold(cell, "true"))
	case c.isNumeric():
		return numberIn(cell)
	}
	return jsonString(cell)
}

func jsonString(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // it replaces what is not UTF-8
	return string(quoted)
}
