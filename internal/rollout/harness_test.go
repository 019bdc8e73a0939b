package rollout_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/internal/apply"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/preview"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
	"example.com/kubectl-seldon/test/fakeapi"
)

// A scene is a recorded rollout on a fake API server and a fake clock. As a View, it keeps all that a verb shows.
type scene struct {
	*fakeapi.Rollout
	t     *testing.T
	shown strings.Builder

	results []rollout.Result
	err     error
}

func play(t *testing.T, recording string, test func(*scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(&scene{Rollout: fakeapi.Load(t, recording), t: t}) })
}

func (s *scene) Applied(o apply.Outcome) {
	fmt.Fprintln(&s.shown, o.Name, o.Operation, o.Warnings, o.Err)
}
func (s *scene) Notice(n rollout.Notice) { fmt.Fprintln(&s.shown, n.Name, n.Reason, n.Message) }

func (s *scene) Previewed(key kube.Key, p preview.Preview) { fmt.Fprintln(&s.shown, key.Name, p) }

func (s *scene) Update(u wait.Update) {
	for _, t := range u.Transitions {
		fmt.Fprintln(&s.shown, t.Elapsed, u.Name, t.Message)
	}
}

func waiting(o wait.Options) rollout.WaitOptions {
	return rollout.WaitOptions{Options: o, Wait: true, Start: time.Now()}
}

// object parses YAML into an object of the scene's namespace.
func (s *scene) object(text string) *unstructured.Unstructured {
	s.t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		s.t.Fatal(err)
	}
	object.SetNamespace(s.Key.Namespace)
	return object
}

func (s *scene) manifests(objects ...*unstructured.Unstructured) rollout.Manifests {
	m := rollout.Manifests{Namespace: manifest.Namespace{Name: s.Key.Namespace}}
	for _, object := range objects {
		m.Objects = append(m.Objects, manifest.Object{Unstructured: object.DeepCopy(), Source: "model.yaml"})
	}
	return m
}

// apply applies the objects or, with none and no Manifests, the recording's next spec.
func (s *scene) apply(o rollout.ApplyOptions, objects ...*unstructured.Unstructured) *scene {
	if len(objects) == 0 {
		objects = append(objects, s.Next)
	}
	if o.Objects == nil {
		o.Manifests = s.manifests(objects...)
	}
	o.Apply.FieldManager = "kubectl-client-side-apply"
	return s.ended(rollout.Apply(s.t.Context(), s.Client(), o, s))
}

func (s *scene) ended(results []rollout.Result, err error) *scene {
	s.results, s.err = results, err
	for _, r := range results {
		fmt.Fprintln(&s.shown, r.Name, r.Outcome, r.Reason, r.Message, r.Changes, r.Warnings, r.Report.Skipped, r.Problem)
		if r.Rollback != nil {
			fmt.Fprintln(&s.shown, "rollback", r.Rollback.Outcome, r.Rollback.Message)
		}
	}
	if err != nil {
		fmt.Fprintln(&s.shown, *cmderror.From(err, ""))
	}
	return s
}

func (s *scene) gives(outcomes ...wait.Outcome) *scene {
	s.t.Helper()
	var got []wait.Outcome
	for _, r := range s.results {
		got = append(got, r.Outcome)
	}
	if s.err != nil || fmt.Sprint(got) != fmt.Sprint(outcomes) {
		s.t.Fatalf("got %v and error %v, want %v:\n%s", got, s.err, outcomes, &s.shown)
	}
	return s
}

func (s *scene) fails(reason status.Reason) *scene {
	s.t.Helper()
	if s.err == nil || cmderror.From(s.err, "").Reason != reason {
		s.t.Fatalf("got error %v, want %s:\n%s", s.err, reason, &s.shown)
	}
	return s
}

func (s *scene) says(texts ...string) *scene {
	s.t.Helper()
	for _, text := range texts {
		if !strings.Contains(s.shown.String(), text) {
			s.t.Fatalf("%q is missing:\n%s", text, &s.shown)
		}
	}
	return s
}

func (s *scene) omits(texts ...string) *scene {
	s.t.Helper()
	for _, text := range texts {
		if strings.Contains(s.shown.String(), text) {
			s.t.Fatalf("%q is there:\n%s", text, &s.shown)
		}
	}
	return s
}

func (s *scene) wrote(times int) *scene {
	s.t.Helper()
	if got := s.Count(fakeapi.Request.IsWrite); got != times {
		s.t.Fatalf("%d writes, want %d:\n%s", got, times, &s.shown)
	}
	return s
}

// delay holds up the requests that match.
func (s *scene) delay(long time.Duration, matches func(fakeapi.Request) bool) {
	s.Intercept(func(r fakeapi.Request) *http.Response {
		if matches(r) {
			select {
			case <-time.After(long):
			case <-r.Context().Done():
			}
		}
		return nil
	})
}

// refuse answers the requests that match with an error.
func (s *scene) refuse(code int32, message string, matches func(fakeapi.Request) bool) {
	s.Intercept(func(r fakeapi.Request) *http.Response {
		if matches(r) {
			return fakeapi.Refuse(code, "", message)
		}
		return nil
	})
}

func verb(name string) func(fakeapi.Request) bool {
	return func(r fakeapi.Request) bool { return r.Verb == name }
}

func resource(name string) func(fakeapi.Request) bool {
	return func(r fakeapi.Request) bool { return r.Resource == name }
}

// during narrows a match to a span of time from now.
func during(from, until time.Duration, matches func(fakeapi.Request) bool) func(fakeapi.Request) bool {
	start := time.Now()
	return func(r fakeapi.Request) bool {
		return time.Since(start) >= from && time.Since(start) < until && matches(r)
	}
}

func everything(fakeapi.Request) bool { return true }

// container returns the first one of a SeldonDeployment, to be changed in place.
func container(model *unstructured.Unstructured) map[string]any {
	first := func(parent map[string]any, list string) map[string]any {
		return parent[list].([]any)[0].(map[string]any)
	}
	component := first(first(model.Object["spec"].(map[string]any), "predictors"), "componentSpecs")
	return first(component["spec"].(map[string]any), "containers")
}
