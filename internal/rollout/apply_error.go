package rollout

import (
	"context"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/release"
)

// applyError returns nil if every object was applied. Otherwise it says exactly which were, unless a rollback may change that.
func (a *application) applyError(ctx context.Context, outcomes []release.Outcome) error {
	var first *cmderror.Error
	var tried bool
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
		if first == nil || !tried && o.Tried {
			first, tried = new(*o.Err), o.Tried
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
		if len(group.names) > 0 && !a.o.isDryRun() && !a.o.Rollback && (len(outcomes) > 1 || ctx.Err() != nil) {
			account = append(account, group.label+": "+strings.Join(group.names, ", "))
		}
	}
	if ctx.Err() != nil {
		a.announce(kube.Key{}, strings.Join(append([]string{"The apply was cut short"}, account...), ". "))
		return ctx.Err()
	}
	first.Details = slices.Concat(details, account)
	return first
}
