package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// The bounds on logs, over all the waits of a command.
const (
	maxStreamedPods = 5
	linesPerSecond  = 20
	lineBurst       = 100
	maxLatestReads  = 3
	// ReopenAfter is the least pause before a stream that broke is opened again.
	ReopenAfter = 5 * time.Second
)

// A LogSource is a cluster.Client.
type LogSource interface {
	LastLogs(ctx context.Context, of cluster.Container, previous bool, masker *redact.Masker) []string
	FollowLogs(ctx context.Context, of cluster.Container, masker *redact.Masker, show func(string, time.Time)) error
}

// LatestLog returns a Task that follows each heartbeat with the last line of the awaited container, if that is new.
// The executor is passed over: it is only ever awaited for the model's sake.
func LatestLog(source LogSource, masker *redact.Masker, show func(describe.LogLine)) Task {
	shown, reading := map[kube.Key]string{}, 0
	return func(look Look) {
		pod := describe.Awaited(look.Update.Report)
		if !hasHeartbeat(look.Update) || pod.Container == "" || pod.Container == sdep.ExecutorContainer || reading == maxLatestReads ||
			look.Snapshot.Outage != "" {
			return
		}
		reading++
		look.Go(func(ctx context.Context) {
			container := cluster.Container{Namespace: look.Key.Namespace, Pod: pod.Name, Name: pod.Container}
			lines := source.LastLogs(ctx, container, false, masker.With(look.Snapshot.SeldonDeployment, look.Snapshot.Workload))
			look.InLoop(func() {
				reading--
				if len(lines) > 0 && lines[len(lines)-1] != shown[look.Key] {
					shown[look.Key] = lines[len(lines)-1]
					show(describe.LogLine{Key: look.Key, Pod: pod, Container: pod.Container, Text: shown[look.Key]})
				}
			})
		})
	}
}

func hasHeartbeat(u tracker.Update) bool {
	return slices.ContainsFunc(u.Transitions, func(t tracker.Transition) bool { return t.Kind == tracker.Heartbeat })
}

// LogStreams follows the logs of new pods until they are ready.
type LogStreams struct {
	source LogSource
	masker *redact.Masker
	// wanted is closed once someone asks for the logs. Nothing is read before.
	wanted  <-chan struct{}
	show    func(describe.LogLine)
	limiter *rate.Limiter
	pods    map[kube.Key]*streamedPod
	denied  sync.Once
}

type streamedPod struct {
	of kube.Key
	// gone is closed when the pod is no longer followed.
	gone    chan struct{}
	streams map[string]*logStream
}

// A logStream is the state of one container, across its restarts.
type logStream struct {
	open     bool
	restarts int32
	// ended is when it was last closed, and newest the time of its last line.
	ended, newest time.Time
}

// NewLogStreams calls show in the loop.
func NewLogStreams(source LogSource, masker *redact.Masker, wanted <-chan struct{}, show func(describe.LogLine)) *LogStreams {
	return &LogStreams{source: source, masker: masker, wanted: wanted, show: show,
		limiter: rate.NewLimiter(linesPerSecond, lineBurst), pods: map[kube.Key]*streamedPod{}}
}

// Task opens and closes streams as pods come and become ready.
func (s *LogStreams) Task(look Look) {
	if look.Snapshot.Outage != "" {
		return
	}
	starting := describe.Starting(look.Update.Report)
	s.keepOnly(look.Key, starting)
	for _, pod := range starting {
		key, containers := podKey(look.Key, pod.Name), startedContainers(look.Snapshot, pod)
		if s.pods[key] == nil {
			if len(containers) == 0 || len(s.pods) == maxStreamedPods {
				continue
			}
			s.pods[key] = &streamedPod{of: look.Key, gone: make(chan struct{}), streams: map[string]*logStream{}}
		}
		for _, container := range containers {
			s.open(look, pod, container)
		}
	}
}

// End closes the streams of a wait that has a result. It must be called in the loop.
func (s *LogStreams) End(of kube.Key) { s.keepOnly(of, nil) }

func (s *LogStreams) keepOnly(of kube.Key, keep []status.Pod) {
	for key, streamed := range s.pods {
		if streamed.of == of && !slices.ContainsFunc(keep, func(p status.Pod) bool { return p.Name == key.Name }) {
			close(streamed.gone)
			delete(s.pods, key)
		}
	}
}

// startedContainers returns those that have a log. The executor only logs that the model is not ready, unless it is itself awaited.
func startedContainers(s status.Snapshot, pod status.Pod) []corev1.ContainerStatus {
	i := slices.IndexFunc(s.Pods, func(p *corev1.Pod) bool { return p.Name == pod.Name })
	if i < 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(kube.ContainerStatuses(s.Pods[i])), func(c corev1.ContainerStatus) bool {
		return !kube.HasLog(c) || c.Name == sdep.ExecutorContainer && c.Name != pod.Container
	})
}

func (s *LogStreams) open(look Look, pod status.Pod, container corev1.ContainerStatus) {
	streamed := s.pods[podKey(look.Key, pod.Name)]
	stream := streamed.streams[container.Name]
	switch {
	case stream == nil:
		stream = &logStream{}
		streamed.streams[container.Name] = stream
	case stream.open:
		return
	case stream.restarts == container.RestartCount && (container.State.Running == nil || time.Since(stream.ended) < ReopenAfter):
		return
	}
	stream.open, stream.restarts = true, container.RestartCount
	after := stream.newest
	look.Go(func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() {
			select {
			case <-streamed.gone:
				cancel()
			case <-ctx.Done():
			}
		}()
		newest := s.follow(ctx, look, describe.LogLine{Key: look.Key, Pod: pod, Container: container.Name}, after)
		look.InLoop(func() { stream.open, stream.ended, stream.newest = false, time.Now(), newest })
	})
}

// follow shows the lines that are newer than after, and returns the time of the last.
func (s *LogStreams) follow(ctx context.Context, look Look, of describe.LogLine, after time.Time) (newest time.Time) {
	select {
	case <-ctx.Done():
		return after
	case <-s.wanted:
	}
	show := func(text string) {
		look.InLoop(func() { s.show(describe.LogLine{Key: of.Key, Pod: of.Pod, Container: of.Container, Text: text}) })
	}
	skipped := 0
	showSkipped := func() {
		if skipped > 0 {
			show(fmt.Sprintf("(%s skipped: more than %d a second)", words.Count(skipped, "line"), linesPerSecond))
			skipped = 0
		}
	}
	newest = after
	container := cluster.Container{Namespace: of.Key.Namespace, Pod: of.Pod.Name, Name: of.Container}
	masker := s.masker.With(look.Snapshot.SeldonDeployment, look.Snapshot.Workload)
	err := s.source.FollowLogs(ctx, container, masker, func(line string, at time.Time) {
		if !at.After(after) {
			return
		}
		newest = at
		// The line that counts the skipped ones takes a place too.
		if !s.limiter.AllowN(time.Now(), 1+min(skipped, 1)) {
			skipped++
			return
		}
		showSkipped()
		show(line)
	})
	showSkipped()
	if apierrors.IsForbidden(err) {
		s.denied.Do(func() { show("(logs are not shown: you may not get pods/log in namespace " + of.Key.Namespace + ")") })
	}
	return newest
}

func podKey(of kube.Key, pod string) kube.Key {
	return kube.Key{Kind: "Pod", Namespace: of.Namespace, Name: pod}
}
