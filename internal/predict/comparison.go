package predict

import (
	"fmt"
	"math"
	"time"

	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// A Comparison is how a copy's answers stand to a live pod's.
type Comparison struct {
	// Pod is the live one, and Predictor is the one that it belongs to.
	Pod, Predictor string
	// NotCompared says why no request could be compared. It is empty if, and only if, one was.
	NotCompared string
	// LiveServes is set if a pod of the live model was serving, whether or not the comparison worked.
	LiveServes bool

	// Compared counts the requests that both pods answered, and Differed those whose first answers differ.
	Compared, Differed int
	// Changed is the part of Differed that chance does not explain. For deterministic models, that is all of it.
	Changed int
	// LiveUnstable is the part of Differed in which the live pod, asked again, also differed from itself.
	LiveUnstable int
	// LiveFailed counts the requests that the live pod fails, which are not Compared. BothFailed is a part of it.
	LiveFailed, BothFailed int
	// LiveFailedAt and BothFailedAt name the first few of those requests.
	LiveFailedAt, BothFailedAt []string

	// Largest is the greatest difference between two numbers, and LargestAt names its request.
	Largest   float64
	LargestAt string
	// Rows counts the lists of scores, and TopChanged those whose highest is at another place.
	Rows, TopChanged int
	// WithoutClasses counts the requests in whose answers the top classes cannot all be compared.
	WithoutClasses int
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
		return []status.Warning{{Reason: AnswerShapeChanged, Message: c.describeReshaped() + "; " + c.FirstReshaped}}
	}
	return nil
}

func (c *Comparison) describeReshaped() string {
	return fmt.Sprintf("%d of %s would break a caller of the live model", c.Reshaped, words.Count(c.Compared, "answer"))
}

func (c *Comparison) describeChanged() string {
	text := fmt.Sprintf("the answers to %d of %s differ from the live model's", c.Changed, words.Count(c.Compared, "request"))
	if c.LiveUnstable > 0 {
		text += " beyond chance"
	}
	return text
}

// ClassesChanged is the part of TopChanged that chance does not explain. A model that answers at random cannot have
// changed the class in more requests than it has changed at all.
func (c *Comparison) ClassesChanged() int {
	if c.LiveUnstable == 0 {
		return c.TopChanged
	}
	rowsPerRequest := float64(c.Rows) / float64(c.Compared)
	return min(c.TopChanged, int(math.Ceil(float64(c.Changed)*rowsPerRequest)))
}
