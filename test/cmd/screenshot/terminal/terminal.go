//go:build unix

package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"

	"charm.land/cvt"
	"github.com/charmbracelet/x/term"
	"github.com/creack/pty"
)

// A Terminal runs one command. It answers no query, as a pty under CI or expect does not.
type Terminal struct {
	cmd      *exec.Cmd
	keyboard *os.File
	modes    *term.State

	mu       sync.Mutex
	emulator *cvt.Emulator
	output   []byte
	// drawn holds a token while there is output that Await has not looked at.
	drawn chan struct{}
	ended chan struct{}
}

// Start runs a command with a new pty as its controlling terminal, its
// output and, unless it has one, its input. The caller must call Close.
func Start(cmd *exec.Cmd, width, height uint16) (*Terminal, error) {
	keyboard, tty, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer tty.Close()
	t := &Terminal{cmd: cmd, keyboard: keyboard, emulator: cvt.NewEmulator(int(width), int(height)), drawn: make(chan struct{}, 1), ended: make(chan struct{})}
	if cmd.Stdin == nil {
		cmd.Stdin = tty
	}
	cmd.Stdout, cmd.Stderr = tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1}
	// With any of these, libraries take the terminal for less than it is, and skip their queries too.
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"CI", "NO_COLOR", "CLICOLOR"}, name)
	}), "TERM=xterm-256color", "COLORTERM=truecolor")

	t.modes, err = term.GetState(keyboard.Fd())
	err = errors.Join(err, t.Resize(width, height))
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, keyboard.Close())
	}
	go func() { _, _ = io.Copy(io.Discard, t.emulator) }() // its answers to queries
	go func() {
		_, _ = io.Copy(display{t}, keyboard) // Linux ends it with an error
		_ = cmd.Wait()                       // Wait gives the exit code
		close(t.ended)
	}()
	return t, nil
}

type display struct{ *Terminal }

func (d display) Write(output []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.output = append(d.output, output...)
	select {
	case d.drawn <- struct{}{}:
	default:
	}
	return d.emulator.Write(output)
}

// Screen returns what is shown now.
func (t *Terminal) Screen() Screen {
	t.mu.Lock()
	defer t.mu.Unlock()
	return screenOf(t.emulator)
}

// Output returns all that the command has written, with its escape sequences.
func (t *Terminal) Output() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.output)
}

// Await returns the first Screen that meets a condition. It fails if the command or ctx ends first.
func (t *Terminal) Await(ctx context.Context, condition func(Screen) bool) (Screen, error) {
	for err := error(nil); ; {
		screen := t.Screen()
		if condition(screen) {
			return screen, nil
		}
		if err != nil {
			return screen, fmt.Errorf("%w, and the screen shows:\n%s", err, screen)
		}
		select {
		case <-t.drawn:
		case <-t.ended:
			err = errors.New("the command has ended")
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
}

// Type presses keys.
func (t *Terminal) Type(keys string) error {
	_, err := t.keyboard.WriteString(keys)
	return err
}

// Resize changes the size of the window.
func (t *Terminal) Resize(width, height uint16) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.emulator.Resize(int(width), int(height))
	return pty.Setsize(t.keyboard, &pty.Winsize{Cols: width, Rows: height})
}

// ModesChanged reports whether echo, line editing or any other mode differs from what it was at the start.
func (t *Terminal) ModesChanged() (bool, error) {
	modes, err := term.GetState(t.keyboard.Fd())
	return !reflect.DeepEqual(modes, t.modes), err
}

// Wait returns the command's exit code, once all of its output is on the screen.
func (t *Terminal) Wait(ctx context.Context) (int, error) {
	select {
	case <-t.ended:
		return t.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%w, and the screen shows:\n%s", ctx.Err(), t.Screen())
	}
}

// Close kills the command if it still runs.
func (t *Terminal) Close() error {
	_ = t.cmd.Process.Kill() // fails if it has ended
	<-t.ended
	return errors.Join(t.emulator.Close(), t.keyboard.Close())
}
