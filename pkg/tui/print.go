package tui

import (
	"io"
	"slices"
	"strings"
	"time"

	"example.com/kubectl-seldon/pkg/wait"
)

// Print writes one Update as it stands: verdict, problems, warnings, tree, stale pods and notes.
//
// On a terminal it keeps to the width, folds long lists, and uses colour where the
// environment allows. Anywhere else it writes everything in full, and no escape codes.
func Print(out io.Writer, u wait.Update) error {
	f := frame{now: u.Time, static: true}
	if f.now.IsZero() {
		f.now = time.Now()
	}
	f.width, _ = terminalSize(out)
	if f.width <= 0 {
		f.width, f.unfolded = unlimited, true
	}
	r, p := new(rollout).next(u), newPalette(out)
	var text strings.Builder
	for _, l := range slices.Concat(f.header(r), f.body(r)) {
		text.WriteString(p.paint(l))
		text.WriteByte('\n')
	}
	_, err := io.WriteString(out, text.String())
	return err
}
