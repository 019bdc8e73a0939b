package scene

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/test/fakeapi"
)

// A Model is a SeldonDeployment with one predictor, for Simulate. The fields after Image have more of their part
// of the spec, in YAML's flow style.
type Model struct {
	// Name is churn if it is empty, and Image is model:1.
	Name, Image string

	Spec, Predictor, Graph, Component, Pod, Container string
	// Replicas is a field of the predictor, and "replicas: 2" if it is empty.
	Replicas string
}

// ReadsSettings is for Model.Container.
const ReadsSettings = "envFrom: [{configMapRef: {name: settings}}]"

// Manifest returns a Model as an object of the scene's namespace.
func (s *Scene) Manifest(m Model) *unstructured.Unstructured {
	s.T.Helper()
	flow := func(fields ...string) string {
		return "{" + strings.Join(slices.DeleteFunc(fields, func(field string) bool { return field == "" }), ", ") + "}"
	}
	container := flow("name: classifier", "image: '"+cmp.Or(m.Image, "model:1")+"'", m.Container)
	component := flow("spec: "+flow("containers: ["+container+"]", m.Pod), m.Component)
	graph := flow("name: classifier", cmp.Or(m.Graph, "type: MODEL"))
	predictor := flow("name: main", cmp.Or(m.Replicas, "replicas: 2"), "graph: "+graph, "componentSpecs: ["+component+"]", m.Predictor)
	return s.Object(flow("apiVersion: machinelearning.seldon.io/v1", "kind: SeldonDeployment",
		"metadata: {name: "+cmp.Or(m.Name, "churn")+"}", "spec: "+flow("predictors: ["+predictor+"]", m.Spec)))
}

// Released applies the objects, waits until they are Available, lets a minute pass, and forgets all that.
func (s *Scene) Released(objects ...*unstructured.Unstructured) *Scene {
	s.T.Helper()
	s.Apply(Atomically(tracker.Options{}), objects...)
	if s.Err != nil || !s.Results.AllAvailable() {
		s.T.Fatalf("the release has failed:\n%s", &s.Shown)
	}
	<-time.After(time.Minute)
	s.writesForgotten = s.Count(fakeapi.Request.IsWrite)
	return s.Forget()
}

// HasImage checks the stored spec of the scene's model.
func (s *Scene) HasImage(image string) *Scene {
	s.T.Helper()
	if got := Container(s.Model())["image"]; got != image {
		s.T.Fatalf("the image is %s, want %s:\n%s", got, image, &s.Shown)
	}
	return s
}

// Pods returns the image of each pod's first container with the settings that it has read, without repeats.
// It first gives the garbage collector a moment.
func (s *Scene) Pods() []string {
	<-time.After(time.Second)
	all := sets.New[string]()
	for _, object := range s.All("pods") {
		containers, _, _ := unstructured.NestedSlice(object.Object, "spec", "containers")
		all.Insert(strings.TrimSpace(fmt.Sprint(containers[0].(map[string]any)["image"], " ", object.GetAnnotations()[fakeapi.ReadAnnotation])))
	}
	return sets.List(all)
}

// Runs checks the Pods.
func (s *Scene) Runs(pods ...string) *Scene {
	s.T.Helper()
	if got := s.Pods(); !slices.Equal(got, pods) {
		s.T.Fatalf("the pods run %q, want %q:\n%s", got, pods, &s.Shown)
	}
	return s
}
