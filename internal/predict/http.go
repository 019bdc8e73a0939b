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

	"example.com/kubectl-seldon/internal/operator/sdep"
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

// post sends one request on a connection of its own. An http.Client would add redirects and
// reused connections, either of which could hide or invent a fault of the model.
func post(conn *connection, e sdep.Entrypoint, path string, body []byte) exchange {
	start := time.Now()
	r, err := roundTrip(conn, e, path, body)
	return exchange{reply: r, latency: time.Since(start), err: err, cutShort: conn.ended.Load()}
}

func roundTrip(conn net.Conn, e sdep.Entrypoint, path string, body []byte) (reply, error) {
	request, err := http.NewRequest(http.MethodPost, fmt.Sprintf("http://localhost:%d%s", e.Port, path), bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Close = true
	request.Header.Set("User-Agent", "kubectl-seldon")
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Seldon-Skip-Logging", "true")
	if e.TLS {
		conn = tls.Client(conn, &tls.Config{
			InsecureSkipVerify: true, //nolint:gosec // the API server vouches for the pod, whose certificate names some other host
		})
	}
	// A server may answer before it has read the request. If the write fails, so does the read.
	go func() { _ = request.Write(conn) }()
	return readReply(conn)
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
		return reply{status: response.StatusCode, body: body}, err
	}
}
