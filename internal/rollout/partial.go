package rollout

import (
	"context"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/apply"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
)

// applyError returns nil if every object was applied. Otherwise it says exactly which were.
func (r *run) applyError(ctx context.Context, outcomes []apply.Outcome, dryRun bool) error {
	var first *cmderror.Error
	var details []string
	var applied, unknown, not []string
	for _, o := range outcomes {
		switch {
		case o.Err == nil:
			applied = append(applied, o.Name)
			continue
		case o.InDoubt:
			unknown = append(unknown, o.Name)
		default:
			not = append(not, o.Name)
		}
		if first == nil {
			first = new(*o.Err)
		} else if o.Tried {
			details = append(details, o.Err.Message)
		}
	}
	if first == nil {
		return nil
	}
	var account []string
	for _, group := range []struct {
		label string
		names []string
	}{{"Applied", applied}, {"Perhaps applied", unknown}, {"Not applied", not}} {
		if len(group.names) > 0 && !dryRun && (len(outcomes) > 1 || ctx.Err() != nil) {
			account = append(account, group.label+": "+strings.Join(group.names, ", "))
		}
	}
	if ctx.Err() != nil {
		r.announce(kube.Key{}, "The apply was cut short. "+strings.Join(account, ". "))
		return ctx.Err()
	}
	first.Details = slices.Concat(details, account)
	return first
}
