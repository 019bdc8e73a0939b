package tui

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// edit takes a key for the filter, and reports whether it had a use for it.
func (m *model) edit(name string) bool {
	switch {
	case name == "enter":
		m.typing = false
	case name == "esc":
		m.typing = false
		m.setFilter("")
	case name == "backspace":
		_, size := utf8.DecodeLastRuneInString(m.filter)
		m.setFilter(m.filter[:len(m.filter)-size])
	case name == "space":
		m.setFilter(m.filter + " ")
	case utf8.RuneCountInString(name) == 1:
		m.setFilter(m.filter + name)
	default:
		return false
	}
	return true
}

// setFilter keeps the rollouts that have each word in their namespace, name, verdict or reasons.
func (m *model) setFilter(filter string) {
	m.filter = filter
	terms := strings.Fields(strings.ToLower(filter))
	m.rollouts = slices.DeleteFunc(slices.Clone(m.all), func(r *rollout) bool {
		return slices.ContainsFunc(terms, func(term string) bool { return !strings.Contains(r.searchText(), term) })
	})
	if m.opened != listPage && !slices.ContainsFunc(m.rollouts, func(r *rollout) bool { return r.key() == m.chosen }) {
		m.opened = listPage // the one that was open no longer passes
	}
}

func (r *rollout) searchText() string {
	fields := []string{r.Namespace + "/" + r.key().Label(), string(r.Outcome), string(r.Reason)}
	for _, p := range r.Problems {
		fields = append(fields, string(p.Reason))
	}
	return strings.ToLower(strings.Join(fields, " "))
}

// filterLine is empty while there is no filter.
func (m *model) filterLine() []line {
	switch {
	case m.typing:
		return []line{join(strong.Text("/"+m.filter+"▏"), faint.Text("  enter keeps it, esc clears it"))}
	case m.filter != "":
		return []line{join(strong.Text("/"+m.filter), faint.Text("  esc clears it"))}
	}
	return nil
}
