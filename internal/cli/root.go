// Package cli has the verbs: their flags and help, and the one place where outcomes become exit codes.
package cli

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/output"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/pkg/status"
)

// An Environment is all that a command takes from the process.
type Environment struct {
	In          io.Reader
	Out, ErrOut io.Writer
	Getenv      func(string) string
	// IgnoreSIGPIPE, if set, keeps the process alive when its output is closed.
	IgnoreSIGPIPE func()
}

// A command is one run of the program.
type command struct {
	Environment
	kube  *genericclioptions.ConfigFlags
	start time.Time
	// now is the clock of the output, which a replay replaces.
	now func() time.Time
	// quit interrupts the command.
	quit func()

	// view and summary are filled in by the verb, as far as it gets.
	view    output.View
	summary report.Summary
	// code is set by a verb that has printed its own report.
	code int
}

const rootHelp = `Apply a Seldon Core v1 SeldonDeployment, and wait until its rollout has finished.

Exit code 0 means that every pod runs the spec that was applied, that callers can reach those pods,
and that no old pod is left.

` + exitCodesHelp

const rootExamples = `  # Apply a model, and wait until it is rolled out or has failed
  kubectl seldon apply -f model.yaml --wait

  # Show the status of all models
  kubectl seldon status`

// Run runs the command line in args, which start with the program's name, and returns the exit code.
func Run(ctx context.Context, args []string, env Environment) int {
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	c := &command{Environment: env, kube: genericclioptions.NewConfigFlags(true), start: time.Now(), now: time.Now, quit: quit}
	root := c.root()
	program, args := filepath.Base(args[0]), args[1:]
	if strings.HasPrefix(program, "kubectl_complete-") { // kubectl calls this name to complete a plugin's arguments
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetArgs(args)
	verb, err := root.ExecuteContextC(ctx)
	if err == nil && c.view == nil {
		return c.code
	}
	if c.view == nil {
		c.view, _ = c.newView(viewFlags{format: formatBeforeParsing(verb, args)}, false)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, context.DeadlineExceeded) {
		if usage := cmderror.From(err, status.Usage); usage.Reason == status.Usage && usage.Next == "" {
			err = usage.Advise("%s --help", verb.CommandPath())
		}
	}
	return c.finish(ctx, err)
}

// keepRunningWithoutOutput is for the verbs that write, which a closed pipe must not stop halfway.
func (c *command) keepRunningWithoutOutput() {
	if c.IgnoreSIGPIPE != nil {
		c.IgnoreSIGPIPE()
	}
}

func (c *command) root() *cobra.Command {
	root := &cobra.Command{
		Use: "kubectl-seldon", Short: "Apply a SeldonDeployment, and wait until it is rolled out", Long: rootHelp, Example: rootExamples,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl seldon"},
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetIn(c.In)
	root.SetOut(c.Out)
	root.SetErr(c.ErrOut)
	c.kube.AddFlags(root.PersistentFlags())
	root.AddCommand(c.applyCommand(), c.tryCommand(), c.statusCommand(), c.logsCommand(), c.historyCommand(), c.undoCommand(),
		c.restartCommand(),
		c.replayCommand(), c.versionCommand(), c.optionsCommand())
	root.SetUsageTemplate(usageTemplate)
	c.completeConnectionFlags(root)
	explainCompletion(root)
	return root
}

func (c *command) optionsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "options", Short: "List the connection flags, which all commands take", Args: cobra.NoArgs, DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(c.Out, cmd.Root().PersistentFlags().FlagUsagesWrapped(helpWidth))
			return err
		},
	}
}

// formatBeforeParsing finds -o json among arguments that could not be parsed,
// since a program that asked for it expects a result even then.
func formatBeforeParsing(verb *cobra.Command, args []string) string {
	line := " " + strings.NewReplacer("=", " ", "--output", "-o").Replace(strings.Join(args, " ")) + " "
	has := func(flags ...string) bool {
		for _, flag := range flags {
			if strings.Contains(line, " "+flag+" ") {
				return true
			}
		}
		return false
	}
	if has("-o json", "-ojson") && verb.Name() != "history" && (verb.Name() != "status" || has("-w", "--watch", "--follow")) {
		return formatJSON
	}
	return formatPlain
}
