// Package mend has the writes that act on a rollout: restart, rollback and recreation.
// Each carries a precondition, so that none overwrites a change of someone else's.
package mend

import (
	"context"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/joberr"
	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/pkg/status"
)

// A Write is a SeldonDeployment before and after.
type Write struct{ Previous, Answer *unstructured.Unstructured }

// rewrite reads the SeldonDeployment and hands it to write, again and again while that meets a conflict.
// The operator's updates of the status cause many, so write must tell those from a change that matters.
func rewrite(ctx context.Context, client *cluster.Client, key store.Key, write func(dynamic.ResourceInterface, *unstructured.Unstructured) error) error {
	resource := client.Dynamic.Resource(sdep.Resource).Namespace(key.Namespace)
	err := cluster.Retry(ctx, func(err error) bool { return apierrors.IsConflict(err) || cluster.IsTransient(err) }, func() error {
		live, err := resource.Get(ctx, key.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return write(resource, live)
	})
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err):
		return joberr.New(status.NotFound, "there is no SeldonDeployment %s in namespace %s", key.Name, key.Namespace)
	case apierrors.ReasonForError(err) != "" && !apierrors.IsUnauthorized(err) && !strings.Contains(err.Error(), " cannot "):
		return joberr.New(status.Rejected, "the change to %s was refused: %v", key.Name, err)
	}
	return client.Explain(err)
}

// replace turns live into next, provided that it is still live. It is a patch, so that it needs no more rights than an apply.
func replace(ctx context.Context, resource dynamic.ResourceInterface, live, next *unstructured.Unstructured, manager string) (*unstructured.Unstructured, error) {
	unversioned := live.DeepCopy()
	unversioned.SetResourceVersion("") // which puts it in the patch, where it is a precondition
	from, err := unversioned.MarshalJSON()
	if err != nil {
		return nil, err
	}
	to, err := next.MarshalJSON()
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.CreateMergePatch(from, to)
	if err != nil {
		return nil, err
	}
	return resource.Patch(ctx, live.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: manager})
}
