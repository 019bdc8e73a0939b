package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/trace"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/waiter"
	"example.com/kubectl-seldon/pkg/status"
)

// A verb is one of package rollout, with its options.
type verb func(rollout.Command) (report.Summary, error)

// run turns the flags into a rollout.Command, and runs the verb that setUp returns. SetUp reads the manifests
// and the kubeconfig, under --timeout. The trace's file is opened only after that.
func (c *command) run(ctx context.Context, f *waitFlags, waits bool, setUp func(context.Context) (*cluster.Client, verb, error)) error {
	rules, err := f.options(tracker.Options{})
	if err != nil {
		return err
	}
	rules.KubectlFlags = c.kubectlFlags()
	command := rollout.Command{
		Deadline: waiter.Deadline{Start: c.start, Timeout: rules.Timeout},
		Waiting:  waiter.Options{Rules: rules, LiveLogs: c.interactive(f.viewFlags)},
	}
	c.view, command.Waiting.PodLogs = c.newView(f.viewFlags, waits)
	command.Sink = c.view

	bounded, cancel := command.Deadline.Bound(ctx)
	defer cancel()
	var do verb
	if command.Client, do, err = setUp(bounded); err != nil {
		return waiter.During("reading the manifests", waiter.OutOfTime, err)
	}
	if command.Requests, err = f.requests(bounded, f.set); err != nil {
		return waiter.During("reading the requests", waiter.OutOfTime, err)
	}
	for _, note := range f.notes {
		c.view.Notice(report.Notice{Message: note})
	}
	if f.traceFile != "" && waits {
		if command.Waiting.Trace, err = createTrace(bounded, f); err != nil {
			return waiter.During("opening the trace file", waiter.OutOfTime, err)
		}
		defer c.closeTrace(command.Waiting.Trace)
	}
	c.summary, err = do(command)
	return err
}

// lookCommand is for the verbs that only report.
func (c *command) lookCommand(client *cluster.Client, showEnvValues bool) rollout.Command {
	judging := status.Options{ShowEnvValues: showEnvValues, KubectlFlags: c.kubectlFlags()}
	return rollout.Command{Client: client, Waiting: waiter.Options{Rules: tracker.Options{Options: judging}}}
}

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
		c.view.Notice(report.Notice{Reason: rollout.TraceIncomplete, Message: "the trace could not be written: " + err.Error()})
	}
}
