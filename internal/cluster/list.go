package cluster

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ParallelRequests is how many requests for single objects are under way at once.
const ParallelRequests = 8

// List returns all the objects of a resource. If the user may not list it, the error is a *DeniedError.
// If the cluster has no such resource, the error is the server's NotFound.
func (c *Client) List(ctx context.Context, resource schema.GroupVersionResource, namespace string) ([]*unstructured.Unstructured, error) {
	var list *unstructured.UnstructuredList
	err := Retry(ctx, IsTransient, func() (err error) {
		list, err = c.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		return err
	})
	if err != nil {
		return nil, c.ExplainRead(ctx, err, Need{Verb: "list", Resource: resource.GroupResource(), Namespace: namespace})
	}
	all := make([]*unstructured.Unstructured, len(list.Items))
	for i := range list.Items {
		all[i] = &list.Items[i]
	}
	return all, nil
}

// ExplainRead turns the error of a read, which takes the given right, into one for the user. It leaves NotFound as it is.
func (c *Client) ExplainRead(ctx context.Context, err error, need Need) error {
	switch {
	case err == nil, apierrors.IsNotFound(err):
		return err
	case apierrors.IsForbidden(err):
		return Missing([]Need{need})
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return c.Explain(err)
}
