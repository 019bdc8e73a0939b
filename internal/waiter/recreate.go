package waiter

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/pkg/status"
)

// recreator returns the task of --recreate. It deletes each Deployment once at most.
func recreator(client *cluster.Client, out *report.Reporter) engine.Task {
	deleted := map[kube.Key]types.UID{}
	return func(look engine.Look) {
		due := look.Update.DueProblems()
		i := slices.IndexFunc(due, func(p status.Problem) bool { return p.Reason == status.SelectorImmutable })
		if i < 0 || look.Snapshot.Outage != "" {
			return
		}
		d := ownedDeployment(look.Snapshot, due[i].Deployment)
		if d == nil || deleted[kube.KeyOf(d)] == d.UID {
			return
		}
		if _, again := deleted[kube.KeyOf(d)]; again {
			look.Fail(fmt.Errorf("the selector of Deployment %s is refused again, after it was recreated", d.Name))
			return
		}
		deleted[kube.KeyOf(d)] = d.UID
		out.Announce(look.Key, fmt.Sprintf(
			"deleting Deployment %s, so that the operator creates it again; the model is down until its new pods are ready", d.Name))
		look.Go(func(ctx context.Context) {
			err := deleteDeployment(ctx, client, d)
			if err != nil && ctx.Err() == nil {
				look.Fail(fmt.Errorf("the selector is immutable, and Deployment %s could not be deleted: %s", d.Name, out.Mask(cluster.Cause(err))))
			}
		})
	}
}

// ownedDeployment returns the one of this name if the SeldonDeployment's UID controls it, or else nil.
func ownedDeployment(s status.Snapshot, name string) *appsv1.Deployment {
	for _, d := range s.Deployments {
		if d.Name == name && s.SeldonDeployment != nil && metav1.IsControlledBy(d, s.SeldonDeployment) {
			return d
		}
	}
	return nil
}

// deleteDeployment removes this very Deployment, and no other that has taken its name, so that the operator creates it again.
func deleteDeployment(ctx context.Context, client *cluster.Client, d *appsv1.Deployment) error {
	err := cluster.Retry(ctx, cluster.IsTransient, func() error {
		return client.Apps.Deployments(d.Namespace).Delete(ctx, d.Name, metav1.DeleteOptions{
			// In the background, so that the new pods start while the old ones shut down.
			Preconditions: &metav1.Preconditions{UID: &d.UID}, PropagationPolicy: ptr.To(metav1.DeletePropagationBackground),
		})
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil // it is gone already
	}
	return err
}
