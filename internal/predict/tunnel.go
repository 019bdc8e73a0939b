package predict

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/streaming/pkg/httpstream"
)

const (
	// nodeTimeout bounds a round trip to the node. containerd takes a second to report that a connection has ended.
	nodeTimeout = 5 * time.Second
	// maxReportSize bounds what the node says about a connection.
	maxReportSize = 4 << 10
)

var (
	errRefused = errors.New("the model refused the connection")
	errClosed  = errors.New("the model closed the connection without a whole answer")
	errLost    = errors.New("the connection to the cluster was lost")
)

// A tunnel is a port-forward to one pod, which carries one connection at a time.
type tunnel struct {
	conn   httpstream.Connection
	lastID int
}

// close does not wait, because writing to a stalled tunnel may block.
func (t *tunnel) close() { go t.conn.Close() }

func (t *tunnel) lost() bool {
	select {
	case <-t.conn.CloseChan():
		return true
	default:
		return false
	}
}

// openStream returns once the node has acknowledged the stream.
func (t *tunnel) openStream(ctx context.Context, kind string, port int32) (httpstream.Stream, error) {
	if t.lost() {
		return nil, errLost
	}
	ctx, cancel := withLimit(ctx, nodeTimeout)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// CreateStream does not notice a tunnel that breaks while it waits.
	go func() {
		select {
		case <-t.conn.CloseChan():
			fail(errLost)
		case <-ctx.Done():
		}
	}()
	headers := http.Header{}
	headers.Set(corev1.StreamType, kind)
	headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
	headers.Set(corev1.PortForwardRequestIDHeader, strconv.Itoa(t.lastID))
	return await(ctx,
		func() (httpstream.Stream, error) { return t.conn.CreateStream(headers) },
		func(late httpstream.Stream) { _ = late.Reset() })
}

// connect opens a connection to a port of the pod. If nothing listens there, that may show only in its outcome.
func (t *tunnel) connect(ctx context.Context, port int32) (*connection, error) {
	t.lastID++
	reports, err := t.openStream(ctx, corev1.StreamTypeError, port)
	if err != nil {
		return nil, err
	}
	report := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(reports, maxReportSize)) // a stream has no error but its end
		report <- string(text)
	}()
	data, err := t.openStream(ctx, corev1.StreamTypeData, port)
	if err != nil {
		// A node that fails at once may reset the stream before it has acknowledged it.
		return nil, cmp.Or(reported(ctx, report), err)
	}
	return &connection{Stream: data, tunnel: t, port: port, report: report}, nil
}

// probe makes a round trip to the node. It opens half of a connection, which never reaches the pod.
func (t *tunnel) probe(ctx context.Context, port int32) error {
	t.lastID++
	_, err := t.openStream(ctx, corev1.StreamTypeError, port)
	return err
}

// A connection is a net.Conn to a port of the pod. It has no addresses and no deadlines.
type connection struct {
	httpstream.Stream
	tunnel *tunnel
	port   int32
	// report gives the node's error, or "", once the node is done with the connection.
	report <-chan string
	// ended is set once a read has met the end of the connection.
	ended atomic.Bool
}

// Read keeps a broken tunnel from passing for the end of an answer that has no Content-Length.
func (c *connection) Read(p []byte) (int, error) {
	n, err := c.Stream.Read(p)
	if err == nil {
		return n, nil
	}
	c.ended.Store(true)
	if c.tunnel.lost() {
		return n, errLost
	}
	return n, err
}

// abort does not wait, because writing to a stalled tunnel may block.
func (c *connection) abort() {
	go func() { _ = c.Reset() }()
}

// outcome says why the connection has ended, which looks the same whether the model closed it or the tunnel broke.
func (c *connection) outcome(ctx context.Context) error {
	c.abort()
	err := reported(ctx, c.report)
	if err != nil {
		return err
	}
	return cmp.Or(c.tunnel.probe(ctx, c.port), errClosed)
}

// reported returns the node's error about a connection, or nil if it gives none in time.
func reported(ctx context.Context, report <-chan string) error {
	ctx, cancel := withLimit(ctx, nodeTimeout)
	defer cancel()
	var text string
	select {
	case text = <-report:
	case <-ctx.Done():
	}
	// Runtimes word these differently, but all quote the kernel.
	switch lower := strings.ToLower(text); {
	case text == "":
		return nil
	case strings.Contains(lower, "connection refused"):
		return errRefused
	case strings.Contains(lower, "connection reset"), strings.Contains(lower, "broken pipe"):
		return errClosed
	default:
		return errors.New(text)
	}
}

func (*connection) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*connection) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*connection) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (*connection) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (*connection) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
