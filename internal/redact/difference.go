package redact

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/fieldpath"
)

var (
	namedValuePath = regexp.MustCompile(`(^|\.)(env|parameters|httpHeaders)\[`)
	// step is a field of a path, or a key in brackets.
	step = regexp.MustCompile(`\[([^]]*)\]|[^.\[]+`)
	// namedLists are keyed by the names of things, which say nothing of the values in them.
	namedLists = []string{
		"predictors", "graph", "children", "containers", "initContainers", "ports",
		"volumes", "volumeMounts", "volumeDevices", "imagePullSecrets", "resourceClaims", "claims",
	}
	// unprefixedAnnotation is one of a pod template that has no domain before its name.
	unprefixedAnnotation = regexp.MustCompile(`^metadata\.annotations\[[^.]*\]$`)
)

// Difference returns a difference between two values without the secrets in them.
func Difference(d fieldpath.Difference) fieldpath.Difference {
	if d.Order {
		return d
	}
	// Older operators turn the value of each of a predictor's annotations into the key of an empty one.
	if d.Want == "" && d.Got == `""` && unprefixedAnnotation.MatchString(d.Path) {
		d.Path = fieldpath.Key("metadata.annotations", fieldpath.Hidden)
	}
	d.Want, d.Got = valueAt(d.Path, d.Want), valueAt(d.Path, d.Got)
	return d
}

func valueAt(path, value string) string {
	switch {
	case value == "":
		return ""
	case namedValuePath.MatchString(path):
		return fieldpath.Hidden
	}
	w := newWalker(hidden)
	p := w.placeOf(path)
	isText := p.holdsSecret(value) || p.isSetting() || p.isExplainerConfig() || !strings.ContainsAny(value[:1], "{[")
	var structure any
	if isText || json.Unmarshal([]byte(value), &structure) != nil {
		return w.text(p, value)
	}
	before := marshal(structure)
	if after := marshal(w.value(p, structure)); after != before {
		return after
	}
	return value // with its fields in their usual order
}

func (w *walker) placeOf(path string) (p place) {
	for _, groups := range step.FindAllStringSubmatch(path, -1) {
		switch field, key := groups[0], groups[1]; {
		case key == "":
			p = w.in(p, field)
		case slices.Contains(namedLists, p.field):
			p.owner = key
		case !digits.MatchString(key):
			p = w.in(p, key)
		}
	}
	return p
}

// marshal is for values that were decoded from JSON, and so cannot fail to be encoded.
func marshal(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n")
}
