package kube

import "time"

// Earlier returns the earlier of two times. As in the API, the zero time stands for one that is not set.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
