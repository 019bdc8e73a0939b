//go:build unix

// Command sandbox runs the test cluster by hand. docs/development/sandbox.md describes it.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/kubectl-seldon/test/sandbox"
)

const usage = `Usage:
  sandbox up                 run a cluster until Ctrl-C, with its state in .sandbox/
  sandbox run -- COMMAND...  run a command against a new cluster, and exit with its code
  sandbox tools              only install the binaries
`

// gracePeriod is how long an interrupted command has to end before it is killed.
const gracePeriod = 10 * time.Second

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	code, err := dispatch(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		code = max(code, 1)
	}
	os.Exit(code)
}

func dispatch(ctx context.Context, args []string) (code int, err error) {
	switch {
	case slices.Equal(args, []string{"up"}):
		return 0, up(ctx)
	case slices.Equal(args, []string{"tools"}):
		return 0, tools(ctx)
	case len(args) > 2 && args[0] == "run" && args[1] == "--":
		return run(ctx, args[2:])
	default:
		fmt.Fprint(os.Stderr, usage)
		return 2, nil
	}
}

func tools(ctx context.Context) error {
	paths, err := sandbox.Tools(ctx, os.Stderr)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		fmt.Println(paths[name])
	}
	return nil
}

func up(ctx context.Context) error {
	root, err := sandbox.ModuleRoot()
	if err != nil {
		return err
	}
	s, err := sandbox.Start(ctx, sandbox.Options{Dir: filepath.Join(root, ".sandbox"), Log: os.Stderr})
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "sandbox: ready until Ctrl-C. In another shell:")
	fmt.Printf("export KUBECONFIG=%s PATH=%s:\"$PATH\":%s\n",
		shellQuote(s.Kubeconfig), shellQuote(filepath.Join(root, "bin")), shellQuote(filepath.Dir(s.Kubectl)))
	<-ctx.Done()
	return s.Stop()
}

func run(ctx context.Context, command []string) (code int, err error) {
	s, err := sandbox.Start(ctx, sandbox.Options{Log: os.Stderr})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, s.Stop()) }()
	// Set in this process, because the command, which may be kubectl itself, is looked up on its PATH.
	err = errors.Join(
		os.Setenv("PATH", os.Getenv("PATH")+string(os.PathListSeparator)+filepath.Dir(s.Kubectl)),
		os.Setenv("KUBECONFIG", s.Kubeconfig),
		os.Setenv("KUBECACHEDIR", filepath.Join(filepath.Dir(s.Kubeconfig), "kubectl-cache")),
	)
	if err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = gracePeriod
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 127, err
	}
	return exitCode(cmd.ProcessState), nil
}

// exitCode reports a death by signal as a shell does.
func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
