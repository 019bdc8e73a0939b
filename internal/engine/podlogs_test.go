package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// A node has containers that each have logged the same lines. Their streams stay open, unless they break.
type node struct {
	lines  int
	breaks bool
	open   atomic.Int32
	shown  []string
	*jobs
}

func (n *node) LastLogs(_ context.Context, of cluster.Container, _ bool, _ *redact.Masker) []string {
	return []string{"first", "last of " + of.Name}
}

func (n *node) FollowLogs(ctx context.Context, _ cluster.Container, _ *redact.Masker, show func(string, time.Time)) error {
	n.open.Add(1)
	defer n.open.Add(-1)
	for i := range n.lines {
		show(fmt.Sprint("line ", i), time.Unix(int64(i), 0))
	}
	if !n.breaks {
		<-ctx.Done()
	}
	return nil
}

func (n *node) show(l describe.LogLine) { n.shown = append(n.shown, l.Text) }

func (n *node) run(task Task, look Look) {
	look.jobs = n.jobs
	task(look)
	n.settle()
}

func (n *node) settle() {
	synctest.Wait()
	n.takeReports()
}

func onNode(t *testing.T, n *node, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		n.jobs = newJobs(t.Context())
		defer n.stop()
		test(t)
	})
}

// starting returns a look at pods whose models are loading.
func starting(count int) (look Look) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	var views []status.Pod
	for i := range count {
		name := fmt.Sprint("pod-", i)
		views = append(views, status.Pod{Name: name, Container: "model", Activity: "loading"})
		look.Snapshot.Pods = append(look.Snapshot.Pods, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.PodStatus{
			ContainerStatuses: []corev1.ContainerStatus{{Name: "model", State: running}, {Name: sdep.ExecutorContainer, State: running}, {Name: "not-started"}},
		}})
	}
	look.Update.Report = status.Report{Activity: "loading", Deployments: []status.Deployment{{CarriesSpec: true, ReplicaSets: []status.ReplicaSet{{Pods: views}}}}}
	return look
}

func closed() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}

func TestLogsAreStreamedWhenWantedFromAFewPodsUntilTheyAreReady(t *testing.T) {
	n := &node{lines: 1}
	onNode(t, n, func(t *testing.T) {
		wanted, look := make(chan struct{}), starting(8)
		streams := NewLogStreams(n, redact.New(), wanted, n.show)
		expect := func(when string, open int32, lines int) {
			t.Helper()
			n.settle()
			if n.open.Load() != open || len(n.shown) != lines {
				t.Errorf("%s: %d streams and %d lines, want %d and %d", when, n.open.Load(), len(n.shown), open, lines)
			}
		}
		n.run(streams.Task, look)
		expect("before they are wanted", 0, 0)
		close(wanted)
		expect("once they are", maxStreamedPods, maxStreamedPods)
		look.Update.Report.Deployments[0].ReplicaSets[0].Pods[0].Ready = true
		n.run(streams.Task, look)
		expect("when the next pod has taken a ready one's place", maxStreamedPods, maxStreamedPods+1)
		streams.End(look.Key)
		expect("at the end", 0, maxStreamedPods+1)
	})
}

func TestAFloodOfLogsIsCutAndCounted(t *testing.T) {
	n := &node{lines: 1000, breaks: true}
	onNode(t, n, func(t *testing.T) {
		n.run(NewLogStreams(n, redact.New(), closed(), n.show).Task, starting(1))
		if len(n.shown) != lineBurst+1 || !strings.Contains(n.shown[lineBurst], "900 lines skipped") {
			t.Errorf("%d lines, the last %q", len(n.shown), n.shown[len(n.shown)-1])
		}
	})
}

func TestABrokenStreamResumesWithoutRepeats(t *testing.T) {
	n := &node{lines: 2, breaks: true}
	onNode(t, n, func(t *testing.T) {
		streams := NewLogStreams(n, redact.New(), closed(), n.show)
		n.run(streams.Task, starting(1))
		n.lines = 3
		<-time.After(ReopenAfter)
		n.run(streams.Task, starting(1))
		if !slices.Equal(n.shown, []string{"line 0", "line 1", "line 2"}) {
			t.Errorf("got %q", n.shown)
		}
	})
}

func TestAHeartbeatIsFollowedByTheLatestLineOnce(t *testing.T) {
	n := &node{}
	onNode(t, n, func(t *testing.T) {
		task, look := LatestLog(n, redact.New(), n.show), starting(1)
		n.run(task, look)
		if len(n.shown) > 0 {
			t.Errorf("got %q without a heartbeat", n.shown)
		}
		look.Update.Transitions = []tracker.Transition{{Kind: tracker.Heartbeat}}
		n.run(task, look)
		n.run(task, look)
		if !slices.Equal(n.shown, []string{"last of model"}) {
			t.Errorf("got %q", n.shown)
		}
	})
}
