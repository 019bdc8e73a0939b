package cluster

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

const (
	connectTimeout = 5 * time.Second
	// A connection that has gone silent is found within the sum of these two. With
	// client-go's own settings that takes 45 seconds, which is more than a debounce.
	pingAfter   = 2 * time.Second
	pingTimeout = 3 * time.Second

	firstAnswerTimeout = 10 * time.Second
	readTimeout        = 30 * time.Second
	// writeTimeout leaves room for the API server's own limit of a minute.
	writeTimeout = 65 * time.Second
)

func newHTTPClient(config *rest.Config, patience time.Duration) (*http.Client, error) {
	base := config.Transport
	if base == nil {
		tlsConfig, err := rest.TLSConfigFor(config)
		if err != nil {
			return nil, err
		}
		transport := &http.Transport{
			Proxy: config.Proxy, DialContext: config.Dial, TLSClientConfig: tlsConfig, TLSHandshakeTimeout: connectTimeout,
			ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
			DisableCompression: config.DisableCompression, MaxIdleConnsPerHost: 25, IdleConnTimeout: time.Minute,
		}
		if transport.Proxy == nil {
			transport.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
		}
		if transport.DialContext == nil {
			transport.DialContext = (&net.Dialer{Timeout: connectTimeout, KeepAlive: pingAfter}).DialContext
		}
		base = transport
	}
	// The credentials wrap the timeout, so that a login at the terminal may take its time.
	wrapped, err := rest.HTTPWrappersForConfig(config, &answerTimeout{next: base, limit: patience})
	if config.ExecProvider != nil || config.AuthProvider != nil {
		wrapped = abandonable{wrapped}
	}
	return &http.Client{Transport: wrapped}, err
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

// answerTimeout bounds the wait for an answer's headers, and leaves its body, which may be a watch, unbounded.
type answerTimeout struct {
	next     http.RoundTripper
	limit    time.Duration
	answered atomic.Bool
}

func (t *answerTimeout) RoundTrip(request *http.Request) (*http.Response, error) {
	limit := t.limit
	switch {
	case limit > 0:
	case !t.answered.Load():
		limit = firstAnswerTimeout
	case request.Method == http.MethodGet:
		limit = readTimeout
	default:
		limit = writeTimeout
	}
	ctx, cancel := context.WithCancel(request.Context())
	timer := time.AfterFunc(limit, cancel)
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if inTime := timer.Stop(); err != nil {
		cancel()
		if !inTime {
			err = fmt.Errorf("no answer within %s", limit)
		}
		return nil, err
	}
	t.answered.Store(true)
	response.Body = cancelOnClose{response.Body, cancel}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the transport, to close its idle connections.
func (t *answerTimeout) WrappedRoundTripper() http.RoundTripper { return t.next }

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b cancelOnClose) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
