//go:build unix && !linux

package sandbox

import "syscall"

// childAttributes leaves a part in its parent's process group. Without a parent-death signal, that at least
// lets Ctrl-C reach it.
func childAttributes() *syscall.SysProcAttr { return nil }
