package predict

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// A protocol is one value of spec.protocol.
type protocol struct {
	name    string
	aliases []string
	// executorPath names no model, because the executor would use that name for every node of the graph.
	executorPath string
	// modelPath is for a pod with no executor. NODE stands for the model's name.
	modelPath string
	// A request, and an expected answer, have at least one of these fields.
	requestFields, answerFields []string
	// rowRequest returns the request for a row of a table. It has the first of the requestFields.
	rowRequest func(*row) string
	// findMethod returns how to ask over gRPC. It is nil if a request in JSON does not say enough for that.
	findMethod methodFinder
	// errorField, if the protocol has one, marks an answer as failed.
	errorField string
	// executorParses is set if the executor reads a REST request as strict JSON, and so refuses NaN.
	executorParses bool
	// hasProxy is set if Seldon's proxy for TensorFlow Serving speaks the protocol.
	hasProxy bool
	// values returns the parts of an answer that are there to hold its prediction, even if they are empty.
	values func(answer object) []any
	// predicts reports whether an answer has a prediction in it.
	predicts func(answer object) bool
	// hidesNaN reports whether an answer has NaN or infinity in a form that is valid JSON.
	hidesNaN func(answer object) bool
}

var protocols = []*protocol{
	{
		name: "seldon", aliases: []string{""},
		executorPath: "/api/v1.0/predictions", modelPath: "/api/v1.0/predictions",
		requestFields: []string{"data", "jsonData", "strData", "binData"},
		answerFields:  []string{"data", "jsonData", "strData", "binData", "meta"},
		rowRequest:    seldonRequest,
		findMethod:    seldonMethod,
		hasProxy:      true,
		values: func(answer object) []any {
			return append(seldonTensors(answer), present(answer["jsonData"], answer["strData"], answer["binData"])...)
		},
		predicts: seldonPredicts,
		hidesNaN: func(answer object) bool { return slices.ContainsFunc(seldonTensors(answer), hasQuotedNaN) },
	},
	{
		name:         "tensorflow",
		executorPath: "/v1/models/:predict", modelPath: "/v1/models/NODE:predict",
		requestFields:  []string{"instances", "inputs"},
		answerFields:   []string{"predictions", "outputs"},
		rowRequest:     tensorflowRequest,
		executorParses: true,
		errorField:     "error",
		values:         func(answer object) []any { return present(answer["predictions"], answer["outputs"]) },
		predicts:       func(answer object) bool { return hasValue(answer["predictions"]) || hasValue(answer["outputs"]) },
		hidesNaN: func(answer object) bool {
			return hasQuotedNaN(answer["predictions"]) || hasQuotedNaN(answer["outputs"])
		},
	},
	{
		name: "v2", aliases: []string{"kfserving"},
		executorPath: "/v2/models/infer", modelPath: "/v2/models/NODE/infer",
		requestFields:  []string{"inputs"},
		answerFields:   []string{"outputs", "model_name", "model_version", "parameters"},
		rowRequest:     v2Request,
		findMethod:     v2Method,
		executorParses: true,
		errorField:     "error",
		values:         v2Values,
		predicts: func(answer object) bool {
			return anyOutput(answer, func(output any) bool { return hasValue(field(output, "data")) })
		},
		hidesNaN: func(answer object) bool { return anyOutput(answer, v2HidesNaN) },
	},
}

func protocolNamed(name string) (*protocol, error) {
	for _, p := range protocols {
		if p.name == name || slices.Contains(p.aliases, name) {
			return p, nil
		}
	}
	return nil, fmt.Errorf("predictions need the protocol seldon, tensorflow, v2 or kfserving, not %q", name)
}

func (p *protocol) path(node string) string {
	if node == "" {
		return p.executorPath
	}
	return strings.Replace(p.modelPath, "NODE", url.PathEscape(node), 1)
}

func seldonPredicts(answer object) bool {
	if slices.ContainsFunc(seldonTensors(answer), hasValue) {
		return true
	}
	// These have no fixed shape, so {"matches": []} is a prediction.
	return !isBlank(answer["jsonData"]) || !isBlank(answer["strData"]) || !isBlank(answer["binData"])
}

// seldonTensors returns the values in an answer's data, without their names and shapes.
func seldonTensors(answer object) []any {
	data := answer["data"]
	return present(field(data, "ndarray"), field(data, "tensor", "values"), field(data, "tftensor", "values"))
}

func v2Values(answer object) (values []any) {
	outputs, isList := answer["outputs"].([]any)
	if isList && len(outputs) == 0 {
		return []any{outputs}
	}
	for _, output := range outputs {
		values = append(values, present(field(output, "data"))...)
	}
	return values
}

func present(values ...any) []any {
	return slices.DeleteFunc(values, func(value any) bool { return value == nil })
}

func anyOutput(answer object, match func(output any) bool) bool {
	outputs, _ := answer["outputs"].([]any)
	return slices.ContainsFunc(outputs, match)
}

// v2HidesNaN allows for servers that write NaN as null.
func v2HidesNaN(output any) bool {
	datatype, _ := field(output, "datatype").(string)
	data := field(output, "data")
	if data == nil || !strings.HasPrefix(datatype, "FP") {
		return false
	}
	return hasQuotedNaN(data) || contains(data, func(value any) bool { return value == nil })
}

// hasValue reports whether a tensor is more than brackets and nulls.
func hasValue(tensor any) bool {
	return contains(tensor, func(value any) bool {
		switch value.(type) {
		case json.Number, string, bool:
			return true
		}
		return false
	})
}

// hasQuotedNaN finds protobuf's spelling of NaN and infinity. In a tensor with other text, those are only words.
func hasQuotedNaN(tensor any) bool {
	isNaN := func(value any) bool { return value == "NaN" || value == "Infinity" || value == "-Infinity" }
	isWord := func(value any) bool {
		_, isText := value.(string)
		return isText && !isNaN(value)
	}
	return contains(tensor, isNaN) && !contains(tensor, isWord)
}

func isBlank(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case object:
		return len(value) == 0
	}
	return value == nil || value == ""
}
