package manifest

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	syntax "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

const (
	unrendered  = "a {{ }} template has not been rendered; pipe the output of helm template instead"
	nonBreaking = "it has a non-breaking space in place of a plain one, as text copied from a web page may"
)

var (
	separator   = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	syntaxError = regexp.MustCompile(`(?s)^(?:error converting YAML to JSON: )?(?:yaml: )?(?:line (\d+): )?(.*)`)
)

var usualCauses = []struct {
	line    *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`^\s*//`), "it is a // comment, which neither JSON nor YAML has"},
	{regexp.MustCompile(`^[ -]*\t\s*\S`), "it is indented with a tab; YAML allows only spaces"},
	{regexp.MustCompile(`\{\{`), unrendered},
	{regexp.MustCompile("^```"), "it is a Markdown fence; keep only what is between the fences"},
	{regexp.MustCompile(`^[\s-]*\S*\x{a0}`), nonBreaking},
}

func yamlDocuments(text []byte) ([]document, error) {
	var documents []document
	// start and firstLine are where the present document begins, and content is its first line that is no comment.
	start, firstLine, content := 0, 1, 0
	finish := func(end int) error {
		if content == 0 {
			return nil
		}
		if err := checkSize(content, text[start:end], len(documents)+1); err != nil {
			return err
		}
		converted, err := yamlToJSON(text[start:end])
		if at, ok := errors.AsType[*lineError](err); ok {
			at.line += firstLine - 1
		}
		if err == nil && string(converted) != "null" {
			documents = append(documents, document{content, converted})
		}
		return err
	}
	offset, number := 0, 0
	for line := range bytes.Lines(text) {
		number++
		rest := line
		if (line[0] == '-' || line[0] == '.') && separator.Match(line) {
			if err := finish(offset); err != nil {
				return nil, err
			}
			start, firstLine, content, rest = offset+len("---"), number, 0, line[len("---"):]
		}
		if rest = bytes.TrimSpace(rest); content == 0 && len(rest) > 0 && rest[0] != '#' && rest[0] != '%' {
			content = number
		}
		offset += len(line)
	}
	err := finish(len(text))
	return documents, err
}

// yamlToJSON checks a document as a syntax tree, which has line numbers, and then
// converts it with kubectl's own library, so that each value means what it means there.
func yamlToJSON(text []byte) ([]byte, error) {
	var tree, more syntax.Node
	decoder := syntax.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&tree)
	if err == nil { // what follows a complete value would otherwise be dropped in silence
		if err = decoder.Decode(&more); errors.Is(err, io.EOF) {
			err = nil
		}
	}
	if err != nil {
		return nil, explainSyntax(text, err)
	}
	if _, err := (sizes{}).check(&tree, 0); err != nil {
		return nil, err
	}
	converted, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, explainSyntax(text, err)
	}
	return converted, nil
}

// explainSyntax looks for the usual causes, since the parser names only the symptom.
func explainSyntax(text []byte, err error) error {
	match := syntaxError.FindStringSubmatch(err.Error())
	reported, _ := strconv.Atoi(match[1])
	if strings.Contains(match[2], "exceeded max depth") {
		return errorAt(max(reported, 1), "it is nested deeper than the limit of %d", maxDepth)
	}
	number := 0
	for line := range bytes.Lines(text) {
		// The parser may notice a line or two late.
		if number++; number < reported-2 || bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) {
			continue
		}
		for _, c := range usualCauses {
			if c.line.Match(line) {
				return errorAt(number, "%s", c.message)
			}
		}
	}
	return errorAt(max(reported, 1), "it is not valid YAML: %s", match[2])
}

// sizes remembers what each anchor expands to.
type sizes map[*syntax.Node]size

type size struct{ values, bytes, depth int }

func (s sizes) check(n *syntax.Node, depth int) (size, error) {
	total := size{values: 1, bytes: len(n.Value)}
	if n.Kind == syntax.AliasNode {
		var complete bool
		if total, complete = s[n.Alias]; !complete {
			return total, errorAt(n.Line, "the alias *%s is inside its own anchor", n.Value)
		}
	}
	if depth+total.depth > maxDepth {
		return total, errorAt(n.Line, "it is nested deeper than the limit of %d", maxDepth)
	}
	if n.Kind == syntax.MappingNode {
		if err := checkKeys(n); err != nil {
			return total, err
		}
	}
	for _, child := range n.Content {
		inner, err := s.check(child, depth+1)
		if err != nil {
			return total, err
		}
		total = size{total.values + inner.values, total.bytes + inner.bytes, max(total.depth, inner.depth+1)}
		if total.values > 2*maxValues || total.bytes > maxDocumentBytes { // keys count here too
			return total, errorAt(child.Line, "with its aliases expanded, the document is over the limit of %d MiB or %d values", maxDocumentBytes>>20, maxValues)
		}
	}
	if n.Anchor != "" {
		s[n] = total
	}
	return total, nil
}

func checkKeys(mapping *syntax.Node) error {
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		switch first, repeated := lines[key.Value]; {
		case key.Kind == syntax.MappingNode: // {{ x }} is valid YAML: a map whose key is a map
			return errorAt(key.Line, unrendered)
		case strings.HasPrefix(key.Value, "\u00a0"):
			return errorAt(key.Line, nonBreaking)
		case repeated && key.Tag != "!!merge":
			return errorAt(key.Line, "the key %q is there twice, %d lines apart; is a --- missing?", key.Value, key.Line-first)
		}
		lines[key.Value] = key.Line
	}
	return nil
}
