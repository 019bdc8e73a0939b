package predict

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	strictjson "sigs.k8s.io/json"
)

// An object is decoded JSON whose numbers are json.Numbers. The model decides its shape.
type object = map[string]any

// The errors of parseObject follow the name of what was parsed.
var (
	errEmpty     = errors.New("is empty")
	errNotFinite = errors.New("has NaN or infinity")
)

func parseObject(text []byte) (object, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errEmpty
	}
	// The decoder would replace such bytes in silence.
	if !utf8.Valid(text) {
		return nil, errors.New("is not UTF-8 text")
	}
	// Unlike a Decoder, Unmarshal refuses text after the value.
	err := json.Unmarshal(text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, explainSyntax(text, syntax)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var body object
	err = decoder.Decode(&body)
	if err != nil || body == nil {
		return nil, errors.New("is not a JSON object")
	}
	return body, nil
}

// parseOwn is for the user's JSON, in which a key that is there twice is a slip: only one of its values would count.
func parseOwn(text []byte) (object, error) {
	body, err := parseObject(text)
	if err != nil {
		return nil, err
	}
	if twice, _ := strictjson.UnmarshalStrict(text, new(any), strictjson.DisallowDuplicateFields); len(twice) > 0 {
		return nil, fmt.Errorf("has a %w", twice[0])
	}
	return body, nil
}

// A syntaxError says where a text stops being JSON.
type syntaxError struct {
	line, column int
	cause        error
}

func (e *syntaxError) Unwrap() error { return e.cause }

func (e *syntaxError) Error() string {
	if errors.Is(e.cause, errNotFinite) {
		return fmt.Sprintf("%v at line %d, column %d, which JSON does not allow", e.cause, e.line, e.column)
	}
	return fmt.Sprintf("is not valid JSON: line %d, column %d: %v", e.line, e.column, e.cause)
}

func explainSyntax(text []byte, err *json.SyntaxError) error {
	at := max(err.Offset-1, 0)
	before, rest := text[:at], text[at:]
	e := &syntaxError{bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1, err}
	// Python and TensorFlow Serving write these words bare, which JSON does not allow.
	if bytes.HasPrefix(rest, []byte("NaN")) || bytes.HasPrefix(rest, []byte("Infinity")) {
		e.cause = errNotFinite
	}
	return e
}

// field follows a path of keys, and returns nil where there is no such value.
func field(value any, path ...string) any {
	for _, key := range path {
		parent, _ := value.(object)
		value = parent[key]
	}
	return value
}

func hasAny(body object, keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return body[key] != nil })
}

// contains reports whether match is true of the value, or of one inside it.
func contains(value any, match func(any) bool) bool {
	if match(value) {
		return true
	}
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return contains(item, match) })
	case object:
		for _, item := range value {
			if contains(item, match) {
				return true
			}
		}
	}
	return false
}

// oneOf returns "a, b or c".
func oneOf(names []string) string {
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " or " + names[last]
}
