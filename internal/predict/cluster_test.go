package predict

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/cri-streaming/pkg/streaming/portforward"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

const (
	irisRequest = `{"data": {"ndarray": [[5.1, 3.5, 1.4, 0.2]]}}`
	irisAnswer  = `{"data": {"names": ["t:0", "t:1"], "ndarray": [[0.1, 0.9]]}, "meta": {}}`
)

var (
	churn     = sdep.Entrypoint{Namespace: "models", Pod: "churn-1", Port: 8000}
	irisCheck = Check{Request: []byte(irisRequest)}
)

// A fakeCluster is an API server from before WebSockets, with the streaming server of real container runtimes behind it.
type fakeCluster struct {
	*Asker
	// forward plays the runtime's part for one connection.
	forward func(stream io.ReadWriteCloser) error
	// refusal, if set, is the status of every answer.
	refusal    atomic.Int32
	websockets atomic.Int32

	mu    sync.Mutex
	conns []net.Conn
	// stall is locked while the network carries nothing to the client.
	stall sync.RWMutex
}

func newCluster(t testing.TB, forward func(io.ReadWriteCloser) error) *fakeCluster {
	c := &fakeCluster{forward: forward}
	server := httptest.NewUnstartedServer(c)
	server.Listener = clusterListener{server.Listener, c}
	server.Start()
	t.Cleanup(server.Close)
	t.Cleanup(c.cut)
	// Some gateways serve a cluster under a path.
	c.Asker = NewAsker(&rest.Config{Host: server.URL + "/gateway", BearerToken: "token"})
	return c
}

// clusterWith runs the model in every pod.
func clusterWith(t testing.TB, model http.HandlerFunc) *fakeCluster {
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	return newCluster(t, forwardTo(server.Listener.Addr().String()))
}

func (c *fakeCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch status := int(c.refusal.Load()); {
	case status != 0:
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"message":"not today"}`, status)
	case r.Header.Get("Authorization") != "Bearer token":
		w.WriteHeader(http.StatusUnauthorized)
	case !strings.HasPrefix(r.URL.Path, "/gateway/api/v1/namespaces/models/pods/churn-") || !strings.HasSuffix(r.URL.Path, "/portforward"):
		http.NotFound(w, r)
	case r.Method == http.MethodGet:
		c.websockets.Add(1)
		w.WriteHeader(http.StatusBadRequest)
	default:
		portforward.ServePortForward(w, r, c, "churn", "uid", nil, time.Minute, time.Minute, portforward.SupportedProtocols)
	}
}

func (c *fakeCluster) PortForward(_ context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	if port != churn.Port {
		return fmt.Errorf("port %d is not the model's", port)
	}
	return c.forward(stream)
}

// cut breaks every connection to the API server.
func (c *fakeCluster) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		_ = conn.Close()
	}
}

type clusterListener struct {
	net.Listener
	cluster *fakeCluster
}

func (l clusterListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.cluster.mu.Lock()
	defer l.cluster.mu.Unlock()
	l.cluster.conns = append(l.cluster.conns, conn)
	return stallingConn{conn, &l.cluster.stall}, nil
}

type stallingConn struct {
	net.Conn
	stall *sync.RWMutex
}

func (c stallingConn) Write(p []byte) (int, error) {
	c.stall.RLock()
	defer c.stall.RUnlock()
	return c.Conn.Write(p)
}

func forwardTo(address string) func(io.ReadWriteCloser) error {
	return func(stream io.ReadWriteCloser) error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		defer conn.Close()
		go func() {
			_, _ = io.Copy(conn, stream)
			_ = conn.(*net.TCPConn).CloseWrite()
		}()
		_, err = io.Copy(stream, conn)
		return err
	}
}

func irisModel(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	fmt.Fprint(w, irisAnswer)
}

// hang returns once the client has gone.
func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func want(t testing.TB, got Answer, outcome status.PredictionOutcome, fault, detail string) {
	t.Helper()
	if got.Outcome != outcome || !strings.Contains(got.Fault, fault) || !strings.Contains(got.Detail, detail) {
		t.Errorf("got %+v\nwant %s, with %q in the fault and %q in the detail", got, outcome, fault, detail)
	}
	if (got.Outcome == status.PredictionGood) != (got.Fault == "") {
		t.Errorf("the outcome %s has the fault %q", got.Outcome, got.Fault)
	}
}
