package predict

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// maxWireSize leaves room for headers and chunk sizes beside the body.
const maxWireSize = 2 * MaxAnswerSize

// An exchange is how one request went.
type exchange struct {
	reply
	latency time.Duration
	// err is set if there was no whole reply, and cutShort if that is because the connection ended.
	err      error
	cutShort bool
}

// A line is HTTP on one connection. An http.Client would add redirects and retries, either of which could hide or invent a fault of the model.
type line struct {
	*connection
	// wire is the connection, or TLS on top of it.
	wire      net.Conn
	keepAlive bool
}

func newLine(conn *connection, useTLS, keepAlive bool) *line {
	l := &line{conn, conn, keepAlive}
	if useTLS {
		l.wire = tls.Client(conn, &tls.Config{
			InsecureSkipVerify: true, //nolint:gosec // the API server vouches for the pod, whose certificate names some other host
		})
	}
	return l
}

func (l *line) post(path string, body []byte) exchange {
	start := time.Now()
	r, err := l.roundTrip(path, body)
	return exchange{reply: r, latency: time.Since(start), err: err, cutShort: l.ended.Load()}
}

func (l *line) roundTrip(path string, body []byte) (reply, error) {
	request, err := http.NewRequest(http.MethodPost, fmt.Sprintf("http://localhost:%d%s", l.port, path), bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Close = !l.keepAlive
	request.Header.Set("User-Agent", "kubectl-seldon")
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Seldon-Skip-Logging", "true")
	// A server may answer before it has read the request. If the write fails, so does the read.
	go func() { _ = request.Write(l.wire) }()
	return readReply(l.wire)
}

func readReply(conn io.Reader) (reply, error) {
	reader := bufio.NewReader(io.LimitReader(conn, maxWireSize))
	for {
		response, err := http.ReadResponse(reader, nil) //nolint:bodyclose // closing would read on past the limit; the connection is dropped
		if err != nil {
			return reply{}, err
		}
		if response.StatusCode < http.StatusOK {
			continue
		}
		body, err := io.ReadAll(io.LimitReader(response.Body, MaxAnswerSize+1))
		return reply{status: response.StatusCode, body: body, last: response.Close}, err
	}
}
