package rollout

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8swait "k8s.io/apimachinery/pkg/util/wait"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

const (
	// goneWithin bounds the wait for a copy's pods to go, which is mostly their grace period.
	goneWithin   = 30 * time.Second
	gonePollTime = 100 * time.Millisecond
)

// createCopies returns the writes to wait for, and the cluster as it was before them. A copy for which there is no room gets its result.
func (a *application) createCopies(ctx context.Context, batch []*modelCopy, keep func(*release.Lease)) (*engine.Cluster, []release.Write, error) {
	var models []*unstructured.Unstructured
	for _, c := range batch {
		models = append(models, c.made.Model)
	}
	live := engine.NewCluster(a.client, scopesOf(models)...)
	if err := live.Prepare(ctx); err != nil {
		return nil, nil, cmp.Or(ctx.Err(), err)
	}
	var writes []release.Write
	for _, c := range batch {
		stored, err := a.createCopy(ctx, c, keep)
		switch {
		case err == nil:
			writes = append(writes, release.Write{Ref: release.RefOf(c.key()), After: stored})
		case isOverQuota(err):
			c.conclude(ended(c.Model, wait.TimedOut, status.NoRoom, "the copy finds no room, which says nothing against the model: "+err.Error()).Result)
		default:
			return nil, nil, a.explainCreate(ctx, c, err)
		}
	}
	return live, writes, nil
}

func (a *application) createCopy(ctx context.Context, c *modelCopy, keep func(*release.Lease)) (stored *unstructured.Unstructured, err error) {
	// After a signal, it must still become known whether there is a lease to end.
	finishing, cancel := outlasting(ctx, gracePeriod)
	defer cancel()
	if c.lease, err = release.TakeLease(finishing, a.client, c.made.Model); err != nil {
		return nil, err
	}
	keep(c.lease)
	if !c.lease.Expires() {
		a.warn(c.Model, status.Warning{Reason: LeftBehind, Message: "this cluster ignores a Job's TTL, so if this command is killed, remove the copy with: " + a.removal(c)})
	}
	for _, object := range c.objects() {
		if stored, err = c.lease.Create(ctx, object); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// LeftBehind is the warning that a copy may outlive the command.
const LeftBehind status.Reason = "LeftBehind"

func (a *application) removal(c *modelCopy) string {
	return a.o.Kubectl("delete "+c.lease.String(), c.Model.Namespace)
}

// removeCopies goes on after a signal or a timeout.
func (a *application) removeCopies(ctx context.Context, batch []*modelCopy) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), gracePeriod)
	defer cancel()
	for _, c := range batch {
		if c.lease == nil {
			continue
		}
		if err := c.lease.End(ctx); err != nil {
			a.warn(c.Model, status.Warning{Reason: LeftBehind, Message: fmt.Sprintf(
				"the copy could not be removed (%s). Kubernetes does that within 3 minutes, or run: %s", cluster.Cause(err), a.removal(c))})
		}
	}
}

// awaitGone keeps the release from having to compete with its own copies for room.
func (a *application) awaitGone(ctx context.Context, copies []release.Write) {
	ctx, cancel := context.WithTimeout(ctx, goneWithin)
	defer cancel()
	for _, write := range copies {
		s, err := sdep.Decode(write.After)
		if err != nil {
			continue
		}
		ofCopy := metav1.ListOptions{LabelSelector: sdep.IDLabel + " in (" + strings.Join(s.IDs(), ",") + ")", Limit: 1}
		_ = k8swait.PollUntilContextCancel(ctx, gonePollTime, false, func(ctx context.Context) (bool, error) { // the release goes on either way
			pods, err := a.client.Core.Pods(write.Namespace).List(ctx, ofCopy)
			return err == nil && len(pods.Items) == 0, err
		})
	}
}
