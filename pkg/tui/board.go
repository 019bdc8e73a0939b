package tui

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/pkg/wait"
)

// A board stands between the sender of Updates and the terminal, so that each goes at its own pace.
type board struct {
	mu       sync.Mutex
	rollouts map[kube.Key]*rollout
	// changed holds a token while there is news to publish.
	changed chan struct{}
}

func newBoard() *board {
	return &board{rollouts: map[kube.Key]*rollout{}, changed: make(chan struct{}, 1)}
}

// drain records Updates until ctx ends or the channel is closed, and reports whether it was closed.
func (b *board) drain(ctx context.Context, updates <-chan wait.Update) (closed bool) {
	for {
		select {
		case <-ctx.Done():
			return false
		case u, open := <-updates:
			if !open {
				return ctx.Err() == nil // a sender that was cancelled closes it too
			}
			b.record(u)
		}
	}
}

func (b *board) record(u wait.Update) {
	b.mu.Lock()
	defer b.mu.Unlock()
	k := keyOf(u)
	last := b.rollouts[k]
	if last == nil {
		last = &rollout{}
	}
	if b.rollouts[k] = last.next(u); u.Gone {
		delete(b.rollouts, k)
	}
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

// publish shows the rollouts after each change, but at most once in an interval, until ctx ends.
func (b *board) publish(ctx context.Context, interval time.Duration, show func([]*rollout)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.changed:
			show(b.all())
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}

// all returns the rollouts, worst first.
func (b *board) all() []*rollout {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.SortedFunc(maps.Values(b.rollouts), worstFirst)
}
