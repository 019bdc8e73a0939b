package predict

import (
	"strings"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// proxyImage is part of the name of the image of Seldon's proxy for TensorFlow Serving.
const proxyImage = "tfserving-proxy"

// wrappedError finds an error of TensorFlow Serving that Seldon's proxy has handed on as a success: as jsonData
// with nothing but an error, or as strData. Any other model may mean such an answer, if it is the expected one.
func (p *protocol) wrappedError(answer, expected object, e sdep.Entrypoint) (message string, found bool) {
	if !p.hasProxy {
		return "", false
	}
	if !e.AnsweredByTensorFlowProxy && !servedByProxy(answer) {
		message = loneError(answer)
		return message, message != "" && loneError(expected) == ""
	}
	if message = loneError(answer); message != "" {
		return message, true
	}
	message, found = answer["strData"].(string) // the proxy never predicts text
	return message, found
}

// servedByProxy goes by the images that Seldon's Python wrapper names in each answer.
func servedByProxy(answer object) bool {
	images, _ := field(answer, "meta", "requestPath").(object)
	for _, image := range images {
		if name, _ := image.(string); !strings.Contains(name, proxyImage) {
			return false
		}
	}
	return len(images) > 0
}

// loneError returns the message of an answer whose jsonData, or whose strData read as JSON, is only an error.
func loneError(answer object) string {
	payload, _ := answer["jsonData"].(object)
	if text, ok := answer["strData"].(string); ok {
		payload, _ = parseObject([]byte(text)) // other text is no error
	}
	if len(payload) != 1 {
		return ""
	}
	if message, ok := field(payload, "error", "message").(string); ok {
		return message
	}
	message, _ := payload["error"].(string)
	return message
}
