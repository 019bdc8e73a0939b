package predict

import (
	"fmt"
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

// NeedComparison reports whether there is any limit.
func (l Limits) NeedComparison() bool {
	failsOnAWarning := slices.ContainsFunc(Warnings(), func(w status.Reason) bool { return slices.Contains(l.FailOn, w) })
	return l.MaxChanged != nil || l.MaxSlowdown > 0 || failsOnAWarning
}

// Judge returns the reason why a comparison is beyond the limits, with a message, or "" if it is within them.
func (l Limits) Judge(c *Comparison) (reason status.Reason, message string) {
	switch {
	// A limit that measured nothing has not passed, unless there is no live model whose callers it could protect.
	case c.NotCompared != "" && (slices.Contains(l.FailOn, NotCompared) || c.LiveServes && l.NeedComparison()):
		return NotCompared, c.Warnings()[0].Message
	case c.Reshaped > 0 && slices.Contains(l.FailOn, AnswerShapeChanged):
		return AnswerShapeChanged, c.describeReshaped()
	case l.tooManyChanged(c):
		return AnswersChanged, fmt.Sprintf("%s, and --max-changed allows %g%%", c.describeChanged(), *l.MaxChanged)
	case l.tooSlow(c):
		return TooSlow, fmt.Sprintf(
			"the median answer takes %s, against the live model's %s, and --max-slowdown allows %g times as long",
			words.Latency(c.New.Median), words.Latency(c.Live.Median), l.MaxSlowdown)
	}
	return "", ""
}

func (l Limits) tooManyChanged(c *Comparison) bool {
	const rounding = 1e-9 // 7% of 100 is not exactly 7
	return l.MaxChanged != nil && 100*float64(c.Changed) > *l.MaxChanged*float64(c.Compared)+rounding
}

func (l Limits) tooSlow(c *Comparison) bool {
	if l.MaxSlowdown == 0 || c.New.Median-c.Live.Median < leastSlowdown {
		return false
	}
	return float64(c.New.Median) > l.MaxSlowdown*float64(c.Live.Median)
}
