// Package store keeps the watched objects, and cuts Snapshots out of them. It
// knows which waits a change concerns, so that no other is looked at again.
package store

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// A Change is an object's new state, or its last.
type Change struct {
	Object  kube.Object
	Deleted bool
}

// index files objects under a key.
type index[K comparable] map[K]map[types.UID]kube.Object

func (x index[K]) put(key K, object kube.Object, present bool) {
	switch {
	case present && x[key] == nil:
		x[key] = map[types.UID]kube.Object{object.GetUID(): object}
	case present:
		x[key][object.GetUID()] = object
	case len(x[key]) > 1:
		delete(x[key], object.GetUID())
	case x[key][object.GetUID()] != nil:
		delete(x, key)
	}
}

// A label is one with its value, in a namespace.
type label struct{ namespace, name, value string }

// A Store holds a Deployment, ReplicaSet, Pod, Event, ResourceQuota or Sample in its own type, a SeldonDeployment
// or another workload as Unstructured, and any other kind as that or as a Compact. It is not safe for concurrent use.
type Store struct {
	// OnChange, if set, is told of each change.
	OnChange func(Change)

	objects map[types.UID]kube.Object
	named   map[kube.Key]kube.Object
	// children are filed under their controller, and events under what they are about.
	children, events index[kube.Key]
	byLabel          index[label]
	// labels are those that each SeldonDeployment's pods have ever had, and readers is the reverse.
	labels  map[kube.Key]sets.Set[label]
	readers map[label]sets.Set[kube.Key]
	// By namespace: the pods that are starting or terminating, the ReplicaSets and events that tell of pods that cannot be created,
	// and the quotas.
	moving, refused, quotas index[string]

	// services are those that no SeldonDeployment owns, by namespace.
	services map[string]map[types.UID]status.Service

	connections map[string]Connection
	dirty       sets.Set[kube.Key]
}

// New returns an empty Store.
func New() *Store {
	return &Store{
		objects: map[types.UID]kube.Object{}, named: map[kube.Key]kube.Object{}, children: index[kube.Key]{},
		events: index[kube.Key]{}, byLabel: index[label]{},
		labels: map[kube.Key]sets.Set[label]{}, readers: map[label]sets.Set[kube.Key]{},
		moving: index[string]{}, refused: index[string]{}, quotas: index[string]{}, connections: map[string]Connection{},
		dirty:    sets.New[kube.Key](),
		services: map[string]map[types.UID]status.Service{},
	}
}

// Apply records a change.
func (s *Store) Apply(change Change) {
	uid, namespace := change.Object.GetUID(), change.Object.GetNamespace()
	wasMoving := len(s.moving[namespace]) > 0
	if old, ok := s.objects[uid]; ok {
		delete(s.objects, uid)
		s.file(old, false)
	}
	if !change.Deleted {
		s.objects[uid] = change.Object
		s.file(change.Object, true)
	} else {
		owner, _ := ownerOf(change.Object)
		s.forgetIfGone(kube.KeyOf(change.Object))
		s.forgetIfGone(owner)
	}
	_, isQuota := change.Object.(*corev1.ResourceQuota)
	if isQuota || wasMoving != (len(s.moving[namespace]) > 0) {
		for _, refusal := range s.refused[namespace] {
			if event, ok := refusal.(*corev1.Event); ok {
				s.dirty.Insert(subjectOf(event))
			}
			s.touch(refusal)
		}
	}
	if s.OnChange != nil {
		s.OnChange(change)
	}
}

// file adds an object to its indexes or takes it out, and marks whom that concerns.
func (s *Store) file(object kube.Object, present bool) {
	key, namespace := kube.KeyOf(object), object.GetNamespace()
	switch o := object.(type) {
	case *corev1.Event:
		about := subjectOf(o)
		s.events.put(about, o, present)
		s.refused.put(namespace, o, present && o.Reason == "FailedCreate") // only a Deployment has a condition for that
		s.dirty.Insert(about)
		if subject := s.named[about]; subject != nil {
			s.touch(subject)
		}
		return
	case *corev1.ResourceQuota:
		s.quotas.put(namespace, o, present)
		return
	case *corev1.Pod:
		s.moving.put(namespace, o, present && kube.IsMoving(o))
	case *appsv1.ReplicaSet:
		s.refused.put(namespace, o, present && len(o.Status.Conditions) > 0)
	}
	if present {
		s.named[key] = object
	} else if current := s.named[key]; current != nil && current.GetUID() == object.GetUID() {
		delete(s.named, key)
	}
	owner, owned := ownerOf(object)
	if owned {
		s.children.put(owner, object, present)
	}
	if isService(object) && !owner.IsModel() {
		s.fileService(object, present)
	}
	if deployment, ok := deploymentOf(object); ok {
		s.children.put(deployment, object, present)
		s.dirty.Insert(deployment)
	}
	if key.IsModel() {
		s.learn(key, sdep.IDLabel, sdep.ID(key.Name))
	} else if d, ok := object.(*appsv1.Deployment); ok && owned && owner.IsModel() {
		s.learn(owner, sdep.IDLabel, d.Labels[sdep.IDLabel])
		s.learn(owner, sdep.PredictorLabel, d.Spec.Template.Labels[sdep.PredictorLabel])
	}
	for _, l := range labelsOf(object) {
		s.byLabel.put(l, object, present)
	}
	s.touch(object)
}

// labelsOf returns the labels by which an object is found when its chain of owners is broken, or leads elsewhere.
func labelsOf(object kube.Object) []label {
	var names []string
	switch object.(type) {
	case *corev1.Pod:
		names = []string{sdep.IDLabel, sdep.PredictorLabel}
	case *appsv1.Deployment, *appsv1.ReplicaSet:
		names = []string{sdep.IDLabel}
	}
	var all []label
	for _, name := range names {
		if value := object.GetLabels()[name]; value != "" {
			all = append(all, label{object.GetNamespace(), name, value})
		}
	}
	return all
}

func (s *Store) learn(key kube.Key, name, value string) {
	l := label{key.Namespace, name, value}
	if value == "" || s.labels[key].Has(l) {
		return
	}
	s.labels[key], s.readers[l] = s.labels[key].Clone().Insert(l), s.readers[l].Clone().Insert(key)
}

// forgetIfGone drops the labels of a SeldonDeployment of which nothing is left.
func (s *Store) forgetIfGone(key kube.Key) {
	if s.Has(key) || len(s.children[key]) > 0 {
		return
	}
	for l := range s.labels[key] {
		if len(s.readers[l].Delete(key)) == 0 {
			delete(s.readers, l)
		}
	}
	delete(s.labels, key)
}

// touch marks the object, its owners, and the SeldonDeployments whose labels it has.
func (s *Store) touch(object kube.Object) {
	s.dirty.Insert(kube.KeyOf(object))
	for _, l := range labelsOf(object) {
		maps.Copy(s.dirty, s.readers[l])
	}
	// Two steps lead from a pod to its Deployment.
	for range 2 {
		owner, owned := ownerOf(object)
		if !owned {
			return
		}
		s.dirty.Insert(owner)
		object = s.named[owner]
		if object == nil {
			return
		}
	}
}

// TakeChanged returns the keys that changes have concerned since it was last called.
func (s *Store) TakeChanged() sets.Set[kube.Key] {
	dirty := s.dirty
	s.dirty = sets.New[kube.Key]()
	return dirty
}

// SeldonDeployments lists them.
func (s *Store) SeldonDeployments() []kube.Key {
	var keys []kube.Key
	for key := range s.named {
		if key.IsModel() {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, kube.Key.Compare)
	return keys
}

// Find returns a SeldonDeployment or another workload, or nil.
func (s *Store) Find(key kube.Key) *unstructured.Unstructured {
	switch o := s.named[key].(type) {
	case *unstructured.Unstructured:
		return o
	case *appsv1.Deployment:
		return untyped(o)
	}
	return nil
}

func untyped(object kube.Object) *unstructured.Unstructured {
	converted := &unstructured.Unstructured{}
	_ = sdep.Convert(object, &converted.Object) // what the API server has sent always converts
	return converted
}

// Has reports whether there is an object of this kind and name.
func (s *Store) Has(key kube.Key) bool { return s.named[key] != nil }

// Objects lists all objects, in a fixed order.
func (s *Store) Objects() []kube.Object { return slices.SortedFunc(maps.Values(s.objects), byAge) }

// All yields all objects, in any order.
func (s *Store) All() iter.Seq[kube.Object] { return maps.Values(s.objects) }

// Get returns the object with this UID, or nil.
func (s *Store) Get(uid types.UID) kube.Object { return s.objects[uid] }

// EventsAbout lists those of an object, oldest first.
func (s *Store) EventsAbout(object kube.Object) (all []*corev1.Event) {
	for _, event := range s.events[kube.KeyOf(object)] {
		if event := event.(*corev1.Event); event.InvolvedObject.UID == object.GetUID() {
			all = append(all, event)
		}
	}
	slices.SortFunc(all, byAge)
	return all
}

// PodsRefusedIn lists the namespaces in which pods cannot be created.
func (s *Store) PodsRefusedIn() []string { return slices.Sorted(maps.Keys(s.refused)) }

func byAge[T kube.Object](a, b T) int {
	if order := a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetUID(), b.GetUID()))
}
