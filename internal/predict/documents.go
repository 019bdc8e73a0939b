package predict

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/words"
)

// The limits for requests, and for expected answers: of one, and of all in a file or folder.
const (
	MaxFileSize  = 8 << 20
	maxTotalSize = 64 << 20
	maxDocuments = 10_000
)

var errFileTooLarge = fmt.Errorf("is larger than the limit of %d MiB", MaxFileSize>>20)

// A Document is one request or expected answer: a JSON object, in UTF-8.
type Document struct {
	// Path is its file. Name tells it from the others that were read with it, as "line 7" or "iris.json".
	Path, Name string
	Text       []byte
	// fields are those at its top, without their values.
	fields object
}

// Documents are those of a file, in its order, or of a folder, in the order of the files' names.
type Documents struct {
	All    []Document
	path   string
	folder bool
	size   int
}

// Read takes a file with one JSON object or many, as in JSON Lines, or a folder of such files.
func Read(path string) (*Documents, error) {
	d := &Documents{path: path}
	err := d.read()
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%s cannot be read: %w", failed.Path, failed.Err)
	}
	return d, err
}

func (d *Documents) read() error {
	info, err := os.Stat(d.path)
	if err != nil {
		return err
	} else if d.folder = info.IsDir(); !d.folder {
		return d.readFile(d.path)
	}
	entries, err := os.ReadDir(d.path)
	for _, entry := range entries {
		isJSON := slices.Contains([]string{".json", ".jsonl", ".ndjson"}, strings.ToLower(filepath.Ext(entry.Name())))
		if err == nil && isJSON && !strings.HasPrefix(entry.Name(), ".") {
			err = d.readFile(filepath.Join(d.path, entry.Name()))
		}
	}
	if err == nil && len(d.All) == 0 {
		return fmt.Errorf("%s is a folder with no .json file in it", d.path)
	}
	return err
}

func (d *Documents) readFile(path string) error {
	file, err := os.Open(path) //nolint:gosec // the user names the file
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), int64(maxTotalSize-d.size+1)))
	if err != nil {
		return err
	}
	if d.size += len(text); d.size > maxTotalSize {
		return fmt.Errorf("%s is larger than the limit of %d MiB", d.path, maxTotalSize>>20)
	}
	return d.add(path, text)
}

// add names the line of a fault, if the text has several documents.
func (d *Documents) add(path string, text []byte) error {
	parts := split(text, maxDocuments-len(d.All)+1)
	if len(d.All)+len(parts) > maxDocuments {
		return fmt.Errorf("%s has more than the limit of %d JSON objects", d.path, maxDocuments)
	}
	for _, part := range parts {
		document, where := Document{Path: path, Name: filepath.Base(path), Text: part.text, fields: object{}}, path
		if len(parts) > 1 {
			line := fmt.Sprint("line ", part.line)
			where, document.Name = path+", "+line+",", document.Name+", "+line
			if !d.folder {
				document.Name = line
			}
		}
		if len(part.text) > MaxFileSize {
			return fmt.Errorf("%s %w", where, errFileTooLarge)
		}
		body, err := parseOwn(part.text)
		if syntax, ok := errors.AsType[*syntaxError](err); ok && len(parts) > 1 {
			syntax.line, where = syntax.line+part.line-1, path
		}
		if err != nil {
			return fmt.Errorf("%s %w", where, err)
		}
		for key, value := range body {
			if value != nil {
				document.fields[key] = true
			}
		}
		d.All = append(d.All, document)
	}
	return nil
}

// A part is a piece of a file, and the line on which it starts.
type part struct {
	text []byte
	line int
}

// split cuts a text after each JSON value, into at least one part and at most limit. The last one may be faulty.
func split(text []byte, limit int) (parts []part) {
	decoder, line := json.NewDecoder(bytes.NewReader(text)), 1
	for end := 0; len(parts) < limit; {
		rest := bytes.TrimLeft(text[end:], " \t\r\n")
		start := len(text) - len(rest)
		line += bytes.Count(text[end:start], []byte("\n"))
		if len(rest) == 0 {
			break
		}
		if decoder.Decode(new(json.RawMessage)) != nil {
			// In JSON Lines, a line that is cut short must not take the next one with it.
			first, next, _ := bytes.Cut(rest, []byte("\n"))
			if bytes.HasPrefix(next, []byte("{")) {
				return append(parts, part{bytes.TrimSpace(first), line}, part{next, line + 1})
			}
			parts = append(parts, part{bytes.TrimSpace(rest), line})
			break
		}
		end = int(decoder.InputOffset())
		parts = append(parts, part{text[start:end], line})
		line += bytes.Count(text[start:end], []byte("\n"))
	}
	if len(parts) <= 1 {
		return []part{{text, 1}}
	}
	return parts
}

// A Case is a request, and what the answer must contain. Expect may have no Text.
type Case struct{ Request, Expect Document }

// Pair gives each request its expected answer: by name between two folders, and else by order. Expected may be nil.
func Pair(requests, expected *Documents) ([]Case, error) {
	cases := make([]Case, len(requests.All))
	for i, request := range requests.All {
		cases[i].Request = request
	}
	if expected == nil {
		return cases, nil
	}
	if requests.folder && expected.folder {
		if odd := requests.files().SymmetricDifference(expected.files()); len(odd) > 0 {
			return nil, fmt.Errorf("only one of %s and %s has %s", requests.path, expected.path, words.Some(sets.List(odd), 3))
		}
	}
	if len(expected.All) != len(cases) {
		return nil, fmt.Errorf("%s has %s, and %s has %s", requests.path, words.Count(len(cases), "request"), expected.path, words.Count(len(expected.All), "answer"))
	}
	for i, answer := range expected.All {
		cases[i].Expect = answer
	}
	return cases, nil
}

func (d *Documents) files() sets.Set[string] {
	names := sets.New[string]()
	for _, document := range d.All {
		names.Insert(filepath.Base(document.Path))
	}
	return names
}
