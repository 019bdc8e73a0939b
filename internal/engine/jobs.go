package engine

import (
	"context"
	"sync"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// A Task starts the slow work that a wait calls for. It is called in the loop after each look at a wait that is still open.
type Task func(Look)

// A Look is a wait as it stands. Its methods may be called from any goroutine.
type Look struct {
	Key      kube.Key
	Update   tracker.Update
	Snapshot status.Snapshot
	// Only is set if no other look follows, as in a one-shot status.
	Only bool

	*jobs
	objects *store.Store
	fail    func(error)
}

// Fail ends the wait as Failed, if it is still open.
func (l Look) Fail(err error) { l.InLoop(func() { l.fail(err) }) }

// jobs are the goroutines beside the loop.
type jobs struct {
	ctx    context.Context //nolint:containedctx // it is their lifetime
	cancel context.CancelFunc
	group  sync.WaitGroup

	mu      sync.Mutex
	reports []func()
	// woken is ready while there may be reports.
	woken chan struct{}
}

func newJobs(ctx context.Context) *jobs {
	j := &jobs{woken: make(chan struct{}, 1)}
	j.ctx, j.cancel = context.WithCancel(ctx)
	return j
}

// Go runs work beside the loop. Its context ends with the loop, which waits for it to return.
func (j *jobs) Go(work func(context.Context)) { j.group.Go(func() { work(j.ctx) }) }

// InLoop has the loop call report, unless it ends first. It does not block.
func (j *jobs) InLoop(report func()) {
	j.mu.Lock()
	j.reports = append(j.reports, report)
	j.mu.Unlock()
	select {
	case j.woken <- struct{}{}:
	default:
	}
}

func (j *jobs) takeReports() {
	j.mu.Lock()
	reports := j.reports
	j.reports = nil
	j.mu.Unlock()
	for _, report := range reports {
		report()
	}
}

func (j *jobs) stop() {
	j.cancel()
	j.group.Wait()
}
