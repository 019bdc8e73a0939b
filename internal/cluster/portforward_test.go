package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
)

const closedPort = 1

// portTeller is a container runtime whose pod answers one byte with the number of the port.
type portTeller struct{}

func (portTeller) PortForward(_ context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	if _, err := stream.Read(make([]byte, 1)); err != nil {
		return err
	}
	if port == closedPort {
		return errors.New("connect: connection refused")
	}
	_, err := fmt.Fprint(stream, port)
	return err
}

func TestPortForwardOutlivesItsContextAndCarriesManyConnections(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			http.Error(w, "no WebSockets", http.StatusBadRequest)
			return
		}
		portforward.ServePortForward(w, r, portTeller{}, "churn", "uid", nil, time.Minute, time.Minute, portforward.SupportedProtocols)
	}))
	defer server.Close()
	opening, cancel := context.WithCancel(t.Context())
	forward, err := NewPortForwarder(&rest.Config{Host: server.URL}).Open(opening, "models", "churn")
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	defer forward.Close()

	var group sync.WaitGroup
	for port := int32(closedPort); port <= 20; port++ {
		group.Go(func() {
			wantText, wantEnd := fmt.Sprint(port), ErrClosedByPod
			if port == closedPort {
				wantText, wantEnd = "", ErrRefusedByPod
			}
			conn, err := forward.Dial(t.Context(), port)
			if err != nil {
				t.Error(err)
				return
			}
			_, _ = conn.Write([]byte("?"))
			text, _ := io.ReadAll(conn)
			if end := conn.WhyEnded(t.Context()); string(text) != wantText || !errors.Is(end, wantEnd) {
				t.Errorf("port %d gave %q, and ended with %v", port, text, end)
			}
		})
	}
	group.Wait()
	if forward.Lost() {
		t.Error("closing a connection ended the port-forward")
	}
}
