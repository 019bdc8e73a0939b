package tui

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"

	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

func TestTheBarNeverOverstates(t *testing.T) {
	for counts, want := range map[status.Counts]string{
		{}:                                     "····",
		{Wanted: 4, Updated: 3, Ready: 1}:      "■□□·",
		{Wanted: 100, Updated: 1, Ready: 1}:    "■···",
		{Wanted: 100, Updated: 100, Ready: 99}: "■■■□",
		{Wanted: 2, Updated: 5, Ready: 5}:      "■■■■",
	} {
		if got := bar(counts, 4).String(); got != want {
			t.Errorf("%+v: got %s, want %s", counts, got, want)
		}
	}
}

// fill sets every string that a value can hold, so that a field added later is covered too.
func fill(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0), text)
		fill(v.Index(1), text)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), text)
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				fill(v.Field(i), text)
			}
		}
	default:
	}
}

func TestNoTextFromTheClusterControlsTheTerminal(t *testing.T) {
	if testing.Short() {
		t.Skip("a long sweep that starts no goroutine; the full run has it")
	}
	hostile := []string{
		"\x1b[2J\x1b[31mred\x1b]0;title\a\x1b]52;c;aGk=\x1b\\",
		"one\r\ntwo\tthree\b\b\x00\x7f\u009b31m\x9b\xff\u202eevil\u2028",
		"模型🙂👩‍👩‍👧 e\u0301\u0301 " + strings.Repeat("界", 200),
		strings.Repeat("x", 5000),
	}
	controls := func(r rune) bool { return r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) }
	for _, text := range hostile {
		var ended wait.Update
		fill(reflect.ValueOf(&ended).Elem(), text)
		running := ended
		running.Name, running.Result = text+"2", nil

		var printed bytes.Buffer
		if err := Print(&printed, ended); err != nil {
			t.Fatal(err)
		}
		outputs := []string{printed.String()}
		for _, size := range sizes {
			v := watch(ended, running).sized(size[0], size[1])
			for _, key := range []string{"", "enter", "pgdown", "G", "f", "t", "esc", "esc", "j", "enter", "t"} {
				v.keys(key).fits(t)
				outputs = append(outputs, v.screen())
			}
		}
		if i := slices.IndexFunc(outputs, func(s string) bool { return strings.ContainsFunc(s, controls) }); i >= 0 {
			t.Errorf("a control character got through: %q", outputs[i])
		}
	}
}
