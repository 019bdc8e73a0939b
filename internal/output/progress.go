package output

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

const (
	// With more than fewWaits, the waits share one heartbeat, and their single steps are left to --verbose.
	fewWaits = 3
	// sharedHeartbeatGap tells the next round of heartbeats from the rest of this one.
	sharedHeartbeatGap = 15 * time.Second
	maxHeartbeatLines  = 5
	// slowShutdown is the default grace period, which any old pod may use up.
	slowShutdown = 30 * time.Second
	// underStamp is as wide as the time that starts a line.
	underStamp = "         "
)

func (p *Plain) stamped(elapsed time.Duration, text string) {
	p.out.line("[%6s] %s", words.Duration(elapsed), text)
}

// progress prints an Update's transitions, or the ones that matter.
func (p *Plain) progress(u tracker.Update) {
	name, crowded := p.names.of(u.Key()), !p.Verbose && !p.Endless && max(p.expected, len(p.waits)) > fewWaits
	lingers := false
	for _, t := range u.Transitions {
		switch {
		case t.Minor && !p.Verbose, t.Kind == tracker.Delayed && p.Verbose, slices.Contains(p.previewed[u.Key()], t.Change):
			continue
		case crowded && (t.Kind == tracker.Progressed && t.Reason != "" || t.Kind == tracker.Delayed):
			continue
		case crowded && t.Kind == tracker.Heartbeat:
			p.sharedHeartbeat(u)
		default:
			p.stamped(t.Elapsed, name+": "+describeTransition(t, u))
		}
		if t.Kind == tracker.Warned && !p.Endless {
			p.warned[u.Key()] = append(p.warned[u.Key()], status.Warning{Reason: t.Reason, Message: t.Message})
		}
		lingers = lingers || t.Kind == tracker.Delayed || t.Kind == tracker.Heartbeat
	}
	if u.Result == nil && u.Reason == status.StalePods && (p.Verbose || lingers && isHeldUp(u)) {
		p.listStalePods(u)
	}
}

func describeTransition(t tracker.Transition, u tracker.Update) string {
	message := describe.Brief(t.Message)
	switch {
	case t.Change.Path != "":
		return describe.Change(t.Change)
	case t.Kind == tracker.Heartbeat && u.Outage == "":
		message = describe.Brief(u.Message) + words.For(describe.Awaited(u.Report).Since, u.Time)
		if u.Report.NotServing {
			message = describe.NotServing + "; " + message
		}
		return "still waiting: " + message
	case t.Kind == tracker.ProblemFound, t.Kind == tracker.Warned:
		return fmt.Sprintf("warning (%s): %s", t.Reason, message)
	case t.Kind == tracker.Progressed && t.Reason != "" && u.Outcome != tracker.Progressing: // a dashboard's verdict, which starts with the outcome
		return strings.Replace(message, ": ", " ("+string(t.Reason)+"): ", 1)
	case (t.Kind == tracker.Progressed || t.Kind == tracker.Delayed) && t.Reason != "":
		return fmt.Sprintf("%s: %s", t.Reason, message)
	}
	return message
}

// isHeldUp reports whether a stale pod is doing anything but shutting down in good time.
func isHeldUp(u tracker.Update) bool {
	return slices.ContainsFunc(u.Report.StalePods, func(pod status.Pod) bool {
		return !pod.Finished && (!pod.Terminating || u.Time.Sub(pod.Since) > slowShutdown)
	})
}

func (p *Plain) listStalePods(u tracker.Update) {
	pods := unfinished(u.Report.StalePods)
	if p.listed[u.Key()] || len(pods) == 0 {
		return
	}
	p.listed[u.Key()] = true
	for _, line := range stalePods(pods, u.Time, p.Width-len(underStamp)) {
		p.out.line("%s%s", underStamp, line)
	}
}

// sharedHeartbeat has one line for all the waits whose pods are doing the same.
func (p *Plain) sharedHeartbeat(now tracker.Update) {
	if now.Time.Sub(p.lastHeartbeat) < sharedHeartbeatGap {
		return
	}
	p.lastHeartbeat = now.Time
	var order []string
	waiting, since := map[string][]string{}, map[string]time.Time{}
	for _, key := range slices.SortedFunc(maps.Keys(p.waits), kube.Key.Compare) {
		u := p.waits[key]
		if u.Result != nil {
			continue
		}
		pod := describe.Awaited(u.Report)
		doing := cmp.Or(u.Outage, pod.Activity, describe.Brief(u.Message))
		if waiting[doing] == nil {
			order = append(order, doing)
		}
		waiting[doing], since[doing] = append(waiting[doing], p.names.of(key)), kube.Earlier(since[doing], pod.Since)
	}
	var rest []string
	for i, doing := range order {
		if i >= maxHeartbeatLines {
			rest = append(rest, waiting[doing]...)
			continue
		}
		p.stamped(now.Elapsed, fmt.Sprintf("still waiting for %s: %s%s",
			words.Some(waiting[doing], 3), doing, words.For(since[doing], now.Time)))
	}
	if len(rest) > 0 {
		p.stamped(now.Elapsed, "still waiting for "+words.Some(rest, 3))
	}
}
