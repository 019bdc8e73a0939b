// Package output renders waits as text, as JSON and in the TUI, and reports as tables. It decides nothing.
package output

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/words"
)

// A View shows one command. Its methods are called one at a time, and Finish last.
type View interface {
	report.Sink
	Finish(Ending) error
}

// An Ending is how a command ended.
type Ending struct {
	// The Summary has a result for each SeldonDeployment that was known of.
	report.Summary
	// Err is what kept the job from being done, or from being done in full. It may be nil.
	Err      *cmderror.Error
	ExitCode int
}

// runnerCommand finds what the CI runners of GitHub, Azure and TeamCity would take for a command.
var runnerCommand = regexp.MustCompile(
	`(?i)##\w*\[|^\s*::|::(error|warning|notice|debug|(end)?group|add-\w+|stop-commands|set-\w+|save-state|echo|remove-matcher)( |::)`)

// inert makes a line safe for a terminal and for a CI runner.
func inert(line string) string {
	return runnerCommand.ReplaceAllStringFunc(words.Line(line), func(command string) string {
		return strings.NewReplacer("##", "# #", "::", ": :").Replace(command)
	})
}

// A printer writes lines, and remembers if one was lost.
type printer struct {
	out io.Writer
	err error
}

func (p *printer) line(format string, args ...any) {
	p.raw(inert(fmt.Sprintf(format, args...)) + "\n")
}

func (p *printer) raw(text string) {
	if _, err := io.WriteString(p.out, text); p.err == nil {
		p.err = err
	}
}

// Lines prints text that may come from the cluster.
func Lines(out io.Writer, lines ...string) error {
	p := printer{out: out}
	for _, line := range lines {
		p.line("%s", line)
	}
	return p.err
}
