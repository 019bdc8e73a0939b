package tui

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	tea "charm.land/bubbletea/v2"
)

// types gives the viewer what a terminal sends for some keys, and reports whether it quit.
func (v *viewer) types(t *testing.T, input string) (quit bool) {
	t.Helper()
	var keys []tea.Msg
	synctest.Test(t, func(t *testing.T) {
		stop, err := readKeys(strings.NewReader(input), func(key tea.Msg) { keys = append(keys, key) })
		if err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		stop()
	})
	return slices.ContainsFunc(keys, func(key tea.Msg) bool {
		_, cmd := v.Update(key)
		return cmd != nil
	})
}

func TestQuitKeys(t *testing.T) {
	for name, test := range map[string]struct {
		input string
		quit  bool
	}{
		"q":               {"q", true},
		"ctrl-c":          {"\x03", true},
		"q after others":  {"jjq", true},
		"escape":          {"\x1b", false},
		"a pasted phrase": {"\x1b[200~quota\x1b[201~", false},
	} {
		if quit := watch().types(t, test.input); quit != test.quit {
			t.Errorf("%s: quits is %t, want %t", name, quit, test.quit)
		}
	}
}

func TestKeysHaveTheNamesThatTheViewKnows(t *testing.T) {
	all := fleet(t, 50)
	for input, name := range map[string]string{
		" ": "pgdown", "\x1b[6~": "pgdown", "\x1b[5~": "pgup", "G": "end", "\x1b[F": "end", "\x1b[H": "home", "?": "?",
		"\x1b[A": "up", "\x1b[B": "down", "\r": "enter", "\x1b[C": "enter", "\x1b": "esc", "\x7f": "esc", "\x1b[D": "esc",
	} {
		start := func() *viewer {
			if name == "esc" {
				return watch(all...).keys("enter")
			}
			return watch(all...).keys("j", "j")
		}
		v := start()
		before := v.screen()
		v.types(t, input)
		if got := v.screen(); got == before || got != start().keys(name).screen() {
			t.Errorf("%q does not act as %s:\n%s", input, name, got)
		}
	}
}
