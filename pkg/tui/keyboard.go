package tui

import (
	"context"
	"io"
	"os"
	"sync"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/term"

	"example.com/kubectl-seldon/internal/layout"
)

// readKeys sends each key that is pressed, until stop is called.
//
// Bubble Tea is not given the keyboard, because it would then query the terminal and reset its tab stops.
// A terminal that does not answer delays the exit, and one that answers late types into the shell.
func readKeys(in io.Reader, send func(tea.Msg)) (stop func(), err error) {
	restore := func() {}
	fd, isTerminal := layout.Terminal(in)
	if isTerminal {
		modes, err := makeRaw(fd)
		if err != nil {
			return nil, err
		}
		restore = func() { _ = term.Restore(fd, modes) } // fails only if the terminal is gone
	}
	reader, err := uv.NewCancelReader(in)
	if err != nil {
		restore()
		return nil, err
	}
	var (
		events  = make(chan uv.Event)
		reading sync.WaitGroup
	)
	reading.Go(func() {
		defer close(events)
		// The view is of use without keys too, so a keyboard that fails does not end it.
		_ = uv.NewTerminalReader(reader, os.Getenv("TERM")).StreamEvents(context.Background(), events)
	})
	reading.Go(func() {
		for event := range events {
			if key, ok := event.(uv.KeyPressEvent); ok {
				send(tea.KeyPressMsg(key))
			}
		}
	})
	return func() {
		canWait := reader.Cancel() // a read of anything but a file can only be abandoned
		if canWait {
			reading.Wait()
		}
		_ = reader.Close()
		restore()
	}, nil
}
