package predict

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/x448/float16"
)

// maxTensorValues bounds how far a repeated value is spread over a shape. No answer could spell out more.
const maxTensorValues = MaxAnswerSize / 2

var errMalformedTensor = errors.New("has a tftensor whose content does not fit its dtype and shape")

// A dtype is one of TensorFlow's types of element.
type dtype struct {
	name string
	// number stands for the name in protobuf's binary form, and may do so in its JSON.
	number json.Number
	// size is the bytes of one value in tensorContent, and parts is 2 for a complex element.
	size, parts int
	fromBits    func(uint64) any
}

var dtypes = []dtype{
	{"DT_FLOAT", "1", 4, 1, fromFloat32},
	{"DT_DOUBLE", "2", 8, 1, fromFloat64},
	{"DT_INT32", "3", 4, 1, fromInteger[int32]},
	{"DT_UINT8", "4", 1, 1, fromInteger[uint8]},
	{"DT_INT16", "5", 2, 1, fromInteger[int16]},
	{"DT_INT8", "6", 1, 1, fromInteger[int8]},
	{"DT_COMPLEX64", "8", 4, 2, fromFloat32},
	{"DT_INT64", "9", 8, 1, fromInteger[int64]},
	{"DT_BOOL", "10", 1, 1, func(bits uint64) any { return bits != 0 }},
	{"DT_BFLOAT16", "14", 2, 1, func(bits uint64) any { return fromFloat32(bits << 16) }},
	{"DT_UINT16", "17", 2, 1, fromInteger[uint16]},
	{"DT_COMPLEX128", "18", 8, 2, fromFloat64},
	{"DT_HALF", "19", 2, 1, fromFloat16},
	{"DT_UINT32", "22", 4, 1, fromInteger[uint32]},
	{"DT_UINT64", "23", 8, 1, fromInteger[uint64]},
}

// dtypeOf returns one with no fromBits if it is not a type of numbers.
func dtypeOf(value any) dtype {
	for _, d := range dtypes {
		if value == d.name || value == d.number {
			return d
		}
	}
	return dtype{parts: 1}
}

func fromInteger[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](bits uint64) any {
	return json.Number(fmt.Sprint(T(bits)))
}

func fromFloat16(bits uint64) any {
	return jsonFloat(float64(float16.Frombits(uint16(bits&math.MaxUint16)).Float32()), 32)
}

func fromFloat32(bits uint64) any {
	return jsonFloat(float64(math.Float32frombits(uint32(bits&math.MaxUint32))), 32)
}

func fromFloat64(bits uint64) any { return jsonFloat(math.Float64frombits(bits), 64) }

// jsonFloat spells a number as protobuf's JSON does.
func jsonFloat(value float64, bitSize int) any {
	switch {
	case math.IsNaN(value):
		return "NaN"
	case math.IsInf(value, 1):
		return "Infinity"
	case math.IsInf(value, -1):
		return "-Infinity"
	}
	return json.Number(strconv.FormatFloat(value, 'g', -1, bitSize))
}

// unpackTFTensor rewrites a message's data.tftensor, if it has one, as a dtype, a shape and values, so that it is
// judged like any other tensor. An expected answer may leave out the dtype, and then has the defaultDtype.
func unpackTFTensor(message object, defaultDtype any) error {
	data, _ := message["data"].(object)
	proto, ok := data["tftensor"].(object)
	if !ok {
		return nil
	}
	tensor, element := object{}, dtypeOf(defaultDtype)
	if given := proto["dtype"]; given != nil {
		tensor["dtype"], element = given, dtypeOf(given)
		if element.name != "" {
			tensor["dtype"] = element.name
		}
	}
	count := -1
	if shape := protoField(proto, "tensorshape"); shape != nil {
		tensor["shape"], count = unpackShape(shape, element.parts)
	}
	values, err := unpackValues(proto, element, count)
	if err != nil {
		return err
	}
	if values != nil {
		tensor["values"] = values
	}
	data["tftensor"] = tensor
	return nil
}

// protoField takes a name in lower case, because protobuf's JSON may say floatVal or float_val.
func protoField(proto object, name string) any {
	var found string
	for key := range proto {
		if strings.ToLower(strings.ReplaceAll(key, "_", "")) == name {
			found = max(found, key)
		}
	}
	if found == "" {
		return nil
	}
	return proto[found]
}

// unpackShape returns the sizes, and how many values they call for, or -1 if that is not known.
func unpackShape(shape any, partsOfElement int) (sizes []any, count int) {
	dimensions, _ := field(shape, "dim").([]any)
	sizes = []any{}
	product, known := float64(partsOfElement), field(shape, "unknownRank") != true
	for _, dimension := range dimensions {
		size, _ := unquoteInteger(field(dimension, "size")).(json.Number)
		if size == "" {
			size = "0" // protobuf leaves out a zero
		}
		sizes = append(sizes, size)
		product, known = min(product*float(size), math.MaxInt32), known && float(size) >= 0
	}
	if !known || math.IsNaN(product) {
		return sizes, -1
	}
	return sizes, int(product)
}

// valueLists are the fields in which a tensor may list its values, in place of tensorContent.
var valueLists = []string{
	"floatval", "doubleval", "intval", "int64val", "uint32val", "uint64val",
	"halfval", "boolval", "stringval", "scomplexval", "dcomplexval",
}

func unpackValues(proto object, element dtype, count int) ([]any, error) {
	if content, _ := protoField(proto, "tensorcontent").(string); content != "" {
		return unpackContent(content, element, count)
	}
	for _, name := range valueLists {
		if listed, _ := protoField(proto, name).([]any); len(listed) > 0 {
			return unpackList(name, listed, element, count)
		}
	}
	if count == 0 {
		return []any{}, nil
	}
	return nil, nil
}

// unpackContent reads tensorContent: the values' bytes, least significant first, in base64.
func unpackContent(content string, element dtype, count int) ([]any, error) {
	if element.fromBits == nil {
		return []any{content}, nil
	}
	// Protobuf allows either alphabet, with or without padding.
	raw, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(content))
	if err != nil || len(raw)%element.size != 0 || count >= 0 && len(raw)/element.size != count {
		return nil, errMalformedTensor
	}
	values := make([]any, 0, len(raw)/element.size)
	for bytes := range slices.Chunk(raw, element.size) {
		var bits uint64
		for _, b := range slices.Backward(bytes) {
			bits = bits<<8 | uint64(b)
		}
		values = append(values, element.fromBits(bits))
	}
	return values, nil
}

func unpackList(name string, listed []any, element dtype, count int) ([]any, error) {
	if count >= 0 && len(listed) > count {
		return nil, errMalformedTensor
	}
	values := make([]any, len(listed))
	for i, value := range listed {
		if name != "stringval" {
			value = unquoteInteger(value)
		}
		if number, ok := value.(json.Number); ok && name == "halfval" && element.fromBits != nil {
			bits, err := strconv.ParseUint(number.String(), 10, 16) // each is listed as its 16 bits
			if err != nil {
				return nil, errMalformedTensor
			}
			value = element.fromBits(bits)
		}
		values[i] = value
	}
	// TensorFlow repeats the last element to fill the shape.
	for len(values) < count && count <= maxTensorValues && len(values) >= element.parts {
		values = append(values, values[len(values)-element.parts])
	}
	return values, nil
}

// unquoteInteger undoes the quotes that protobuf's JSON puts around a 64-bit integer.
func unquoteInteger(value any) any {
	text, _ := value.(string)
	if signed, err := strconv.ParseInt(text, 10, 64); err == nil {
		return json.Number(strconv.FormatInt(signed, 10))
	}
	if unsigned, err := strconv.ParseUint(text, 10, 64); err == nil {
		return json.Number(strconv.FormatUint(unsigned, 10))
	}
	return value
}
