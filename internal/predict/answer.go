package predict

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// MaxAnswerSize is how much of an answer is read. A larger one is Failed.
const MaxAnswerSize = 8 << 20

// The limits, in bytes, for a Detail and for each path or value in it.
const (
	maxDetailLength = 600
	maxValueLength  = 160
)

// An Answer is the result of asking one pod.
type Answer struct {
	Outcome status.PredictionOutcome
	// Status is the HTTP status of the model's last answer, or 0 if it gave none.
	Status int
	// Latency is that of the slower request, without the time to open the port-forward.
	Latency time.Duration
	// Fault says what was wrong. It quotes neither the model nor the files, so a trace may hold it.
	Fault string
	// Detail is one bounded line: the model's message, the path and values that differ, or the network's error.
	// It is untrusted, and must not be stored in a trace.
	Detail string
	// Forbidden marks an Unreachable for which the API server refused the port-forward. Asking again will not help.
	Forbidden bool
}

// A reply is what came back for one request. Its body has at most one byte more than MaxAnswerSize.
type reply struct {
	status int
	body   []byte
}

func (c Check) judge(p *protocol, r reply) Answer {
	failed := func(fault, detail string) Answer {
		return Answer{Outcome: status.PredictionFailed, Status: r.status, Fault: fault, Detail: c.excerpt(detail, maxDetailLength)}
	}
	body, err := parseObject(r.body)
	switch {
	case r.status != http.StatusOK:
		return failed(strings.TrimSpace(fmt.Sprintf("the model answered %d %s", r.status, http.StatusText(r.status))), message(body, r.body))
	case len(r.body) > MaxAnswerSize:
		return failed(fmt.Sprintf("the answer is larger than the limit of %d MiB", MaxAnswerSize>>20), "")
	case errors.Is(err, errEmpty):
		return failed("the answer is empty", "")
	case errors.Is(err, errNotFinite), contains(body, overflows), p.hidesNaN(body):
		return failed("the answer has NaN or infinity", string(r.body))
	case err != nil:
		return failed("the answer is not a JSON object", string(r.body))
	case reportsFailure(p, body):
		return failed("the answer reports a failure", message(body, r.body))
	case !p.predicts(body):
		return failed("the answer has no prediction in it", string(r.body))
	}
	difference := c.compare(body)
	if difference != "" {
		return Answer{Outcome: status.PredictionWrong, Status: r.status, Fault: "the answer is not the expected one", Detail: difference}
	}
	return Answer{Outcome: status.PredictionGood, Status: r.status}
}

// reportsFailure looks inside a 200, which the executor passes on unread.
func reportsFailure(p *protocol, body object) bool {
	status := field(body, "status", "status")
	return status == "FAILURE" || status == json.Number("1") || p.errorField != "" && !isBlank(body[p.errorField])
}

func overflows(value any) bool {
	number, ok := value.(json.Number)
	return ok && math.IsInf(float(number), 0)
}

// float returns an infinity for a number that is out of range, which is the only way for a decoded one to fail.
func float(number json.Number) float64 {
	value, _ := number.Float64()
	return value
}

// messageFields are where servers put the reason for an error, best first.
var messageFields = [][]string{{"status", "info"}, {"status", "reason"}, {"error"}, {"detail"}, {"message"}}

func message(body object, raw []byte) string {
	for _, path := range messageFields {
		text, _ := field(body, path...).(string)
		if text != "" {
			return text
		}
	}
	return string(bytes.TrimSpace(raw))
}

// excerpt makes untrusted text safe to show, and cuts it to about limit bytes.
func (c Check) excerpt(text string, limit int) string {
	if c.Mask != nil {
		text = c.Mask(text)
	}
	text = strings.TrimSpace(words.Line(text))
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}
