// Package scene runs the verbs on a recorded rollout, a fake API server and a fake clock, for tests.
package scene

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/preflight/preview"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/traffic"
	"example.com/kubectl-seldon/internal/waiter"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fakeapi"
)

// A Scene is a fake API server on a fake clock. As a report.Sink, it keeps all that a verb shows.
type Scene struct {
	*fakeapi.Rollout
	T     *testing.T
	Shown strings.Builder

	report.Summary
	Err error
	// writesForgotten are those up to the last call of Released.
	writesForgotten int
	counters        traffic.Source
}

// Play runs a test on a recording.
func Play(t *testing.T, recording string, test func(*Scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(&Scene{Rollout: fakeapi.Load(t, recording), T: t}) })
}

// Simulate runs a test on an empty cluster with simulated controllers, in which Key names the model churn.
func Simulate(t *testing.T, test func(*Scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &Scene{Rollout: &fakeapi.Rollout{Server: fakeapi.New(), Key: kube.ModelKey("models", "churn")}, T: t}
		s.RunControllers(t)
		test(s)
	})
}

// Covers is for report.Sink.
func (*Scene) Covers([]kube.Key) {}

// Applied is for report.Sink.
func (s *Scene) Applied(a report.Applied) {
	fmt.Fprintln(&s.Shown, a.Resource, a.Operation, a.Warnings, a.Err)
}

// Notice is for report.Sink.
func (s *Scene) Notice(n report.Notice) { fmt.Fprintln(&s.Shown, n.Name, n.Reason, n.Message) }

// Previewed is for report.Sink.
func (s *Scene) Previewed(key kube.Key, p preview.Preview) { fmt.Fprintln(&s.Shown, key.Name, p) }

// Tried is for report.Sink.
func (s *Scene) Tried(t *report.Trial) { fmt.Fprintln(&s.Shown, t.Copy, t.Changes, t.Comparisons) }

// Update is for report.Sink.
func (s *Scene) Update(u tracker.Update) {
	for _, t := range u.Transitions {
		fmt.Fprintln(&s.Shown, t.Elapsed, u.Name, t.Message)
	}
}

// Log is for report.Sink.
func (s *Scene) Log(line describe.LogLine) { fmt.Fprintln(&s.Shown, line.Container, "logs", line.Text) }

// Object parses YAML into an object of the scene's namespace.
func (s *Scene) Object(text string) *unstructured.Unstructured {
	s.T.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		s.T.Fatal(err)
	}
	object.SetNamespace(s.Key.Namespace)
	return object
}

// Manifests returns copies of the objects, as if from one file.
func (s *Scene) Manifests(objects ...*unstructured.Unstructured) preflight.Manifests {
	m := preflight.Manifests{Namespace: manifest.Namespace{Name: s.Key.Namespace}}
	for _, object := range objects {
		m.Objects = append(m.Objects, manifest.Object{Unstructured: object.DeepCopy(), Source: "model.yaml"})
	}
	return m
}

// Command returns that of a verb which starts now.
func (s *Scene) Command(o Options) rollout.Command {
	return rollout.Command{
		Client: s.Client(), Sink: s, Requests: o.Requests, Ask: o.Ask, Counters: s.counters,
		Deadline: waiter.Deadline{Start: time.Now(), Timeout: o.Rules.Timeout},
		Waiting:  waiter.Options{Rules: o.Rules, Trace: o.Trace, PodLogs: o.PodLogs},
	}
}

// Apply applies the objects or, with none and no Manifests, the recording's next spec.
func (s *Scene) Apply(o Options, objects ...*unstructured.Unstructured) *Scene {
	return s.ApplyUntil(s.T.Context(), o, objects...)
}

// ApplyUntil is an Apply that gets a signal when ctx ends.
func (s *Scene) ApplyUntil(ctx context.Context, o Options, objects ...*unstructured.Unstructured) *Scene {
	if len(objects) == 0 {
		objects = append(objects, s.Next)
	}
	if o.Manifests.Objects == nil {
		o.Manifests = s.Manifests(objects...)
	}
	o.Apply.FieldManager = map[bool]string{false: "kubectl-client-side-apply", true: "kubectl"}[o.Apply.ServerSide]
	return s.Ended(rollout.Apply(ctx, s.Command(o), o.ApplyOptions))
}

// Forget drops what has been shown so far.
func (s *Scene) Forget() *Scene {
	s.Shown.Reset()
	return s
}

// Ended takes what a verb returns.
func (s *Scene) Ended(summary report.Summary, err error) *Scene {
	s.Summary, s.Err = summary, err
	if s.Live != nil {
		fmt.Fprintln(&s.Shown, "live", *s.Live)
	}
	for _, r := range s.Results {
		fmt.Fprintln(&s.Shown, r.Name, r.Outcome, r.Reason, r.Message, r.Changes, r.Warnings, r.Report.Skipped, r.Problem)
		if lines := describe.Callers(r.Report.Traffic); lines != nil {
			fmt.Fprintln(&s.Shown, lines)
		}
		if r.Rollback != nil {
			fmt.Fprintln(&s.Shown, "rollback", r.Rollback.Outcome, r.Rollback.Message)
		}
	}
	if err != nil {
		fmt.Fprintln(&s.Shown, *cmderror.From(err, ""))
	}
	return s
}

// Gives checks the outcomes, and that there was no error.
func (s *Scene) Gives(outcomes ...tracker.Outcome) *Scene {
	s.T.Helper()
	var got []tracker.Outcome
	for _, r := range s.Results {
		got = append(got, r.Outcome)
	}
	if s.Err != nil || fmt.Sprint(got) != fmt.Sprint(outcomes) {
		s.T.Fatalf("got %v and error %v, want %v:\n%s", got, s.Err, outcomes, &s.Shown)
	}
	return s
}

// Fails checks the error's reason.
func (s *Scene) Fails(reason status.Reason) *Scene {
	s.T.Helper()
	if s.Err == nil || cmderror.From(s.Err, "").Reason != reason {
		s.T.Fatalf("got error %v, want %s:\n%s", s.Err, reason, &s.Shown)
	}
	return s
}

// Says checks that each text was shown.
func (s *Scene) Says(texts ...string) *Scene {
	s.T.Helper()
	for _, text := range texts {
		if !strings.Contains(s.Shown.String(), text) {
			s.T.Fatalf("%q is missing:\n%s", text, &s.Shown)
		}
	}
	return s
}

// Omits checks that none of the texts was shown.
func (s *Scene) Omits(texts ...string) *Scene {
	s.T.Helper()
	for _, text := range texts {
		if strings.Contains(s.Shown.String(), text) {
			s.T.Fatalf("%q is there:\n%s", text, &s.Shown)
		}
	}
	return s
}

// Wrote checks the number of write requests.
func (s *Scene) Wrote(times int) *Scene {
	s.T.Helper()
	if got := s.Count(fakeapi.Request.IsWrite) - s.writesForgotten; got != times {
		s.T.Fatalf("%d writes, want %d:\n%s", got, times, &s.Shown)
	}
	return s
}

// Delay holds up the requests that match.
func (s *Scene) Delay(long time.Duration, matches func(fakeapi.Request) bool) {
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

// Refuse answers the requests that match with an error.
func (s *Scene) Refuse(code int32, message string, matches func(fakeapi.Request) bool) {
	s.Intercept(func(r fakeapi.Request) *http.Response {
		if matches(r) {
			return fakeapi.Refuse(code, "", message)
		}
		return nil
	})
}

// Verb matches the requests with this verb.
func Verb(name string) func(fakeapi.Request) bool {
	return func(r fakeapi.Request) bool { return r.Verb == name }
}

// Resource matches the requests for this resource.
func Resource(name string) func(fakeapi.Request) bool {
	return func(r fakeapi.Request) bool { return r.Resource == name }
}

// During narrows a match to a span of time from now.
func During(from, until time.Duration, matches func(fakeapi.Request) bool) func(fakeapi.Request) bool {
	start := time.Now()
	return func(r fakeapi.Request) bool {
		return time.Since(start) >= from && time.Since(start) < until && matches(r)
	}
}

// Everything matches all requests.
func Everything(fakeapi.Request) bool { return true }

// Container returns the first one of a SeldonDeployment, to be changed in place.
func Container(model *unstructured.Unstructured) map[string]any {
	first := func(parent map[string]any, list string) map[string]any {
		return parent[list].([]any)[0].(map[string]any)
	}
	component := first(first(model.Object["spec"].(map[string]any), "predictors"), "componentSpecs")
	return first(component["spec"].(map[string]any), "containers")
}

// Recordings that many tests play.
const (
	Upgrade     = "1.17.1/image"
	BrokenImage = "1.17.1/image-missing"
	TrafficOnly = "1.19-istio/traffic-only"
)
