package output

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/term"

	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/pkg/tui"
	"example.com/kubectl-seldon/pkg/wait"
)

// instant is how long a wait may take and still end without the screen having flashed.
const instant = 250 * time.Millisecond

// Terminal is the View for a person: the TUI while a wait lasts, and then the summaries, for the scrollback.
type Terminal struct {
	*Plain
	options tui.Options
	quit    func()

	// updates feeds the TUI from the first one on. Finishing is closed first, and done once the terminal is free.
	updates   chan wait.Update
	finishing chan struct{}
	done      chan error
	last      map[store.Key]wait.Update
	// later is what is printed once the TUI has gone.
	later []func()
}

// NewTerminal calls quit if the user leaves the TUI.
func NewTerminal(plain *Plain, o tui.Options, quit func()) *Terminal {
	return &Terminal{Plain: plain, options: o, quit: quit, last: map[store.Key]wait.Update{}}
}

func (t *Terminal) start() {
	t.updates, t.finishing, t.done = make(chan wait.Update, 4096), make(chan struct{}), make(chan error, 1)
	go func() {
		var err error
		select {
		case <-t.finishing:
		case <-time.After(instant):
			if err = tui.Run(context.Background(), t.updates, t.options); errors.Is(err, tui.ErrQuit) {
				err = nil
				t.quit()
			}
		}
		for range t.updates { //nolint:revive // the wait must not block on a view that has gone
		}
		t.done <- err
	}()
}

// Update hands the Update to the TUI.
func (t *Terminal) Update(u wait.Update) {
	if t.updates == nil {
		t.start()
	}
	t.last[store.Key{Namespace: u.Namespace, Name: u.Name}] = u
	if u.Result != nil {
		t.later = append(t.later, func() { t.summary(*u.Result, u.Time) })
	}
	t.updates <- u
}

// Notice prints at once, or else shows in the timeline now and prints later.
func (t *Terminal) Notice(n rollout.Notice) {
	if t.updates == nil {
		t.Plain.Notice(n)
		return
	}
	t.later = append(t.later, func() { t.Plain.Notice(n) })
	if u, ok := t.last[n.Key]; ok {
		u.Transitions = []wait.Transition{{Kind: wait.Warned, Elapsed: u.Elapsed, Reason: n.Reason, Message: n.Message}}
		t.updates <- u
	}
}

// Finish gives the terminal back, and prints the summaries.
func (t *Terminal) Finish(e Ending) error {
	if t.updates != nil {
		close(t.finishing)
		close(t.updates)
		if err := <-t.done; err != nil {
			t.errOut.line("Warning: the live view failed: %v", err)
		}
	}
	for _, print := range t.later {
		print()
	}
	return t.Plain.Finish(e)
}

// IsTerminal reports whether a stream is one.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
