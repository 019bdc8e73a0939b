package release

import (
	"context"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/report"
)

// Error returns nil if every object was applied. Otherwise it says exactly which were, unless a rollback may change that.
func (p *Plan) Error(ctx context.Context, out *report.Reporter, outcomes []Outcome) error {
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
	listsObjects := !p.options.IsDryRun() && !p.options.Mode.RollsBack() && (len(outcomes) > 1 || ctx.Err() != nil)
	var account []string
	for _, group := range []struct {
		label string
		names []string
	}{{"Applied", applied}, {"Perhaps applied", unknown}, {"Not applied", not}} {
		if len(group.names) > 0 && listsObjects {
			account = append(account, group.label+": "+strings.Join(group.names, ", "))
		}
	}
	if ctx.Err() != nil {
		out.Announce(kube.Key{}, strings.Join(append([]string{"The apply was interrupted"}, account...), ". "))
		return ctx.Err()
	}
	first.Details = slices.Concat(details, account)
	return first
}
