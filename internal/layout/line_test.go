package layout_test

import (
	"slices"
	"testing"

	"example.com/kubectl-seldon/internal/layout"
)

const plain, bad layout.Tone = 0, 1

func TestFittingText(t *testing.T) {
	pod := plain.Text("churn-main-5b6fb859df-2slbp")
	for name, test := range map[string]struct {
		got  []layout.Line
		want []string
	}{
		"clip":                  {[]layout.Line{pod.Clip(8)}, []string{"churn-m…"}},
		"clip wide characters":  {[]layout.Line{plain.Text("模型模型").Clip(6)}, []string{"模型…"}},
		"clipStart at a hyphen": {[]layout.Line{pod.ClipStart(20)}, []string{"…-5b6fb859df-2slbp"}},
		"clipStart keeps a mark": {
			[]layout.Line{layout.Join(bad.Text("○ "), pod).ClipStart(10)}, []string{"○ …-2slbp"},
		},
		"wrap keeps a name whole": {plain.Text("pod churn-main is old").Wrap(12, 9), []string{"pod", "churn-main", "is old"}},
		"wrap across tones":       {layout.Join(bad.Text("one two"), plain.Text(": three")).Wrap(7, 9), []string{"one", "two:", "three"}},
		"wrap within a word":      {plain.Text("abcdefgh").Wrap(3, 9), []string{"abc", "def", "gh"}},
		"wrap clips at its limit": {plain.Text("one two three four").Wrap(7, 2), []string{"one two", "three …"}},
	} {
		if got := test.got; !slices.EqualFunc(got, test.want, func(l layout.Line, want string) bool { return l.String() == want }) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestWhichColumnGivesWay(t *testing.T) {
	row := [][]layout.Line{{plain.Text("abcdef"), nil, plain.Text("0123456789"), plain.Text("end")}}
	for widestFirst, want := range map[bool]string{false: "ab… 01234567… end", true: "abcdef 01234… end"} {
		table := layout.Table{Columns: []layout.Column{{Least: 3}, {}, {Least: 3}, {}}, Gutter: 1, WidestFirst: widestFirst}
		if got := table.Fit(row, 17)[0].String(); got != want {
			t.Errorf("widest first %v: got %q, want %q", widestFirst, got, want)
		}
	}
}
