package watch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
)

// grace is how long a list may take before that is called an outage.
const grace = 5 * time.Second

// setConnections tells the store how far each namespace can be believed, and returns when time alone next changes that.
func (w *Watcher) setConnections(now time.Time, note string) (due time.Time) {
	connections := map[string]store.Connection{}
	// The server is at fault for one kind only if it answers for the required ones.
	requiredBehind := slices.ContainsFunc(w.streams, func(s *stream) bool { return s.importance == required && s.err != nil })
	for _, s := range w.streams {
		c := connections[s.namespace]
		c.Note, c.ClockOffset = note, w.client.ClockOffset().Round(time.Second)
		behind := now.Sub(s.behind)
		skippable := s.importance == optional && !s.needed && !requiredBehind && s.err != nil && cluster.IsServerFault(s.err)
		s.skipped = skippable && behind >= skipAfter
		if s.check.pending() && s.check.holds && s.inUse() {
			c.Reading = true
		}
		switch {
		case s.absent:
			c.NotInstalled = with(c.NotInstalled, s.name)
		case s.unusable == nil && s.behind.IsZero(), s.importance == explanatory && s.resource == podResource:
		case s.unusable != nil, s.importance == explanatory, s.skipped:
			c.Unreadable = with(c.Unreadable, s.name)
		case skippable:
			c.Reading, due = true, kube.Earlier(due, s.behind.Add(skipAfter))
		case s.err != nil:
			c.Outage = cmp.Or(c.Outage,
				fmt.Sprintf("%s cannot be watched at %s: %s", s.resource.Resource, w.client.Config.Host, cluster.Cause(s.err)))
		case behind >= grace, w.Store.Connections()[s.namespace].Outage != "":
			c.Outage = cmp.Or(c.Outage, fmt.Sprintf("the API server at %s is not answering for %s", w.client.Config.Host, s.resource.Resource))
		default:
			c.Reading, due = true, kube.Earlier(due, s.behind.Add(grace))
		}
		connections[s.namespace] = c
	}
	for namespace, c := range connections {
		if c.Outage != "" { // an outage keeps its first cause, and only a fresh read holds up the news of it
			c.Outage = cmp.Or(w.Store.Connections()[namespace].Outage, c.Outage)
			c.Reading = slices.ContainsFunc(w.streams, func(s *stream) bool {
				return s.namespace == namespace && s.check.pending() && s.check.holds
			})
		}
		w.Store.SetConnection(namespace, c)
	}
	return due
}

func with(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}
