package tui

import (
	"strings"
	"testing"

	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

func TestTheBoardPutsAnOutageFirstAndForgetsWhatHasGone(t *testing.T) {
	b := newBoard()
	for _, u := range []wait.Update{
		{Name: "copy", Outcome: wait.Failed, Report: status.Report{CopyOf: "fine"}}, {Name: "fine", Outcome: wait.Available}, {Name: "failed", Outcome: wait.Failed},
		{Name: "old"}, {Name: "old", Gone: true}, {Name: "out", Outcome: wait.Progressing, Report: status.Report{NotServing: true}},
	} {
		b.record(u)
	}
	var names []string
	for _, r := range b.all() {
		names = append(names, r.Name)
	}
	if got := strings.Join(names, " "); got != "out failed fine copy" {
		t.Errorf("got %s", got)
	}
}
