package predict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// A grpcMethod is the one that predicts, with the means to turn its messages from and into the protocol's JSON.
type grpcMethod struct {
	protoreflect.MethodDescriptor
	fromJSON func(request []byte, into proto.Message) error
	toJSON   func(answer proto.Message) ([]byte, error)
}

// A methodFinder returns errNoReflection if the pod does not say what its messages are.
type methodFinder func(context.Context, *grpc.ClientConn, sdep.Entrypoint) (*grpcMethod, error)

// grpcTransport calls a pod's gRPC port. It connects by itself, so that no retry hides a fault of the model.
type grpcTransport struct {
	forward    *cluster.PortForward
	entrypoint sdep.Entrypoint
	timeout    time.Duration
	findMethod methodFinder

	method *grpcMethod
	conn   *grpcConn
}

// A grpcConn is a client with a single connection. It is that client's stats.Handler.
type grpcConn struct {
	*grpc.ClientConn
	pod *cluster.PodConn
	// gotStatus tells an error that the server has sent from one that the client has made up for a lost connection.
	gotStatus atomic.Bool
}

func (c *grpcConn) HandleRPC(_ context.Context, event stats.RPCStats) {
	switch event.(type) {
	case *stats.Begin:
		c.gotStatus.Store(false)
	case *stats.InTrailer:
		c.gotStatus.Store(true)
	}
}

func (*grpcConn) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (*grpcConn) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (*grpcConn) HandleConn(context.Context, stats.ConnStats)                       {}

func (t *grpcTransport) close() {
	t.disconnect()
	t.forward.Close()
}

// disconnect does not wait, because writing to a stalled port-forward may block.
func (t *grpcTransport) disconnect() {
	if t.conn != nil {
		go t.conn.Close()
		_ = t.conn.pod.Close()
		t.conn = nil
	}
}

func (t *grpcTransport) connect(ctx context.Context) error {
	t.disconnect()
	pod, err := t.forward.Dial(ctx, t.entrypoint.GRPCPort)
	if err != nil {
		return err
	}
	// The executor's TLS does not negotiate HTTP/2, on which gRPC's own credentials insist.
	wire := withTLS(pod, t.entrypoint.TLS, "h2")
	var taken atomic.Bool
	dial := func(context.Context, string) (net.Conn, error) {
		if taken.Swap(true) {
			return nil, net.ErrClosed
		}
		return wire, nil
	}
	conn := &grpcConn{pod: pod}
	conn.ClientConn, err = grpc.NewClient(fmt.Sprint("passthrough:///localhost:", t.entrypoint.GRPCPort),
		grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStatsHandler(conn), grpc.WithDisableRetry(), grpc.WithUserAgent("kubectl-seldon"),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxAnswerSize)))
	if err != nil {
		_ = pod.Close()
		return err
	}
	t.conn = conn
	return nil
}

func (t *grpcTransport) send(ctx context.Context, request []byte) (reply, error) {
	wasIdle := t.conn != nil && t.conn.GetState() == connectivity.Ready
	if !wasIdle {
		if err := t.connect(ctx); err != nil {
			return reply{}, err
		}
	}
	callCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, method := t.conn, t.method
	var r reply
	var callErr error
	done := make(chan struct{})
	go func() {
		defer close(done)
		if method == nil {
			method, callErr = t.findMethod(callCtx, conn.ClientConn, t.entrypoint)
		}
		if callErr == nil {
			r, callErr = method.call(callCtx, conn.ClientConn, request)
		}
	}()
	err := cmp.Or(awaitModel(ctx, done, t.timeout, t.forward, t.entrypoint.GRPCPort), ctx.Err())
	if _, tooSlow := errors.AsType[*modelFault](err); tooSlow {
		t.disconnect()
		return reply{latency: t.timeout}, err
	}
	if err != nil {
		t.disconnect()
		return reply{}, err
	}
	t.method = method

	failure, isStatus := grpcstatus.FromError(callErr)
	switch {
	case errors.Is(callErr, errNoReflection):
		t.disconnect()
		return r, callErr
	case callErr == nil, !isStatus:
		return r, callErr
	case conn.gotStatus.Load():
		return grpcFailure(failure, r.latency), nil
	case failure.Code() == codes.ResourceExhausted:
		return r, &modelFault{summary: fmt.Sprintf("the answer is larger than the limit of %d MiB", MaxAnswerSize>>20)}
	case failure.Code() != codes.Unavailable:
		return r, &modelFault{summary: "the answer is not valid gRPC", detail: failure.Message()}
	}
	t.disconnect()
	if wasIdle { // a server may close an idle connection at any time
		return t.send(ctx, request)
	}
	return r, conn.pod.WhyEnded(ctx)
}

func (m *grpcMethod) call(ctx context.Context, conn *grpc.ClientConn, request []byte) (reply, error) {
	in, out := dynamicpb.NewMessage(m.Input()), dynamicpb.NewMessage(m.Output())
	if err := m.fromJSON(request, in); err != nil {
		return reply{}, &modelFault{summary: "the request cannot be made into a gRPC message", detail: err.Error()}
	}
	ctx = metadata.AppendToOutgoingContext(ctx, "Seldon-Skip-Logging", "true")
	start := time.Now()
	undecoded := &emptypb.Empty{} // so that the time to decode is not taken for the model's, nor an error for its status
	err := conn.Invoke(ctx, fmt.Sprintf("/%s/%s", m.Parent().FullName(), m.Name()), in, undecoded)
	r := reply{latency: time.Since(start)}
	if err != nil {
		return r, err
	}
	if err := proto.Unmarshal(undecoded.ProtoReflect().GetUnknown(), out); err != nil {
		return r, &modelFault{summary: "the answer is not valid gRPC", detail: err.Error()}
	}
	r.body, err = m.toJSON(out)
	if err != nil {
		return r, &modelFault{summary: "the gRPC answer cannot be read", detail: err.Error()}
	}
	r.body = r.body[:min(len(r.body), MaxAnswerSize+1)]
	return r, nil
}

// grpcFailure is never CauseNoRoute, since no other route can be given for gRPC.
func grpcFailure(failure *grpcstatus.Status, latency time.Duration) reply {
	return reply{
		failure:  status.CauseModelError,
		codeText: "with the gRPC status " + failure.Code().String(),
		body:     []byte(failure.Message()),
		latency:  latency,
	}
}
