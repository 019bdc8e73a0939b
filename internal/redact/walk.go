package redact

import (
	"cmp"
	"strings"
)

// minDigits is how long a number under the name of a credential must be, to be taken for one.
const minDigits = 4

// A walker goes through JSON of any shape, since pod specs turn up in many, and replaces the secrets in it.
type walker struct {
	// hide is for a secret, and unknown for what is only not known to be harmless.
	hide, unknown hider
	// variable and parameter return what takes the place of a variable's value, and of a graph parameter's.
	variable, parameter func(name, value string) string
	// special may deal with a field of text itself, and then returns true.
	special func(p place, value string) (string, bool)

	credentialNames map[string]bool
}

func newWalker(hide hider) *walker {
	always := func(_, value string) string { return hide(value) }
	return &walker{
		hide: hide, unknown: hide, variable: always, parameter: always,
		special:         func(place, string) (string, bool) { return "", false },
		credentialNames: map[string]bool{},
	}
}

// value returns what takes the place of a value, which it may change.
func (w *walker) value(p place, value any) any {
	switch v := value.(type) {
	case string:
		return w.text(p, v)
	case int64, float64:
		if p.credential && len(marshal(v)) >= minDigits {
			return w.hide(marshal(v))
		}
	case map[string]any:
		w.fields(p, v)
	case []any:
		w.list(p, v)
	}
	return value
}

func (w *walker) fields(p place, fields map[string]any) {
	name, _ := fields["name"].(string)
	key, _ := fields["key"].(string)
	p.owner = cmp.Or(name, p.owner)
	for field, value := range fields {
		at := w.in(p, field)
		text, _ := value.(string)
		switch {
		case field == "value" && text != "" && p.field == "env":
			fields[field] = w.variable(name, text)
		case field == "value" && text != "" && p.field == "parameters":
			fields[field] = w.parameter(name, text)
		case field == "value" && text != "" && p.field == "httpHeaders":
			fields[field] = w.hide(text)
		case field == "value", field == "values": // its name is beside it, as in a selector's expression
			at.credential = at.credential || w.namesCredential(cmp.Or(name, key))
			fields[field] = w.value(at, value)
		default:
			fields[field] = w.value(at, value)
		}
	}
}

func (w *walker) list(p place, entries []any) {
	if (p.field == "command" || p.field == "args") && !p.isDownload(entries) {
		w.command(entries, p.field == "command")
		return
	}
	if p.field == "args" {
		p = place{}
	}
	for i, entry := range entries {
		entries[i] = w.value(p, entry)
	}
}

func (w *walker) text(p place, value string) string {
	switch {
	case p.isExplainerConfig():
		return w.flagValue("--"+p.field, value)
	case p.isSetting():
		return w.setting(p.field, value)
	}
	if replaced, ok := w.special(p, value); ok {
		return replaced
	}
	if p.holdsSecret(value) {
		return w.hide(value)
	}
	return inText(value, w.hide)
}

func (w *walker) setting(name, value string) string {
	namesVariable := strings.HasSuffix(name, "FromEnv")
	if namesVariable || !isCredential(name, value) && endsInOneOf(wordsOf(name), harmlessSettings) {
		return inText(value, w.hide)
	}
	return w.flagValue("--"+name, value)
}
