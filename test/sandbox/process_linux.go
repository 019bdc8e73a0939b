package sandbox

import "syscall"

// childAttributes makes a part die with its parent, and not before it on Ctrl-C.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
