package output

import (
	"io"
	"slices"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/preflight/preview"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// PlainOptions tune a Plain view.
type PlainOptions struct {
	// Verbose prints every transition.
	Verbose bool
	// Endless is set for a dashboard, which has no results or heartbeats to sum up its transitions.
	Endless bool
	// Width is the terminal's. Zero is no limit.
	Width int
}

// Plain is the View for logs: progress as it happens, and the details of failures at the end.
type Plain struct {
	PlainOptions
	out, errOut printer
	names       names
	// waits has the last Update of each, and expected is how many there will be.
	waits    map[kube.Key]tracker.Update
	expected int
	// listed has the waits whose stale pods have been listed, and passed those whose success has been printed.
	listed, passed map[kube.Key]bool
	// noticed and warned are the warnings that have been printed, before the wait and during it.
	noticed, warned map[kube.Key][]status.Warning
	// previewed are the changes that have been printed before the wait.
	previewed map[kube.Key][]status.Change
	// held is the line for a failure that is printed only if more than its details follow.
	held          func()
	lastHeartbeat time.Time
}

// NewPlain writes errors and warnings to errOut, and the rest to out.
func NewPlain(out, errOut io.Writer, o PlainOptions) *Plain {
	return &Plain{
		PlainOptions: o, out: printer{out: out}, errOut: printer{out: errOut}, waits: map[kube.Key]tracker.Update{},
		listed: map[kube.Key]bool{}, passed: map[kube.Key]bool{}, noticed: map[kube.Key][]status.Warning{},
		warned:    map[kube.Key][]status.Warning{},
		previewed: map[kube.Key][]status.Change{},
	}
}

// Covers decides how objects are named, and how much is said of each.
func (p *Plain) Covers(keys []kube.Key) {
	named := 0
	for _, key := range keys {
		p.names.cover(key.Namespace)
		if key.Name != "" {
			named++
		}
	}
	p.expected = max(p.expected, named)
}

// Applied prints kubectl's own line. An object that was refused is told of in the Ending.
func (p *Plain) Applied(o report.Applied) {
	for _, warning := range o.Warnings {
		p.errOut.line("Warning: %s", warning)
	}
	if o.Err == nil {
		p.out.line("%s", strings.TrimSpace(o.Resource+" "+o.Operation+" "+o.DryRun))
	}
}

// Previewed prints what an apply would do to one SeldonDeployment.
func (p *Plain) Previewed(key kube.Key, would preview.Preview) {
	p.out.line("%s: %s", p.names.of(key), would.Headline())
	p.previewed[key] = listed(would.Changes)
	for _, change := range p.previewed[key] {
		p.out.line("  %s", describe.Change(change))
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
	for _, note := range would.Notes {
		p.out.line("  Note: %s", note)
	}
}

// Notice prints a warning or an announcement.
func (p *Plain) Notice(n report.Notice) {
	p.release()
	text := n.Message
	if n.Name != "" {
		text = p.names.of(n.Key) + ": " + text
	}
	if n.Reason == "" {
		p.out.line("%s", text)
		return
	}
	p.errOut.line("Warning (%s): %s", n.Reason, text)
	p.noticed[n.Key] = append(p.noticed[n.Key], status.Warning{Reason: n.Reason, Message: n.Message})
}

// Log prints a line of a pod, unless its wait has ended meanwhile.
func (p *Plain) Log(l describe.LogLine) {
	if p.waits[l.Key].Result == nil {
		p.out.line("%s%s %s", underStamp, p.names.of(l.Key), logText(l))
	}
}

// PrintLog prints a line for the verb logs.
func PrintLog(out io.Writer, l describe.LogLine) error {
	return Lines(out, strings.TrimPrefix(l.Predictor+" "+logText(l), " "))
}

func logText(l describe.LogLine) string {
	return describe.ShortName(l.Pod) + " " + l.Container + " │ " + l.Text
}

// Update prints what is new. A failure gets one line for now, and its details at the end.
func (p *Plain) Update(u tracker.Update) {
	p.release()
	key := u.Key()
	p.waits[key] = u
	p.progress(u)
	switch {
	case u.Gone:
		delete(p.waits, key)
		delete(p.listed, key)
	case u.Result == nil, u.Outcome == tracker.Available && kube.IsTrial(key.Kind): // Tried has its warnings too
	case u.Outcome == tracker.Available:
		p.passed[key] = true
		p.summary(report.Result{Result: *u.Result})
	case u.Outcome != tracker.Interrupted && u.Outcome != tracker.Progressing:
		p.held = func() { p.stamped(u.Elapsed, p.names.of(key)+": "+verdict(*u.Result)+"; details at the end") }
		if p.isWaiting() {
			p.release()
		}
	}
}

func (p *Plain) isWaiting() bool {
	for _, u := range p.waits {
		if u.Result == nil {
			return true
		}
	}
	return false
}

func (p *Plain) release() {
	if p.held != nil {
		p.held()
		p.held = nil
	}
}

func (p *Plain) summary(r report.Result) {
	key := r.Key()
	printed := slices.Concat(p.noticed[key], p.noticed[kube.Key{}])
	if r.Outcome == tracker.Available {
		printed = append(printed, p.warned[key]...)
	}
	r.Warnings = slices.DeleteFunc(slices.Clone(r.Warnings), func(w status.Warning) bool { return slices.Contains(printed, w) })
	p.out.line("%s %s", mark(r.Outcome), headline(p.names.of(key), r.Result))
	now, width := p.waits[key].Time, p.Width-2
	lines := explanation(r, now, width)
	if p.Verbose && r.Outcome == tracker.Available {
		lines = append(lines, stalePods(r.Report.StalePods, now, width)...)
	}
	for _, line := range lines {
		p.out.line("  %s", line)
	}
}

// Finish prints the failures in full, and then a last line that agrees with the exit code.
func (p *Plain) Finish(e Ending) error {
	p.names.coverResults(e)
	judged := slices.DeleteFunc(slices.Clone(e.Results), func(r report.Result) bool {
		return r.Outcome == tracker.Error && p.waits[r.Key()].Result == nil
	})
	for _, r := range judged {
		if r.Outcome == tracker.Available && !p.passed[r.Key()] {
			p.summary(r)
		}
	}
	for _, r := range judged {
		if r.Outcome != tracker.Available && (r.Outcome != tracker.Error || r.Rollback == nil) {
			p.summary(r)
		}
		if r.Rollback != nil && r.Rollback.Applied && r.Rollback.Outcome != tracker.Available && r.Rollback.Outcome != tracker.Interrupted {
			p.summary(report.Result{Result: *r.Rollback})
		}
	}
	if e.Err != nil {
		for _, line := range errorLines(e.Err) {
			p.errOut.line("%s", line)
		}
	}
	switch {
	case e.Live != nil:
		p.out.line("Live now:")
		for _, line := range liveLines(e.Live, &p.names) {
			p.out.line("  %s", line)
		}
		p.out.line("✗ %s", e.lastWord(&p.names))
	case e.Untouched:
		p.out.line("%s", e.untouched(&p.names))
	case len(judged) > 0:
		p.conclude(e)
	}
	return p.out.err
}

// conclude has the last word, unless a single summary has had it.
func (p *Plain) conclude(e Ending) {
	var others []string
	for _, r := range e.Results {
		if r.Outcome != tracker.Available {
			others = append(others, p.names.of(r.Key())+" "+verdict(r.Result))
		}
	}
	total := len(e.Results)
	switch {
	case total > 1 && len(others) > 0:
		p.out.line("✗ %d of %s are Available; %s", total-len(others), e.count(), words.Some(others, maxListed))
	case e.Err != nil:
		p.out.line("✗ the command ended with an error (%s)", e.Err.Reason)
	case total > 1:
		p.out.line("✓ all %s are Available", e.count())
	}
}
