package fakeapi

import (
	"context"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/test/tracetest"
)

// A Rollout is a Server that holds the cluster of a recording, as it was before its apply. The first
// write to the SeldonDeployment plays the rest. A second one puts all the other objects back as they were.
type Rollout struct {
	*Server
	Key kube.Key
	// Previous and Next are the manifests before and after the apply. Previous is nil for a first apply.
	Previous, Next *unstructured.Unstructured

	before, after []trace.Line
	applied       time.Time
	playing       sync.WaitGroup
	stop          context.CancelFunc
}

// Load must be called within synctest.Test. It moves the fake clock on to the time of the apply.
func Load(t *testing.T, name string) *Rollout {
	t.Helper()
	recording := tracetest.Load(t, name)
	at := recording.Header.AppliedAtLine
	r := &Rollout{Server: New(), Key: recording.Key(), before: recording.Lines[:at-2], after: recording.Lines[at-1:], applied: recording.Lines[at-2].Time,
		Previous: manifestOf(recording.Snapshot(at - 1).SeldonDeployment), Next: manifestOf(recording.Snapshot(at).SeldonDeployment)}
	<-time.After(time.Until(r.applied))
	r.Show(r.before...)
	var ctx context.Context
	ctx, r.stop = context.WithCancel(t.Context())
	t.Cleanup(r.playing.Wait)
	var first sync.Once
	r.OnWrite(func(_ Request, written *unstructured.Unstructured) {
		if written != nil && kube.KeyOf(written) == r.Key {
			act := r.rewind
			first.Do(func() { act = func() { r.playing.Go(func() { r.play(ctx) }) } })
			act()
		}
	})
	return r
}

func manifestOf(stored *unstructured.Unstructured) *unstructured.Unstructured {
	if stored == nil {
		return nil
	}
	manifest := &unstructured.Unstructured{}
	if err := manifest.UnmarshalJSON([]byte(stored.GetAnnotations()[corev1.LastAppliedConfigAnnotation])); err != nil {
		panic(err)
	}
	return manifest
}

// Model returns a copy of the stored SeldonDeployment.
func (r *Rollout) Model() *unstructured.Unstructured {
	return r.Get(sdep.Resource.Resource, r.Key.Namespace, r.Key.Name)
}

func content(line trace.Line) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := sdep.Convert(line.Object, &object.Object); err != nil {
		panic(err)
	}
	return object
}

// Show stores or deletes the objects in some lines of a trace.
func (s *Server) Show(lines ...trace.Line) {
	for _, line := range lines {
		if line.Deleted {
			s.Delete(content(line))
		} else {
			s.Put(content(line))
		}
	}
}

// showAsOperator leaves the spec to whoever has written it.
func (r *Rollout) showAsOperator(line trace.Line) {
	if !sdep.Is(line.Object) || line.Deleted {
		r.Show(line)
		return
	}
	r.locked(func() {
		model := r.objects[keyOf(content(line))].DeepCopy()
		model.Object["status"] = content(line).Object["status"]
		r.put(model)
	})
}

func (r *Rollout) play(ctx context.Context) {
	start := time.Now()
	for _, line := range r.after {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(start.Add(line.Time.Sub(r.applied)))):
			r.showAsOperator(line)
		}
	}
}

func (r *Rollout) rewind() {
	r.stop()
	r.playing.Wait()
	last := map[kube.Key]trace.Line{}
	for _, line := range r.after {
		line.Deleted = !sdep.Is(line.Object)
		last[kube.KeyOf(line.Object)] = line
	}
	for _, line := range r.before {
		last[kube.KeyOf(line.Object)] = line
	}
	for _, line := range last {
		object := content(line)
		k := keyOf(object)
		if live := r.Get(k.resource, k.namespace, k.name); live != nil && k.resource == "deployments" {
			object.SetGeneration(live.GetGeneration() + 1)
			_ = unstructured.SetNestedField(object.Object, object.GetGeneration(), "status", "observedGeneration") // its status is a map
			line.Object = object
		}
		r.showAsOperator(line)
	}
}
