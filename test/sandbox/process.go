//go:build unix

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

const (
	pollInterval = 100 * time.Millisecond
	readyTimeout = 2 * time.Minute
)

// program is how a part is run.
type program struct {
	path string
	args []string
	env  []string
	// ready returns why the part is not ready yet. Nil means that nothing needs to wait for it.
	ready func(context.Context) error
}

// launch starts a part and waits until it is ready, or has exited.
func (s *Sandbox) launch(ctx context.Context, part Part, p program) error {
	log, err := s.openLog(part)
	if err != nil {
		return err
	}
	cmd := exec.Command(p.path, p.args...)
	// Nothing is inherited, so no part can find the caller's kubeconfig or go through a proxy.
	cmd.Env = append([]string{"HOME=" + s.dir, "TMPDIR=" + s.dir, "KUBECONFIG=" + s.Kubeconfig}, p.env...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, childAttributes()

	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// Linux sends the parent-death signal when the thread that forked ends, so that thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		if started <- err; err == nil {
			abort(errors.Join(errors.New("it exited"), cmd.Wait()))
		}
	}()
	if err := <-started; err != nil {
		return errors.Join(err, log.Close())
	}
	s.running[part] = func() error {
		if err := cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return err
		}
		<-exited
		return log.Close()
	}
	if p.ready == nil {
		return nil
	}
	if err := until(ctx, p.ready); err != nil {
		return fmt.Errorf("%w\nits log ends:\n%s", err, s.logTail(part))
	}
	return nil
}

// until retries check until it passes. When it gives up, it says what check last said.
func until(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, readyTimeout, fmt.Errorf("not ready after %s", readyTimeout))
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (last check: %w)", context.Cause(ctx), err)
		case <-time.After(pollInterval):
		}
	}
}

func (s *Sandbox) logPath(part Part) string { return s.path(string(part) + ".log") }

func (s *Sandbox) openLog(part Part) (*os.File, error) {
	return os.OpenFile(s.logPath(part), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
}

// logTail goes into errors, because a temporary folder is gone by the time that they are read.
func (s *Sandbox) logTail(part Part) string {
	text, err := os.ReadFile(s.logPath(part))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-10):], "\n")
}
