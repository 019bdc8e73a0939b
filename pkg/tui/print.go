package tui

import (
	"io"
	"slices"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/layout"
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
	f.width = layout.Width(out)
	f.unfolded = f.width == layout.Unlimited
	r, p := new(rollout).next(u), stylesFor(out)
	var text strings.Builder
	for _, l := range slices.Concat(f.header(r), f.body(r)) {
		text.WriteString(l.Paint(p))
		text.WriteByte('\n')
	}
	_, err := io.WriteString(out, text.String())
	return err
}
