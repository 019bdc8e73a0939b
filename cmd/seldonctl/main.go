// Command seldonctl is installed as kubectl-seldon, and works under either name.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // OIDC
	"k8s.io/klog/v2"

	"example.com/kubectl-seldon/internal/cli"
)

func main() {
	// client-go logs what it retries. The wait reports outages itself, and klog would write over the TUI.
	klog.SetLogger(logr.Discard())

	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		received := <-signals
		signal.Stop(signals) // a second one ends the process at once
		if received == syscall.SIGTERM {
			cancel(cli.ErrTerminated)
		}
		cancel(context.Canceled)
	}()
	os.Exit(cli.Run(ctx, os.Args, cli.Environment{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr, Getenv: os.Getenv}))
}
