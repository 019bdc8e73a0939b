package predict

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// The failures and warnings of a comparison.
const (
	AnswersChanged     status.Reason = "AnswersChanged"
	TooSlow            status.Reason = "TooSlow"
	AnswerShapeChanged status.Reason = "AnswerShapeChanged"
	NotCompared        status.Reason = "NotCompared"
)

// Warnings lists those of a comparison.
func Warnings() []status.Reason { return []status.Reason{AnswerShapeChanged, NotCompared} }

// leastSlowdown is within the noise of a port-forward, and of a pod that has only just started.
const leastSlowdown = 10 * time.Millisecond

// Limits make a comparison fail. The zero value has none.
type Limits struct {
	// MaxChanged is a percentage of the answers that were compared.
	MaxChanged *float64
	// MaxSlowdown is a factor on the median latency.
	MaxSlowdown float64
	FailOn      []status.Reason
}

// A Comparison is how a new pod's answers stand to a live one's.
type Comparison struct {
	// Pod is the live one. If no answer was compared, NotCompared says why.
	Pod, NotCompared string
	// Changed is a part of Compared. The requests that the live pod fails, or answers in two ways, are in neither.
	Compared, Changed, LiveFailed, LiveUnstable int
	// Largest is the greatest difference between two numbers, and LargestAt names its request.
	Largest   float64
	LargestAt string
	// Rows counts the lists of scores, and TopChanged those whose highest is at another place.
	Rows, TopChanged int
	// Reshaped counts the answers that would break a caller, and FirstReshaped describes one of them.
	Reshaped      int
	FirstReshaped string
	New, Live     Latencies
}

// Latencies are those of one side.
type Latencies struct{ Median, P99 time.Duration }

// Warnings returns those of the comparison. They quote the answers' keys, and so stay out of a trace.
func (c *Comparison) Warnings() []status.Warning {
	switch {
	case c.NotCompared != "":
		return []status.Warning{{Reason: NotCompared, Message: "no answer was compared: " + c.NotCompared}}
	case c.Reshaped > 0:
		return []status.Warning{{Reason: AnswerShapeChanged, Message: c.reshaped() + "; " + c.FirstReshaped}}
	}
	return nil
}

func (c *Comparison) reshaped() string {
	return fmt.Sprintf("%d of %s would break a caller of the live model", c.Reshaped, words.Count(c.Compared+c.LiveUnstable, "answer"))
}

// Judge returns the reason why a comparison is beyond the limits, with a message, or "" if it is within them.
func (l Limits) Judge(c *Comparison) (reason status.Reason, fault string) {
	switch slower := c.New.Median - c.Live.Median; {
	case c.NotCompared != "" && slices.Contains(l.FailOn, NotCompared):
		return NotCompared, c.Warnings()[0].Message
	case c.Reshaped > 0 && slices.Contains(l.FailOn, AnswerShapeChanged):
		return AnswerShapeChanged, c.reshaped()
	case l.MaxChanged != nil && 100*float64(c.Changed) > *l.MaxChanged*float64(c.Compared)+1e-9: // 7% of 100 is not exactly 7
		return AnswersChanged, fmt.Sprintf("the answers to %d of %s differ from the live model's, and --max-changed allows %g%%", c.Changed, words.Count(c.Compared, "request"), *l.MaxChanged)
	case l.MaxSlowdown > 0 && slower >= leastSlowdown && float64(c.New.Median) > l.MaxSlowdown*float64(c.Live.Median):
		return TooSlow, fmt.Sprintf("the median answer takes %s, against the live model's %s, and --max-slowdown allows %g times as long",
			words.Latency(c.New.Median), words.Latency(c.Live.Median), l.MaxSlowdown)
	}
	return "", ""
}

// A comparer builds a Comparison, one request at a time.
type comparer struct {
	Comparison
	newTimes, liveTimes []time.Duration
	silences            int
}

// add asks the live pod, and asks again to tell a change from its own noise. It returns an outcome only for Unreachable.
func (m *comparer) add(ctx context.Context, live *podClient, c Check, name string, answer Answer, text []byte) Answer {
	c.Expect = nil
	if m.NotCompared != "" {
		return Answer{}
	}
	reply := live.ask(ctx, c)
	first, liveText := reply.Answer, reply.body
	if first.Outcome == status.PredictionUnreachable {
		return first
	}
	switch m.silences = silencesAfter(m.silences, first); {
	case m.silences == maxSilences && len(m.liveTimes) == 0:
		m.NotCompared = "the live model does not answer"
		return Answer{}
	case m.silences == maxSilences: // it may have gone, and another pod may serve
		m.silences, first.Outcome = 0, status.PredictionUnreachable
		return first
	case first.Outcome != status.PredictionGood:
		m.LiveFailed++
		return Answer{}
	}
	was, is := comparedPart(liveText), comparedPart(text)
	changed, unstable := c.differ(predictionIn(was), is) != nil, false
	if changed {
		reply := live.ask(ctx, c)
		second, again := reply.Answer, reply.body
		if second.Outcome == status.PredictionUnreachable {
			return second
		}
		unstable = second.Outcome != status.PredictionGood || c.differ(predictionIn(was), comparedPart(again)) != nil
	}
	m.newTimes, m.liveTimes = append(m.newTimes, answer.Latency), append(m.liveTimes, first.Latency)
	if d := otherShape("", was, is, true); d != nil {
		if m.Reshaped++; m.Reshaped == 1 {
			m.FirstReshaped = fmt.Sprintf("for %s, %s is %s, where the live one has %s", words.Line(name), c.place(d), c.describe(d.got), c.describe(d.want))
		}
	}
	if unstable {
		m.LiveUnstable++
		return Answer{}
	}
	if m.Compared++; changed {
		m.Changed++
	}
	m.measure(predictionIn(was), is, words.Line(name))
	return Answer{}
}

// measure goes through the values that both answers have.
func (m *comparer) measure(was, is any, name string) {
	switch was := was.(type) {
	case json.Number:
		if is, ok := is.(json.Number); ok {
			if gap := min(math.Abs(float(is)-float(was)), math.MaxFloat64); gap > m.Largest {
				m.Largest, m.LargestAt = gap, name
			}
		}
	case object:
		is, _ := is.(object)
		for key, value := range was {
			if key != "shape" {
				m.measure(inRows(was, value), inRows(is, is[key]), name)
			}
		}
	case []any:
		is, _ := is.([]any)
		for i := range min(len(was), len(is)) {
			m.measure(was[i], is[i], name)
			if a, b := topOf(was[i]), topOf(is[i]); a >= 0 && b >= 0 {
				if m.Rows++; a != b {
					m.TopChanged++
				}
			}
		}
	}
}

// inRows cuts the flat values of a tensor into rows, if its shape has two dimensions. Anything else is returned as it is.
func inRows(tensor object, value any) any {
	shape, _ := tensor["shape"].([]any)
	flat, _ := value.([]any)
	if len(shape) != 2 || topOf(flat) < 0 {
		return value
	}
	width, _ := shape[1].(json.Number)
	var rows []any
	for row := range slices.Chunk(flat, int(max(min(float(width), float64(len(flat))), 1))) {
		rows = append(rows, row)
	}
	return rows
}

// topOf returns the place of the highest in a list of two or more numbers, or else -1.
func topOf(value any) (top int) {
	scores, _ := value.([]any)
	if len(scores) < 2 {
		return -1
	}
	for i, score := range scores {
		number, ok := score.(json.Number)
		if !ok {
			return -1
		} else if float(number) > float(scores[top].(json.Number)) {
			top = i
		}
	}
	return top
}

func (m *comparer) result() *Comparison {
	c := m.Comparison
	c.New, c.Live = latenciesOf(m.newTimes), latenciesOf(m.liveTimes)
	if c.Compared == 0 && c.NotCompared == "" && c.Reshaped == 0 {
		c.NotCompared = "the live model fails each request, or answers it differently each time"
	}
	return &c
}

func latenciesOf(times []time.Duration) Latencies {
	if len(times) == 0 {
		return Latencies{}
	}
	slices.Sort(times)
	rank := func(percent int) time.Duration { return times[(len(times)*percent+99)/100-1] }
	return Latencies{rank(50), rank(99)}
}
