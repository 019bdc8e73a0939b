package cli

import (
	"time"

	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/pkg/tui"
)

const (
	formatPlain = "plain"
	formatJSON  = "json"
)

// newView picks the view for a format. With live, the default on a terminal is the TUI.
func (c *command) newView(format string, live bool) output.View {
	now := func() time.Time { return c.now() }
	var view output.View = output.NewPlain(c.Out, c.ErrOut)
	commands := c.Out
	switch {
	case format == formatJSON:
		view, commands = output.NewJSON(c.Out, c.ErrOut, now), c.ErrOut
	case live && c.interactive(format):
		options := tui.Options{Out: c.Out, Now: now}
		if output.IsTerminal(c.In) {
			options.In = c.In
		}
		view = output.NewTerminal(output.NewPlain(c.Out, c.ErrOut), options, c.quit)
	}
	if c.Getenv("GITHUB_ACTIONS") == "true" {
		view = output.GitHub{View: view, Commands: commands, SummaryFile: c.Getenv("GITHUB_STEP_SUMMARY"), Now: now}
	}
	return view
}

// interactive reports whether a person is watching. Some CI runners give a job a terminal, but keep a log.
func (c *command) interactive(format string) bool {
	ci := c.Getenv("CI")
	return format == "" && output.IsTerminal(c.Out) && c.Getenv("TERM") != "dumb" && (ci == "" || ci == "false")
}
