package predict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

const (
	// maxNamed is how many failed requests are named.
	maxNamed = 5
	// maxSilences is how many requests in a row may go unanswered before a pod is given up on.
	maxSilences      = 3
	progressInterval = 250 * time.Millisecond
)

// An Exam sends all the Cases of a Check to one pod, one at a time, and perhaps to a live pod too.
type Exam struct {
	// Live, if set, finds the pod to compare with. If there is none, it says why not.
	Live   func(context.Context) (e sdep.Entrypoint, whyNot string, err error)
	Limits Limits
	// Progress is told how many requests have been sent, and whether the model is known to be warm.
	Progress func(sent int, warm bool)

	tally
}

// A tally is how far an Exam has come.
type tally struct {
	// Comparison is set once an Exam with a Live pod has been through all requests without a failure.
	Comparison *Comparison

	// Sent counts the requests that are done with.
	Sent             int
	failed, silences int
	// first is the first failure, and named has a line for each of the first few.
	first   Answer
	named   []string
	slowest time.Duration
	warm    bool
	against comparer
}

// Examine returns Failed if all requests fail, which may pass once the model has warmed up: the next call starts again.
// Any other failure is Wrong, and final. After Unreachable, the next call goes on where this one stopped.
func (a *Asker) Examine(ctx context.Context, e sdep.Entrypoint, c Check, x *Exam) Answer {
	if x.Sent == len(c.Cases) || x.silences == maxSilences {
		x.tally = tally{}
	}
	pod, refusal := a.connect(ctx, e, c, sharedConnection)
	if pod == nil {
		return refusal
	}
	defer pod.close()
	pod.hasAnswered = x.warm
	live, refusal := a.openLive(ctx, pod, c, x)
	if live != nil {
		defer live.close()
	} else if refusal.Outcome != "" {
		return refusal
	}
	var shown time.Time
	for ; x.Sent < len(c.Cases) && x.silences < maxSilences; x.Sent++ {
		if x.Sent > 0 && time.Since(shown) >= progressInterval {
			shown = time.Now()
			x.Progress(x.Sent, x.warm)
		}
		answer := x.put(ctx, pod, live, c)
		if answer.Outcome == status.PredictionGood && !x.warm {
			answer = x.askFirstAgain(ctx, pod, c)
		}
		if answer.Outcome == status.PredictionUnreachable {
			return answer
		}
	}
	return x.verdict(c)
}

// askFirstAgain is for a model that has failed the first request, and now answered another. If it was only warming up, the exam starts over.
func (x *Exam) askFirstAgain(ctx context.Context, pod *podClient, c Check) Answer {
	c.Request, c.Expect = c.Cases[0].Request.Text, nil
	answer := pod.ask(ctx, c).Answer
	if answer.Outcome == status.PredictionGood {
		x.tally = tally{Sent: -1, against: x.against}
	}
	x.warm = answer.Outcome != status.PredictionUnreachable
	return answer
}

// openLive returns neither a session nor an outcome if there is nothing to compare with.
func (a *Asker) openLive(ctx context.Context, pod *podClient, c Check, x *Exam) (*podClient, Answer) {
	if x.Live == nil {
		return nil, Answer{}
	}
	e, whyNot, err := x.Live(ctx)
	if err != nil {
		return nil, c.unreachable("the live model could not be looked up", err)
	}
	if p, _ := protocolNamed(e.Protocol); whyNot == "" && p != pod.protocol {
		whyNot = "the live model speaks another protocol"
	}
	if whyNot != "" && x.Sent > 0 && x.against.Pod != "" { // half of a comparison must not pass for all of it
		return nil, c.unreachable("the live model has gone", errors.New(whyNot))
	} else if x.against.NotCompared = cmp.Or(x.against.NotCompared, whyNot); x.against.NotCompared != "" {
		return nil, Answer{}
	}
	live, refusal := a.connect(ctx, e, c, sharedConnection)
	if live == nil {
		return nil, ofLivePod(e.Pod, refusal)
	}
	x.against.Pod = e.Pod
	return live, Answer{}
}

func ofLivePod(pod string, a Answer) Answer {
	a.Fault, a.Detail = "the live model cannot be asked", "the live pod "+pod+" cannot be asked: "+cmp.Or(a.Detail, a.Fault)
	return a
}

// put sends the next request, and counts its answer unless a pod is Unreachable. Production is spared once the exam has failed.
func (x *Exam) put(ctx context.Context, pod, live *podClient, c Check) Answer {
	one := c.Cases[x.Sent]
	c.Request, c.Expect = one.Request.Text, one.Expect.Text
	reply := pod.ask(ctx, c)
	if len(c.Cases) == 1 && reply.Outcome == status.PredictionGood { // some models answer only once
		reply = pod.ask(ctx, c)
	}
	answer, body := reply.Answer, reply.body
	switch {
	case answer.Outcome == status.PredictionUnreachable:
		return answer
	case answer.Outcome != status.PredictionGood:
		if x.failed++; x.failed == 1 {
			x.first = answer
		}
		if x.failed <= maxNamed {
			x.named = append(x.named, strings.TrimSuffix(words.Line(one.Request.Name)+": "+answer.Fault+": "+answer.Detail, ": "))
		}
	case live != nil && x.failed == 0:
		if refusal := x.against.add(ctx, live, c, one.Request.Name, answer, body); refusal.Outcome != "" {
			return ofLivePod(live.entrypoint.Pod, refusal)
		}
	}
	x.warm = x.warm || answer.Outcome == status.PredictionWrong || x.Sent == 0 && answer.Outcome == status.PredictionGood
	x.slowest, x.silences = max(x.slowest, answer.Latency), silencesAfter(x.silences, answer)
	return answer
}

func silencesAfter(before int, answer Answer) int {
	if answer.Cause != status.CauseNoAnswer {
		return 0
	}
	return before + 1
}

func (x *Exam) verdict(c Check) Answer {
	if x.failed == 0 {
		answer := Answer{Outcome: status.PredictionGood, Status: http.StatusOK, Latency: x.slowest}
		if x.Live != nil {
			x.Comparison = x.against.result()
			if answer.Reason, answer.Fault = x.Limits.Judge(x.Comparison); answer.Reason != "" {
				answer.Outcome = status.PredictionWrong
			}
		}
		return answer
	}
	answer := x.first
	if x.warm {
		answer.Outcome = status.PredictionWrong
	}
	if len(c.Cases) > 1 {
		answer.Fault, answer.Detail = fmt.Sprintf("%d of %d requests failed", x.failed, x.Sent), strings.Join(x.named, "\n")
	}
	if unsent := len(c.Cases) - x.Sent; unsent > 0 {
		answer.Fault += fmt.Sprintf(", and it stopped answering with %d still to send", unsent)
	}
	return answer
}
