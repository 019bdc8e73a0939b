package predict

import (
	"cmp"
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
	ClassesChanged     status.Reason = "ClassesChanged"
	AnswerShapeChanged status.Reason = "AnswerShapeChanged"
	NotCompared        status.Reason = "NotCompared"
)

// The other ways in which a copy does not pass its limits.
const (
	LowAccuracy status.Reason = "LowAccuracy"
	// GateDoesNotFit is a limit that cannot be measured on such answers. That says nothing against the model.
	GateDoesNotFit status.Reason = "GateDoesNotFit"
)

// Warnings lists those of a comparison.
func Warnings() []status.Reason { return []status.Reason{AnswerShapeChanged, NotCompared} }

// leastSlowdown is within the noise of a port-forward, and of a pod that has only just started.
const leastSlowdown = 10 * time.Millisecond

// Limits make a copy fail. The zero value has none.
type Limits struct {
	// MaxChanged is a percentage of the answers that were compared.
	MaxChanged *float64
	// MaxClassChanged is a percentage of the rows of scores that were compared.
	MaxClassChanged *float64
	// MinAccuracy is a percentage of the rows that have a label. It needs no comparison.
	MinAccuracy *float64
	// MaxSlowdown is a factor on the median latency.
	MaxSlowdown float64
	FailOn      []status.Reason
}

// NeedComparison reports whether there is any limit on one.
func (l Limits) NeedComparison() bool {
	failsOnAWarning := slices.ContainsFunc(Warnings(), func(w status.Reason) bool { return slices.Contains(l.FailOn, w) })
	return l.MaxChanged != nil || l.MaxClassChanged != nil || l.MaxSlowdown > 0 || failsOnAWarning
}

// Judge returns the reason why a comparison is beyond the limits, with a message, or "" if it is within them.
func (l Limits) Judge(c *Comparison) (reason status.Reason, message string) {
	switch {
	// A limit that measured nothing has not passed, unless there is no live model whose callers it could protect.
	case c.NotCompared != "" && (slices.Contains(l.FailOn, NotCompared) || c.LiveServes && l.NeedComparison()):
		return NotCompared, c.Warnings()[0].Message
	case c.Reshaped > 0 && slices.Contains(l.FailOn, AnswerShapeChanged):
		return AnswerShapeChanged, c.describeReshaped()
	case exceeds(c.Changed, c.Compared, l.MaxChanged):
		return AnswersChanged, fmt.Sprintf("%s, and --max-changed allows %g%%", c.describeChanged(), *l.MaxChanged)
	case l.MaxClassChanged != nil && c.Compared > 0 && (c.WithoutClasses > 0 || c.Rows == 0):
		return GateDoesNotFit, fmt.Sprintf("--max-class-changed needs rows of scores from both models, which %d of %s lack: "+
			"for a model that answers with one value, use --max-changed", cmp.Or(c.WithoutClasses, c.Compared),
			words.Count(c.Compared, "answer"))
	case exceeds(c.ClassesChanged(), c.Rows, l.MaxClassChanged):
		return ClassesChanged, fmt.Sprintf(
			"the predicted class differs from the live model's in %d of %s (%s), and --max-class-changed allows %g%%",
			c.ClassesChanged(), words.Count(c.Rows, "row"), Percent(c.ClassesChanged(), c.Rows), *l.MaxClassChanged)
	case l.tooSlow(c):
		return status.TooSlow, fmt.Sprintf(
			"the median answer takes %s, against the live model's %s, and --max-slowdown allows %g times as long",
			words.Latency(c.New.Median), words.Latency(c.Live.Median), l.MaxSlowdown)
	}
	return "", ""
}

// judgeAccuracy is like Judge. The accuracy is nil if no request has a label.
func (l Limits) judgeAccuracy(a *Accuracy) (reason status.Reason, message string) {
	switch {
	case l.MinAccuracy == nil:
		return "", ""
	case a == nil:
		return GateDoesNotFit, "--min-accuracy cannot be measured: no request has a label"
	case a.New.NoAccuracy != "":
		return GateDoesNotFit, "--min-accuracy cannot be measured: " + a.New.NoAccuracy
	case exceeds(a.Labelled-a.New.Correct, a.Labelled, new(100-*l.MinAccuracy)):
		return LowAccuracy, fmt.Sprintf("the accuracy is %s (%d of %s), and --min-accuracy asks for %g%%",
			Percent(a.New.Correct, a.Labelled), a.New.Correct, words.Count(a.Labelled, "row"), *l.MinAccuracy)
	}
	return "", ""
}

// exceeds reports whether a part is more than a percentage of the whole. A nil percentage is no limit.
func exceeds(part, whole int, percent *float64) bool {
	const rounding = 1e-7 // 7% of 100 is not exactly 7
	return percent != nil && 100*float64(part) > *percent*float64(whole)+rounding
}

// Percent has enough digits to tell 9,499 of 10,000 from 95%.
func Percent(part, whole int) string {
	return fmt.Sprintf("%.4g%%", math.Round(10_000*float64(part)/float64(max(whole, 1)))/100)
}

func (l Limits) tooSlow(c *Comparison) bool {
	if l.MaxSlowdown == 0 || c.New.Median-c.Live.Median < leastSlowdown {
		return false
	}
	return float64(c.New.Median) > l.MaxSlowdown*float64(c.Live.Median)
}
