package output

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/apply"
	"example.com/kubectl-seldon/internal/preview"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// Plain is the View for logs: one line for each transition, and a summary for each result.
type Plain struct {
	out, errOut printer
	// namespace is the first one seen. Names in any other are given with theirs.
	namespace string
	// listed has the SeldonDeployments whose stale pods have been listed, and summed those with a summary.
	listed, summed map[store.Key]bool
}

// NewPlain writes errors and warnings to errOut, and the rest to out.
func NewPlain(out, errOut io.Writer) *Plain {
	return &Plain{out: printer{out: out}, errOut: printer{out: errOut}, listed: map[store.Key]bool{}, summed: map[store.Key]bool{}}
}

func (p *Plain) name(namespace, name string) string {
	if p.namespace = cmp.Or(p.namespace, namespace); namespace != p.namespace {
		return namespace + "/" + name
	}
	return name
}

// Applied prints kubectl's own line. An object that was refused is told of in the Ending.
func (p *Plain) Applied(o apply.Outcome) {
	for _, warning := range o.Warnings {
		p.errOut.line("Warning: %s", warning)
	}
	if o.Err == nil {
		p.out.line("%s", strings.TrimSpace(o.Name+" "+o.Operation+" "+o.DryRun))
	}
}

// Previewed prints what an apply would do to one SeldonDeployment.
func (p *Plain) Previewed(key store.Key, would preview.Preview) {
	p.out.line("%s: %s", p.name(key.Namespace, key.Name), would.Headline())
	for _, change := range listed(would.Changes) {
		p.out.line("  %s", change)
	}
	if more := len(would.Changes) - maxListed; more > 0 {
		p.out.line("  and %d more", more)
	}
	for _, effect := range would.Effects {
		p.out.line("  %s", effect.Message)
	}
	for _, warning := range would.Warnings {
		p.out.line("  Warning (%s): %s", warning.Reason, warning.Message)
	}
}

// Notice prints a warning or an announcement.
func (p *Plain) Notice(n rollout.Notice) {
	text := n.Message
	if n.Name != "" {
		text = p.name(n.Namespace, n.Name) + ": " + text
	}
	if n.Reason == "" {
		p.out.line("%s", text)
	} else {
		p.errOut.line("Warning (%s): %s", n.Reason, text)
	}
}

// Update prints what is new.
func (p *Plain) Update(u wait.Update) {
	key, name := store.Key{Namespace: u.Namespace, Name: u.Name}, p.name(u.Namespace, u.Name)
	for _, t := range u.Transitions {
		p.out.line("[%6s] %s: %s", words.Duration(t.Elapsed), name, describeTransition(t))
	}
	if u.Result != nil {
		p.summary(*u.Result, u.Time)
	} else if u.Reason == status.StalePods && len(u.Report.StalePods) > 0 && !p.listed[key] {
		p.listed[key] = true
		for _, line := range stalePods(u.Report.StalePods, u.Time) {
			p.out.line("         %s", line)
		}
	}
}

func describeTransition(t wait.Transition) string {
	switch {
	case t.Kind == wait.ProblemFound, t.Kind == wait.Warned:
		return fmt.Sprintf("warning (%s): %s", t.Reason, t.Message)
	case t.Kind == wait.Progressed && t.Reason != "":
		return fmt.Sprintf("%s: %s", t.Reason, t.Message)
	}
	return t.Message
}

func (p *Plain) summary(r wait.Result, now time.Time) {
	p.summed[store.Key{Namespace: r.Namespace, Name: r.Name}] = true
	p.out.line("%s %s", mark(r.Outcome), headline(p.name(r.Namespace, r.Name), r))
	for _, line := range explanation(r, now) {
		p.out.line("  %s", line)
	}
}

// Finish prints the last word, where a summary has not been that.
func (p *Plain) Finish(e Ending) error {
	available := 0
	var others []string
	for _, r := range e.Results {
		name := p.name(r.Namespace, r.Name)
		if r.Outcome == wait.Available {
			available++
		} else {
			others = append(others, name+" "+verdict(r.Result))
		}
		switch {
		case r.Rollback != nil && r.Rollback.Outcome == wait.Available:
			p.out.line("✗ %s %s, and was rolled back: the previous spec is Available", name, verdict(r.Result))
		case r.Rollback != nil:
			p.out.line("✗ %s %s, and its rollback ended as %s", name, verdict(r.Result), verdict(*r.Rollback))
		case !p.summed[store.Key{Namespace: r.Namespace, Name: r.Name}] && r.Outcome != wait.Error:
			p.summary(r.Result, time.Time{})
		}
	}
	if total := len(e.Results); total > 1 && available == total {
		p.out.line("✓ all %d SeldonDeployments are Available", total)
	} else if total > 1 && len(p.summed) > 0 {
		p.out.line("✗ %d of %d SeldonDeployments are Available; %s", available, total, words.Some(others, maxListed))
	}
	if e.Err != nil {
		for _, line := range errorLines(e.Err) {
			p.errOut.line("%s", line)
		}
	}
	return p.out.err
}
