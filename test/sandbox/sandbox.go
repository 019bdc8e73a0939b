//go:build unix

// Package sandbox runs a real Kubernetes control plane on loopback, with KWOK as its node and either a
// stand-in for Seldon's operator or a real one. docs/development/sandbox.md says what is simulated.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"example.com/kubectl-seldon/test/sandbox/kubelet"
)

// Options says how to start a sandbox. The zero value works.
type Options struct {
	// Dir holds the state and logs, and is kept. Empty means a temporary folder that Stop removes.
	Dir string
	// Operator is the path of a real operator. Empty means $SELDON_OPERATOR, else the stand-in.
	Operator string
	// Log receives progress. It may be nil.
	Log io.Writer
}

// Part is a piece of the sandbox that a test can kill and restart.
type Part string

// The parts, each of which logs to <part>.log in the state folder.
const (
	APIServer   Part = "apiserver"
	Controllers Part = "controllers"
	Node        Part = "node"
	Operator    Part = "operator"

	etcd      Part = "etcd"
	scheduler Part = "scheduler"
)

// startOrder has the controllers after the API server's CRDs, which the garbage collector would otherwise
// take up to 30 seconds to discover.
var startOrder = []Part{etcd, APIServer, scheduler, Node, Controllers, Operator}

// Sandbox is a running cluster. Its methods are safe for concurrent use.
type Sandbox struct {
	// Kubeconfig is the path of an administrator's kubeconfig, which needs no other file.
	Kubeconfig string
	// Kubectl is the path of kubectl.
	Kubectl string
	// AuditLog is the path of a file with one JSON line for each request. A watch is logged when it starts.
	AuditLog string
	// CertPEM and KeyPEM are the self-signed pair with which everything on loopback serves.
	CertPEM, KeyPEM []byte

	dir      string
	operator string
	tools    map[string]string
	ports    ports
	config   *rest.Config
	client   kubernetes.Interface
	journal  kubelet.Journal

	mu      sync.Mutex
	stopped bool
	running map[Part]func() error
	// releases free the folder and the ports, last first.
	releases []func() error
}

// Start returns once the sandbox is ready for a SeldonDeployment. ctx bounds only the start: call Stop to end it.
func Start(ctx context.Context, o Options) (*Sandbox, error) {
	s := &Sandbox{operator: cmp.Or(o.Operator, os.Getenv("SELDON_OPERATOR")), running: map[Part]func() error{}}
	if o.Log == nil {
		o.Log = io.Discard
	}
	if err := s.setUp(ctx, o); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the sandbox: %w", err), s.Stop())
	}
	return s, nil
}

func (s *Sandbox) setUp(ctx context.Context, o Options) (err error) {
	s.tools, err = Tools(ctx, o.Log)
	if err != nil {
		return err
	}
	if err := s.claimDir(o.Dir); err != nil {
		return err
	}
	s.Kubeconfig, s.Kubectl, s.AuditLog = s.path("kubeconfig"), s.tools["kubectl"], s.path("audit.log")
	if err := s.reservePorts(); err != nil {
		return err
	}
	if err := s.writeCredentials(); err != nil {
		return err
	}
	for _, part := range startOrder {
		progress(o.Log, "starting %s", part)
		if err := s.start(ctx, part); err != nil {
			return err
		}
		if part == APIServer {
			if err := s.installCRDs(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// claimDir locks the state folder, and drops the cluster that an earlier sandbox left there.
func (s *Sandbox) claimDir(dir string) (err error) {
	if dir == "" {
		dir, err = os.MkdirTemp("", "seldon-sandbox-")
		if err != nil {
			return err
		}
		s.releases = append(s.releases, func() error { return os.RemoveAll(dir) })
	}
	s.dir, err = filepath.Abs(dir)
	if err != nil {
		return err
	}
	unlock, err := tryLock(s.dir)
	if errors.Is(err, errLocked) {
		return fmt.Errorf("another sandbox is running in %s", s.dir)
	} else if err != nil {
		return err
	}
	s.releases = append(s.releases, unlock)
	err = errors.Join(os.RemoveAll(s.path(etcdData)), os.RemoveAll(s.path("audit.log")))
	for _, part := range startOrder {
		err = errors.Join(err, os.RemoveAll(s.logPath(part)))
	}
	return err
}

// Config returns an administrator's client configuration, without a rate limit. The caller may change it.
func (s *Sandbox) Config() *rest.Config { return rest.CopyConfig(s.config) }

// RealOperator reports whether Seldon's own operator runs, which the stand-in's annotations do not steer.
func (s *Sandbox) RealOperator() bool { return s.operator != "" }

// Kill ends a part abruptly, and returns once it is gone. A part that is already down is left so.
func (s *Sandbox) Kill(part Part) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kill(part)
}

// Restart kills a part if it runs, starts it on the same port, and returns once it is ready.
func (s *Sandbox) Restart(ctx context.Context, part Part) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return fmt.Errorf("restarting %s: the sandbox has been stopped", part)
	}
	if err := s.kill(part); err != nil {
		return err
	}
	return s.start(ctx, part)
}

// Stop ends every part. It may be called more than once.
func (s *Sandbox) Stop() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, part := range slices.Backward(startOrder) {
		err = errors.Join(err, s.kill(part))
	}
	for _, release := range slices.Backward(s.releases) {
		err = errors.Join(err, release())
	}
	s.stopped, s.releases = true, nil
	return err
}

func (s *Sandbox) start(ctx context.Context, part Part) error {
	starters := map[Part]func(context.Context) error{
		etcd: s.startEtcd, APIServer: s.startAPIServer, scheduler: s.startScheduler,
		Controllers: s.startControllers, Node: s.startNode, Operator: s.startOperator,
	}
	if err := starters[part](ctx); err != nil {
		return fmt.Errorf("starting %s: %w", part, err)
	}
	return nil
}

func (s *Sandbox) kill(part Part) error {
	if !slices.Contains(startOrder, part) {
		return fmt.Errorf("the sandbox has no part %q", part)
	}
	end, ok := s.running[part]
	if !ok {
		return nil
	}
	delete(s.running, part)
	if err := end(); err != nil {
		return fmt.Errorf("killing %s: %w", part, err)
	}
	return nil
}

func (s *Sandbox) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Sandbox) write(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(s.path(name)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(s.path(name), content, 0o600)
}

// progress is a courtesy: a writer that fails is no reason to give up.
func progress(log io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(log, "sandbox: "+format+"\n", args...)
}
