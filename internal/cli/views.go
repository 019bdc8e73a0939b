package cli

import (
	"time"

	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/layout"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/pkg/tui"
)

const (
	formatPlain = "plain"
	formatJSON  = "json"
)

// viewFlags choose and tune the view of a wait.
type viewFlags struct {
	format        string
	verbose, logs bool
	// endless is set for a dashboard, and replay for a trace, which has no logs.
	endless, replay bool
	// quitRollsBack is set for an atomic release.
	quitRollsBack bool
}

// newView picks the view for a format, and the logs that it has a use for. With live, the default on a terminal is the TUI.
func (c *command) newView(f viewFlags, live bool) (output.View, engine.LogOptions) {
	now := func() time.Time { return c.now() }
	plain := output.NewPlain(c.Out, c.ErrOut, output.PlainOptions{Verbose: f.verbose, Endless: f.endless, Width: layout.Width(c.Out)})
	var view output.View = plain
	var logs engine.LogOptions
	if f.logs {
		fromTheStart := make(chan struct{})
		close(fromTheStart)
		logs.Stream = fromTheStart
	}
	commands := c.Out
	switch {
	case f.format == formatJSON:
		view, commands = output.NewJSON(c.Out, c.ErrOut, now), c.ErrOut
	case live && c.interactive(f):
		options := tui.Options{Out: c.Out, Now: now, ShowLogs: f.logs, QuitRollsBack: f.quitRollsBack}
		if layout.IsTerminal(c.In) {
			options.In = c.In
		}
		terminal := output.NewTerminal(plain, options, c.quit)
		view = terminal
		if !f.replay {
			logs.Stream = terminal.OfferLogs()
		}
	default:
		logs.Latest = !f.logs
	}
	if c.Getenv("GITHUB_ACTIONS") == "true" {
		view = output.GitHub{View: view, Commands: commands, SummaryFile: c.Getenv("GITHUB_STEP_SUMMARY"), Now: now}
	}
	return view, logs
}

// interactive reports whether a person is watching. Some CI runners give a job a terminal, but keep a log.
func (c *command) interactive(f viewFlags) bool {
	ci := c.Getenv("CI")
	return f.format == "" && !f.verbose && layout.IsTerminal(c.Out) && c.Getenv("TERM") != "dumb" && (ci == "" || ci == "false")
}
