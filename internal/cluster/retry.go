package cluster

import (
	"context"
	"time"
)

// retryFor is about as long as the pod of a webhook takes to come back.
const retryFor = 12 * time.Second

// Retry calls do until it works or its error is a lasting one. It gives up after some seconds, unless ctx is [Patient].
func Retry(ctx context.Context, worthIt func(error) bool, do func() error) error {
	giveUp := time.Now().Add(retryFor)
	isPatient := ctx.Value(patience{}) != nil
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := do()
		if err == nil || !worthIt(err) {
			return err
		}
		if !isPatient && time.Now().Add(pause).After(giveUp) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

type patience struct{}

// Patient returns a context that ends after a limit, and under which Retry waits out an outage until then.
func Patient(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithValue(ctx, patience{}, true), limit)
}

// Outlasting returns a context that ends only some time after its parent, for requests that a signal must not cut off.
func Outlasting(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		select {
		case <-time.After(grace):
			cancel()
		case <-ctx.Done():
		}
	})
	return ctx, func() {
		stop()
		cancel()
	}
}
