package release

import (
	"cmp"
	"context"
	"reflect"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// A Ref is where an object is stored.
type Ref struct {
	kube.Key
	Resource schema.GroupVersionResource
}

// RefOf is for the kinds that kube.Resource knows.
func RefOf(key kube.Key) Ref { return Ref{key, kube.Resource(key.Kind)} }

// String returns kubectl's name for it, such as deployment.apps/cache.
func (r Ref) String() string {
	return strings.ToLower(schema.GroupKind{Group: r.Resource.Group, Kind: r.Kind}.String()) + "/" + r.Name
}

// RunsPods reports whether it is a model or another workload.
func (r Ref) RunsPods() bool {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(r.Resource.GroupVersion().WithKind(r.Kind))
	return sdep.Is(object) || kube.IsWorkload(object)
}

// Needs returns the rights that a Rewrite of it takes. They are no more than those of an apply.
func (r Ref) Needs() []cluster.Need {
	return []cluster.Need{
		{Verb: "get", Resource: r.Resource.GroupResource(), Namespace: r.Namespace, Name: r.Name},
		{Verb: "patch", Resource: r.Resource.GroupResource(), Namespace: r.Namespace, Name: r.Name},
	}
}

// In returns the client for its resource and namespace.
func (r Ref) In(client *cluster.Client) dynamic.ResourceInterface {
	return client.Dynamic.Resource(r.Resource).Namespace(r.Namespace)
}

// Get returns nil for an object that does not exist. It retries for as long as worthIt says.
func (r Ref) Get(ctx context.Context, client *cluster.Client, worthIt func(error) bool) (object *unstructured.Unstructured, err error) {
	err = cluster.Retry(ctx, worthIt, func() error {
		object, err = r.In(client).Get(ctx, r.Name, metav1.GetOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// A Write is an object before and after a field manager wrote to it.
type Write struct {
	Ref
	Manager string
	// Before is nil if there was none, or if it is not known, which unread tells apart. After is nil if no answer came.
	Before, After *unstructured.Unstructured
	unread        bool
	// requests counts those of an apply that may have changed it. A first server-side apply after a client-side one makes several.
	requests int64
}

func (w *Write) readBefore(ctx context.Context, client *cluster.Client) (err error) {
	w.Before, err = w.Get(ctx, client, func(error) bool { return false })
	w.unread = apierrors.IsForbidden(err)
	if w.unread {
		return nil // a server-side apply needs no right to read
	}
	return err
}

// An Edit returns what an object is to become. It gets a copy, or nil if the object does not exist.
type Edit func(live *unstructured.Unstructured) (*unstructured.Unstructured, error)

// Rewrite reads an object, edits it, and writes it provided that nobody else has meanwhile. Otherwise it starts again:
// the updates of a status cause many conflicts, so edit must tell those from a change that matters.
// With an error, the Write has the object as it was last read, and an InDoubtError says that it may have been made.
func Rewrite(ctx context.Context, client *cluster.Client, ref Ref, manager string, edit Edit) (Write, error) {
	return rewrite(ctx, client, ref, metav1.PatchOptions{FieldManager: manager}, edit)
}

// An InDoubtError is that of a write which was sent, and never answered.
type InDoubtError struct{ error }

func (e InDoubtError) Unwrap() error { return e.error }

func rewrite(ctx context.Context, client *cluster.Client, ref Ref, o metav1.PatchOptions, edit Edit) (Write, error) {
	w := Write{Ref: ref, Manager: o.FieldManager}
	var unanswered *unstructured.Unstructured
	err := cluster.Retry(ctx, func(err error) bool { return apierrors.IsConflict(err) || cluster.IsTransient(err) }, func() error {
		live, err := ref.Get(ctx, client, func(error) bool { return false })
		if err != nil {
			return err
		}
		if unanswered != nil && live != nil && hasTakenEffect(w.Before, unanswered, live) {
			w.After = live
			return nil
		}
		w.Before, unanswered = live, nil
		next, err := edit(live.DeepCopy())
		if err != nil || reflect.DeepEqual(next, live) {
			w.After = next
			return err
		}
		patch, err := conditionalPatch(live, next)
		if err != nil {
			return err
		}
		w.After, err = ref.In(client).Patch(ctx, ref.Name, types.MergePatchType, patch, o)
		if err != nil && cluster.MayHaveArrived(err) && o.DryRun == nil {
			unanswered = next
		}
		return err
	})
	if err == nil {
		return w, nil
	}
	w.After, err = nil, cmp.Or(ctx.Err(), explain(client, ref, err))
	if unanswered != nil {
		return w, InDoubtError{err}
	}
	return w, err
}

// hasTakenEffect reports whether live has all that a write was to change.
func hasTakenEffect(before, next, live *unstructured.Unstructured) bool {
	var r reverter
	return reflect.DeepEqual(r.object(next, before, live), live) && len(r.conflicts) == 0 &&
		live.GetResourceVersion() != before.GetResourceVersion()
}

func conditionalPatch(live, next *unstructured.Unstructured) ([]byte, error) {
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
	return jsonpatch.CreateMergePatch(from, to)
}

func explain(client *cluster.Client, ref Ref, err error) error {
	if apierrors.ReasonForError(err) != "" && !apierrors.IsUnauthorized(err) && !strings.Contains(err.Error(), " cannot ") {
		return cmderror.New(status.Rejected, "the change to %s was refused: %v", ref.Label(), err)
	}
	return client.Explain(err)
}
