package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/pkg/wait"
)

// A verb is one of package rollout, with all its arguments but the last.
type verb func(rollout.WaitOptions) (rollout.Summary, error)

// run turns the flags into options, and runs the verb that setUp returns. SetUp reads the manifests
// and the kubeconfig, under --timeout. The trace's file is opened only after that.
func (c *command) run(ctx context.Context, f *waitFlags, waits bool, setUp func(context.Context) (verb, error)) error {
	options, err := f.options(wait.Options{})
	if err != nil {
		return err
	}
	options.KubectlFlags = c.kubectlFlags()
	o := rollout.WaitOptions{Options: options, Wait: waits, Start: c.start, LiveLogs: c.interactive(f.viewFlags)}
	c.view, o.PodLogs = c.newView(f.viewFlags, waits)
	o.Covers = c.view.Covers
	bounded, cancel := o.Bound(ctx)
	defer cancel()
	do, err := setUp(bounded)
	if err == nil {
		o.Requests, err = f.requests(bounded, f.set)
	}
	if err == nil && f.traceFile != "" && waits {
		o.Trace, err = createTrace(bounded, f)
	}
	if err == nil {
		c.summary, err = do(o)
	}
	if o.Trace != nil {
		c.closeTrace(o.Trace)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return timeoutError{fmt.Sprintf("the wait had not begun after %s: a file or the API server at %s is slow to answer", o.Timeout, c.server)}
	}
	return err
}

type timeoutError struct{ message string }

func (e timeoutError) Error() string { return e.message }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }

func createTrace(ctx context.Context, f *waitFlags) (*trace.Writer, error) {
	if isManifest(ctx, f.traceFile) || slices.ContainsFunc(f.read, func(path string) bool { return sameFile(path, f.traceFile) }) {
		return nil, fmt.Errorf("--trace-file: %s is a manifest or another input, and would be overwritten", f.traceFile)
	}
	w, err := trace.Create(ctx, f.traceFile, f.showEnvValues)
	if err != nil {
		return nil, fmt.Errorf("--trace-file: %w", err)
	}
	return w, nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// isManifest goes by content, since the file may have been read through a folder, a kustomization or standard input.
func isManifest(ctx context.Context, path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	absolute, _ := filepath.Abs(path) // so that it is taken neither for a URL nor for standard input
	objects, _ := manifest.Read(ctx, manifest.Sources{Files: []string{absolute}})
	return len(objects) > 0 || strings.HasPrefix(strings.ToLower(info.Name()), "kustomization")
}

// closeTrace warns of a trace that is incomplete. The verdict on the rollout stands all the same.
func (c *command) closeTrace(w *trace.Writer) {
	err := w.Close()
	if err != nil {
		c.view.Notice(rollout.Notice{Reason: "TraceIncomplete", Message: "the trace could not be written: " + err.Error()})
	}
}
