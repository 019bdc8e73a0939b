package predict

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

const dialTimeout = 10 * time.Second

var errForbidden = errors.New("forbidden")

// A dialer opens port-forwards as kubectl does: over a WebSocket, or else SPDY.
type dialer struct {
	config *rest.Config
	// needsSPDY spares every later pod the failed attempt, on a cluster where only SPDY works.
	needsSPDY atomic.Bool
}

func (d *dialer) dial(ctx context.Context, namespace, pod string) (*tunnel, error) {
	ctx, cancel := withLimit(ctx, dialTimeout)
	defer cancel()
	conn, err := await(ctx,
		func() (httpstream.Connection, error) { return d.upgrade(ctx, namespace, pod) },
		func(late httpstream.Connection) { _ = late.Close() })
	if err != nil {
		return nil, err
	}
	return &tunnel{conn: conn}, nil
}

func (d *dialer) upgrade(ctx context.Context, namespace, pod string) (httpstream.Connection, error) {
	server, _, err := rest.DefaultServerUrlFor(d.config)
	if err != nil {
		return nil, err
	}
	address := server.JoinPath("/api/v1/namespaces", namespace, "pods", pod, "portforward")
	config := rest.CopyConfig(d.config)
	var status int
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &handshake{ctx: ctx, next: next, status: &status}
	})

	if !d.needsSPDY.Load() {
		websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, config)
		if err != nil {
			return nil, err
		}
		conn, _, err := websocket.Dial(portforward.PortForwardProtocolV1Name)
		if !httpstream.IsUpgradeFailure(err) && !httpstream.IsHTTPSProxyError(err) {
			return conn, err
		}
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	conn, _, err := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address).
		Dial(portforward.PortForwardProtocolV1Name)
	d.needsSPDY.Store(err == nil)
	if status == http.StatusForbidden {
		return nil, fmt.Errorf("%w: %w", errForbidden, err)
	}
	return conn, err
}

// handshake gives client-go's dialers a context, and keeps the status that they turn into plain text.
type handshake struct {
	ctx    context.Context
	next   http.RoundTripper
	status *int
}

func (h *handshake) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := h.next.RoundTrip(request.WithContext(h.ctx))
	if err == nil {
		*h.status = response.StatusCode
	}
	return response, err
}

func withLimit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer from the cluster within %s", limit))
}

// await runs a call that cannot be interrupted, and gives up on it when ctx ends. What it opens after that goes to discard.
func await[T any](ctx context.Context, open func() (T, error), discard func(T)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result)
	go func() {
		value, err := open()
		select {
		case done <- result{value, err}:
		case <-ctx.Done():
			if err == nil {
				discard(value)
			}
		}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}
