// Package cmderror is the error of a command that could not do its work: exit code 1, with a reason.
package cmderror

import (
	"errors"
	"fmt"

	"example.com/kubectl-seldon/pkg/status"
)

// An Error says why, and what to do next.
type Error struct {
	Reason  status.Reason
	Message string
	// Details are further lines, and Next is advice. Both may be empty.
	Details []string
	Next    string
	// Kubectl, such as "config get-contexts", is a command to add to Next, by whoever knows the flags that chose the cluster.
	Kubectl string
}

func (e *Error) Error() string { return e.Message }

// New returns an Error.
func New(reason status.Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Advise sets Next.
func (e *Error) Advise(format string, args ...any) *Error {
	e.Next = fmt.Sprintf(format, args...)
	return e
}

// Try sets Kubectl.
func (e *Error) Try(kubectl string) *Error {
	e.Kubectl = kubectl
	return e
}

// From returns the Error in err, or else makes one with the given reason.
func From(err error, otherwise status.Reason) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return &Error{Reason: otherwise, Message: err.Error()}
}
