// Package redact does all masking of secret values: in messages and logs, in lists of changes, and in traces.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	neturl "net/url"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// Shorter values, such as "true", are not looked for in other text. Those of a Secret get less benefit of the doubt.
const (
	minLength       = 8
	minSecretLength = 4
)

// A Masker takes secrets out of free text: those that it has learnt, and those that show by their form.
// A nil Masker leaves text as it is.
type Masker struct {
	// values has the longest first, so that no part of one is left.
	values []string
	// names are those of the models and their Deployments, and the words in them. A Secret's user name is often one.
	// It is left alone, since rules find a Deployment's name in the messages of a trace.
	names sets.Set[string]
}

// New returns a Masker that knows the secrets in these objects. Nil ones are passed over.
func New(objects ...*unstructured.Unstructured) *Masker {
	m := &Masker{names: sets.New[string]()}
	for _, object := range objects {
		if object == nil {
			continue
		}
		secrets, names := secretsOf(object)
		for _, secret := range secrets {
			m.values = append(m.values, spellings(secret)...)
		}
		for _, name := range names {
			m.names.Insert(name).Insert(strings.Split(name, "-")...)
		}
	}
	return m.sorted()
}

// Unless returns nil if values are to be shown, and else what New does.
func Unless(shown bool, objects ...*unstructured.Unstructured) *Masker {
	if shown {
		return nil
	}
	return New(objects...)
}

// With returns a Masker that also knows the secrets in these objects.
func (m *Masker) With(objects ...*unstructured.Unstructured) *Masker {
	if m == nil {
		return nil
	}
	more := New(objects...)
	more.values = append(more.values, m.values...)
	maps.Copy(more.names, m.names)
	return more.sorted()
}

func (m *Masker) sorted() *Masker {
	slices.SortFunc(m.values, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	m.values = slices.Compact(m.values)
	return m
}

// secretsOf also returns the names of a SeldonDeployment, its namespace and its Deployments.
func secretsOf(object *unstructured.Unstructured) (secrets, modelNames []string) {
	if object.GetKind() == "Secret" {
		return secretData(object), nil
	}
	found := sets.New[string]()
	// A value that also names something is left alone, or messages about that thing could not be read.
	names := []string{object.GetNamespace(), sdep.ModelPath}
	w := newWalker(func(secret string) string {
		found.Insert(strings.Split(secret, "\n")...) // a log may have only some lines of a key
		return secret
	})
	w.unknown = func(argument string) string {
		found.Insert(likelySecrets(argument)...)
		return argument
	}
	w.variable = func(name, value string) string {
		if name == drift.PredictorVariable || drift.MayBeAddition(name, value) {
			return value
		}
		inText(value, w.hide) // the password of a URL may turn up by itself
		return w.hide(value)
	}
	w.special = func(p place, value string) (string, bool) {
		field := p.field
		if field == "name" || field == "image" || field == "modelUri" {
			names = append(names, inText(value, hidden))
		}
		return value, field == corev1.LastAppliedConfigAnnotation || field == drift.LastAppliedAnnotation
	}
	copied := object.DeepCopy().Object
	w.value(place{field: "metadata"}, copied["metadata"])
	w.value(place{field: "spec"}, copied["spec"])
	if decoded, err := sdep.Decode(object); err == nil && sdep.Is(object) {
		modelNames = []string{object.GetNamespace(), object.GetName()}
		for _, workload := range decoded.Workloads() {
			modelNames = append(modelNames, workload.Name)
		}
	}
	named := strings.Join(slices.Concat(names, modelNames), " ")
	return slices.DeleteFunc(found.UnsortedList(), func(v string) bool {
		return len(v) < minLength ||
			strings.Contains(named, v)
	}), modelNames
}

// secretData returns each value as it is and in base64, since a message may have either.
// A value may be a file or a URL, so it also returns the lines of each, and the credentials in it.
func secretData(secret *unstructured.Unstructured) []string {
	var all []string
	note := func(part string) string {
		all = append(all, strings.TrimSpace(part))
		return part
	}
	for _, field := range []string{"data", "stringData"} {
		values, _ := secret.Object[field].(map[string]any)
		for _, value := range values {
			text, isText := value.(string)
			if !isText && value != nil { // it lacks its quotes, and the refusal may repeat it
				text = marshal(value)
			}
			decoded, err := base64.StdEncoding.DecodeString(text)
			if err == nil && field == "data" {
				text = string(decoded)
			}
			note(base64.StdEncoding.EncodeToString([]byte(text)))
			for line := range strings.Lines(text) {
				note(line)
				inText(line, note)
				inText(strings.Replace(line, " = ", "=", 1), note) // as in an INI file
			}
		}
	}
	return slices.DeleteFunc(all, func(v string) bool { return len(v) < minSecretLength || isTrivial(v) || v == secret.GetName() })
}

// Text returns the text without its secrets, its escape codes, and any object that a refusal repeats.
func (m *Masker) Text(text string) string {
	if m == nil || text == "" {
		return text
	}
	if seen := visible(text); seen != text {
		// An escape code that is cut short takes the first letters of a secret with it.
		text = visible(m.withoutValues(text, func(value string) bool { return strings.Count(seen, value) < strings.Count(text, value) }))
	}
	text = m.withoutValues(withoutEchoes(text), func(string) bool { return true })
	return inText(text, hidden)
}

func (m *Masker) withoutValues(text string, chosen func(value string) bool) string {
	for _, value := range m.values {
		if !m.names.Has(value) && chosen(value) {
			text = strings.ReplaceAll(text, value, fieldpath.Hidden)
		}
	}
	return text
}

// Lines does the same in a copy of lines.
func (m *Masker) Lines(lines []string) []string {
	lines = slices.Clone(lines)
	for i := range lines {
		lines[i] = m.Text(lines[i])
	}
	return lines
}

// spellings returns a value as it is, as it is seen, as it is in a URL, and as Go, Python and PHP write it in a JSON string.
func spellings(value string) []string {
	escaped, _ := json.Marshal(value) // text always encodes
	html := string(escaped[1 : len(escaped)-1])
	plain := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(html)
	var ascii strings.Builder
	for _, unit := range utf16.Encode([]rune(plain)) {
		if unit < utf8.RuneSelf {
			ascii.WriteRune(rune(unit))
		} else {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	all := []string{value, neturl.QueryEscape(value), html, plain, ascii.String(), strings.ReplaceAll(ascii.String(), "/", `\/`)}
	if seen := visible(value); len(seen) >= minSecretLength {
		all = append(all, seen)
	}
	return all
}
