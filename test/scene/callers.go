package scene

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/traffic"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fakeapi"
)

// Callers send a Service ten requests a second, which go to its ready pods in turn. They are the traffic.Source of the
// scene's verbs. A pod answers by a word in its image or its settings: picky gives 500, strict gives 400, and slow takes 200 ms.
type Callers struct {
	mu       sync.Mutex
	counters map[string]status.Requests
	// unreadable has the pods whose readings fail, or is nil. ignored is the predictor that callers have left.
	unreadable func(pod string) bool
	ignored    string
}

// Call starts callers for the Services of these predictors of the scene's model, until the test ends.
func (s *Scene) Call(predictors ...string) *Callers {
	c := &Callers{counters: map[string]status.Requests{}}
	s.counters = c
	var calling sync.WaitGroup
	s.T.Cleanup(calling.Wait)
	calling.Go(func() {
		const perSecond = 10
		// Calls fall between the moments at which pods change and counters are read, so that the counts are the same in every run.
		pause := time.Millisecond
		for turn := 0; ; turn += perSecond {
			select {
			case <-s.T.Context().Done():
				return
			case <-time.After(pause):
				pause = time.Second
			}
			for _, predictor := range predictors {
				pods := s.Behind(s.Key.Name + "-" + predictor)
				for i := 0; i < perSecond && len(pods) > 0 && !c.hasLeft(predictor); i++ {
					c.Send(pods[(turn+i)%len(pods)])
				}
			}
		}
	})
	return c
}

// Behind returns the ready pods that one of the operator's Services selects.
func (s *Scene) Behind(service string) (pods []*corev1.Pod) {
	for _, object := range s.All("pods") {
		pod := &corev1.Pod{}
		if object.GetLabels()[sdep.PredictorLabel] != service {
			continue
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, pod); err != nil {
			s.T.Error(err)
		}
		if kube.IsReady(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// Send has a pod answer one request.
func (c *Callers) Send(pod *corev1.Pod) {
	answer := status.Requests{Total: 1}
	switch behaviour := pod.Spec.Containers[0].Image + pod.Annotations[fakeapi.ReadAnnotation]; {
	case strings.Contains(behaviour, "picky"):
		answer.ServerErrors = 1
	case strings.Contains(behaviour, "strict"):
		answer.ClientErrors = 1
	case strings.Contains(behaviour, "slow"):
		answer.Seconds = 0.2
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counters[pod.Name] = c.counters[pod.Name].Plus(answer)
}

// Got sums up all answers so far.
func (c *Callers) Got() (all status.Requests) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, requests := range c.counters {
		all = all.Plus(requests)
	}
	return all
}

// CutOff makes the readings of some pods fail. Nil mends them all.
func (c *Callers) CutOff(pods func(name string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unreadable = pods
}

// Leave stops the calls to a predictor.
func (c *Callers) Leave(predictor string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ignored = predictor
}

func (c *Callers) hasLeft(predictor string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ignored == predictor
}

// Read is for traffic.Source.
func (c *Callers) Read(_ context.Context, e sdep.MetricsEndpoint) (traffic.Counters, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unreadable != nil && c.unreadable(e.Pod) {
		return traffic.Counters{}, errors.New("the tunnel broke")
	}
	return traffic.Counters{Requests: c.counters[e.Pod]}, nil
}

// Forget is for traffic.Source.
func (*Callers) Forget(sdep.MetricsEndpoint) {}
