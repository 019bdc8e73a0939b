// Package store keeps the watched objects, and cuts Snapshots out of them. It
// knows which SeldonDeployments a change concerns, so that no other is looked at again.
package store

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// An Object is a Deployment, ReplicaSet, Pod or Event in its own type, or any other kind as Unstructured.
type Object interface {
	metav1.Object
	runtime.Object
}

// A Key names a SeldonDeployment.
type Key = types.NamespacedName

// KeyOf returns the name of an object.
func KeyOf(object metav1.Object) Key {
	return Key{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// compareKeys orders by namespace, then by name.
func compareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// A Change is an object's new state, or its last.
type Change struct {
	Object  Object
	Deleted bool
}

// index files objects under a name in a namespace.
type index map[Key]map[types.UID]Object

func (x index) put(key Key, object Object, present bool) {
	if !present {
		if delete(x[key], object.GetUID()); len(x[key]) == 0 {
			delete(x, key)
		}
		return
	}
	if x[key] == nil {
		x[key] = map[types.UID]Object{}
	}
	x[key][object.GetUID()] = object
}

// A Store is not safe for concurrent use.
type Store struct {
	objects map[types.UID]Object
	sdeps   map[Key]*unstructured.Unstructured
	// byOwner has the children of SeldonDeployments, byID the workloads by their label, and events those about an object.
	byOwner, byID, events index
	// ids are the labels that each SeldonDeployment's workloads have ever had, and readers is the reverse.
	ids     map[Key]sets.Set[string]
	readers map[Key]sets.Set[Key]
	// moving has each namespace's pods that are starting or terminating, and refused its ReplicaSets that cannot create any.
	moving, refused index

	unreadable map[string][]string
	outage     string
	dirty      sets.Set[Key]
}

// New returns an empty Store.
func New() *Store {
	return &Store{
		objects: map[types.UID]Object{}, sdeps: map[Key]*unstructured.Unstructured{},
		byOwner: index{}, byID: index{}, events: index{}, moving: index{}, refused: index{},
		ids: map[Key]sets.Set[string]{}, readers: map[Key]sets.Set[Key]{}, unreadable: map[string][]string{}, dirty: sets.New[Key](),
	}
}

// Apply records a change.
func (s *Store) Apply(change Change) {
	uid, namespace := change.Object.GetUID(), Key{Namespace: change.Object.GetNamespace()}
	wasMoving := len(s.moving[namespace]) > 0
	if old, ok := s.objects[uid]; ok {
		delete(s.objects, uid)
		s.file(old, false)
	}
	if !change.Deleted {
		s.objects[uid] = change.Object
		s.file(change.Object, true)
	}
	if wasMoving != (len(s.moving[namespace]) > 0) {
		for _, rs := range s.refused[namespace] {
			s.touchReaders(rs)
		}
	}
}

// file adds an object to its indexes or takes it out, and marks whom that concerns.
func (s *Store) file(object Object, present bool) {
	namespace := object.GetNamespace()
	switch o := object.(type) {
	case *corev1.Event:
		about := Key{Namespace: namespace, Name: o.InvolvedObject.Name}
		s.events.put(about, o, present)
		if pod, ok := s.objects[o.InvolvedObject.UID].(*corev1.Pod); ok {
			s.touchReaders(pod)
		} else if o.InvolvedObject.Kind == sdep.Kind {
			s.dirty.Insert(about)
		}
		return
	case *unstructured.Unstructured:
		if sdep.Is(o) {
			s.fileSeldonDeployment(o, present)
			return
		}
	case *corev1.Pod:
		s.moving.put(Key{Namespace: namespace}, o, present && isMoving(o))
	case *appsv1.ReplicaSet:
		s.refused.put(Key{Namespace: namespace}, o, present && len(o.Status.Conditions) > 0)
	}
	id := object.GetLabels()[sdep.IDLabel]
	_, untyped := object.(*unstructured.Unstructured)
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil && owner.Kind == sdep.Kind {
		key := Key{Namespace: namespace, Name: owner.Name}
		s.byOwner.put(key, object, present)
		s.dirty.Insert(key)
		if !untyped {
			s.learn(key, id)
		}
	}
	if !untyped {
		s.byID.put(Key{Namespace: namespace, Name: id}, object, present)
		s.touchReaders(object)
	}
}

func (s *Store) fileSeldonDeployment(object *unstructured.Unstructured, present bool) {
	key := KeyOf(object)
	s.dirty.Insert(key)
	s.learn(key, sdep.ID(key.Name))
	if present {
		s.sdeps[key] = object
	} else if current := s.sdeps[key]; current != nil && current.GetUID() == object.GetUID() {
		delete(s.sdeps, key)
	}
}

func (s *Store) learn(key Key, id string) {
	label := Key{Namespace: key.Namespace, Name: id}
	if s.ids[key] == nil {
		s.ids[key] = sets.New[string]()
	}
	if s.readers[label] == nil {
		s.readers[label] = sets.New[Key]()
	}
	s.ids[key].Insert(id)
	s.readers[label].Insert(key)
}

func (s *Store) touchReaders(object Object) {
	for key := range s.readers[Key{Namespace: object.GetNamespace(), Name: object.GetLabels()[sdep.IDLabel]}] {
		s.dirty.Insert(key)
	}
}

// isMoving leaves out pods that have started and then stalled, since they will free no quota.
func isMoving(pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
		return false
	}
	if pod.DeletionTimestamp != nil {
		return true
	}
	return !IsReady(pod) && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 })
}

// IsReady reports whether the pod's Ready condition is true.
func IsReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// SetOutage says why the objects may be out of date, or with "" that they are not.
func (s *Store) SetOutage(why string) { s.outage = why }

// Outage returns what SetOutage said.
func (s *Store) Outage() string { return s.outage }

// SetUnreadable lists a namespace's kinds that may not be read. The namespace "" stands for all.
func (s *Store) SetUnreadable(namespace string, kinds []string) { s.unreadable[namespace] = kinds }

// Unreadable returns all that SetUnreadable said.
func (s *Store) Unreadable() map[string][]string { return s.unreadable }

// takeDirty returns the SeldonDeployments that changes have concerned since it was last called.
func (s *Store) takeDirty() sets.Set[Key] {
	dirty := s.dirty
	s.dirty = sets.New[Key]()
	return dirty
}

// Keys lists the SeldonDeployments.
func (s *Store) Keys() []Key { return slices.SortedFunc(maps.Keys(s.sdeps), compareKeys) }

// SeldonDeployment returns one, or nil.
func (s *Store) SeldonDeployment(key Key) *unstructured.Unstructured { return s.sdeps[key] }

// Objects lists all objects, in a fixed order.
func (s *Store) Objects() []Object { return slices.SortedFunc(maps.Values(s.objects), byAge) }

// Get returns the object with this UID, or nil.
func (s *Store) Get(uid types.UID) Object { return s.objects[uid] }

func byAge[T Object](a, b T) int {
	if order := a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetUID(), b.GetUID()))
}

// Snapshot returns one SeldonDeployment with the objects around it.
func (s *Store) Snapshot(key Key) status.Snapshot {
	snapshot := status.Snapshot{
		SeldonDeployment: s.sdeps[key], Outage: s.outage, PodsMoving: len(s.moving[Key{Namespace: key.Namespace}]) > 0,
		Unreadable: slices.Concat(s.unreadable[key.Namespace], s.unreadable[""]),
	}
	related := map[types.UID]Object{}
	maps.Copy(related, s.byOwner[key])
	maps.Copy(related, s.events[key])
	for id := range s.ids[key] {
		for uid, object := range s.byID[Key{Namespace: key.Namespace, Name: id}] {
			related[uid] = object
			if _, isPod := object.(*corev1.Pod); isPod {
				maps.Copy(related, s.events[KeyOf(object)])
			}
		}
	}
	for _, object := range related {
		switch o := object.(type) {
		case *appsv1.Deployment:
			snapshot.Deployments = append(snapshot.Deployments, o)
		case *appsv1.ReplicaSet:
			snapshot.ReplicaSets = append(snapshot.ReplicaSets, o)
		case *corev1.Pod:
			snapshot.Pods = append(snapshot.Pods, o)
		case *corev1.Event:
			snapshot.Events = append(snapshot.Events, o)
		case *unstructured.Unstructured:
			snapshot.Others = append(snapshot.Others, o)
		}
	}
	slices.SortFunc(snapshot.Deployments, byAge)
	slices.SortFunc(snapshot.ReplicaSets, byAge)
	slices.SortFunc(snapshot.Pods, byAge)
	slices.SortFunc(snapshot.Events, byAge)
	slices.SortFunc(snapshot.Others, func(a, b *unstructured.Unstructured) int {
		return cmp.Compare(a.GetName()+a.GetKind(), b.GetName()+b.GetKind())
	})
	return snapshot
}
