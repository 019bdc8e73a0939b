package cluster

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
	// maxNodeErrorSize bounds what the node says about a connection.
	maxNodeErrorSize = 4 << 10
)

// These two errors are the pod's doing. Any other error of a port-forward says nothing about the pod.
var (
	// ErrRefusedByPod means that nothing listens at the port on the pod's loopback.
	ErrRefusedByPod = errors.New("the pod refused the connection")
	ErrClosedByPod  = errors.New("the pod closed the connection")
)

var errPortForwardLost = errors.New("the connection to the cluster was lost")

// A PortForward carries connections to the ports of one pod, with no local listener. It is safe for concurrent use.
type PortForward struct {
	conn httpstream.Connection
	// lastID numbers the connections. By that number, the node pairs a data stream with its error stream.
	lastID atomic.Int64
}

// Close ends all connections. It does not wait, because writing to a stalled port-forward may block.
func (f *PortForward) Close() { go f.conn.Close() }

// Lost reports whether the port-forward has ended, so that another must be opened.
func (f *PortForward) Lost() bool {
	select {
	case <-f.conn.CloseChan():
		return true
	default:
		return false
	}
}

// Dial opens a connection to a port of the pod. If nothing listens there, that may show only in its WhyEnded.
func (f *PortForward) Dial(ctx context.Context, port int32) (*PodConn, error) {
	id := f.lastID.Add(1)
	errorStream, err := f.openStream(ctx, corev1.StreamTypeError, port, id)
	if err != nil {
		return nil, err
	}
	nodeError := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(errorStream, maxNodeErrorSize)) // a stream has no error but its end
		nodeError <- string(text)
		f.release(errorStream)
	}()
	data, err := f.openStream(ctx, corev1.StreamTypeData, port, id)
	if err != nil {
		// A node that fails at once may reset the stream before it has acknowledged it.
		return nil, cmp.Or(awaitNodeError(ctx, nodeError), err)
	}
	return &PodConn{data: data, forward: f, port: port, nodeError: nodeError}, nil
}

// Ping makes a round trip to the node, which tells a stalled port-forward from a slow pod.
// It opens half of a connection, which never reaches the pod.
func (f *PortForward) Ping(ctx context.Context, port int32) error {
	stream, err := f.openStream(ctx, corev1.StreamTypeError, port, f.lastID.Add(1))
	if err != nil {
		return err
	}
	f.release(stream)
	return nil
}

// openStream returns once the node has acknowledged the stream.
func (f *PortForward) openStream(ctx context.Context, kind string, port int32, id int64) (httpstream.Stream, error) {
	if f.Lost() {
		return nil, errPortForwardLost
	}
	ctx, cancel := withClusterTimeout(ctx, nodeTimeout)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// CreateStream does not notice a port-forward that breaks while it waits.
	go func() {
		select {
		case <-f.conn.CloseChan():
			fail(errPortForwardLost)
		case <-ctx.Done():
		}
	}()
	headers := http.Header{}
	headers.Set(corev1.StreamType, kind)
	headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
	headers.Set(corev1.PortForwardRequestIDHeader, strconv.FormatInt(id, 10))
	return openOrGiveUp(ctx, func() (httpstream.Stream, error) { return f.conn.CreateStream(headers) }, f.release)
}

// release ends a stream and forgets it, so that a port-forward that stays open does not grow.
// It does not wait, because writing to a stalled port-forward may block.
func (f *PortForward) release(stream httpstream.Stream) {
	go func() {
		_ = stream.Reset()
		f.conn.RemoveStreams(stream)
	}()
}

// A PodConn is a net.Conn to a port of a pod. It has no addresses and no deadlines: close it to end a Read.
type PodConn struct {
	data    httpstream.Stream
	forward *PortForward
	port    int32
	// nodeError gives the node's error, or "", once the node is done with the connection.
	nodeError <-chan string
	ended     atomic.Bool
}

// Read keeps a broken port-forward from passing for the end of the pod's data.
func (c *PodConn) Read(p []byte) (int, error) {
	n, err := c.data.Read(p)
	if err == nil {
		return n, nil
	}
	c.ended.Store(true)
	if c.forward.Lost() {
		return n, errPortForwardLost
	}
	return n, err
}

func (c *PodConn) Write(p []byte) (int, error) { return c.data.Write(p) }

// Close ends the connection in both directions, and leaves the port-forward open.
func (c *PodConn) Close() error {
	c.forward.release(c.data)
	return nil
}

// Ended reports whether a Read has met the end of the connection.
func (c *PodConn) Ended() bool { return c.ended.Load() }

// WhyEnded closes a connection that has Ended, and finds out why it did: to a reader, a pod that closes it looks
// the same as a port-forward that breaks. It returns ErrRefusedByPod, ErrClosedByPod, or the port-forward's error.
func (c *PodConn) WhyEnded(ctx context.Context) error {
	_ = c.Close()
	if err := awaitNodeError(ctx, c.nodeError); err != nil {
		return err
	}
	return cmp.Or(c.forward.Ping(ctx, c.port), ErrClosedByPod)
}

// awaitNodeError returns the node's error about a connection, or nil if it gives none in time.
func awaitNodeError(ctx context.Context, nodeError <-chan string) error {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	var text string
	select {
	case text = <-nodeError:
	case <-ctx.Done():
	}
	// Runtimes word these differently, but all quote the kernel.
	switch lower := strings.ToLower(text); {
	case text == "":
		return nil
	case strings.Contains(lower, "connection refused"):
		return ErrRefusedByPod
	case strings.Contains(lower, "connection reset"), strings.Contains(lower, "broken pipe"):
		return ErrClosedByPod
	default:
		return errors.New(text)
	}
}

// LocalAddr is empty.
func (*PodConn) LocalAddr() net.Addr { return &net.TCPAddr{} }

// RemoteAddr is empty.
func (*PodConn) RemoteAddr() net.Addr { return &net.TCPAddr{} }

// SetDeadline is not supported.
func (*PodConn) SetDeadline(time.Time) error { return errors.ErrUnsupported }

// SetReadDeadline is not supported.
func (*PodConn) SetReadDeadline(time.Time) error { return errors.ErrUnsupported }

// SetWriteDeadline is not supported.
func (*PodConn) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
