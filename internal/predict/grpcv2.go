package predict

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

//go:embed v2.txtpb
var v2Description []byte

var v2File = sync.OnceValues(func() (protoreflect.FileDescriptor, error) {
	file := &descriptorpb.FileDescriptorProto{}
	if err := prototext.Unmarshal(v2Description, file); err != nil {
		return nil, err
	}
	return protodesc.NewFile(file, nil)
})

// v2Method is the methodFinder of the v2 protocol. The executor gives each node its own name, if a request has none.
func v2Method(_ context.Context, _ *grpc.ClientConn, e sdep.Entrypoint) (*grpcMethod, error) {
	file, err := v2File()
	if err != nil {
		return nil, err
	}
	fromJSON := func(request []byte, into proto.Message) error { return v2FromJSON(request, e.Node, into) }
	return &grpcMethod{MethodDescriptor: file.Services().Get(0).Methods().Get(0), fromJSON: fromJSON, toJSON: v2ToJSON}, nil
}

// v2Types have, for each datatype, the field of a tensor's contents, and TensorFlow's name for the same raw bytes.
// Half-precision floats have no such field.
var v2Types = map[string]struct{ field, dtype string }{
	"BOOL": {"bools", "DT_BOOL"}, "BYTES": {"texts", ""},
	"INT8": {"ints", "DT_INT8"}, "INT16": {"ints", "DT_INT16"}, "INT32": {"ints", "DT_INT32"}, "INT64": {"longs", "DT_INT64"},
	"UINT8": {"uints", "DT_UINT8"}, "UINT16": {"uints", "DT_UINT16"}, "UINT32": {"uints", "DT_UINT32"}, "UINT64": {"ulongs", "DT_UINT64"},
	"FP16": {"", "DT_HALF"}, "BF16": {"", "DT_BFLOAT16"}, "FP32": {"floats", "DT_FLOAT"}, "FP64": {"doubles", "DT_DOUBLE"},
}

// A v2Message is a request or an answer, as protobuf's JSON has it.
type v2Message struct {
	ModelName    string     `json:"modelName,omitempty"`
	ModelVersion string     `json:"modelVersion,omitempty"`
	ID           any        `json:"id,omitempty"`
	Parameters   []v2Entry  `json:"parameters,omitempty"`
	Inputs       []v2Tensor `json:"inputs,omitempty"`
	Outputs      []v2Tensor `json:"outputs,omitempty"`
	// RawContents, as Triton gives them, take the place of the outputs' own. They are in base64.
	RawContents []string `json:"rawContents,omitempty"`
}

type v2Tensor struct {
	Name       any              `json:"name,omitempty"`
	Datatype   string           `json:"datatype,omitempty"`
	Shape      []any            `json:"shape,omitempty"`
	Parameters []v2Entry        `json:"parameters,omitempty"`
	Contents   map[string][]any `json:"contents,omitempty"`
}

// A v2Entry is a parameter. Its Value has one field, which is named for the type.
type v2Entry struct {
	Key   string `json:"key"`
	Value object `json:"value"`
}

func v2FromJSON(request []byte, modelName string, into proto.Message) error {
	body, err := parseObject(quoteNonFinite(request))
	if err != nil {
		return err
	}
	message := v2Message{ModelName: modelName, ID: body["id"], Parameters: v2Entries(body["parameters"])}
	inputs, _ := body["inputs"].([]any)
	for _, input := range inputs {
		tensor, err := v2Input(input)
		if err != nil {
			return err
		}
		message.Inputs = append(message.Inputs, tensor)
	}
	outputs, _ := body["outputs"].([]any)
	for _, output := range outputs {
		message.Outputs = append(message.Outputs, v2Tensor{Name: field(output, "name"), Parameters: v2Entries(field(output, "parameters"))})
	}
	text, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return protojson.Unmarshal(text, into)
}

func v2Input(input any) (v2Tensor, error) {
	tensor := v2Tensor{Name: field(input, "name"), Parameters: v2Entries(field(input, "parameters"))}
	tensor.Datatype, _ = field(input, "datatype").(string)
	tensor.Shape, _ = field(input, "shape").([]any)
	contents := v2Types[tensor.Datatype].field
	if contents == "" {
		return tensor, fmt.Errorf("the datatype %q is not supported", tensor.Datatype)
	}
	values := flattened(nil, field(input, "data"))
	for i, value := range values {
		text, isText := value.(string)
		switch {
		case tensor.Datatype == "BYTES" && (isText || value == nil):
			values[i] = []byte(text)
		case value == nil:
			values[i] = "NaN"
		}
	}
	tensor.Contents = map[string][]any{contents: values}
	return tensor, nil
}

func flattened(values []any, value any) []any {
	list, isList := value.([]any)
	if !isList {
		return append(values, value)
	}
	for _, item := range list {
		values = flattened(values, item)
	}
	return values
}

// v2Entries leaves out the parameters that gRPC has no type for.
func v2Entries(value any) (entries []v2Entry) {
	parameters, _ := value.(object)
	for _, key := range slices.Sorted(maps.Keys(parameters)) {
		var kind string
		switch value := parameters[key].(type) {
		case bool:
			kind = "flag"
		case string:
			kind = "text"
		case json.Number:
			kind = "real"
			if _, err := value.Int64(); err == nil {
				kind = "integer"
			}
		default:
			continue
		}
		entries = append(entries, v2Entry{key, object{kind: parameters[key]}})
	}
	return entries
}

// v2ToJSON returns an answer as the REST route gives it.
func v2ToJSON(answer proto.Message) ([]byte, error) {
	text, err := protojson.Marshal(answer)
	if err != nil {
		return nil, err
	}
	var message v2Message
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&message); err != nil {
		return nil, err
	}
	outputs := []any{}
	for i, tensor := range message.Outputs {
		data := tensor.listedValues()
		if i < len(message.RawContents) {
			if data, err = rawValues(tensor.Datatype, message.RawContents[i]); err != nil {
				return nil, err
			}
		}
		shape := []any{}
		for _, size := range tensor.Shape {
			shape = append(shape, unquoteInteger(size))
		}
		outputs = append(outputs, object{"name": tensor.Name, "datatype": tensor.Datatype, "shape": shape, "data": data})
	}
	parameters := object{}
	for _, entry := range message.Parameters {
		for kind, value := range entry.Value {
			if kind == "integer" {
				value = unquoteInteger(value)
			}
			parameters[entry.Key] = value
		}
	}
	body := object{"model_name": message.ModelName, "id": message.ID, "parameters": parameters, "outputs": outputs}
	if message.ModelVersion != "" {
		body["model_version"] = message.ModelVersion
	}
	return json.Marshal(body)
}

func (t v2Tensor) listedValues() []any {
	values := []any{}
	for _, value := range t.Contents[v2Types[t.Datatype].field] {
		if encoded, _ := value.(string); t.Datatype == "BYTES" {
			text, _ := base64.StdEncoding.DecodeString(encoded) // protojson has written it
			values = append(values, string(text))
			continue
		}
		values = append(values, unquoteInteger(value))
	}
	return values
}

var errMalformedRaw = errors.New("an output's raw content does not fit its datatype")

func rawValues(datatype, encoded string) ([]any, error) {
	if datatype != "BYTES" {
		values, err := unpackContent(encoded, dtypeOf(v2Types[datatype].dtype), -1)
		if err != nil {
			return nil, errMalformedRaw
		}
		return values, nil
	}
	// Each text follows its length, in four bytes.
	raw, _ := base64.StdEncoding.DecodeString(encoded) // protojson has written it
	values := []any{}
	for len(raw) > 0 {
		if len(raw) < 4 || int64(binary.LittleEndian.Uint32(raw)) > int64(len(raw)-4) {
			return nil, errMalformedRaw
		}
		end := 4 + int(binary.LittleEndian.Uint32(raw))
		values, raw = append(values, string(raw[4:end])), raw[end:]
	}
	return values, nil
}
