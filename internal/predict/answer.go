package predict

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/operator/sdep"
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
	// OverGRPC is set if the pod was asked so. WhyREST says why it was not, if its callers use gRPC.
	OverGRPC bool
	WhyREST  string
}

// describe returns the Fault with its Detail, or "" for a good answer.
func (a Answer) describe() string { return strings.TrimSuffix(a.Fault+": "+a.Detail, ": ") }

// A judgedReply is an Answer together with what the model said.
type judgedReply struct {
	Answer
	// content is what callers may rely on. It is set if the answer is good or empty.
	content object
	// empty marks a well-formed answer that predicts nothing. That is a failure unless something shows it to be right.
	empty bool
	// body is the answer as it came.
	body []byte
}

func (r judgedReply) isComparable() bool { return r.content != nil }

func (r judgedReply) prediction() object { return predictionIn(r.content) }

func (c Check) judge(p *protocol, e sdep.Entrypoint, r reply) judgedReply {
	bad := func(outcome status.PredictionOutcome, fault, detail string) judgedReply {
		cause := cmp.Or(r.failure, status.CauseBadAnswer)
		return judgedReply{Answer: Answer{Outcome: outcome, Cause: cause, Fault: fault, Detail: c.excerpt(detail, maxDetailLength)}}
	}
	body, fault, detail := readAnswer(p, r)
	if fault != "" {
		return bad(status.PredictionFailed, fault, detail)
	}
	want, err := c.expectation(p, body)
	if err != nil {
		return bad(status.PredictionWrong, notAsExpected, "the expected answer "+err.Error())
	}
	if message, wrapped := p.wrappedError(body, want, e); wrapped {
		return bad(status.PredictionFailed, reportsAFailure, message)
	}

	judged := judgedReply{Answer: Answer{Outcome: status.PredictionGood}}
	empty, expectsEmpty := !p.predicts(body), len(p.values(want)) > 0 && !p.predicts(want)
	if empty && !expectsEmpty {
		judged = bad(status.PredictionFailed, "the answer has no prediction in it", string(r.body))
	} else if mismatch := c.describeMismatch(want, body); mismatch != "" {
		return judgedReply{
			Answer: Answer{Outcome: status.PredictionWrong, Cause: status.CauseBadAnswer, Fault: notAsExpected, Detail: mismatch},
		}
	}
	reduceToContent(body)
	judged.content, judged.empty = body, empty
	return judged
}

const (
	notAsExpected   = "the answer is not the expected one"
	reportsAFailure = "the answer reports a failure"
)

// readAnswer returns the body of a reply, or else what is wrong with it whatever is expected.
func readAnswer(p *protocol, r reply) (body object, fault, detail string) {
	body, err := parseObject(r.body)
	switch {
	case r.failure != "":
		return nil, "the model answered " + r.codeText, errorMessage(body, r.body)
	case len(r.body) > MaxAnswerSize:
		return nil, fmt.Sprintf("the answer is larger than the limit of %d MiB", MaxAnswerSize>>20), ""
	case errors.Is(err, errEmpty):
		return nil, "the answer is empty", ""
	case err != nil && !errors.Is(err, errNotFinite):
		return nil, "the answer is not a JSON object", string(r.body)
	}
	if err := unpackTFTensor(body, nil); err != nil {
		return nil, "the answer " + err.Error(), string(r.body)
	}
	switch {
	case errors.Is(err, errNotFinite), contains(body, overflows), p.hidesNaN(body):
		return nil, "the answer has NaN or infinity", string(r.body)
	case hasFailureStatus(p, body):
		return nil, reportsAFailure, errorMessage(body, r.body)
	}
	return body, "", ""
}

// hasFailureStatus looks inside a successful reply, which the executor passes on unread.
func hasFailureStatus(p *protocol, body object) bool {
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
