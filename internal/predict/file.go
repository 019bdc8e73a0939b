package predict

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize is the limit for a request, and for an expected answer.
const MaxFileSize = 8 << 20

var errFileTooLarge = fmt.Errorf("is larger than the limit of %d MiB", MaxFileSize>>20)

// ReadFile reads a request or an expected answer, which must be one JSON object, and returns it as UTF-8.
func ReadFile(path string) ([]byte, error) {
	text, err := readJSON(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%s cannot be read: %w", path, failed.Err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return text, nil
}

func readJSON(path string) ([]byte, error) {
	file, err := os.Open(path) //nolint:gosec // the user names the file
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxFileSize {
		return nil, errFileTooLarge
	}
	_, err = parseOwn(text)
	return text, err
}
