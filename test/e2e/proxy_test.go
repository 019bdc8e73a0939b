//go:build unix

package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// A proxy stands between a user and the API server, and breaks requests and connections on demand.
type proxy struct {
	// user connects through it.
	user    *user
	forward http.Handler
	hook    atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]

	mu          sync.Mutex
	connections []*faultyConn
	requests    []*http.Request
}

// serveTLS serves HTTP/2 on loopback, with the certificate that the sandbox's clients trust.
func (u *user) serveTLS(handler http.Handler, wrap func(net.Listener) net.Listener) *httptest.Server {
	u.t.Helper()
	certificate, err := tls.X509KeyPair(box.CertPEM, box.KeyPEM)
	u.must(err)
	server := httptest.NewUnstartedServer(handler)
	server.Listener, server.EnableHTTP2 = wrap(server.Listener), true
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{certificate}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	u.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

func (u *user) proxy() *proxy {
	u.t.Helper()
	target, err := url.Parse(box.Config().Host)
	u.must(err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(box.Config()))
	u.must(err)
	forward.FlushInterval, forward.ErrorLog = -1, log.New(io.Discard, "", 0)
	p := &proxy{forward: forward}
	server := u.serveTLS(p, func(l net.Listener) net.Listener { return faultyListener{l, p} })
	p.user = u.withConfig(func(k *kubeconfig) { k.Server = server.URL })
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	p.requests = append(p.requests, r)
	p.mu.Unlock()
	if hook := p.hook.Load(); hook == nil || !(*hook)(w, r) {
		p.forward.ServeHTTP(w, r)
	}
}

// intercept shows each request to hook, which returns true if it has answered.
func (p *proxy) intercept(hook func(http.ResponseWriter, *http.Request) bool) { p.hook.Store(&hook) }

func (p *proxy) heal() { p.hook.Store(nil) }

func (p *proxy) seen() []*http.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return append([]*http.Request{}, p.requests...)
}

func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }

func statusJSON(code int, reason string) string {
	return fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q,"message":"the proxy says %s"}`, code, reason, reason)
}

// refuse answers as the API server would, and returns true.
func refuse(w http.ResponseWriter, code int, reason string) bool {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = io.WriteString(w, statusJSON(code, reason))
	return true
}

// reset breaks the open connections.
func (p *proxy) reset() {
	p.each(func(c *faultyConn) {
		_ = c.Conn.(*net.TCPConn).SetLinger(0)
		_ = c.Close()
	})
}

// silence makes the open connections swallow all that is sent, for good.
func (p *proxy) silence() { p.each(func(c *faultyConn) { c.silent.Store(true) }) }

func (p *proxy) each(do func(*faultyConn)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.connections {
		do(c)
	}
}

type faultyListener struct {
	net.Listener
	p *proxy
}

func (l faultyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	faulty := &faultyConn{Conn: conn}
	l.p.mu.Lock()
	defer l.p.mu.Unlock()
	l.p.connections = append(l.p.connections, faulty)
	return faulty, nil
}

type faultyConn struct {
	net.Conn
	silent atomic.Bool
}

func (c *faultyConn) Write(data []byte) (int, error) {
	if c.silent.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}
