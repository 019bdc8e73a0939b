//go:build unix

package tui

import (
	"os"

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
func inBackground(fd int) bool {
	foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0) // cannot fail for the caller's own process
	return err == nil && foreground != own
}
