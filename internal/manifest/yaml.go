package manifest

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	syntax "go.yaml.in/yaml/v3"
)

const (
	unrendered  = "a {{ }} template has not been rendered; pipe the output of helm template instead"
	nonBreaking = "it has a non-breaking space in place of a plain one, as text copied from a web page may"
)

var syntaxError = regexp.MustCompile(`(?s)^(?:error converting YAML to JSON: )?(?:yaml: )?(?:line (\d+): )?(.*)`)

var usualCauses = []struct {
	line    *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`^\s*//`), "it is a // comment, which neither JSON nor YAML has"},
	{regexp.MustCompile(`^[ -]*\t\s*\S`), "it is indented with a tab; YAML allows only spaces"},
	{regexp.MustCompile(`^%(YAML|TAG) `), "it is a YAML directive, which kubectl does not read; remove it"},
	{regexp.MustCompile(`^---#`), "a comment after this --- needs a space before it"},
	{regexp.MustCompile("^\ufeff---"), "it begins with a byte order mark, as happens when files are joined; remove the mark"},
	{regexp.MustCompile(`\{\{`), unrendered},
	{regexp.MustCompile("^```"), "it is a Markdown fence; keep only what is between the fences"},
	{regexp.MustCompile(`^[\s-]*\S*\x{a0}`), nonBreaking},
}

// checkYAML looks at the document as a syntax tree, which has line numbers and leaves aliases unexpanded.
func (d document) checkYAML() error {
	decoder := syntax.NewDecoder(bytes.NewReader(d.text))
	for first := true; ; first = false {
		var tree syntax.Node
		err := decoder.Decode(&tree)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return d.explain(err)
		case first:
			_, err = treeCheck{d.firstLine - 1, secretMark.Match(d.text), map[*syntax.Node]size{}}.check(&tree, 0)
		case tree.Content[0].Tag != "!!null":
			err = errorAt(d.firstLine-1+tree.Line, "kubectl would ignore the document that begins here; end the lines in LF or CRLF")
		}
		if err != nil {
			return err
		}
	}
}

// explain looks for the usual causes of a syntax error, since the parser names only the symptom.
func (d document) explain(err error) error {
	if d.notJSON != nil {
		return d.notJSON
	}
	match := syntaxError.FindStringSubmatch(err.Error())
	reported, _ := strconv.Atoi(match[1])
	reported = d.firstLine - 1 + max(reported, 1)
	if strings.Contains(match[2], "exceeded max depth") {
		return errorAt(reported, "it is nested deeper than the limit of %d", maxDepth)
	}
	number := d.firstLine - 1
	for line := range bytes.Lines(d.text) {
		number++
		if number < reported-2 || isComment(line) { // the parser may notice a line or two late
			continue
		}
		for _, c := range usualCauses {
			if c.line.Match(line) {
				return errorAt(number, "%s", c.message)
			}
		}
	}
	if alias := unknownAlias.FindStringSubmatch(match[2]); alias != nil { // the parser gives no line for it
		reported = d.lineWith(func(line []byte) bool { return bytes.Contains(line, []byte("*"+alias[1])) })
	}
	return errorAt(reported, "%s", invalidYAML(match[2]))
}

// A treeCheck checks the nodes of one document.
type treeCheck struct {
	// linesBefore is how many lines of the file come before the document.
	linesBefore int
	// hasSecret is set if the document may hold a Secret, whose text is taken for keys if it lacks quotes or indentation.
	hasSecret bool
	// anchors holds what each anchor expands to.
	anchors map[*syntax.Node]size
}

func (c treeCheck) errorAt(n *syntax.Node, format string, args ...any) error {
	return errorAt(c.linesBefore+n.Line, format, args...)
}

type size struct{ values, bytes, depth int }

func (c treeCheck) check(n *syntax.Node, depth int) (size, error) {
	total := size{values: 1, bytes: len(n.Value)}
	if n.Kind == syntax.AliasNode {
		var complete bool
		total, complete = c.anchors[n.Alias]
		if !complete {
			return total, c.errorAt(n, "the alias is inside its own anchor")
		}
	}
	if depth+total.depth > maxDepth {
		return total, c.errorAt(n, "it is nested deeper than the limit of %d", maxDepth)
	}
	if n.Kind == syntax.MappingNode {
		if err := c.checkKeys(n); err != nil {
			return total, err
		}
	}
	for _, child := range n.Content {
		inner, err := c.check(child, depth+1)
		if err != nil {
			return total, err
		}
		total = size{total.values + inner.values, total.bytes + inner.bytes, max(total.depth, inner.depth+1)}
		if total.values > 2*maxValues || total.bytes > maxDocumentBytes { // keys count here too
			return total, c.errorAt(child, "with its aliases expanded, the document is over the limit of %d MiB or %d values",
				maxDocumentBytes>>20, maxValues)
		}
	}
	if n.Anchor != "" {
		c.anchors[n] = total
	}
	return total, nil
}

func (c treeCheck) checkKeys(mapping *syntax.Node) error {
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		switch first, repeated := lines[key.Value]; {
		case key.Kind == syntax.MappingNode: // {{ x }} is valid YAML: a map whose key is a map
			return c.errorAt(key, unrendered)
		case strings.HasPrefix(key.Value, "\u00a0"):
			return c.errorAt(key, nonBreaking)
		case repeated && key.Tag != "!!merge":
			return c.errorAt(key, "%s appears twice, %d lines apart; is a --- missing?", c.describeKey(key.Value), key.Line-first)
		}
		lines[key.Value] = key.Line
	}
	return nil
}

func (c treeCheck) describeKey(key string) string {
	if c.hasSecret && !slices.Contains(secretFields, key) {
		return "the key on this line"
	}
	return "the key " + strconv.Quote(key)
}
