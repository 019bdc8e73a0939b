package output

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/tui"
)

// instant is how long a wait may take and still end without the screen having flashed.
const instant = 250 * time.Millisecond

// Terminal is the View for a person: the TUI while a wait lasts, and then the summaries, for the scrollback.
type Terminal struct {
	*Plain
	options tui.Options
	quit    func()

	// updates feeds the TUI from the first one on. Finishing is closed first, and done once the terminal is free.
	updates   chan tracker.Update
	finishing chan struct{}
	done      chan error
	// later is what is printed once the TUI has gone.
	later []func()

	// logs has the last lines for each wait. The TUI reads them, and its first read closes logsWanted.
	mu         sync.Mutex
	logs       map[kube.Key][]string
	logsWanted chan struct{}
}

// keptLogLines is more than a screen shows.
const keptLogLines = 200

// NewTerminal calls quit if the user leaves the TUI.
func NewTerminal(plain *Plain, o tui.Options, quit func()) *Terminal {
	return &Terminal{Plain: plain, options: o, quit: quit, logs: map[kube.Key][]string{}, logsWanted: make(chan struct{})}
}

// OfferLogs turns on the key for logs, and returns a channel that is closed when they are first shown.
func (t *Terminal) OfferLogs() <-chan struct{} {
	want := sync.OnceFunc(func() { close(t.logsWanted) })
	t.options.Logs = func(u tracker.Update) []string {
		want()
		t.mu.Lock()
		defer t.mu.Unlock()
		return slices.Clone(t.logs[u.Key()])
	}
	return t.logsWanted
}

// Log keeps a line for the TUI.
func (t *Terminal) Log(l describe.LogLine) {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := t.logs[l.Key]
	t.logs[l.Key] = append(lines[max(len(lines)+1-keptLogLines, 0):], logText(l))
}

func (t *Terminal) start() {
	t.updates, t.finishing, t.done = make(chan tracker.Update, 4096), make(chan struct{}), make(chan error, 1)
	go func() {
		var err error
		select {
		case <-t.finishing:
		case <-time.After(instant):
			err = tui.Run(context.Background(), t.updates, t.options)
			if errors.Is(err, tui.ErrQuit) {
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
func (t *Terminal) Update(u tracker.Update) {
	if t.updates == nil {
		t.start()
	}
	if t.waits[u.Key()] = u; u.Gone {
		t.mu.Lock()
		delete(t.waits, u.Key())
		delete(t.logs, u.Key())
		t.mu.Unlock()
	}
	t.updates <- u
}

// Notice prints at once, or else shows in the timeline now and prints later.
func (t *Terminal) Notice(n report.Notice) {
	if t.updates == nil {
		t.Plain.Notice(n)
		return
	}
	t.later = append(t.later, func() { t.Plain.Notice(n) })
	if u, ok := t.waits[n.Key]; ok {
		u.Transitions = []tracker.Transition{{Kind: tracker.Warned, Elapsed: u.Elapsed, Reason: n.Reason, Message: n.Message}}
		t.updates <- u
	}
}

// Tried gives the terminal back, since what an apply prints may follow.
func (t *Terminal) Tried(trial *report.Trial) {
	t.stop()
	t.Plain.Tried(trial)
}

// Finish gives the terminal back, and prints the summaries.
func (t *Terminal) Finish(e Ending) error {
	t.stop()
	return t.Plain.Finish(e)
}

func (t *Terminal) stop() {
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
	t.updates, t.later = nil, nil
}
