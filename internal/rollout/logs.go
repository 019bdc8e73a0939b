package rollout

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	k8swait "k8s.io/apimachinery/pkg/util/wait"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// LogsOptions are those of Logs.
type LogsOptions struct {
	Key kube.Key
	// Predictor, if set, is the only one whose pods are read.
	Predictor string
	// AllContainers takes in the executor, the initializers and any sidecars.
	AllContainers bool
	corev1.PodLogOptions
}

// Logs shows the logs of a model's pods, one container after another. With Follow it reads them side by side,
// takes in new pods, and only returns with an error. Show is called with one line at a time.
func Logs(ctx context.Context, c Command, o LogsOptions, show func(describe.LogLine)) error {
	c.Waiting.Rules.Endless = true
	l := &logReader{session: c.begin(), o: o, show: show}
	return l.out.MaskError(l.readAll(ctx))
}

type logReader struct {
	session
	o    LogsOptions
	mu   sync.Mutex
	show func(describe.LogLine)
}

func (l *logReader) readAll(ctx context.Context) error {
	need := cluster.Need{Verb: "get", Resource: schema.GroupResource{Resource: "pods/log"}, Namespace: l.o.Key.Namespace}
	c, snapshot, err := l.readOne(ctx, l.o.Key, l.o.Follow, need)
	if err != nil {
		return err
	}
	report := status.Evaluate(snapshot, l.judging())
	if l.o.Predictor != "" && !slices.ContainsFunc(report.Predictors, func(p status.Predictor) bool { return p.Name == l.o.Predictor }) {
		return cmderror.New(status.NotFound, "%s has no predictor %q", l.o.Key.Name, l.o.Predictor)
	}
	sources := l.sources(snapshot, report)
	if l.o.Follow {
		l.follow(ctx, c, sources)
		return ctx.Err()
	}
	if len(sources) == 0 {
		return cmderror.New(status.NotFound, "no container of %s has a log to show", l.o.Key.Name).
			Advise("--all-containers includes the initializers; to see the pods, run %s", l.seldon("status", l.o.Key))
	}
	var failures []string
	masker := l.maskerFor(snapshot)
	for _, source := range sources {
		if _, err := l.readSince(ctx, source, l.o.PodLogOptions, masker, time.Time{}); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil && !isGone(source, err) {
			failures = append(failures, source.Pod.Name+" "+source.Container+": "+cluster.Cause(err))
		}
	}
	if len(failures) > 0 {
		return &cmderror.Error{
			Reason:  status.Unreachable,
			Message: words.Count(len(failures), "log") + " could not be read",
			Details: failures,
		}
	}
	return nil
}

// isGone reports whether a log is no longer there. A pod may go at any time, and an evicted one stays without its containers.
func isGone(source describe.LogLine, err error) bool {
	return apierrors.IsNotFound(err) || source.Pod.Finished && apierrors.IsBadRequest(err)
}

// maskerFor also knows the secrets of earlier specs, whose pods may still run.
func (l *logReader) maskerFor(s status.Snapshot) *redact.Masker {
	specs := []*unstructured.Unstructured{s.SeldonDeployment}
	for _, rs := range s.ReplicaSets {
		spec := &unstructured.Unstructured{}
		_ = sdep.Convert(rs, &spec.Object) // what the API server has sent always converts
		specs = append(specs, spec)
	}
	return l.out.Masker().With(specs...)
}

// sources returns a line with no text for each container that is to be read.
func (l *logReader) sources(s status.Snapshot, report status.Report) (all []describe.LogLine) {
	for d, pod := range describe.Pods(report) {
		if l.o.Predictor != "" && d.Predictor != l.o.Predictor {
			continue
		}
		watched := s.Pods[slices.IndexFunc(s.Pods, func(p *corev1.Pod) bool { return p.Name == pod.Name })]
		for _, c := range l.containers(watched, report.Nodes) {
			source := describe.LogLine{Key: l.o.Key, Pod: pod, Container: c.Name}
			if kube.HasLog(c) && (!l.o.Previous || c.LastTerminationState.Terminated != nil) {
				if len(report.Predictors) > 1 {
					source.Predictor = d.Predictor
				}
				all = append(all, source)
			}
		}
	}
	return all
}

// containers returns a pod's nodes or, for an explainer or a pod of another graph, all but the executor.
func (l *logReader) containers(pod *corev1.Pod, nodes []status.Node) []corev1.ContainerStatus {
	if l.o.AllContainers {
		return kube.ContainerStatuses(pod)
	}
	isNode := func(c corev1.ContainerStatus) bool {
		return c.Name == sdep.TFServingContainer || slices.ContainsFunc(nodes, func(n status.Node) bool { return n.Name == c.Name })
	}
	hasNode := slices.ContainsFunc(pod.Status.ContainerStatuses, isNode)
	return slices.DeleteFunc(slices.Clone(pod.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool {
		return hasNode && !isNode(c) || c.Name == sdep.ExecutorContainer
	})
}

// readSince shows the lines that are newer than after, and returns the time of the last.
func (l *logReader) readSince(
	ctx context.Context, source describe.LogLine, o corev1.PodLogOptions, masker *redact.Masker, after time.Time,
) (time.Time, error) {
	newest := after
	err := l.Client.ReadLogs(ctx, cluster.Container{Namespace: l.o.Key.Namespace, Pod: source.Pod.Name, Name: source.Container}, o,
		masker, func(text string, at time.Time) {
			if at.After(after) {
				l.mu.Lock()
				defer l.mu.Unlock()
				source.Text, newest = text, at
				l.show(source)
			}
		})
	return newest, err
}

// follow reads a container for as long as its pod exists, across restarts and broken streams.
// One that starts later is read from its first line.
func (l *logReader) follow(ctx context.Context, c *engine.Cluster, first []describe.LogLine) {
	type container struct{ pod, name string }
	followed := sets.New[container]()
	task := func(look engine.Look) {
		if look.Snapshot.Outage != "" { // the report is then older than the snapshot
			return
		}
		for _, source := range l.sources(look.Snapshot, look.Update.Report) {
			id, o := container{source.Pod.Name, source.Container}, l.o.PodLogOptions
			if followed.Has(id) {
				continue
			} else if !slices.ContainsFunc(first, func(s describe.LogLine) bool { return id == container{s.Pod.Name, s.Container} }) {
				o = corev1.PodLogOptions{Follow: true}
			}
			followed.Insert(id)
			masker := l.maskerFor(look.Snapshot)
			look.Go(func(ctx context.Context) {
				var newest time.Time
				_ = k8swait.PollUntilContextCancel(ctx, engine.ReopenAfter, true, func(ctx context.Context) (gone bool, err error) {
					if newest, err = l.readSince(ctx, source, o, masker, newest); !newest.IsZero() {
						o = corev1.PodLogOptions{Follow: true, SinceTime: &metav1.Time{Time: newest}}
					}
					return isGone(source, err), nil
				})
			})
		}
	}
	c.Run(ctx, engine.Engine{
		Keys: []kube.Key{l.o.Key}, Endless: true, Tasks: []engine.Task{task},
		NewTracker: func(key kube.Key, now time.Time) *tracker.Tracker {
			return tracker.New(tracker.Target{Namespace: key.Namespace, Name: key.Name}, nil, now, l.Waiting.Rules)
		},
		Show: func(tracker.Update) {},
	}, engine.Extras{Masker: l.out.Masker()})
}
