//go:build unix

// Command screenshot makes the README's picture from a real run of the plugin on a pty.
// It needs kubectl and kubectl-seldon on PATH and a sandbox to run in, as `make screenshot` provides.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"example.com/kubectl-seldon/test/cmd/screenshot/terminal"
)

const (
	width, height = 104, 32
	// title is what a person would have typed.
	title = "kubectl seldon apply -f churn.yaml --wait"
)

var (
	//go:embed namespace.yaml
	namespace string
	//go:embed churn.yaml
	model string
)

// moment is what the screen shows when the picture is taken.
var moment = []string{"2/3 ready, 3 updated, 2 old", "Terminating", "then recovered"}

func main() {
	path := flag.String("o", "rollout.svg", "the file to write")
	flag.Parse()
	if err := run(*path); err != nil {
		fmt.Fprintln(os.Stderr, "screenshot:", err)
		os.Exit(1)
	}
}

func run(path string) error {
	if os.Getenv("KUBECONFIG") == "" {
		return errors.New("KUBECONFIG is not set; run this in the sandbox, with `make screenshot`")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for _, cmd := range []*exec.Cmd{
		kubectl(ctx, namespace, "create", "-f", "-"),
		kubectl(ctx, model, "seldon", "apply", "-f", "-", "--wait"),
	} {
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}
	upgrade := strings.Replace(model, "classifier:1.4.0", "classifier:1.5.0", 1)
	screen, err := capture(ctx, kubectl(ctx, upgrade, "seldon", "apply", "-f", "-", "--wait"))
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(svg(screen, title)), 0o644)
}

func kubectl(ctx context.Context, manifest string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "kubectl", args...)
	cmd.Stdin = strings.NewReader(manifest)
	return cmd
}

func capture(ctx context.Context, cmd *exec.Cmd) (terminal.Screen, error) {
	t, err := terminal.Start(cmd, width, height)
	if err != nil {
		return terminal.Screen{}, err
	}
	defer t.Close()
	_, err = t.Await(ctx, func(s terminal.Screen) bool {
		text := s.String()
		for _, part := range moment {
			if !strings.Contains(text, part) {
				return false
			}
		}
		return true
	})
	// Nothing marks the end of a frame, which a pty may deliver in parts. The next is 100 ms away.
	time.Sleep(20 * time.Millisecond)
	return t.Screen(), err
}
