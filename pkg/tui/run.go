// Package tui shows the Updates of a wait on a terminal. It decides nothing.
package tui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"example.com/kubectl-seldon/internal/layout"
	"example.com/kubectl-seldon/pkg/wait"
)

const (
	// framesPerSecond is low because Bubble Tea keeps waking at this rate, and the clock changes only once a second.
	framesPerSecond = 10
	// redrawInterval is the least time between two redraws that Updates cause.
	redrawInterval = 100 * time.Millisecond
)

// ErrQuit is returned by Run when the user quits, with q or Ctrl-C.
var ErrQuit = errors.New("quit by the user")

// Options connect Run to a terminal.
type Options struct {
	// In is the keyboard. Nil means the controlling terminal if it can be opened, and
	// else no keys. It never means standard input, which may hold a manifest.
	// A job in the background reads no keys in any case.
	In io.Reader
	// Out is the terminal.
	Out io.Writer
	// Now is the clock of ages and countdowns. Nil means time.Now.
	Now func() time.Time
	// Logs, if set, returns the latest log lines of a wait's new pods. It is called only while they are shown,
	// which the key l or ShowLogs brings about, and must not block.
	Logs     func(wait.Update) []string
	ShowLogs bool
	// QuitRollsBack has the view say that quitting rolls the release back. Doing so is left to the caller.
	QuitRollsBack bool
}

// Run shows the Updates of one or many SeldonDeployments on the alternate screen. It returns nil
// once the channel is closed, ErrQuit if the user quits, and ctx.Err() if ctx ends.
//
// A slow terminal never holds up the sender, but nothing is received after Run has
// returned. Signals are left to the caller, and the terminal is left as it was found.
func Run(ctx context.Context, updates <-chan wait.Update, o Options) error {
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.In == nil {
		if keyboard := openKeyboard(); keyboard != nil {
			defer keyboard.Close()
			o.In = keyboard
		}
	}
	if fd, ok := layout.Terminal(o.In); ok && inBackground(fd) {
		o.In = nil
	}
	m := newModel(o.Now, stylesFor(o.Out))
	m.quitRollsBack = o.QuitRollsBack
	m.logs, m.showLogs = o.Logs, o.ShowLogs && o.Logs != nil
	m.resize(layout.Size(o.Out))
	program := tea.NewProgram(m, tea.WithInput(nil), tea.WithOutput(o.Out), tea.WithWindowSize(m.width, m.height),
		tea.WithColorProfile(colorprofile.TrueColor), // converts nothing, since the styles suit the terminal already
		tea.WithoutSignalHandler(), tea.WithFPS(framesPerSecond))
	if o.In != nil {
		stopReading, err := readKeys(o.In, program.Send)
		if err != nil {
			return fmt.Errorf("reading the keyboard: %w", err)
		}
		defer stopReading()
	}

	running, stop := context.WithCancel(ctx)
	var (
		b      = newBoard()
		closed bool
		feeds  sync.WaitGroup
	)
	feeds.Go(func() {
		closed = b.drain(running, updates)
		program.Send(tea.QuitMsg{}) // program.Quit does nothing until the program runs
	})
	feeds.Go(func() { b.publish(running, redrawInterval, func(all []*rollout) { program.Send(all) }) })
	_, err := program.Run()
	stop()
	feeds.Wait()

	switch {
	case closed && err == nil:
		return nil
	case m.quit:
		return ErrQuit
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return fmt.Errorf("drawing on the terminal: %w", err)
	}
}
