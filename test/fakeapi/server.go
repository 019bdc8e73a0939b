// Package fakeapi is an API server in memory, for tests that need no control plane. It uses no
// socket, so it runs on the fake clock of testing/synctest. Recorded rollouts stand in for the controllers.
package fakeapi

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"example.com/kubectl-seldon/internal/cluster"
)

// A Server is safe for concurrent use.
type Server struct {
	mu      sync.Mutex
	objects map[key]*unstructured.Unstructured
	// history has every change. The resource version of each is its place, counted from 1.
	history []change
	// changed is closed, and replaced, at each change.
	changed  chan struct{}
	requests []Request

	intercept func(Request) *http.Response
	denies    func(cluster.Need) bool
	onWrite   func(Request, *unstructured.Unstructured)
	watches   WatchFaults
}

type key struct{ resource, namespace, name string }

type change struct {
	Type   watch.EventType            `json:"type"`
	Object *unstructured.Unstructured `json:"object"`
}

// New returns an empty Server.
func New() *Server {
	return &Server{objects: map[key]*unstructured.Unstructured{}, changed: make(chan struct{})}
}

// Config leads to the Server.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: "http://fake.invalid", Transport: s}
}

// Client is connected to the Server.
func (s *Server) Client() *cluster.Client {
	client, err := cluster.Connect(s.Config())
	if err != nil {
		panic(err)
	}
	return client
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// Intercept shows each request to hook first, which may take its time, and may answer in the Server's place.
func (s *Server) Intercept(hook func(Request) *http.Response) {
	s.locked(func() { s.intercept = hook })
}

// Deny takes rights away.
func (s *Server) Deny(denies func(cluster.Need) bool) { s.locked(func() { s.denies = denies }) }

// OnWrite has a function called after each write through the API, with the stored object.
func (s *Server) OnWrite(then func(Request, *unstructured.Unstructured)) {
	s.locked(func() { s.onWrite = then })
}

// Count returns the number of requests so far that match.
func (s *Server) Count(matches func(Request) bool) (n int) {
	s.locked(func() {
		n = len(slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return !matches(r) }))
	})
	return n
}

func keyOf(object *unstructured.Unstructured) key {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return key{resource.Resource, object.GetNamespace(), object.GetName()}
}

// Get returns a copy of an object, or nil.
func (s *Server) Get(resource, namespace, name string) (object *unstructured.Unstructured) {
	s.locked(func() { object = s.objects[key{resource, namespace, name}].DeepCopy() })
	return object
}

// Put stores an object as it is, but for its resource version and a missing UID.
func (s *Server) Put(object *unstructured.Unstructured) {
	s.locked(func() { s.put(object.DeepCopy()) })
}

// Delete removes an object.
func (s *Server) Delete(object *unstructured.Unstructured) {
	s.locked(func() { s.remove(keyOf(object)) })
}

func (s *Server) put(object *unstructured.Unstructured) {
	kind := watch.Added
	if s.objects[keyOf(object)] != nil {
		kind = watch.Modified
	}
	if object.GetUID() == "" {
		object.SetUID(types.UID(fmt.Sprint("uid-", len(s.history))))
	}
	s.objects[keyOf(object)] = object
	s.note(kind, object)
}

func (s *Server) remove(k key) {
	if object := s.objects[k]; object != nil {
		delete(s.objects, k)
		s.note(watch.Deleted, object.DeepCopy())
	}
}

func (s *Server) note(kind watch.EventType, object *unstructured.Unstructured) {
	s.history = append(s.history, change{kind, object})
	object.SetResourceVersion(strconv.Itoa(len(s.history)))
	close(s.changed)
	s.changed = make(chan struct{})
}

// write stores a client's version of an object, and counts its generation.
func (s *Server) write(previous, next *unstructured.Unstructured) {
	switch {
	case previous == nil:
		next.SetGeneration(1)
		next.SetCreationTimestamp(metav1.Now())
	case reflect.DeepEqual(previous, next):
		return
	case !reflect.DeepEqual(previous.Object["spec"], next.Object["spec"]):
		next.SetGeneration(previous.GetGeneration() + 1)
	}
	s.put(next)
}

// kinds are those that are served, by API version.
var kinds = map[string][]string{
	"v1":                           {"Pod", "Event", "Service", "ConfigMap", "Secret", "ServiceAccount", "ResourceQuota", "PersistentVolumeClaim"},
	"apps/v1":                      {"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"},
	"batch/v1":                     {"Job"},
	"autoscaling/v1":               {"HorizontalPodAutoscaler"},
	"scheduling.k8s.io/v1":         {"PriorityClass"},
	"networking.k8s.io/v1":         {"NetworkPolicy"},
	"security.istio.io/v1beta1":    {"AuthorizationPolicy", "PeerAuthentication"},
	"policy/v1":                    {"PodDisruptionBudget"},
	"networking.istio.io/v1alpha3": {"VirtualService"},
	"machinelearning.seldon.io/v1": {"SeldonDeployment"},
}

func resourceOf(kind string) string {
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return resource.Resource
}
