// Package fieldpath names the places where two Kubernetes values differ, and
// matches those names against the patterns of --ignore-field.
//
// A path is a dotted list of fields in which maps and named lists are indexed
// by key: spec.containers[classifier].env[THRESHOLD].
package fieldpath

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Key returns the path of one entry of the map or list at path.
func Key(path, key string) string { return path + "[" + key + "]" }

// Within reports whether path is parent, or lies below it.
func Within(path, parent string) bool {
	rest, ok := strings.CutPrefix(path, parent)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// A Pattern selects a path and everything below it. The key * selects every entry.
type Pattern []string

// Parse reads a pattern.
func Parse(text string) (Pattern, error) {
	steps, err := split(text)
	if err != nil {
		return nil, fmt.Errorf("%q is not a field path (such as spec.containers[classifier].image): %w", text, err)
	}
	return steps, nil
}

// Matches reports whether the pattern selects path.
func (p Pattern) Matches(path string) bool {
	steps, err := split(path)
	if err != nil || len(steps) < len(p) {
		return false
	}
	for i, step := range p {
		if step != steps[i] && (step != "[*]" || steps[i][0] != '[') {
			return false
		}
	}
	return true
}

// MatchesAny reports whether one of the patterns, given as text, selects path.
func MatchesAny(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(text string) bool {
		pattern, err := Parse(text)
		return err == nil && pattern.Matches(path)
	})
}

// split cuts a path into its fields and bracketed keys.
func split(text string) ([]string, error) {
	var steps []string
	for rest := text; ; {
		end := strings.IndexAny(rest, ".[")
		if end < 0 {
			end = len(rest)
		}
		if field := rest[:end]; field == "" || strings.ContainsAny(field, "]* \t\r\n") {
			return nil, errors.New("a field name is missing or malformed")
		}
		steps, rest = append(steps, rest[:end]), rest[end:]
		for strings.HasPrefix(rest, "[") {
			end := strings.IndexByte(rest, ']')
			if end < 2 {
				return nil, errors.New("a key is empty or its bracket is not closed")
			}
			steps, rest = append(steps, rest[:end+1]), rest[end+1:]
		}
		if rest == "" {
			return steps, nil
		}
		if rest[0] != '.' {
			return nil, errors.New("a dot must follow a key")
		}
		rest = rest[1:]
	}
}
