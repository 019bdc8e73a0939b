package rollout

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
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/pkg/status"
)

// A Write is an object before and after. Previous is nil if there was none.
type Write struct{ Previous, Answer *unstructured.Unstructured }

// rewriteNeeds are the rights that rewrite and replace need.
func rewriteNeeds(key kube.Key) []cluster.Need {
	resource := kube.Resource(key.Kind).GroupResource()
	return []cluster.Need{
		{Verb: "get", Resource: resource, Namespace: key.Namespace, Name: key.Name},
		{Verb: "patch", Resource: resource, Namespace: key.Namespace, Name: key.Name},
	}
}

// rewrite reads an object and hands it to write, again and again while that meets a conflict.
// The operator's updates of the status cause many, so write must tell those from a change that matters.
func (r *run) rewrite(ctx context.Context, key kube.Key, write func(dynamic.ResourceInterface, *unstructured.Unstructured) error) error {
	resource := r.client.Dynamic.Resource(kube.Resource(key.Kind)).Namespace(key.Namespace)
	err := cluster.Retry(ctx, func(err error) bool { return apierrors.IsConflict(err) || cluster.IsTransient(err) }, func() error {
		live, err := resource.Get(ctx, key.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		r.learn(live)
		return write(resource, live)
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case apierrors.IsNotFound(err):
		return cmderror.New(status.NotFound, "there is no %s %s in namespace %s", key.Kind, key.Name, key.Namespace)
	case apierrors.ReasonForError(err) != "" && !apierrors.IsUnauthorized(err) && !strings.Contains(err.Error(), " cannot "):
		return cmderror.New(status.Rejected, "the change to %s was refused: %v", key.Label(), err)
	}
	return r.client.Explain(err)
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
