package fakeapi

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/test/standin"
)

// RunControllers imitates the operator, the Deployment and Job controllers, a kubelet and the garbage collector,
// until the test ends. It must be called within synctest.Test.
func (s *Server) RunControllers(t *testing.T) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	c := &controllers{Server: s, reconciled: map[types.UID]int64{}}
	running.Go(func() {
		for {
			var changed <-chan struct{}
			s.locked(func() {
				changed = s.changed
				c.reconcile()
			})
			var due <-chan time.Time
			if !c.nextChange.IsZero() {
				due = time.After(time.Until(c.nextChange))
			}
			select {
			case <-t.Context().Done():
				return
			case <-changed:
				<-time.After(controllerLag)
			case <-due:
			}
		}
	})
}

const controllerLag = 50 * time.Millisecond

// The methods of controllers are called with the Server's lock held.
type controllers struct {
	*Server
	// reconciled has the generation of each SeldonDeployment that the operator has read.
	reconciled map[types.UID]int64
	// nextChange is when time alone changes a pod, or zero.
	nextChange time.Time
}

func (c *controllers) reconcile() {
	c.nextChange = time.Time{}
	for _, model := range c.all(sdep.Resource.Resource) {
		c.operate(model)
	}
	for _, d := range typed[appsv1.Deployment](c.all("deployments")) {
		c.rollOut(d)
	}
	for _, job := range typed[batchv1.Job](c.all("jobs")) {
		c.completeIfEmpty(job)
	}
	c.collectGarbage()
}

func (s *Server) all(resource string) (objects []*unstructured.Unstructured) {
	for k, object := range s.objects {
		if k.resource == resource {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b *unstructured.Unstructured) int { return kube.KeyOf(a).Compare(kube.KeyOf(b)) })
	return objects
}

// All returns copies of the objects of a resource, by name.
func (s *Server) All(resource string) (objects []*unstructured.Unstructured) {
	s.locked(func() {
		for _, object := range s.all(resource) {
			objects = append(objects, object.DeepCopy())
		}
	})
	return objects
}

func typed[T any](objects []*unstructured.Unstructured) (all []*T) {
	for _, object := range objects {
		converted := new(T)
		must(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, converted))
		all = append(all, converted)
	}
	return all
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// store writes some top-level fields of a built-in object, or all of a new one.
func (c *controllers) store(object runtime.Object, fields ...string) *unstructured.Unstructured {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	must(err)
	next := &unstructured.Unstructured{}
	next.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	must(err)
	next.SetGroupVersionKind(kinds[0])
	previous := c.objects[keyOf(next)]
	if previous != nil {
		written := next
		next = previous.DeepCopy()
		for _, field := range fields {
			next.Object[field] = written.Object[field]
		}
	}
	c.write(previous, next)
	return c.objects[keyOf(next)]
}

func (c *controllers) operate(model *unstructured.Unstructured) {
	if c.reconciled[model.GetUID()] != model.GetGeneration() {
		c.reconciled[model.GetUID()] = model.GetGeneration()
		c.writeDependents(model)
	}
	state := "Available"
	for _, d := range typed[appsv1.Deployment](c.all("deployments")) {
		if metav1.IsControlledBy(d, model) && (d.Status.ReadyReplicas != *d.Spec.Replicas || d.Status.Replicas != *d.Spec.Replicas) {
			state = "Creating"
		}
	}
	next := model.DeepCopy()
	must(unstructured.SetNestedField(next.Object, state, "status", "state"))
	if _, wasReady, _ := unstructured.NestedSlice(next.Object, "status", "conditions"); !wasReady && state == "Available" {
		routes := map[string]any{"type": "istioVirtualServicesReady", "status": "True", "reason": "No VirtualServices defined",
			"lastTransitionTime": time.Now().UTC().Format(time.RFC3339)}
		must(unstructured.SetNestedSlice(next.Object, []any{routes}, "status", "conditions"))
	}
	if !reflect.DeepEqual(model.Object["status"], next.Object["status"]) {
		statusWrite := specWriteBy(standin.FieldManager)[0]
		statusWrite.APIVersion, statusWrite.Subresource, statusWrite.FieldsV1 = model.GetAPIVersion(), "status", metav1.NewFieldsV1(`{"f:status":{}}`)
		others := slices.DeleteFunc(next.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "status" })
		next.SetManagedFields(append(others, statusWrite))
	}
	c.write(model, next)
}

func (c *controllers) writeDependents(model *unstructured.Unstructured) {
	deployments, services, err := standin.Render(model)
	must(err)
	wanted := sets.New[types.UID]()
	for _, d := range deployments {
		d.Spec.Replicas = cmp.Or(d.Spec.Replicas, new(int32(1)))
		stored := c.store(d, "spec").DeepCopy()
		stored.SetAnnotations(d.Annotations)
		stored.SetManagedFields(specWriteBy(standin.FieldManager))
		c.write(c.objects[keyOf(stored)], stored)
		wanted.Insert(stored.GetUID())
	}
	for _, service := range services {
		wanted.Insert(c.store(service, "spec").GetUID())
	}
	for k, object := range c.objects {
		if metav1.IsControlledBy(object, model) && !wanted.Has(object.GetUID()) {
			c.remove(k)
		}
	}
	c.store(&corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: model.GetNamespace(), Name: fmt.Sprint(model.GetName(), ".", len(c.history))},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: model.GetAPIVersion(), Kind: sdep.Kind, Namespace: model.GetNamespace(), Name: model.GetName(),
			UID: model.GetUID(), ResourceVersion: model.GetResourceVersion(),
		},
		Type: corev1.EventTypeNormal, Reason: "Updated", Source: corev1.EventSource{Component: "seldon-controller-manager"},
		FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(), Count: 1,
	})
}

func (c *controllers) completeIfEmpty(job *batchv1.Job) {
	if ptr.Deref(job.Spec.Completions, 1) == 0 && job.Status.CompletionTime == nil && !ptr.Deref(job.Spec.Suspend, false) {
		job.Status.CompletionTime = new(metav1.Now())
		c.store(job, "status")
	}
}

func (c *controllers) collectGarbage() {
	exists := sets.New[types.UID]()
	for _, object := range c.objects {
		exists.Insert(object.GetUID())
	}
	for k, object := range c.objects {
		if owners := object.GetOwnerReferences(); len(owners) > 0 && !exists.Has(owners[0].UID) {
			c.remove(k)
		}
	}
}

func specWriteBy(manager string) []metav1.ManagedFieldsEntry {
	return []metav1.ManagedFieldsEntry{{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "apps/v1", Time: new(metav1.Now()),
		FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:replicas":{}}}`),
	}}
}
