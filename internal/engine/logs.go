package engine

import (
	"context"
	"slices"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// A LogReader returns the last lines of a problem's container, within a few seconds.
type LogReader func(ctx context.Context, key kube.Key, s status.Snapshot, p status.Problem) []string

// ClusterLogs reads them from the cluster. The masker also learns the secrets in the Snapshot's spec.
func ClusterLogs(client *cluster.Client, masker *redact.Masker) LogReader {
	return func(ctx context.Context, key kube.Key, s status.Snapshot, p status.Problem) []string {
		read := func(c cluster.Container) []string {
			return client.LastLogs(ctx, c, p.PreviousLogs, masker.With(s.SeldonDeployment, s.Workload))
		}
		named := cluster.Container{Namespace: key.Namespace, Pod: p.Pod, Name: p.Container}
		if p.Reason == status.BadPrediction || p.Reason == status.ErrorRate {
			return logOfFailedNode(named, s, p, read)
		}
		return read(named)
	}
}

// logs are those of one wait.
type logs struct {
	// asked has the runs of containers whose lines have been asked for, and lines the newest for each container.
	asked map[run]bool
	lines map[string][]string
	// holdResult is set while the result waits for its lines.
	holdResult bool
}

type run struct {
	container string
	restarts  int32
}

func newLogs() logs { return logs{asked: map[run]bool{}, lines: map[string][]string{}} }

// addTo returns a copy of the Update in which each problem has its log lines.
func (l logs) addTo(u tracker.Update) tracker.Update {
	u.Problems = slices.Clone(u.Problems)
	for i := range u.Problems {
		u.Problems[i].Logs = l.lines[containerOf(u.Problems[i].Problem)]
	}
	if u.Result != nil && u.Result.Problem != nil {
		result, problem := *u.Result, *u.Result.Problem
		problem.Logs = l.lines[containerOf(problem)]
		result.Problem = &problem
		u.Result = &result
	}
	return u
}

// causeOf returns the problem that a result names, or nil. Whoever interrupts a wait does not want to wait for logs.
func causeOf(u tracker.Update) *status.Problem {
	if u.Result == nil || u.Outcome == tracker.Interrupted {
		return nil
	}
	return u.Result.Problem
}

func containerOf(p status.Problem) string { return p.Pod + "/" + p.Container }

// publish shows an Update: at once, unless it is a result whose logs have yet to be fetched.
func (l *loop) publish(w *oneWait, u tracker.Update) {
	w.last = u
	if w.hasEnded() {
		for _, ended := range l.Ended {
			ended(w.key)
		}
	}
	if cause := causeOf(u); cause != nil && cause.Crashed && l.Logs != nil {
		w.logs.holdResult = true
		l.fetchLogs(w, *cause, func() {
			w.logs.holdResult = false
			l.Show(w.logs.addTo(u))
		})
		return
	}
	l.Show(w.logs.addTo(u))
	// A Job deletes its pod as it fails, so by then the lines must be here.
	if !l.LiveLogs && w.key.Kind != kube.Job || l.Logs == nil || w.hasEnded() {
		return
	}
	for _, p := range w.last.Report.Problems {
		if this := (run{containerOf(p), p.Restarts}); p.Crashed && !w.logs.asked[this] {
			w.logs.asked[this] = true
			l.fetchLogs(w, p, func() { w.changed = true })
		}
	}
}

// fetchLogs calls then in the loop, once the lines have come. A result gets them even after its context's deadline.
func (l *loop) fetchLogs(w *oneWait, p status.Problem, then func()) {
	snapshot, forResult := l.objects.Snapshot(w.key), w.hasEnded()
	l.Go(func(ctx context.Context) {
		if forResult {
			ctx = context.WithoutCancel(ctx)
		}
		lines := l.Logs(ctx, w.key, snapshot, p)
		l.InLoop(func() {
			if len(lines) > 0 {
				w.logs.lines[containerOf(p)] = lines
			}
			then()
		})
	})
}
