package redact

import (
	"strings"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// A walker goes through JSON of any shape, since pod specs turn up in many, and replaces the secrets in it.
type walker struct {
	hide hider
	// variable and parameter return what takes the place of a variable's value, and of a graph parameter's.
	variable, parameter func(name, value string) string
	// special may deal with a field of text itself, and then returns true.
	special func(name, value string) (string, bool)
}

func newWalker(hide hider) *walker {
	always := func(_, value string) string { return hide(value) }
	return &walker{hide: hide, variable: always, parameter: always, special: func(_, _ string) (string, bool) { return "", false }}
}

// value returns what takes the place of a field's value, which it may change. The parent is the field that holds it.
func (w *walker) value(parent, field string, value any) any {
	switch v := value.(type) {
	case string:
		return w.text(parent, field, v)
	case map[string]any:
		for name, inner := range v {
			v[name] = w.value(field, name, inner)
		}
	case []any:
		flag := ""
		for i, entry := range v {
			if argument, ok := entry.(string); ok {
				v[i], flag = w.argument(flag, argument), argument
			} else if !w.namedValue(field, entry) {
				v[i] = w.value(parent, field, entry)
			}
		}
	}
	return value
}

func (w *walker) text(parent, field, value string) string {
	if replaced, ok := w.special(field, value); ok {
		return replaced
	}
	if holdsSecret(parent, field, value) {
		return w.hide(value)
	}
	return inText(value, w.hide)
}

// holdsSecret reports whether the whole of a field's text is to be hidden.
func holdsSecret(parent, field, value string) bool {
	switch {
	case value == "":
		return false
	case field == "oauth_secret", field == "initParameters":
		return true
	case strings.HasPrefix(field, sdep.ExecutorEnvPrefix): // these become variables
		return field != sdep.SeparateExecutorAnnotation
	}
	return (parent == "annotations" || parent == "config") && isCredential(field, value)
}

// namedValue deals with an entry of a list of variables, parameters or headers.
func (w *walker) namedValue(list string, entry any) bool {
	fields, _ := entry.(map[string]any)
	name, _ := fields["name"].(string)
	value, _ := fields["value"].(string)
	switch {
	case value == "":
		return false
	case list == "env":
		fields["value"] = w.variable(name, value)
	case list == "parameters":
		fields["value"] = w.parameter(name, value)
	case list == "httpHeaders":
		fields["value"] = w.hide(value)
	default:
		return false
	}
	return true
}

// argument takes the value of a flag whole, spaces and all.
func (w *walker) argument(previous, argument string) string {
	isFlag := func(text string) bool { return strings.HasPrefix(text, "-") && !strings.ContainsAny(text, " =") }
	flag, value, _ := strings.Cut(argument, "=")
	switch {
	case isFlag(flag) && isCredential(flag, value):
		return flag + "=" + w.hide(value)
	case isFlag(previous) && !strings.HasPrefix(argument, "--") && isCredential(previous, argument):
		return w.hide(argument)
	}
	return inText(argument, w.hide)
}
