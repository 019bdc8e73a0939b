package output

import (
	"cmp"
	"fmt"
	"strings"

	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/words"
)

// liveStates are the rows under "Live now". Objects that the release left unchanged have none.
var liveStates = []struct {
	state report.State
	label string
}{
	{report.Restored, "restored"}, {report.NotApplied, "not applied"}, {report.Updated, "new"}, {report.Created, "created"},
	{report.Superseded, "changed by someone else"}, {report.Unknown, "not known"},
}

// liveLines say which objects are new, and which are old.
func liveLines(live *report.Live, names *names) (lines []string) {
	for _, row := range liveStates {
		var plain []string
		for _, o := range live.Objects {
			if o.State == row.state && o.Why != "" {
				lines = append(lines, fmt.Sprintf("%s: %s (%s)", row.label, names.of(o.Key), o.Why))
			} else if o.State == row.state {
				plain = append(plain, names.of(o.Key))
			}
		}
		if len(plain) > 0 {
			lines = append(lines, row.label+": "+strings.Join(plain, ", "))
		}
	}
	for _, key := range live.NewValues {
		lines = append(lines, "still running with the new values: "+names.of(key))
	}
	for _, key := range live.NotRestored {
		lines = append(lines, "changed before this run, after the serving pods had started, and so not restored: "+names.of(key))
	}
	if len(lines) == 0 {
		lines = []string{"the apply changed nothing"}
	}
	for _, key := range live.Failing {
		lines = append(lines, "the failing spec is live: "+names.of(key))
	}
	return append(lines, live.Next...)
}

// cause says why a command has not gone well.
func (e Ending) cause(names *names) string {
	var causes []string
	for _, r := range e.Results {
		if r.Outcome != tracker.Available && r.Outcome != tracker.Progressing && (r.Outcome != tracker.Error || e.Err == nil) &&
			r.Name != "" {
			causes = append(causes, names.of(r.Key())+" "+verdict(r.Result))
		}
	}
	if e.Err != nil {
		causes = append(causes, fmt.Sprintf("the command ended with an error (%s)", e.Err.Reason))
	}
	return cmp.Or(words.Some(causes, maxListed), "the command was interrupted")
}

// lastWord says why a release that could be rolled back has ended, and how much of it was.
func (e Ending) lastWord(names *names) string {
	var failedRollbacks []string
	var waitedFor, notWaitedFor bool
	for _, r := range e.Results {
		switch {
		case r.Rollback == nil || !r.Rollback.Applied:
		case r.Rollback.Outcome == tracker.Available:
			waitedFor = true
		case r.Rollback.Outcome == tracker.Interrupted:
			notWaitedFor = true
		default:
			failedRollbacks = append(failedRollbacks, "the rollback of "+names.of(r.Key())+" ended as "+verdict(*r.Rollback))
		}
	}
	cause := e.cause(names)
	switch live := e.Live; {
	case len(failedRollbacks) > 0:
		return cause + ", and " + words.Some(failedRollbacks, maxListed)
	case live.RolledBack() && notWaitedFor:
		return cause + ", and the release was rolled back; the rollback was not waited for"
	case live.RolledBack() && len(e.Results) == 1 && e.Err == nil && waitedFor:
		return cause + ", and was rolled back: the previous spec is Available"
	case live.RolledBack():
		return cause + ", and the release was rolled back"
	case !live.Has(report.Restored) && len(live.Failing) > 0:
		return cause + "; nothing was rolled back, so the failing spec is live"
	case !live.Has(report.Restored):
		return cause + "; nothing was rolled back"
	case live.HasNewVersions() || len(live.Failing) > 0:
		return cause + "; only a part of the release was rolled back"
	}
	return cause + "; every change was rolled back, but the objects that the release created still exist"
}
