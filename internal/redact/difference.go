package redact

import (
	"encoding/json"
	"regexp"
	"strings"

	"example.com/kubectl-seldon/internal/fieldpath"
)

var (
	namedValuePath = regexp.MustCompile(`(^|\.)(env|parameters|httpHeaders)\[`)
	// lastStep finds the last field of a path, and the key into it if there is one.
	lastStep = regexp.MustCompile(`(\w+)(?:\[([^]]*)\])?$`)
)

// Difference returns a difference between two values without the secrets in them.
func Difference(d fieldpath.Difference) fieldpath.Difference {
	if !d.Order {
		d.Want, d.Got = valueAt(d.Path, d.Want), valueAt(d.Path, d.Got)
	}
	return d
}

func valueAt(path, value string) string {
	switch {
	case value == "":
		return ""
	case namedValuePath.MatchString(path):
		return fieldpath.Hidden
	}
	parent, field := "", path
	if step := lastStep.FindStringSubmatch(path); step != nil && step[2] != "" {
		parent, field = step[1], step[2]
	} else if step != nil {
		field = step[1]
	}
	w := newWalker(hidden)
	var structure any
	if holdsSecret(parent, field, value) || !strings.ContainsAny(value[:1], "{[") || json.Unmarshal([]byte(value), &structure) != nil {
		return w.text(parent, field, value)
	}
	before := marshal(structure)
	if after := marshal(w.value(parent, field, structure)); after != before {
		return after
	}
	return value // with its fields in their usual order
}

// marshal is for values that were decoded from JSON, and so cannot fail to be encoded.
func marshal(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n")
}
