package predict

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// seldonServices have a method Predict: that of a model's wrapper, and that of the executor.
var seldonServices = []string{"seldon.protos.Model", "seldon.protos.Seldon"}

// seldonMethod is the methodFinder of the seldon protocol.
func seldonMethod(ctx context.Context, conn *grpc.ClientConn, e sdep.Entrypoint) (*grpcMethod, error) {
	r, services, err := newReflector(ctx, conn)
	// A model's own server may answer in any way to a call that it does not know. The executor has no such excuse.
	if code := grpcstatus.Code(err); err != nil && code != codes.Unimplemented && (e.Node == "" || code == codes.Unavailable) {
		return nil, err
	}
	i := slices.IndexFunc(seldonServices, func(name string) bool { return slices.Contains(services, name) })
	if i < 0 {
		return nil, errNoReflection
	}
	method, err := r.method(ctx, seldonServices[i], "Predict")
	if err != nil {
		return nil, err
	}
	return &grpcMethod{MethodDescriptor: method, fromJSON: seldonFromJSON, toJSON: seldonToJSON}, nil
}

// seldonFromJSON passes over unknown fields, as the REST route does.
func seldonFromJSON(request []byte, into proto.Message) error {
	quoted := quoteNonFinite(request)
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(quoted, into); err != nil {
		return err
	}
	if len(quoted) == len(request) {
		return nil
	}
	// In an ndarray, protobuf's JSON has no way to say NaN, although the message can hold it.
	eachDynamicValue(into.ProtoReflect(), func(value protoreflect.Message) {
		if word := value.Get(fieldNamed(value, "string_value")).String(); slices.Contains(nonFiniteWords, word) {
			number, _ := strconv.ParseFloat(word, 64) // it knows all three
			value.Set(fieldNamed(value, "number_value"), protoreflect.ValueOfFloat64(number))
		}
	})
	return nil
}

func seldonToJSON(answer proto.Message) ([]byte, error) {
	var notFinite bool
	eachDynamicValue(answer.ProtoReflect(), func(value protoreflect.Message) {
		number := value.Get(fieldNamed(value, "number_value")).Float()
		notFinite = notFinite || math.IsNaN(number) || math.IsInf(number, 0)
	})
	if notFinite {
		return []byte("NaN"), nil
	}
	text, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(answer)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer // protojson adds spaces at random
	err = json.Compact(&compact, text)
	return compact.Bytes(), err
}

func fieldNamed(message protoreflect.Message, name protoreflect.Name) protoreflect.FieldDescriptor {
	return message.Descriptor().Fields().ByName(name)
}

// eachDynamicValue visits each google.protobuf.Value in a message, which is how one holds any JSON.
func eachDynamicValue(message protoreflect.Message, visit func(protoreflect.Message)) {
	if message.Descriptor().FullName() == "google.protobuf.Value" && hasKind(message, "string_value", protoreflect.StringKind) &&
		hasKind(message, "number_value", protoreflect.DoubleKind) {
		visit(message)
	}
	for field, value := range message.Range {
		switch {
		case field.IsMap() && field.MapValue().Message() != nil:
			for _, item := range value.Map().Range {
				eachDynamicValue(item.Message(), visit)
			}
		case field.IsMap(), field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				eachDynamicValue(value.List().Get(i).Message(), visit)
			}
		default:
			eachDynamicValue(value.Message(), visit)
		}
	}
}

// hasKind is needed because the server describes even the well-known types.
func hasKind(message protoreflect.Message, name protoreflect.Name, kind protoreflect.Kind) bool {
	field := fieldNamed(message, name)
	return field != nil && field.Kind() == kind && !field.IsList()
}
