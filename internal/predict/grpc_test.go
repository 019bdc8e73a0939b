package predict

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fuzztest"
)

// testProto has the JSON of the seldon protocol, and field numbers of its own, which only reflection can tell.
const testProto = `name: "test.proto" package: "seldon.protos" syntax: "proto3"
	dependency: ["google/protobuf/struct.proto", "not/served.proto"]
	message_type { name: "Message" field { name: "data" number: 21 type_name: "Data" } }
	message_type { name: "Data" field { name: "ndarray" number: 22 type_name: ".google.protobuf.ListValue" } }
	service { name: "Seldon" method { name: "Predict" input_type: "Message" output_type: "Message" } }`

// A grpcModel answers a message, of which it knows no field.
type grpcModel func(ctx context.Context, wire []byte) ([]byte, error)

func echo(_ context.Context, wire []byte) ([]byte, error) { return wire, nil }

func newGRPCServer(t *testing.T, service, method string, model grpcModel, reflects bool) *grpc.Server {
	server := grpc.NewServer()
	handler := func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		message := &emptypb.Empty{}
		if err := decode(message); err != nil {
			return nil, err
		}
		wire, err := model(ctx, message.ProtoReflect().GetUnknown())
		message.ProtoReflect().SetUnknown(wire)
		return message, err
	}
	server.RegisterService(&grpc.ServiceDesc{ServiceName: service, Methods: []grpc.MethodDesc{{MethodName: method, Handler: handler}}}, nil)
	if !reflects {
		return server
	}
	file := &descriptorpb.FileDescriptorProto{}
	if err := prototext.Unmarshal([]byte(testProto), file); err != nil {
		t.Fatal(err)
	}
	values := protodesc.ToFileDescriptorProto(structpb.File_google_protobuf_struct_proto)
	files, err := protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{values, file}})
	if err != nil {
		t.Fatal(err)
	}
	// The executor serves only this version.
	grpc_reflection_v1alpha.RegisterServerReflectionServer(server, reflection.NewServer(reflection.ServerOptions{Services: server, DescriptorResolver: files}))
	return server
}

// podWith serves gRPC, and on the same port a good model over REST.
func podWith(t *testing.T, server *grpc.Server) (*fakeCluster, sdep.Entrypoint) {
	both := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 {
			server.ServeHTTP(w, r)
			return
		}
		irisModel(w, r)
	}))
	both.Config.Protocols = new(http.Protocols)
	both.Config.Protocols.SetHTTP1(true)
	both.Config.Protocols.SetUnencryptedHTTP2(true)
	both.Start()
	t.Cleanup(both.Close)
	e := churn
	e.GRPCPort = e.Port
	return newCluster(t, forwardTo(both.Listener.Addr().String())), e
}

func askSeldonOverGRPC(t *testing.T, model grpcModel, c Check) Answer {
	cluster, e := podWith(t, newGRPCServer(t, "seldon.protos.Seldon", "Predict", model, true))
	return cluster.Ask(t.Context(), e, c)
}

func TestSeldonOverGRPC(t *testing.T) {
	got := askSeldonOverGRPC(t, echo, Check{Request: []byte(irisRequest), Expect: []byte(irisRequest)})
	want(t, got, status.PredictionGood, "", "")
	if !got.OverGRPC || got.WhyREST != "" {
		t.Errorf("got %+v", got)
	}
	want(t, askSeldonOverGRPC(t, echo, Check{Request: []byte(scores("1, 2")), Expect: []byte(scores("1, 3"))}), status.PredictionWrong, "expected", "ndarray[0][1] is 2")
	want(t, askSeldonOverGRPC(t, echo, Check{Request: []byte(scores(`NaN, "text"`))}), status.PredictionFailed, "NaN or infinity", "")
	want(t, askSeldonOverGRPC(t, echo, Check{Request: []byte(`{"data": 1}`)}), status.PredictionFailed, "cannot be made into a gRPC message", "")
}

func TestBrokenGRPCFailsAlthoughRESTWorks(t *testing.T) {
	fails := func(code codes.Code) grpcModel {
		return func(context.Context, []byte) ([]byte, error) { return nil, grpcstatus.Error(code, "cannot be decoded") }
	}
	answers := func(wire []byte) grpcModel {
		return func(context.Context, []byte) ([]byte, error) { return wire, nil }
	}
	for fault, model := range map[string]grpcModel{
		"gRPC status Internal":      fails(codes.Internal),
		"gRPC status Unavailable":   fails(codes.Unavailable),
		"gRPC status Unimplemented": fails(codes.Unimplemented),
		"no prediction":             answers(nil),
		"not valid gRPC":            answers(wireField(21, "\xff")),
		"larger than the limit":     answers(wireField(1, strings.Repeat("x", MaxAnswerSize))),
	} {
		want(t, askSeldonOverGRPC(t, model, irisCheck), status.PredictionFailed, fault, "")
	}
	hangs := func(ctx context.Context, _ []byte) ([]byte, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	want(t, askSeldonOverGRPC(t, hangs, Check{Request: irisCheck.Request, Timeout: 100 * time.Millisecond}), status.PredictionFailed, "did not answer", "")
}

func TestBrokenTunnelIsNotTheFaultOfAGRPCModel(t *testing.T) {
	var cluster atomic.Pointer[fakeCluster]
	cuts := func(_ context.Context, wire []byte) ([]byte, error) {
		cluster.Load().cut()
		return wire, nil
	}
	c, e := podWith(t, newGRPCServer(t, "seldon.protos.Seldon", "Predict", cuts, true))
	cluster.Store(c)
	want(t, c.Ask(t.Context(), e, irisCheck), status.PredictionUnreachable, "the port-forward broke", "")

	refusing := newCluster(t, func(io.ReadWriteCloser) error { return errors.New("connect: connection refused") })
	want(t, refusing.Ask(t.Context(), e, irisCheck), status.PredictionUnreachable, "refuses a port-forward", "")
}

func TestWithoutReflectionRESTIsUsedAndNamed(t *testing.T) {
	cluster, e := podWith(t, newGRPCServer(t, "seldon.protos.Model", "Predict", echo, false))
	e.Node = "classifier"
	for why, c := range map[string]Check{"no gRPC reflection": irisCheck, "--predict-path": {Request: irisCheck.Request, Path: "/predict"}} {
		got := cluster.Ask(t.Context(), e, c)
		if got.Outcome != status.PredictionGood || got.OverGRPC || !strings.Contains(got.WhyREST, why) {
			t.Errorf("got %+v, want %q", got, why)
		}
	}
}

// wireField returns a field of bytes, text, packed numbers or a message.
func wireField(number protowire.Number, parts ...string) []byte {
	return protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), strings.Join(parts, ""))
}

func wireText(number protowire.Number, parts ...string) string {
	return string(wireField(number, parts...))
}

const (
	oneAndAHalf = "\x00\x00\xc0\x3f"
	v2Answer    = `{"outputs": [{"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [1.5, 1.5]}, {"name": "t", "data": ["é"]}]}`
)

func TestV2OverGRPC(t *testing.T) {
	x, text := wireText(1, "x")+wireText(2, "FP32")+wireText(3, "\x01\x02"), wireText(1, "t")+wireText(2, "BYTES")
	listed := wireText(5, x, wireText(5, wireText(6, oneAndAHalf, oneAndAHalf))) + wireText(5, text, wireText(5, wireText(8, "é")))
	raw := wireText(5, x) + wireText(5, text) + wireText(6, oneAndAHalf, oneAndAHalf) + wireText(6, "\x02\x00\x00\x00é")
	request := `{"parameters": {"content_type": "pd"}, "inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [[1.5, 1.5]]},
		{"name": "t", "datatype": "BYTES", "data": ["é"]}]}`
	wantRequest := wireText(1, "iris") + wireText(4, wireText(1, "content_type"), wireText(2, wireText(3, "pd"))) + listed
	file, err := v2File()
	if err != nil {
		t.Fatal(err)
	}
	decoded := func(wire []byte) proto.Message {
		message := dynamicpb.NewMessage(file.Messages().ByName("Request"))
		if err := proto.Unmarshal(wire, message); err != nil || message.GetUnknown() != nil {
			t.Errorf("%q is no request: %v", wire, err)
		}
		return message
	}
	for _, answer := range []string{listed, raw} {
		model := func(_ context.Context, wire []byte) ([]byte, error) {
			if !proto.Equal(decoded(wire), decoded([]byte(wantRequest))) {
				t.Errorf("the request is %q", wire)
			}
			return []byte(answer), nil
		}
		cluster, e := podWith(t, newGRPCServer(t, "inference.GRPCInferenceService", "ModelInfer", model, false))
		e.Protocol, e.Node = "v2", "iris"
		want(t, cluster.Ask(t.Context(), e, Check{Request: []byte(request), Expect: []byte(v2Answer)}), status.PredictionGood, "", "")
	}
}

func FuzzV2Messages(f *testing.F) {
	fuzztest.Seed(f, 300, []byte(`{"id": "a", "parameters": {"n": 1}, "inputs": [{"name": "x", "datatype": "FP64", "shape": [2], "data": [null, NaN]}]}`),
		[]byte(wireText(5, wireText(2, "BYTES"))+wireText(5, wireText(2, "FP32"))+wireText(6, "\x02\x00\x00\x00é")+wireText(6, oneAndAHalf)))
	method, err := v2Method(f.Context(), nil, churn)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if method.fromJSON(text, dynamicpb.NewMessage(method.Input())) == nil && !json.Valid(quoteNonFinite(text)) {
			t.Errorf("%q is taken for a request", text)
		}
		answer := dynamicpb.NewMessage(method.Output())
		if proto.Unmarshal(text, answer) != nil {
			return
		}
		if body, err := method.toJSON(answer); err == nil && !json.Valid(body) {
			t.Errorf("%q became %q", text, body)
		}
	})
}
