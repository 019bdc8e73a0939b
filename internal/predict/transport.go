package predict

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// A transport carries requests to one pod, one at a time. Nothing else in this package reads what is on the wire.
type transport interface {
	// send takes a request as JSON, and returns an error only if no whole reply came. A *modelFault,
	// cluster.ErrClosedByPod and cluster.ErrRefusedByPod are the pod's doing. Any other error is the network's.
	send(ctx context.Context, request []byte) (reply, error)
	close()
}

// A reply is what came back for one request.
type reply struct {
	// failure is CauseNoRoute or CauseModelError if the server reports an error, and else empty.
	failure status.PredictionCause
	// code and codeText, as 500 and "500 Internal Server Error", are only for showing.
	code     int
	codeText string
	// body is the answer as JSON, or the server's error. It has at most one byte more than MaxAnswerSize.
	body []byte
	// latency leaves out the time to connect.
	latency time.Duration
}

// A modelFault is a request that got no reply although the port-forward works.
type modelFault struct {
	// summary quotes nothing, so a trace may hold it. detail is untrusted.
	summary, detail string
}

func (f *modelFault) Error() string { return f.summary }

// awaitModel waits for done, and blames the model for being slow only once the port-forward is known to work.
func awaitModel(ctx context.Context, done <-chan struct{}, timeout time.Duration, forward *cluster.PortForward, port int32) error {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	for pinged := false; ; pinged = true {
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-timer.C:
		}
		if pinged {
			return &modelFault{summary: "the model did not answer within " + words.Duration(timeout)}
		}
		began := time.Now()
		if err := forward.Ping(ctx, port); err != nil {
			return err
		}
		// What held up the ping may have held up the request or its answer, so that time is not the model's.
		timer.Reset(time.Since(began))
	}
}

// withTLS returns the connection as it is, unless the pod speaks TLS.
func withTLS(conn net.Conn, speaksTLS bool, protocols ...string) net.Conn {
	if !speaksTLS {
		return conn
	}
	return tls.Client(conn, &tls.Config{
		InsecureSkipVerify: true, //nolint:gosec // the API server vouches for the pod, whose certificate names some other host
		NextProtos:         protocols,
	})
}
