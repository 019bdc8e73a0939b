package wait

import (
	"errors"

	"example.com/kubectl-seldon/internal/cluster"
)

// A ForbiddenError is what [For] returns if the caller's account may not do all that the wait needs.
type ForbiddenError struct {
	Missing []Permission
	cause   error
}

// A Permission is one verb of an RBAC rule. Group is empty for the core API, and Resource may name a subresource,
// as in pods/portforward.
type Permission struct{ Verb, Group, Resource, Namespace string }

func (e *ForbiddenError) Error() string {
	if e.cause == nil {
		return "permissions are missing"
	}
	return e.cause.Error()
}

// exposed turns missing permissions into a ForbiddenError, and leaves other errors as they are.
func exposed(err error) error {
	denied, ok := errors.AsType[*cluster.DeniedError](err)
	if !ok {
		return err
	}
	forbidden := &ForbiddenError{cause: err}
	for _, need := range denied.Needs {
		forbidden.Missing = append(forbidden.Missing, Permission{need.Verb, need.Resource.Group, need.Resource.Resource, need.Namespace})
	}
	return forbidden
}
