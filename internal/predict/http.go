package predict

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/pkg/status"
)

// maxWireSize leaves room for headers and chunk sizes beside the body.
const maxWireSize = 2 * MaxAnswerSize

// connectionReuse says whether the requests to a pod share a connection.
type connectionReuse int

const (
	connectionPerRequest connectionReuse = iota
	sharedConnection
)

// httpTransport posts requests over HTTP/1.1.
// An http.Client would add redirects and retries, either of which could hide or invent a fault of the model.
type httpTransport struct {
	forward *cluster.PortForward
	port    int32
	useTLS  bool
	path    string
	timeout time.Duration
	reuse   connectionReuse
	// refusesNaN is set for a server to which a missing value can only be null.
	refusesNaN bool
	// idle is the shared connection, between two requests.
	idle *httpConn
}

type httpConn struct {
	*cluster.PodConn
	// wire is the PodConn, or TLS on top of it.
	wire net.Conn
}

// An httpResult is how one request on one connection went.
type httpResult struct {
	reply
	reusable bool
	err      error
	// cutShort is set if the connection had ended by the time of the error.
	cutShort bool
}

func (t *httpTransport) close() { t.forward.Close() }

func (t *httpTransport) send(ctx context.Context, request []byte) (reply, error) {
	if t.refusesNaN {
		request = nullForNaN(request)
	}
	wasIdle := t.idle != nil
	conn, err := t.takeConn(ctx)
	if err != nil {
		return reply{}, err
	}
	defer func() {
		if t.idle != conn {
			_ = conn.Close()
		}
	}()

	var result httpResult
	done := make(chan struct{})
	go func() {
		defer close(done)
		result = t.post(conn, request)
	}()
	err = awaitModel(ctx, done, t.timeout, t.forward, t.port)
	if _, tooSlow := errors.AsType[*modelFault](err); tooSlow {
		return reply{latency: t.timeout}, err
	}

	switch {
	case err != nil:
		return reply{}, err
	case result.err == nil:
		if result.reusable && t.reuse == sharedConnection {
			t.idle = conn
		}
		return result.reply, nil
	case result.cutShort && wasIdle && result.code == 0: // a server may close an idle connection at any time
		return t.send(ctx, request)
	case result.cutShort:
		return result.reply, conn.WhyEnded(ctx)
	}
	return result.reply, &modelFault{summary: "the answer is not valid HTTP", detail: result.err.Error()}
}

// takeConn returns the idle connection, or else a new one.
func (t *httpTransport) takeConn(ctx context.Context) (*httpConn, error) {
	if idle := t.idle; idle != nil {
		t.idle = nil
		return idle, nil
	}
	conn, err := t.forward.Dial(ctx, t.port)
	if err != nil {
		return nil, err
	}
	return &httpConn{PodConn: conn, wire: withTLS(conn, t.useTLS)}, nil
}

func (t *httpTransport) post(conn *httpConn, body []byte) httpResult {
	start := time.Now()
	address := fmt.Sprintf("http://localhost:%d%s", t.port, t.path)
	request, err := http.NewRequest(http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return httpResult{err: err}
	}
	request.Close = t.reuse == connectionPerRequest
	request.Header.Set("User-Agent", "kubectl-seldon")
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Seldon-Skip-Logging", "true")
	// A server may answer before it has read the request. If the write fails, so does the read.
	go func() { _ = request.Write(conn.wire) }()
	r, reusable, err := readReply(conn.wire)
	r.latency = time.Since(start)
	return httpResult{reply: r, reusable: reusable, err: err, cutShort: conn.Ended()}
}

// readReply also reports whether the connection can carry another request.
func readReply(conn io.Reader) (r reply, reusable bool, err error) {
	reader := bufio.NewReader(io.LimitReader(conn, maxWireSize))
	for {
		response, err := http.ReadResponse(reader, nil) //nolint:bodyclose // closing would read on past the limit; the connection is dropped
		if err != nil {
			return reply{}, false, err
		}
		if response.StatusCode < http.StatusOK {
			continue
		}
		body, err := io.ReadAll(io.LimitReader(response.Body, MaxAnswerSize+1))
		r = httpReply(response.StatusCode, body)
		return r, r.failure == "" && !response.Close && len(body) <= MaxAnswerSize, err
	}
}

func httpReply(code int, body []byte) reply {
	r := reply{code: code, codeText: strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code))), body: body}
	switch code {
	case http.StatusOK:
	case http.StatusNotFound:
		r.failure = status.CauseNoRoute
	default:
		r.failure = status.CauseModelError
	}
	return r
}
