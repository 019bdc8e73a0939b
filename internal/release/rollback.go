package release

import (
	"cmp"
	"context"
	"slices"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/report"
)

// RollBack plans the rollback whole, then makes and announces its writes, and updates the journal.
// It returns the writes to wait for, and a result for each failed model or workload whose rollback was refused.
func (j *Journal) RollBack(ctx context.Context, client *cluster.Client, out *report.Reporter, choice Choice) ([]Write, report.Results) {
	for _, e := range j.entries {
		out.Learn(e.Versions()...)
	}
	writes := j.Reverse(ctx, client, choice.Failed, choice.Whole).Run(ctx, func(e *Entry) {
		switch {
		case e.recovered:
			out.Announce(e.Key, "rolling back to the revision that was still serving, since an earlier rollout never finished")
		case e.RunsPods():
			out.Announce(e.Key, "rolling back to the previous spec")
		default:
			out.Announce(kube.Key{}, "restoring "+e.Kind+" "+e.Name)
		}
	})
	var refused report.Results
	for _, e := range j.entries {
		isWritten := slices.ContainsFunc(writes, func(w Write) bool { return w.Key == e.Key })
		if !e.RunsPods() || !slices.Contains(choice.Failed, e.Key) || isWritten {
			continue
		}
		switch {
		case e.Kind == kube.Job:
			out.Announce(e.Key, "not rolled back: what a Job has done cannot be undone")
		case e.Why != nil:
			refused = append(refused, NotRolledBack(out, e.Key, e.Why))
		case e.State == report.Created:
			out.Announce(e.Key, "not rolled back: this was a first apply, so there is no previous spec, and nothing is deleted")
		case e.State == report.Unchanged:
			out.Announce(e.Key, "not rolled back: this apply changed nothing, and "+cmp.Or(e.note, "no older revision was serving"))
		}
	}
	return writes, refused
}

// NotRolledBack announces why a rollback could not be made, and returns that as its result.
func NotRolledBack(out *report.Reporter, key kube.Key, err error) report.Result {
	result := out.Refused(key, err)
	result.Message = "not rolled back: " + result.Message
	out.Announce(key, result.Message)
	return result
}
