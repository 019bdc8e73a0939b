package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

const (
	// With client-go's 10 seconds for the handshake, a server that cannot be reached is given up within 15.
	connectTimeout = 4 * time.Second
	keepAlive      = 2 * time.Second
	// answerTimeout leaves room for the API server's own limit of a minute.
	answerTimeout = 65 * time.Second
)

// newHTTPClient returns client-go's own, which renews credentials, with bounds on how long a request may hang.
func newHTTPClient(config *rest.Config, patience time.Duration, clock *serverClock) (*http.Client, error) {
	config = rest.CopyConfig(config)
	if config.Dial == nil && config.Transport == nil {
		config.Dial = (&net.Dialer{Timeout: connectTimeout, KeepAlive: keepAlive}).DialContext
	}
	// The credentials wrap these, so that a login at the terminal may take its time.
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		if config.Transport == nil { // the caller's own may make no connections
			next = &sharedDial{next: next}
		}
		return boundedAnswer{next: clock.reading(next), limit: patience}
	})
	client, err := rest.HTTPClientFor(config)
	if err == nil && (config.ExecProvider != nil || config.AuthProvider != nil) {
		client.Transport = abandonable{client.Transport}
	}
	return client, err
}

// sharedDial lets one request at a time look for a connection. HTTP/2 needs just one, but Go dials for each
// request that finds none, so a hundred lists that start together would open a hundred.
type sharedDial struct {
	next http.RoundTripper

	mu sync.Mutex
	// pending is the request that is looking. Once the server is known to speak HTTP/1.1, no request waits for another.
	pending *dial
	http1   bool
}

type dial struct {
	done chan struct{}
	err  error
}

func (t *sharedDial) RoundTrip(request *http.Request) (*http.Response, error) {
	own, err := t.takeTurn(request.Context())
	if err != nil {
		return nil, err
	}
	if own == nil {
		return t.next.RoundTrip(request)
	}
	var once sync.Once
	finish := func(http1 bool, err error) {
		once.Do(func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.pending, t.http1, own.err = nil, http1, err
			close(own.done)
		})
	}
	response, err := t.next.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			conn, secure := info.Conn.(*tls.Conn)
			finish(!secure || conn.ConnectionState().NegotiatedProtocol != "h2", nil)
		},
	})))
	if request.Context().Err() != nil {
		finish(false, nil) // that says nothing of the server
	}
	finish(err == nil, err) // an answer with no connection comes from a wrapper of the caller's own
	return response, err
}

// takeTurn returns nil if the request need not take turns, and the error of another's dial if that failed.
func (t *sharedDial) takeTurn(ctx context.Context) (*dial, error) {
	for {
		t.mu.Lock()
		other := t.pending
		if other == nil && !t.http1 {
			t.pending = &dial{done: make(chan struct{})}
		}
		own := t.pending
		t.mu.Unlock()
		if other == nil {
			return own, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-other.done:
		}
		if other.err != nil {
			return nil, other.err
		}
	}
}

// abandonable lets a request end with its context even while a credential plugin, which is given none, waits for a login.
type abandonable struct{ next http.RoundTripper }

func (t abandonable) RoundTrip(request *http.Request) (*http.Response, error) {
	type answer struct {
		response *http.Response
		err      error
	}
	done := make(chan answer, 1)
	go func() {
		response, err := t.next.RoundTrip(request) //nolint:bodyclose // the caller does, or else the end of the context
		done <- answer{response, err}
	}()
	select {
	case a := <-done:
		return a.response, a.err
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

// boundedAnswer bounds the wait for an answer's headers, and leaves its body, which may be a watch, unbounded.
type boundedAnswer struct {
	next  http.RoundTripper
	limit time.Duration
}

func (t boundedAnswer) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	timer := time.AfterFunc(t.limit, cancel)
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	inTime := timer.Stop()
	if err != nil {
		cancel()
		if !inTime {
			err = fmt.Errorf("no answer within %s", t.limit)
		}
		return nil, err
	}
	response.Body = cancelOnClose{response.Body, cancel}
	return response, nil
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b cancelOnClose) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
