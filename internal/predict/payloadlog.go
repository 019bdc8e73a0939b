package predict

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"example.com/kubectl-seldon/internal/words"
)

// eventTypePrefix starts the type of each CloudEvent that Seldon's payload logger sends.
const (
	eventTypePrefix  = "io.seldon.serving."
	requestEventType = eventTypePrefix + "inference.request"
)

// attribute returns one of a CloudEvent. A log that was made from HTTP or Kafka headers has them with a prefix.
func attribute(o jsonObject, name string) (value string) {
	for _, key := range []string{name, "ce-" + name, "ce_" + name, "Ce-" + strings.ToUpper(name[:1]) + name[1:]} {
		if text := o.members[key]; text != nil && json.Unmarshal(text, &value) == nil {
			return value
		}
	}
	return ""
}

// isEvent tells an envelope from a request. Both may have a field named data.
func isEvent(o jsonObject) bool {
	return o.members["specversion"] != nil || attribute(o, "specversion") != "" || strings.HasPrefix(attribute(o, "type"), eventTypePrefix)
}

// A payloadLog takes the requests out of the CloudEvents of one file.
type payloadLog struct {
	requests, otherEvents, laterNodes int
	// firstNode has, by request ID, the node of the graph that has logged the request first.
	firstNode map[string]string
}

// unwrap finds no request in an event that is passed over.
func (l *payloadLog) unwrap(path string, event jsonObject) (request Document, found bool, err error) {
	if attribute(event, "type") != requestEventType {
		l.otherEvents++
		return Document{}, false, nil
	}
	if l.isOfLaterNode(event) {
		l.laterNodes++
		return Document{}, false, nil
	}
	subject := where(path, event.place)
	payload, err := payloadOf(event)
	if err != nil {
		return Document{}, false, fmt.Errorf("%s is a request event %w", subject, err)
	}
	scanner := newJSONScanner(subject+" is a request event whose data", payload, true)
	start := scanner.next(jsonSpace)
	o, ok := scanner.readObject(start)
	if !ok {
		return Document{}, false, scanner.explain(start, "", true)
	}
	if scanner.next(jsonSpace) < len(payload) || isEvent(o) {
		return Document{}, false, fmt.Errorf("%s is a request event whose data is not one request", subject)
	}
	l.requests++
	o.line, o.place = event.line, event.place
	request = o.document(path)
	request.unwrapped = true
	return request, true, nil
}

// isOfLaterNode finds what one node of a graph has passed to the next. No caller has sent that.
func (l *payloadLog) isOfLaterNode(event jsonObject) bool {
	id, node := attribute(event, "requestid"), attribute(event, "modelid")
	if id == "" || node == "" {
		return false
	}
	if l.firstNode == nil {
		l.firstNode = map[string]string{}
	}
	l.firstNode[id] = cmp.Or(l.firstNode[id], node)
	return l.firstNode[id] != node
}

// payloadOf returns an event's data, which an exporter may have written as JSON, as a string of JSON, or in base64.
func payloadOf(event jsonObject) ([]byte, error) {
	if strings.Contains(attribute(event, "datacontenttype"), "protobuf") {
		return nil, errors.New("with a gRPC message, which cannot be read: export the log as JSON")
	}
	payload := event.members["data"]
	if encoded := event.members["data_base64"]; encoded != nil && string(encoded) != "null" {
		payload = encoded
	}
	if payload == nil || string(payload) == "null" {
		return nil, errors.New("with no data")
	}
	if payload[0] != '"' {
		return payload, nil
	}
	var text string
	_ = json.Unmarshal(payload, &text) // the scanner has checked it
	payload, err := base64.StdEncoding.DecodeString(text)
	if err != nil { // a JSON object is never base64
		payload = []byte(text)
	}
	if !utf8.Valid(payload) || len(bytes.TrimSpace(payload)) == 0 {
		return nil, errors.New("whose data is not JSON")
	}
	return payload, nil
}

// note counts what was passed over, or is empty.
func (l *payloadLog) note() string {
	var passedOver []string
	if l.otherEvents > 0 {
		passedOver = append(passedOver, words.Count(l.otherEvents, "other event"))
	}
	if l.laterNodes > 0 {
		passedOver = append(passedOver, words.Count(l.laterNodes, "request")+" to later nodes of the graph")
	}
	if len(passedOver) == 0 {
		return ""
	}
	return "read " + words.Count(l.requests, "request") + " from the payload log, and skipped " + strings.Join(passedOver, " and ")
}
