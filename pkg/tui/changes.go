package tui

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/layout"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

const maxChanges = 3

// headline finds the changes that a person looks for first.
var headline = regexp.MustCompile(`\.(image|modelUri|replicas|traffic)$|^spec\.predictors\[[^]]+]$`)

// changes continues the header with what the apply changed.
func (f frame) changes(changes []status.Change) []line {
	var first, others []status.Change
	for _, c := range changes {
		if headline.MatchString(c.Path) {
			first = append(first, c)
		} else {
			others = append(others, c)
		}
	}
	var lines []line
	name, shown := label(faint, "Changed"), f.shown(len(changes), maxChanges)
	for _, c := range slices.Concat(first, others)[:shown] {
		lines = append(lines, f.hang(name, change(c, f.width-name.Width()), f.lines(1))...)
		name = spaces(name.Width())
	}
	if rest := len(changes) - shown; rest > 0 {
		lines = append(lines, join(name, f.folded(words.Count(rest, "more change"))))
	}
	return lines
}

func change(c status.Change, width int) line {
	if strings.HasSuffix(c.Path, sdep.RestartPath) {
		return strong.Text(describe.Change(c))
	}
	path := plain.Text(describe.Path(c.Path))
	value := cmp.Or(c.To, c.From)
	if value == fieldpath.Elided {
		value = ""
	} else {
		value = ": " + value
	}
	switch {
	case c.From == "":
		return join(path, faint.Text(" added"), strong.Text(value))
	case c.To == "":
		return join(path, strong.Text(" removed"), faint.Text(value))
	case c.From == c.To: // both are masked
		return join(path, strong.Text(" changed"))
	}
	// What both values start with is what matters Least: a registry, a bucket.
	var text line
	for _, separators := range []string{"", "/", "/:@"} {
		from, to := c.From, c.To
		if i := strings.LastIndexAny(commonPrefix(from, to), separators); i > 0 {
			from, to = layout.Ellipsis+from[i:], layout.Ellipsis+to[i:]
		}
		text = join(path, faint.Text(": "+from+" → "), strong.Text(to))
		if text.Width() <= width {
			break
		}
	}
	return text
}

func commonPrefix(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}
