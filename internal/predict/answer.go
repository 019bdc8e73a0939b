package predict

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/operator/sdep"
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
	Cause   status.PredictionCause
	// Status is the transport's code for the last answer, or 0 if there was none. It is only shown: go by the Cause.
	Status int
	// Latency is that of the slower request, without the time to open the port-forward.
	Latency time.Duration
	// Fault says what was wrong. It quotes neither the model nor the files, so a trace may hold it.
	Fault string
	// Detail is one bounded line: the model's message, the path and values that differ, or the network's error.
	// It is untrusted, and must not be stored in a trace.
	Detail string
	// Refused marks an Unreachable at whose port nothing listens, as far as a port-forward can tell.
	Refused bool
	// Reason is set if an Exam has failed by its Limits. The Detail of an Exam may have several lines.
	Reason status.Reason
}

// A judgedReply is an Answer together with what the model said.
type judgedReply struct {
	Answer
	body []byte
}

func (c Check) judge(p *protocol, _ sdep.Entrypoint, r reply) judgedReply {
	return judgedReply{c.judgeBody(p, r), r.body}
}

func (c Check) judgeBody(p *protocol, r reply) Answer {
	failed := func(fault, detail string) Answer {
		return Answer{Outcome: status.PredictionFailed, Cause: cmp.Or(r.failure, status.CauseBadAnswer), Fault: fault, Detail: c.excerpt(detail, maxDetailLength)}
	}
	body, err := parseObject(r.body)
	switch {
	case r.failure != "":
		return failed("the model answered "+r.codeText, message(body, r.body))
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
	difference := c.compare(p, body)
	if difference != "" {
		return Answer{Outcome: status.PredictionWrong, Cause: status.CauseBadAnswer, Fault: "the answer is not the expected one", Detail: difference}
	}
	return Answer{Outcome: status.PredictionGood}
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
			return lastOfTraceback(text)
		}
	}
	if faults := validationErrors(body["detail"]); len(faults) > 0 {
		return strings.Join(faults, "; ")
	}
	return lastOfTraceback(string(bytes.TrimSpace(raw)))
}

// validationErrors reads what FastAPI, and so MLServer, says of a malformed request.
func validationErrors(detail any) (all []string) {
	list, _ := detail.([]any)
	for _, item := range list {
		text, _ := field(item, "msg").(string)
		steps, _ := field(item, "loc").([]any)
		var place []string
		for _, step := range steps {
			place = append(place, fmt.Sprint(step))
		}
		if text != "" {
			all = append(all, strings.TrimPrefix(strings.TrimPrefix(strings.Join(place, "."), "body.")+": "+text, ": "))
		}
	}
	return all
}

// lastOfTraceback returns the line of a Python traceback that has the cause, and any other text as it is.
func lastOfTraceback(text string) string {
	if !strings.Contains(text, "Traceback (most recent call last):") {
		return text
	}
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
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
