package rollout

import (
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/pkg/wait"
)

// LogOptions say which logs of new pods a wait shows as it goes. The zero value shows none.
type LogOptions struct {
	Show func(engine.LogLine)
	// Stream, once it is closed, has all their lines shown.
	Stream <-chan struct{}
	// Latest has each heartbeat followed by the last line of the awaited container.
	Latest bool
}

func (r *run) addLogTasks(e *engine.Engine[wait.Update]) {
	o := r.options.PodLogs
	if o.Latest {
		e.Tasks = append(e.Tasks, engine.LatestLog(r.client, r.masker, o.Show))
	}
	if o.Stream == nil {
		return
	}
	streams, show := engine.NewLogStreams(r.client, r.masker, o.Stream, o.Show), e.Show
	e.Tasks = append(e.Tasks, streams.Task)
	e.Show = func(u wait.Update) {
		if u.Result != nil {
			streams.End(kube.FromPublic(u.Kind, u.Namespace, u.Name))
		}
		show(u)
	}
}
