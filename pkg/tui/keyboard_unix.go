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
	// A background job, as under timeout(1), would be stopped for touching the terminal's modes.
	foreground, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	if own, _ := unix.Getpgid(0); err != nil || foreground != own {
		_ = tty.Close()
		return nil
	}
	return tty
}
