package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

const portForwardTimeout = 10 * time.Second

// ErrPortForwardForbidden marks the error of a user who lacks get and create on pods/portforward.
var ErrPortForwardForbidden = errors.New("forbidden")

// PortForwardNeeds returns the rights that a port-forward takes. A WebSocket is opened with get, and SPDY with create.
func PortForwardNeeds(namespace string) []Need {
	resource := schema.GroupResource{Resource: "pods/portforward"}
	return []Need{{Verb: "create", Resource: resource, Namespace: namespace}, {Verb: "get", Resource: resource, Namespace: namespace}}
}

// A PortForwarder opens port-forwards as kubectl does: over a WebSocket, or else SPDY. It is safe for concurrent use.
type PortForwarder struct {
	config *rest.Config
	// needsSPDY spares every later pod the failed attempt, on a cluster where only SPDY works.
	needsSPDY atomic.Bool
}

// NewPortForwarder makes no request yet.
func NewPortForwarder(config *rest.Config) *PortForwarder {
	return &PortForwarder{config: rest.CopyConfig(config)}
}

// Open starts a port-forward to a pod. ctx bounds only the start: the port-forward lasts until it is closed or lost.
func (f *PortForwarder) Open(ctx context.Context, namespace, pod string) (*PortForward, error) {
	ctx, cancel := withClusterTimeout(ctx, portForwardTimeout)
	defer cancel()
	conn, err := openOrGiveUp(ctx,
		func() (httpstream.Connection, error) { return f.upgrade(ctx, namespace, pod) },
		func(late httpstream.Connection) { _ = late.Close() })
	if err != nil {
		return nil, err
	}
	return &PortForward{conn: conn}, nil
}

func (f *PortForwarder) upgrade(ctx context.Context, namespace, pod string) (httpstream.Connection, error) {
	server, _, err := rest.DefaultServerUrlFor(f.config)
	if err != nil {
		return nil, err
	}
	address := server.JoinPath("/api/v1/namespaces", namespace, "pods", pod, "portforward")
	config := rest.CopyConfig(f.config)
	var status int
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &handshake{ctx: ctx, next: next, status: &status}
	})

	if !f.needsSPDY.Load() {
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
	dialer := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	conn, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	f.needsSPDY.Store(err == nil)
	if status == http.StatusForbidden {
		return nil, fmt.Errorf("%w: %w", ErrPortForwardForbidden, err)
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

func withClusterTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer from the cluster within %s", limit))
}

// openOrGiveUp runs a call that cannot be interrupted, and gives up on it when ctx ends.
// What it opens after that goes to discard.
func openOrGiveUp[T any](ctx context.Context, open func() (T, error), discard func(T)) (T, error) {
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
