//go:build unix

package e2e

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A process is a command that has been started.
type process struct {
	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}

	mu             sync.Mutex
	stdout, stderr bytes.Buffer
}

type stream struct {
	p   *process
	own *bytes.Buffer
}

func (s stream) Write(text []byte) (int, error) {
	s.p.mu.Lock()
	defer s.p.mu.Unlock()
	return s.own.Write(text)
}

func (u *user) spawn(program string, args ...string) *process {
	u.t.Helper()
	p := &process{t: u.t, cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.cmd.Env, p.cmd.Dir, p.cmd.Stdin = u.environment(), filepath.Dir(u.kubeconfig), strings.NewReader(u.stdin)
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = stream{p, &p.stdout}, stream{p, &p.stderr}, time.Second
	u.must(p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // the exit code is read from ProcessState
	}()
	u.t.Cleanup(func() {
		_ = p.cmd.Process.Kill() // it has mostly exited
		<-p.exited
	})
	return p
}

// output is standard error and then standard output. They are two pipes, so the order in which they arrive is chance.
func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stderr.String() + p.stdout.String()
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// prints waits for the text, while the process runs.
func (p *process) prints(text string) *process {
	p.t.Helper()
	until(p.t, "it prints "+text, func() bool { return !p.running() || strings.Contains(p.output(), text) })
	if !strings.Contains(p.output(), text) {
		p.t.Fatalf("it ended without printing %q:\n%s", text, p.output())
	}
	return p
}

func (p *process) signal(s syscall.Signal) *process {
	p.t.Helper()
	if err := p.cmd.Process.Signal(s); err != nil {
		p.t.Fatalf("%v:\n%s", err, p.output())
	}
	return p
}

func (p *process) wait() result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%v has not ended:\n%s", p.cmd.Args, p.output())
	}
	return result{t: p.t, args: p.cmd.Args[1:], code: p.cmd.ProcessState.ExitCode(), stdout: p.stdout.String(), stderr: p.stderr.String(), all: p.output()}
}

// A result is a command that has ended. Its checks can be chained.
type result struct {
	t                   testing.TB
	args                []string
	code                int
	stdout, stderr, all string
}

func (r result) exits(code int) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("%v exited %d, want %d:\n%s", r.args, r.code, code, r.all)
	}
	return r
}

func (r result) says(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.all, text) {
			r.t.Fatalf("%v did not say %q:\n%s", r.args, text, r.all)
		}
	}
	return r
}

func (r result) omits(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.all, text) {
			r.t.Fatalf("%v said %q:\n%s", r.args, text, r.all)
		}
	}
	return r
}
