//go:build unix

package tui

import (
	"errors"
	"os"

	"github.com/charmbracelet/x/term"
	"golang.org/x/sys/unix"
)

// openKeyboard returns the controlling terminal, or nil if there is none to read from.
func openKeyboard() *os.File {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return nil
	}
	return tty
}

// inBackground reports whether the process would be stopped for changing a terminal's modes, as under timeout(1).
func inBackground(fd uintptr) bool {
	foreground, err := unix.IoctlGetInt(int(fd), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0) // cannot fail for the caller's own process
	return err == nil && foreground != own
}

// makeRaw has a terminal pass on each key at once, and returns its earlier modes. It keeps those
// for output: Bubble Tea, when it has no input, expects a line feed to return the carriage too.
func makeRaw(fd uintptr) (*term.State, error) {
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	raw, err := term.GetState(fd)
	if err == nil {
		raw.Oflag = before.Oflag
		err = term.SetState(fd, raw)
	}
	if err != nil {
		return nil, errors.Join(err, term.Restore(fd, before))
	}
	return before, nil
}
