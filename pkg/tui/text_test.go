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

func bare(lines ...line) []string {
	texts := make([]string, len(lines))
	for i, l := range lines {
		texts[i] = palette(nil).paint(l)
	}
	return texts
}

func TestFittingText(t *testing.T) {
	pod := plain.text("churn-main-5b6fb859df-2slbp")
	for name, test := range map[string]struct {
		got  []line
		want []string
	}{
		"clip":                  {[]line{pod.clip(8)}, []string{"churn-m…"}},
		"clip wide characters":  {[]line{plain.text("模型模型").clip(6)}, []string{"模型…"}},
		"clipStart at a hyphen": {[]line{pod.clipStart(20)}, []string{"…-5b6fb859df-2slbp"}},
		"clipStart keeps a mark": {
			[]line{join(markOld.prefix(), pod).clipStart(10)}, []string{"○ …-2slbp"},
		},
		"wrap keeps a name whole": {plain.text("pod churn-main is old").wrap(12, 9), []string{"pod", "churn-main", "is old"}},
		"wrap across tones":       {join(bad.text("one two"), plain.text(": three")).wrap(7, 9), []string{"one", "two:", "three"}},
		"wrap within a word":      {plain.text("abcdefgh").wrap(3, 9), []string{"abc", "def", "gh"}},
		"wrap clips at its limit": {plain.text("one two three four").wrap(7, 2), []string{"one two", "three …"}},
	} {
		if got := bare(test.got...); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestTheBarNeverOverstates(t *testing.T) {
	for counts, want := range map[status.Counts]string{
		{}:                                     "····",
		{Wanted: 4, Updated: 3, Ready: 1}:      "■□□·",
		{Wanted: 100, Updated: 1, Ready: 1}:    "■···",
		{Wanted: 100, Updated: 100, Ready: 99}: "■■■□",
		{Wanted: 2, Updated: 5, Ready: 5}:      "■■■■",
	} {
		if got := bare(bar(counts, 4))[0]; got != want {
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
