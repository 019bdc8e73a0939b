package mend

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/pkg/status"
)

// Owned returns the Deployment of this name if the SeldonDeployment's UID controls it, or else nil.
func Owned(s status.Snapshot, name string) *appsv1.Deployment {
	for _, d := range s.Deployments {
		if d.Name == name && s.SeldonDeployment != nil && metav1.IsControlledBy(d, s.SeldonDeployment) {
			return d
		}
	}
	return nil
}

// Delete removes this very Deployment, and no other that has taken its name, so that the operator creates it again.
func Delete(ctx context.Context, client *cluster.Client, d *appsv1.Deployment) error {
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
