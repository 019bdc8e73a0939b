package trial

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8swait "k8s.io/apimachinery/pkg/util/wait"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

const (
	// signalGrace is how long creating a lease, and removing the copies, may each go on after a signal.
	// A CI runner kills the command some seconds later, and the lease then runs out by itself.
	signalGrace = 2 * time.Second
	// goneWithin bounds the wait for a copy's pods to go, which is mostly their grace period.
	goneWithin       = 30 * time.Second
	gonePollInterval = 100 * time.Millisecond
)

// A batch is the copies that are in the cluster together.
type batch struct {
	client *cluster.Client
	out    *report.Reporter
	advice status.Options

	copies []*Copy
	leases map[*Copy]*lease
	// keepers renew the leases, until stopKeeping is called.
	keepers     sync.WaitGroup
	stopKeeping []context.CancelFunc
}

// create returns the writes to wait for, and the cluster as it was before them. A copy for which there is no room gets its result.
func (b *batch) create(ctx context.Context) (*engine.Cluster, []release.Write, error) {
	var models []*unstructured.Unstructured
	for _, c := range b.copies {
		b.out.Announce(c.trial.Model, c.announcement())
		c.warn(b.out)
		models = append(models, c.made.Model)
	}
	before := engine.NewCluster(b.client, preflight.ScopesOf(models)...)
	if err := before.Prepare(ctx); err != nil {
		return nil, nil, cmp.Or(ctx.Err(), err)
	}
	var writes []release.Write
	for _, c := range b.copies {
		stored, err := b.createCopy(ctx, c)
		switch {
		case err == nil:
			writes = append(writes, release.Write{Ref: release.RefOf(c.key()), After: stored})
		case isOverQuota(err):
			c.trial.Result = new(report.Ended(c.trial.Key(), tracker.TimedOut, status.NoRoom, report.NoRoom+err.Error()))
		default:
			return nil, nil, c.explainCreate(ctx, b.client, err)
		}
	}
	return before, writes, nil
}

func (c *Copy) announcement() string {
	var summaries []string
	for _, change := range c.trial.Changes {
		if change.Summary != "" && !slices.Contains(summaries, change.Summary) {
			summaries = append(summaries, change.Summary)
		}
	}
	return "trying it as " + c.trial.Copy + ", with " + strings.Join(summaries, ", ")
}

// createCopy returns the SeldonDeployment as it was stored.
func (b *batch) createCopy(ctx context.Context, c *Copy) (stored *unstructured.Unstructured, err error) {
	// After a signal, it must still become known whether there is a lease to end.
	finishing, cancel := cluster.Outlasting(ctx, signalGrace)
	defer cancel()
	taken, err := takeLease(finishing, b.client, c.made.Model, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	b.leases[c] = taken
	b.keep(ctx, c, taken)
	for _, object := range c.objects() {
		stored, err = taken.Create(ctx, object)
		if err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// keep has a lease renewed until the batch is removed.
func (b *batch) keep(ctx context.Context, c *Copy, l *lease) {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx)) //nolint:gosec // remove calls stop
	b.stopKeeping = append(b.stopKeeping, stop)
	wontExpire := func(why string) {
		b.warn(c, LeftBehind, "%s. If this command is killed, remove the copy with: %s", why, b.removal(l))
	}
	notRenewed := func(err error) {
		b.warn(c, LeaseNotRenewed, "the TTL of %s, which owns the copy, could not be raised (%s). "+
			"If that lasts for %s, Kubernetes removes the copy",
			l, cluster.Cause(err), words.Duration(leaseTime))
	}
	b.keepers.Go(func() { l.Keep(ctx, wontExpire, notRenewed) })
}

func (b *batch) warn(c *Copy, reason status.Reason, format string, args ...any) {
	b.out.Warn(c.trial.Model, status.Warning{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func (b *batch) removal(l *lease) string {
	return b.advice.Kubectl("delete "+l.String(), l.job.GetNamespace())
}

// remove deletes all that the batch has created. It goes on after a signal.
func (b *batch) remove(ctx context.Context) {
	for _, stop := range b.stopKeeping {
		stop()
	}
	b.keepers.Wait()
	ctx, cancel := cluster.Outlasting(ctx, signalGrace)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, renewEvery)
	defer cancel()
	var removals sync.WaitGroup
	for c, l := range b.leases {
		removals.Go(func() {
			if err := l.End(ctx); err != nil {
				b.warn(c, LeftBehind, "the copy could not be removed (%s). Kubernetes does that within 3 minutes, or run: %s",
					cluster.Cause(err), b.removal(l))
			}
		})
	}
	removals.Wait()
}

// awaitGone gives the pods of the copies some time to go. The command goes on either way.
func (b *batch) awaitGone(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, goneWithin)
	defer cancel()
	for _, c := range b.copies {
		for _, selector := range c.podSelectors() {
			_ = k8swait.PollUntilContextCancel(ctx, gonePollInterval, false, func(ctx context.Context) (bool, error) {
				pods, err := b.client.Core.Pods(c.key().Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector, Limit: 1})
				return err == nil && len(pods.Items) == 0, err
			})
		}
	}
}

// podSelectors find the pods of a copy between them. A canary has the live model's labels.
func (c *Copy) podSelectors() (selectors []string) {
	if s, err := sdep.Decode(c.made.Model); err == nil {
		selectors = append(selectors, sdep.IDLabel+" in ("+strings.Join(s.IDs(), ",")+")")
	}
	if len(c.seats) > 0 {
		selectors = append(selectors, sdep.CanaryLabel+"="+c.trial.Copy)
	}
	return selectors
}
