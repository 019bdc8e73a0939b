package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// Limits. An API server takes no object over 3 MiB, and a SeldonDeployment is nested about 15 deep.
const (
	maxTotalBytes    = 32 << 20
	maxDocumentBytes = 4 << 20
	maxDepth         = 100
	// maxValues counts the values of a document, with its aliases expanded.
	maxValues  = 500_000
	maxObjects = 20_000
	// maxDocuments leaves room for the empty documents that templates produce.
	maxDocuments = 3 * maxObjects
)

// guessBytes is how far kubectl looks for the { that makes a file JSON.
const guessBytes = 4096

const notUnicode = "it is not UTF-8, or UTF-16 with a byte order mark; save the file as UTF-8"

// replacement is what decoding puts in place of a byte that is not UTF-8.
var replacement = []byte("\ufffd")

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}

// Parse returns the objects in one file, which is YAML or JSON.
//
// kubectl's own reader decides what a file means. Parse also refuses what is over a limit, and
// what that reader would lose in silence, such as the first of two equal keys.
func Parse(name string, data []byte) ([]Object, error) {
	documents, err := readDocuments(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var objects []Object
	for _, d := range documents {
		source := name
		if len(documents) > 1 {
			source = fmt.Sprintf("%s: line %d", name, d.contentLine())
		}
		objects, err = appendDocument(objects, d.json, source)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
	}
	return objects, nil
}

// readDocuments returns the documents that are not empty, each with its JSON.
func readDocuments(data []byte) ([]document, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, err
	}
	if at := bytes.IndexByte(text, 0); at >= 0 {
		return nil, errorAt(1+countLines(text[:at]), notUnicode)
	}
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n') // the reader adds it too, but drops a last line that exactly fills its buffer
	}
	damaged := !utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 // a manifest in UTF-16 has zero bytes

	documents, err := split(text)
	if err != nil {
		return nil, err
	}
	decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), guessBytes)
	for i, d := range documents {
		if err := d.check(); err != nil {
			return nil, err
		}
		var decoded runtime.RawExtension
		if err := decoder.Decode(&decoded); err != nil {
			return nil, d.explain(err)
		}
		if damaged && bytes.Contains(decoded.Raw, replacement) { // in a comment it does no harm
			return nil, errorAt(d.lineWith(func(line []byte) bool { return bytes.Contains(line, replacement) }), notUnicode)
		}
		documents[i].json = decoded.Raw
	}
	if err := decoder.Decode(&runtime.RawExtension{}); !errors.Is(err, io.EOF) {
		return nil, errors.New("it mixes JSON and YAML; put a line with only --- between the documents")
	}
	return slices.DeleteFunc(documents, func(d document) bool { return len(d.json) == 0 }), nil
}
