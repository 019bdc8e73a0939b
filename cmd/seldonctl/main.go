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

	// With client-go's defaults, an HTTP/2 connection that has gone silent takes 45 seconds to be given up.
	for name, seconds := range map[string]string{"HTTP2_READ_IDLE_TIMEOUT_SECONDS": "5", "HTTP2_PING_TIMEOUT_SECONDS": "10"} {
		if os.Getenv(name) == "" {
			_ = os.Setenv(name, seconds) // the name and the value are valid
		}
	}

	os.Exit(cli.Run(untilSignal(), os.Args, cli.Environment{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr, Getenv: os.Getenv,
		// signal.Ignore would be inherited by credential plugins.
		IgnoreSIGPIPE: func() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) },
	}))
}

func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		received := <-signals
		signal.Stop(signals) // a second one ends the process at once
		cancel(cli.Signal(received.(syscall.Signal)))
	}()
	return ctx
}
