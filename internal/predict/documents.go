package predict

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/words"
)

// The limits for requests, and for expected answers: of one, and of all in a file or folder, after decompression.
const (
	MaxFileSize  = 8 << 20
	maxTotalSize = 64 << 20
	maxDocuments = 10_000
)

var errFileTooLarge = fmt.Errorf("is larger than the limit of %d MiB", MaxFileSize>>20)

// A Document is one request or expected answer.
type Document struct {
	// Path is its file. Name tells it from the others that were read with it, as "line 7" or "iris.json".
	Path, Name string
	// Line is the one on which it starts.
	Line int
	// Text is a JSON object in UTF-8. In a request it may have NaN and Infinity, as Python writes them.
	// A row has no Text until the model's protocol is known.
	Text []byte
	// Label is the right answer to a row, or empty.
	Label string

	// fields are those at its top, without their values.
	fields object
	row    *row
	// unwrapped marks a request that came in a CloudEvent.
	unwrapped bool
}

// Documents are those of a file, in its order, or of a folder, in the order of the files' names.
type Documents struct {
	All []Document
	// Files are all that were read.
	Files []string
	// Notes say what was passed over, or read in a way that may surprise.
	Notes []string

	path        string
	areAnswers  bool
	labelColumn string
	folder      bool
	size        int
}

// ReadRequests takes a file, or a folder of files, each of which may be gzipped. A file has JSON objects, alone or in
// lists, or Seldon's payload log, or rows. The labelColumn of rows, unless it is "", is no part of the requests.
func ReadRequests(path, labelColumn string) (*Documents, error) {
	d := &Documents{path: path, labelColumn: labelColumn}
	return d, d.read()
}

// ReadAnswers is like ReadRequests, but takes only plain JSON.
func ReadAnswers(path string) (*Documents, error) {
	d := &Documents{path: path, areAnswers: true}
	return d, d.read()
}

// HasRows reports whether any of the files was a table.
func (d *Documents) HasRows() bool {
	return slices.ContainsFunc(d.All, func(document Document) bool { return document.row != nil })
}

func (d *Documents) read() error {
	if err := d.findFiles(); err != nil {
		return err
	}
	for _, path := range d.Files {
		text, err := readText(path, maxTotalSize-d.size+1)
		if err != nil {
			return unreadable(path, err)
		}
		d.size += len(text)
		if d.size > maxTotalSize {
			return fmt.Errorf("%s is larger than the limit of %d MiB, uncompressed", d.path, maxTotalSize>>20)
		}
		if err := d.addFile(path, text); err != nil {
			return err
		}
	}
	if len(d.All) == 0 {
		return errors.New(strings.Join(slices.Concat([]string{d.path + " has no request in it"}, d.Notes), "; "))
	}
	return nil
}

func unreadable(path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("%s cannot be read: %w", path, err)
}

var (
	jsonExtensions = []string{".json", ".jsonl", ".ndjson"}
	rowExtensions  = []string{".csv", ".tsv"}
)

func hasExtension(path string, extensions []string) bool {
	return slices.Contains(extensions, filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz")))
}

func (d *Documents) findFiles() error {
	if !isFolder(d.path) {
		d.Files = []string{d.path}
		return nil
	}
	d.folder = true
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return unreadable(d.path, err)
	}
	extensions := jsonExtensions
	if !d.areAnswers {
		extensions = slices.Concat(jsonExtensions, rowExtensions)
	}
	for _, entry := range entries {
		path := filepath.Join(d.path, entry.Name())
		if hasExtension(path, extensions) && !strings.HasPrefix(entry.Name(), ".") && !isFolder(path) {
			d.Files = append(d.Files, path)
		}
	}
	if len(d.Files) == 0 {
		return fmt.Errorf("%s is a folder with no %s file in it", d.path, oneOf(extensions))
	}
	return nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// readText returns up to limit bytes of a file's text. It knows gzip by the content, since a pipe has no extension.
func readText(path string, limit int) ([]byte, error) {
	file, err := os.Open(path) //nolint:gosec // the user names the file
	if err != nil {
		return nil, err
	}
	defer file.Close()
	buffered := bufio.NewReader(file)
	var content io.Reader = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" { // the next Read has any error
		content, err = gzip.NewReader(buffered)
		if err != nil {
			return nil, err
		}
	}
	var text bytes.Buffer
	if info, err := file.Stat(); err == nil {
		text.Grow(int(min(info.Size(), int64(limit))) + bytes.MinRead)
	}
	_, err = text.ReadFrom(io.LimitReader(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), int64(limit)))
	return text.Bytes(), err
}

func (d *Documents) addFile(path string, text []byte) error {
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return fmt.Errorf("%s %w", path, errEmpty)
	case !utf8.Valid(text):
		return fmt.Errorf("%s is not UTF-8 text, from line %d on: save it as UTF-8", path, firstInvalidLine(text))
	case !hasExtension(path, rowExtensions):
		return d.addJSON(path, text)
	case d.areAnswers:
		return fmt.Errorf("%s has rows, and expected answers are JSON: for a column of right answers, use --label-column", path)
	}
	return d.addRows(path, text)
}

func firstInvalidLine(text []byte) (number int) {
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) {
			break
		}
	}
	return number
}

// add takes a document whose Name is its place in the file, or empty if the file has nothing else.
func (d *Documents) add(document Document) error {
	place := document.Name
	switch {
	case len(d.All) == maxDocuments:
		return fmt.Errorf("%s has more than the limit of %d requests or answers", d.path, maxDocuments)
	case len(document.Text) > MaxFileSize:
		return fmt.Errorf("%s %w", where(document.Path, place), errFileTooLarge)
	case place == "":
		document.Name = filepath.Base(document.Path)
	case d.folder:
		document.Name = filepath.Base(document.Path) + ", " + place
	}
	d.All = append(d.All, document)
	return nil
}

// where returns the subject of an error, as "requests.jsonl, line 7,".
func where(path, place string) string {
	if place == "" {
		return path
	}
	return path + ", " + place + ","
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
		return nil, fmt.Errorf("%s has %s, and %s has %s",
			requests.path, words.Count(len(cases), "request"), expected.path, words.Count(len(expected.All), "answer"))
	}
	for i, answer := range expected.All {
		cases[i].Expect = answer
	}
	return cases, nil
}

func (d *Documents) files() sets.Set[string] {
	names := sets.New[string]()
	for _, document := range d.All {
		names.Insert(strings.TrimSuffix(filepath.Base(document.Path), ".gz"))
	}
	return names
}
