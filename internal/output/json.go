package output

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/preflight/preview"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
)

// JSON is the View for programs: JSON Lines, which end with the results.
type JSON struct {
	out    printer
	errOut io.Writer
	now    func() time.Time
}

// NewJSON writes nothing else to out. An error is repeated on errOut, for whoever reads the log.
func NewJSON(out, errOut io.Writer, now func() time.Time) *JSON {
	return &JSON{out: printer{out: out}, errOut: errOut, now: now}
}

// activeInJSON finds what the encoder leaves as it is, although a terminal or a CI runner would act on it.
var activeInJSON = regexp.MustCompile(`##|::|[\x{7f}-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

func escapeJSON(text []byte) string {
	return activeInJSON.ReplaceAllStringFunc(string(text), func(active string) string {
		var escaped strings.Builder
		for _, r := range active {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		}
		return escaped.String()
	})
}

func (j *JSON) write(line any) {
	text, err := json.Marshal(line)
	if err != nil {
		j.out.err = err
		return
	}
	j.out.raw(escapeJSON(text) + "\n")
}

// Applied writes a line for each object of the manifest.
func (j *JSON) Applied(o report.Applied) {
	namespace, name := o.Namespace, o.Name
	for _, warning := range o.Warnings {
		j.write(messageLine{head: newHead("notice", j.now(), namespace, name), Message: warning})
	}
	line := appliedLine{head: newHead("applied", j.now(), namespace, name), Kind: o.Kind, Operation: o.Operation, DryRun: o.DryRun != ""}
	if o.Err != nil {
		line.Operation, line.Error = "failed", o.Err.Message
		if o.InDoubt {
			line.Operation = "unknown"
		}
	}
	j.write(line)
}

// Previewed writes a line.
func (j *JSON) Previewed(key kube.Key, p preview.Preview) {
	line := previewLine{head: newHead("preview", j.now(), key.Namespace, key.Name), Message: p.Headline(),
		Changes: list(p.Changes), Effects: []effectBody{}, Warnings: list(p.Warnings), Notes: p.Notes}
	for _, effect := range p.Effects {
		line.Effects = append(line.Effects, effectBody{effect.Action.String(), effect.Deployment, effect.Message})
	}
	j.write(line)
}

// Notice writes a line.
func (j *JSON) Notice(n report.Notice) {
	j.write(messageLine{
		head:       newHead("notice", j.now(), n.Namespace, n.Name),
		ObjectKind: n.PublicKind(),
		Reason:     n.Reason,
		Message:    n.Message,
	})
}

// Covers does nothing: each line has its namespace.
func (*JSON) Covers([]kube.Key) {}

// Log writes a line.
func (j *JSON) Log(l describe.LogLine) {
	j.write(logLine{
		head:       newHead("log", j.now(), l.Key.Namespace, l.Key.Name),
		ObjectKind: l.Key.PublicKind(),
		Pod:        l.Pod.Name,
		Container:  l.Container,
		Message:    l.Text,
	})
}

// Update writes a line for each transition. A result is held back for the end.
func (j *JSON) Update(u tracker.Update) {
	for _, t := range u.Transitions {
		if t.Kind == tracker.Delayed { // it repeats a line that only a short log leaves out
			continue
		}
		j.write(transitionLine{
			head: newHead("transition", u.Time, u.Namespace, u.Name), ObjectKind: u.Kind, Kind: t.Kind, ElapsedSeconds: seconds(t.Elapsed),
			Reason: t.Reason, Message: t.Message, OperatorState: u.Report.Operator.State, Pods: u.Report.Counts,
		})
	}
}

// Finish writes the results.
func (j *JSON) Finish(e Ending) error {
	if e.Err != nil {
		j.write(messageLine{
			head:    newHead("error", j.now(), "", ""),
			Reason:  e.Err.Reason,
			Message: e.Err.Message,
			Details: e.Err.Details,
			Next:    e.Err.Next,
		})
		_ = Lines(j.errOut, errorLines(e.Err)...) // there is nowhere left to report that this failed
	}
	if e.Live != nil {
		j.write(newReleaseLine(e.Live, j.now()))
	}
	for _, r := range e.Results {
		line := resultLine{
			head:       newHead("result", j.now(), r.Namespace, r.Name),
			resultBody: newResultBody(r.Result),
			Undo:       r.Undo,
			ExitCode:   e.ExitCode,
		}
		if r.Rollback != nil {
			line.Rollback = new(newResultBody(*r.Rollback))
		}
		j.write(line)
	}
	return j.out.err
}
