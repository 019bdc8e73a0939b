package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/wait"
)

// liveStates are the rows of the account of a release. What it left unchanged has none.
var liveStates = []struct {
	state release.State
	label string
}{
	{release.Restored, "old again"}, {release.NotApplied, "not applied"}, {release.Updated, "new"}, {release.Created, "new, created"},
	{release.Superseded, "someone else's"}, {release.Unknown, "not known"},
}

// liveLines say which objects are new, and which are old.
func liveLines(live *rollout.Live, names *names) (lines []string) {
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
	if len(lines) == 0 {
		return []string{"the apply changed nothing"}
	}
	return append(lines, live.Next...)
}

// cause says why a command has not gone well.
func (e Ending) cause(names *names) string {
	var causes []string
	for _, r := range e.Results {
		if r.Outcome != wait.Available && r.Outcome != wait.Progressing && (r.Outcome != wait.Error || e.Err == nil) && r.Name != "" {
			causes = append(causes, names.of(r.Key())+" "+verdict(r.Result))
		}
	}
	if e.Err != nil {
		causes = append(causes, fmt.Sprintf("the command ended with an error (%s)", e.Err.Reason))
	}
	return cmp.Or(words.Some(causes, maxListed), "the command was cut short")
}

// lastWord says why a release that could be rolled back has ended, and how much of it went back.
func (e Ending) lastWord(names *names) string {
	var rollbacks []string
	for _, r := range e.Results {
		if r.Rollback != nil && r.Rollback.Applied && r.Rollback.Outcome != wait.Available {
			rollbacks = append(rollbacks, "the rollback of "+names.of(r.Key())+" ended as "+verdict(*r.Rollback))
		}
	}
	cause := e.cause(names)
	waited := slices.ContainsFunc(e.Results, func(r rollout.Result) bool { return r.Rollback != nil })
	switch live := e.Live; {
	case len(rollbacks) > 0:
		return cause + ", and " + words.Some(rollbacks, maxListed)
	case live.RolledBack() && len(e.Results) == 1 && e.Err == nil && waited:
		return cause + ", and was rolled back: the previous spec is Available"
	case live.RolledBack():
		return cause + ", and the release was rolled back"
	case !live.Has(release.Restored):
		return cause + "; nothing went back"
	case live.Has(release.Updated, release.Superseded, release.Unknown) || len(live.NewValues) > 0:
		return cause + "; only a part of the release went back"
	}
	return cause + "; all that the release changed went back, and what it created is still there"
}
