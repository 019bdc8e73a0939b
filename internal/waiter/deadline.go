package waiter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// A Deadline is when --timeout runs out.
type Deadline struct {
	// Start is what the Timeout, and a wait's elapsed time, count from.
	Start time.Time
	// Timeout is zero if there is no limit.
	Timeout time.Duration
}

// Bound returns a context that ends at the deadline.
func (d Deadline) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if d.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, d.Start.Add(d.Timeout))
}

// FromNow returns the same deadline for a stage whose elapsed time counts from now.
func (d Deadline) FromNow() Deadline {
	now := time.Now()
	if d.Timeout > 0 {
		d.Timeout = max(d.Timeout-now.Sub(d.Start), time.Nanosecond)
	}
	d.Start = now
	return d
}

// Require returns a *TimeoutError if no more time is left than a rollout is sure to need.
func (d Deadline) Require(needed time.Duration, forWhat string) error {
	left := d.FromNow().Timeout
	if d.Timeout == 0 || left > needed {
		return nil
	}
	return &TimeoutError{
		Reason: OutOfTime, Message: fmt.Sprintf(
			"nothing was written, because %s of --timeout are left, and %s takes at least %s",
			words.Duration(left), forWhat, words.Duration(needed)),
	}
}

// OutOfTime is the reason for a timeout between two waits.
const OutOfTime status.Reason = "OutOfTime"

// A TimeoutError says in which step, other than a wait, the deadline came.
type TimeoutError struct {
	Reason  status.Reason
	Message string
}

func (e *TimeoutError) Error() string { return e.Message }

// Unwrap returns context.DeadlineExceeded.
func (*TimeoutError) Unwrap() error { return context.DeadlineExceeded }

// TimeoutOf returns the *TimeoutError in the error of a deadline, or else one that names no step.
func TimeoutOf(err error) *TimeoutError {
	if named, ok := errors.AsType[*TimeoutError](err); ok {
		return named
	}
	return &TimeoutError{Reason: OutOfTime, Message: "--timeout ran out before the wait began"}
}

// During turns the error of a deadline into a *TimeoutError that names a step, such as "writing the manifests".
// It returns any other error as it is, and so one that names its step already.
func During(step string, reason status.Reason, err error) error {
	if _, named := errors.AsType[*TimeoutError](err); named || !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return &TimeoutError{Reason: reason, Message: "--timeout ran out while " + step}
}
