package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	strictjson "sigs.k8s.io/json"

	"example.com/kubectl-seldon/internal/nesting"
)

// Limits. An API server takes no object over 3 MiB, and a SeldonDeployment is nested about 15 deep.
const (
	maxTotalBytes    = 32 << 20
	maxDocumentBytes = 4 << 20
	maxDepth         = 100
	// maxValues counts the values of a document, with its aliases expanded.
	maxValues  = 500_000
	maxObjects = 20_000
)

// A document is one of a file's, as JSON.
type document struct {
	line int
	json []byte
}

// A lineError is about one line of a file.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.message) }

func errorAt(line int, format string, args ...any) error {
	return &lineError{line, fmt.Sprintf(format, args...)}
}

// Parse returns the objects in one file, which is YAML or JSON.
func Parse(name string, data []byte) ([]Object, error) {
	text, err := decodeText(data)
	var documents []document
	if err == nil {
		documents, err = splitDocuments(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var objects []Object
	for _, d := range documents {
		source := name
		if len(documents) > 1 {
			source = fmt.Sprintf("%s: line %d", name, d.line)
		}
		var content any
		duplicates, err := strictjson.UnmarshalStrict(d.json, &content, strictjson.DisallowDuplicateFields)
		if err = errors.Join(append(duplicates, err)...); err == nil {
			objects, err = appendObjects(objects, content, source)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
	}
	return objects, nil
}

// decodeText returns UTF-8 with plain line ends and no byte order marks.
func decodeText(data []byte) ([]byte, error) {
	var err error
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), len(data) > 1 && data[0] != 0 && data[1] == 0: // as PowerShell's > writes
		data, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), len(data) > 1 && data[0] == 0 && data[1] != 0:
		data, err = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	}
	if err != nil {
		return nil, err
	}
	// Files that have been joined have a mark at the start of each part.
	for _, r := range [][2]string{{"\r\n", "\n"}, {"\r", "\n"}, {"\n\ufeff", "\n"}} {
		if bytes.Contains(data, []byte(r[0])) {
			data = bytes.ReplaceAll(data, []byte(r[0]), []byte(r[1]))
		}
	}
	data = bytes.TrimLeft(data, "\ufeff")
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		number := 0
		for line := range bytes.Lines(data) {
			if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
				break
			}
		}
		return nil, errorAt(number, "it is not UTF-8 or UTF-16 text; save the file as UTF-8")
	}
	return data, nil
}

func splitDocuments(text []byte) ([]document, error) {
	start := bytes.TrimSpace(text)
	if !bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("{{")) {
		return yamlDocuments(text)
	}
	documents, err := jsonDocuments(text)
	if _, syntax := errors.AsType[*json.SyntaxError](err); syntax || errors.Is(err, io.ErrUnexpectedEOF) {
		// It may be JSON documents between ---, or YAML in flow style.
		if asYAML, yamlErr := yamlDocuments(text); yamlErr == nil {
			return asYAML, nil
		}
	}
	return documents, err
}

func jsonDocuments(text []byte) ([]document, error) {
	if deepest, _ := nesting.Depth(text); deepest > maxDepth {
		return nil, fmt.Errorf("it is nested deeper than the limit of %d", maxDepth)
	}
	var documents []document
	decoder := json.NewDecoder(bytes.NewReader(text))
	line, counted := 1, 0
	lineAt := func(offset int) int {
		offset = max(min(offset, len(text)), counted)
		line, counted = line+bytes.Count(text[counted:offset], []byte("\n")), offset
		return line
	}
	for {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d: it is not valid JSON: %w", lineAt(int(syntax.Offset)), err)
		}
		switch {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, fmt.Errorf("the JSON ends too early: %w", err)
		}
		documents = append(documents, document{lineAt(int(decoder.InputOffset()) - len(raw)), raw})
		if err := checkSize(line, raw, len(documents)); err != nil {
			return nil, err
		}
	}
}

// checkSize refuses a document before it is parsed, since each value takes far more memory than text.
func checkSize(line int, text []byte, documents int) error {
	values := 0
	for _, separator := range []string{",", "\n", "- ", "[", "{"} {
		values += bytes.Count(text, []byte(separator))
	}
	switch {
	case len(text) > maxDocumentBytes:
		return errorAt(line, "the document is larger than the limit of %d MiB", maxDocumentBytes>>20)
	case values > maxValues:
		return errorAt(line, "the document has more than the limit of %d values", maxValues)
	case documents > maxObjects:
		return errorAt(line, "there are more than the limit of %d objects", maxObjects)
	}
	return nil
}
