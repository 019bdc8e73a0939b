package layout

import (
	"cmp"
	"math"

	"github.com/charmbracelet/x/term"
)

// Unlimited is the width of a pipe, and a number of lines that is never reached.
const Unlimited = math.MaxInt32

// Terminal returns a stream's descriptor, and whether it is a terminal.
func Terminal(stream any) (fd uintptr, is bool) {
	file, ok := stream.(interface{ Fd() uintptr })
	if !ok {
		return 0, false
	}
	return file.Fd(), term.IsTerminal(file.Fd())
}

// IsTerminal reports whether a stream is one.
func IsTerminal(stream any) bool {
	_, is := Terminal(stream)
	return is
}

// Size returns zeros for a stream that is no terminal, or does not know its size.
func Size(stream any) (width, height int) {
	if fd, ok := Terminal(stream); ok {
		if width, height, err := term.GetSize(fd); err == nil {
			return width, height
		}
	}
	return 0, 0
}

// Width is that of a terminal, and Unlimited for any other stream.
func Width(stream any) int {
	width, _ := Size(stream)
	return cmp.Or(width, Unlimited)
}
