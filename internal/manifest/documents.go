package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"example.com/kubectl-seldon/internal/fieldpath"
)

var (
	textAfterSeparator  = regexp.MustCompile(`^---\s*[^\s#]`)
	errTooManyDocuments = fmt.Errorf("there are more than the limit of %d documents", maxDocuments)
)

// A document is one JSON value of a file, or the YAML between two separators.
type document struct {
	text      []byte
	firstLine int
	isYAML    bool
	// notJSON is set on YAML that begins like JSON, and is the better message if it is neither.
	notJSON error
	// json is what kubectl's reader makes of the text.
	json []byte
}

// split finds the documents that kubectl's reader will, which itself has no limits and tells no line numbers.
func split(text []byte) ([]document, error) {
	if !utilyaml.IsJSONBuffer(text[:min(len(text), guessBytes)]) {
		return splitYAML(text, 1)
	}
	if deepest, _ := fieldpath.Depth(text); deepest > maxDepth {
		return nil, fmt.Errorf("it is nested deeper than the limit of %d", maxDepth)
	}
	values, end, notJSON := splitJSON(bytes.TrimRight(text, "\r\n")) // a string that was cut off has no line end inside
	if notJSON == nil || len(values) > 1 {
		return values, notJSON
	}
	// Until it has read two JSON values, the reader takes the rest for YAML.
	rest := bytes.TrimPrefix(bytes.TrimLeft(text[end:], " \t\r"), []byte("\n"))
	documents, err := splitYAML(rest, 1+countLines(text[:len(text)-len(rest)]))
	if len(documents) > 0 && utilyaml.IsJSONBuffer(rest) && !bytes.HasPrefix(bytes.TrimSpace(rest), []byte("{{")) {
		documents[0].notJSON = notJSON
	}
	return append(values, documents...), err
}

// splitJSON returns the values before the first error, and the offset at which they end.
func splitJSON(text []byte) (values []document, end int, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for line := 1; len(values) <= maxDocuments; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return values, end, errorAt(1+countLines(text[:min(int(syntax.Offset), len(text))]), "%s", invalidJSON(syntax))
		}
		switch {
		case errors.Is(err, io.EOF):
			return values, end, nil
		case err != nil:
			return values, end, fmt.Errorf("the JSON ends too early: %w", err)
		}
		next := int(decoder.InputOffset())
		values = append(values, document{text: text[end:next], firstLine: line})
		line, end = line+countLines(text[end:next]), next
	}
	return values, end, errTooManyDocuments
}

func splitYAML(text []byte, line int) ([]document, error) {
	var documents []document
	whole := document{text: text, firstLine: line}
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for len(documents) <= maxDocuments {
		part, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, errorAt(whole.lineWith(textAfterSeparator.Match),
				"only a comment may follow --- on its line, and lines must end in LF or CRLF")
		}
		documents = append(documents, document{text: part, firstLine: line, isYAML: true})
		line += countLines(part) + 1 // the separator that ended it
	}
	return nil, errTooManyDocuments
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// lineWith returns the first line that matches and is no comment, or else the document's first.
func (d document) lineWith(matches func(line []byte) bool) int {
	number := d.firstLine
	for line := range bytes.Lines(d.text) {
		if !isComment(line) && matches(line) {
			return number
		}
		number++
	}
	return d.firstLine
}

func isComment(line []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) }

// contentLine returns the line on which the object begins.
func (d document) contentLine() int {
	return d.lineWith(func(line []byte) bool { return len(bytes.TrimSpace(line)) > 0 && !bytes.HasPrefix(line, []byte("---")) })
}

// check comes before the document is decoded, since each value takes far more memory than its text.
func (d document) check() error {
	values := 0
	for _, separator := range []string{",", "\n", "\r", "- ", "[", "{"} {
		values += bytes.Count(d.text, []byte(separator))
	}
	values -= bytes.Count(d.text, []byte("\r\n"))
	switch {
	case len(d.text) > maxDocumentBytes:
		return errorAt(d.contentLine(), "the document is larger than the limit of %d MiB", maxDocumentBytes>>20)
	case values > maxValues:
		return errorAt(d.contentLine(), "the document has more than the limit of %d values", maxValues)
	case d.isYAML:
		return d.checkYAML()
	}
	return nil
}
