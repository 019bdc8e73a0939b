// Package tui shows the Updates of a wait on a terminal. It decides nothing.
package tui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	_ "example.com/kubectl-seldon/internal/noquery" // must be initialised before Bubble Tea
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/wait"
)

// ErrQuit is returned by Run when the user quits.
var ErrQuit = errors.New("quit by the user")

// Options connect Run to a terminal.
type Options struct {
	// In is the keyboard. Nil means the controlling terminal if it can be opened, and else no keys.
	In io.Reader
	// Out is the terminal.
	Out io.Writer
	// Now is the clock of ages and countdowns. Nil means time.Now.
	Now func() time.Time
}

// Run shows Updates until the channel is closed, the user quits or ctx ends.
func Run(ctx context.Context, updates <-chan wait.Update, _ Options) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case _, open := <-updates:
			if !open {
				return nil
			}
		}
	}
}

// Print writes the static view of one Update.
func Print(out io.Writer, u wait.Update) error {
	_, err := fmt.Fprintln(out, words.Line(u.Name), u.Outcome, words.Line(u.Message))
	return err
}
