package output

import (
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/words"
)

// GitHub adds annotations and a step summary to another View, under GitHub Actions.
type GitHub struct {
	View
	// Commands is where annotations go. The runner reads both streams, so it need not be the one with the JSON.
	Commands io.Writer
	// SummaryFile may be empty.
	SummaryFile string
	Now         func() time.Time
}

// Finish leaves the last word to the other View. Trouble with the summary does not change a verdict.
func (g GitHub) Finish(e Ending) error {
	commands := printer{out: g.Commands}
	var names names
	names.coverResults(e)
	results := e.Results
	if !e.Untouched { // the copies have passed, perhaps with warnings
		for _, t := range e.Trials {
			results = append(slices.Clip(results), *t.Result)
		}
	}
	for _, r := range results {
		name := names.of(r.Key())
		if r.Outcome != tracker.Available && r.Outcome != tracker.Error && r.Outcome != tracker.Progressing {
			commands.raw(annotation("error", name+" "+verdict(r.Result),
				append([]string{describe.Brief(r.Message)}, explanation(r, g.Now(), 0)...)))
			continue
		}
		for _, w := range describe.Warnings(r.Warnings, r.Report) {
			commands.raw(annotation("warning", name+" "+string(w.Reason), []string{w.Message}))
		}
	}
	if e.Err != nil {
		commands.raw(annotation("error", "kubectl seldon: "+string(e.Err.Reason), errorLines(e.Err)))
	}
	if err := g.summarize(e); err != nil {
		commands.line("Warning: the step summary was not written: %v", err)
	}
	return g.View.Finish(e)
}

func annotation(level, title string, lines []string) string {
	data := strings.NewReplacer("%", "%25")
	for i, line := range lines {
		lines[i] = data.Replace(inert(line))
	}
	title = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C").Replace(inert(title))
	return fmt.Sprintf("::%s title=%s::%s\n", level, strings.TrimSpace(title), strings.Join(lines, "%0A"))
}

const markup = "\\`*_[]|~#!$@:"

// text escapes HTML and Markdown with entities, which mean the same in a table's cell and in a <pre>.
func text(s string) string {
	var escaped strings.Builder
	for _, r := range inert(s) {
		if strings.ContainsRune(markup, r) {
			fmt.Fprintf(&escaped, "&#%d;", r)
		} else {
			escaped.WriteString(html.EscapeString(string(r)))
		}
	}
	return escaped.String()
}

func (g GitHub) summarize(e Ending) error {
	if g.SummaryFile == "" {
		return nil
	}
	var table, details strings.Builder
	table.WriteString("### kubectl seldon\n\n| | Name | Outcome | Time | |\n|---|---|---|---|---|\n")
	block := func(title string, lines []string) {
		for i, line := range lines {
			lines[i] = text(line)
		}
		if len(lines) > 0 {
			fmt.Fprintf(&details, "\n**%s**\n\n<pre>\n%s\n</pre>\n", text(title), strings.Join(lines, "\n"))
		}
	}
	row := func(name string, r report.Result) {
		fmt.Fprintf(&table, "| %s | %s | %s | %s | %s |\n",
			mark(r.Outcome), text(name), text(verdict(r.Result)), words.Duration(r.Elapsed), text(describe.Brief(r.Message)))
		if r.Outcome != tracker.Error {
			block(name, explanation(r, g.Now(), 0))
		}
	}
	for _, t := range e.Trials {
		name := t.Model.String() + " (" + strings.ToLower(t.Key().Kind) + ")"
		row(name, *t.Result)
		block(name+", compared", comparisonLines(t, t.Key().Label()))
	}
	for _, r := range e.Results {
		name := strings.Trim(r.Namespace+"/"+r.Key().Label(), "/")
		if !kube.IsTrial(r.Kind) {
			row(name, r)
		}
		if r.Rollback != nil {
			row(name+" (rollback)", report.Result{Result: *r.Rollback})
		}
	}
	if e.Live != nil {
		var names names
		names.coverResults(e)
		block("Live now", append(liveLines(e.Live, &names), e.lastWord(&names)))
	}
	if e.Untouched {
		details.WriteString("\nThe live model was not touched.\n")
	}
	if e.Err != nil {
		block("Error", errorLines(e.Err))
	}
	file, err := os.OpenFile(g.SummaryFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(table.String() + details.String() + "\n")
	return errors.Join(err, file.Close())
}
