package predict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// An Exam sends all the Cases of a Check to the pod of a copy, one at a time, and perhaps to a live pod too.
type Exam struct {
	// Live, if set, finds the pod to compare with.
	Live   func(context.Context) (LivePod, error)
	Limits Limits
	// KeepsFindings has the requests kept that fail, or whose answers differ.
	KeepsFindings bool
	// Progress is told how many requests have been sent, and whether the model is known to be warm.
	Progress func(sent int, warm bool)

	examState
}

// examState is how far an Exam has come.
type examState struct {
	// Comparison is set once an Exam with a Live pod has been through all requests without a failure.
	Comparison *Comparison
	// Accuracy is set likewise, with or without a Live pod, if any request has a label.
	Accuracy *Accuracy
	// Sent counts the requests that are done with.
	Sent int

	// failed are the copy's own failures, and shared the failures and empty answers that the live model has too.
	failed, shared failures
	// firstGood is nil until a request has got a good answer.
	firstGood  *Case
	goodStatus int
	// silences counts the requests in a row that the copy has not answered.
	silences int
	slowest  time.Duration
	// warm is set once a failure can no longer be put down to warming up.
	warm     bool
	comparer comparer
	scorers  scorers
	findings findings
}

// An exchange is how one request went.
type exchange struct {
	Case
	// answer is how the copy stands with the request, and shared is set for a failure that the live model has too.
	answer Answer
	shared bool
	// ofCopy and ofLive are the replies that count. ofLive has no Outcome if the live pod was not asked.
	ofCopy, ofLive judgedReply
}

// failures counts requests that got no good answer.
type failures struct {
	count       int
	firstCase   Case
	firstAnswer Answer
	// lines describes the first few.
	lines []string
}

func (f *failures) add(one Case, answer Answer) {
	if f.count == 0 {
		f.firstCase, f.firstAnswer = one, answer
	}
	f.count++
	f.lines = appendName(f.lines, words.Line(one.Request.Name)+": "+answer.describe())
}

// Examine returns Failed if all requests fail, which may pass once the model has warmed up: the next call starts again.
// Any other failure is Wrong, and final. After Unreachable, the next call goes on where this one stopped.
func (a *Asker) Examine(ctx context.Context, e sdep.Entrypoint, c Check, x *Exam) Answer {
	if x.Sent == len(c.Cases) || x.silences == maxSilences {
		x.examState = examState{}
	}
	pod, failure := a.connect(ctx, e, c, sharedConnection)
	if pod == nil {
		return failure
	}
	defer pod.close()
	pod.hasAnswered = x.warm
	live, failure := a.connectToLive(ctx, pod, c, x)
	if failure.Outcome != "" {
		return failure
	}
	if live != nil {
		defer live.close()
	}
	return pod.withTransport(x.sendAll(ctx, pod, live, c))
}

// CheckForRelease returns the check for the pods of the release, which get only one request. That must be one that
// the copy answered well, and the first may be one that it fails as the live model does.
func (x *Exam) CheckForRelease(c Check) Check {
	if x.firstGood != nil {
		c.Request, c.Expect = x.firstGood.Request.Text, x.firstGood.Expect.Text
	}
	return c
}

// connectToLive returns neither a client nor an outcome if there is nothing to compare with.
func (a *Asker) connectToLive(ctx context.Context, pod *podClient, c Check, x *Exam) (*podClient, Answer) {
	if x.Live == nil {
		return nil, Answer{}
	}
	found, err := x.Live(ctx)
	if err != nil {
		return nil, c.unreachable("the live model could not be looked up", err)
	}
	e, whyNot := found.Entrypoint, found.WhyNone
	x.comparer.LiveServes = x.comparer.LiveServes || !found.NothingServes
	if p, _ := protocolNamed(e.Protocol); whyNot == "" && p != pod.protocol {
		whyNot = "the live model speaks another protocol"
	}
	if whyNot != "" && x.Sent > 0 && x.comparer.Pod != "" { // half of a comparison must not pass for all of it
		return nil, c.unreachable("the live model has gone", errors.New(whyNot))
	}
	x.comparer.NotCompared = cmp.Or(x.comparer.NotCompared, whyNot)
	if x.comparer.NotCompared != "" {
		return nil, Answer{}
	}
	live, failure := a.connect(ctx, e, c, sharedConnection)
	if live == nil {
		return nil, ofLivePod(e.Pod, failure)
	}
	x.comparer.Pod, x.comparer.Predictor = e.Pod, found.Predictor
	return live, Answer{}
}

func ofLivePod(pod string, a Answer) Answer {
	a.Detail = "the live pod " + pod + " cannot be asked: " + cmp.Or(a.Detail, a.Fault)
	a.Fault = "the live model cannot be asked"
	return a
}

// sendAll sends the requests that are left. live may be nil.
func (x *Exam) sendAll(ctx context.Context, pod, live *podClient, c Check) Answer {
	var shown time.Time
	for x.Sent < len(c.Cases) && x.silences < maxSilences {
		if x.Sent > 0 && time.Since(shown) >= progressInterval {
			shown = time.Now()
			x.Progress(x.Sent, x.warm)
		}
		e := x.send(ctx, pod, live, c, c.Cases[x.Sent])
		if e.answer.Outcome == status.PredictionUnreachable {
			return e.answer
		}
		if e.answer.Outcome == status.PredictionGood && !x.warm && x.Sent > 0 {
			again := x.retryFirstFailure(ctx, pod, c)
			if again.Outcome == status.PredictionUnreachable {
				x.record(c, e) // it has been compared, and must not be so twice
				x.warm = false
				return again
			}
			if again.Outcome != status.PredictionFailed { // the model was only warming up
				x.examState = examState{warm: true, comparer: x.comparer.restarted()}
				continue
			}
		}
		x.record(c, e)
	}
	return x.verdict(c)
}

func (x *Exam) send(ctx context.Context, pod, live *podClient, c Check, one Case) exchange {
	c.Request, c.Expect = one.Request.Text, one.Expect.Text
	reply := pod.ask(ctx, c)
	if len(c.Cases) == 1 && reply.Outcome == status.PredictionGood { // some models answer only once
		reply = pod.ask(ctx, c)
	}
	e := exchange{Case: one, answer: reply.Answer, ofCopy: reply}
	if live == nil || x.comparer.NotCompared != "" || x.failed.count > 0 { // a failed exam spares production
		return e
	}
	c.Expect = nil
	request := pairedRequest{
		name: words.Line(one.Request.Name), check: c, hasExpectation: one.Expect.Text != nil,
		copy: pod, live: live, firstOfLive: &e.ofLive,
	}
	e.answer, e.shared = x.comparer.compare(ctx, request, reply)
	return e
}

// retryFirstFailure is for a model that has failed every request so far, and now answered one.
func (x *Exam) retryFirstFailure(ctx context.Context, pod *podClient, c Check) Answer {
	first := x.failed.firstCase
	if x.failed.count == 0 {
		first = x.shared.firstCase
	}
	c.Request, c.Expect = first.Request.Text, first.Expect.Text
	return pod.ask(ctx, c).Answer
}

func (x *Exam) record(c Check, e exchange) {
	x.scorers.add(e)
	if x.KeepsFindings {
		x.findings.add(c, e)
	}
	one, answer := e.Case, e.answer
	switch {
	case e.shared:
		x.shared.add(one, answer)
	case answer.Outcome != status.PredictionGood:
		x.failed.add(one, answer)
	case x.firstGood == nil:
		x.firstGood, x.goodStatus = &one, answer.Status
	}
	x.Sent++
	x.warm = x.warm || answer.Outcome != status.PredictionFailed
	x.slowest = max(x.slowest, answer.Latency)
	x.silences = silencesAfter(x.silences, answer)
}

func silencesAfter(before int, answer Answer) int {
	if answer.Cause != status.CauseNoAnswer {
		return 0
	}
	return before + 1
}

func (x *Exam) verdict(c Check) Answer {
	if x.failed.count > 0 {
		return x.failure(x.failed, c)
	}
	// A shared failure is the request's fault only if both models are seen to work. Otherwise both may be broken.
	if x.shared.count > 0 && (x.firstGood == nil || x.comparer.Compared == 0) {
		answer := x.failure(x.shared, c)
		answer.Fault += ", as on the live model"
		return answer
	}
	answer := Answer{Outcome: status.PredictionGood, Status: x.goodStatus, Latency: x.slowest}
	if x.Live != nil {
		x.Comparison = x.comparer.result()
		answer.Reason, answer.Fault = x.Limits.Judge(x.Comparison)
	}
	x.Accuracy = x.scorers.result(x.Comparison)
	if answer.Reason == "" {
		answer.Reason, answer.Fault = x.Limits.judgeAccuracy(x.Accuracy)
	}
	if answer.Reason != "" {
		answer.Outcome = status.PredictionWrong
	}
	return answer
}

func (x *Exam) failure(f failures, c Check) Answer {
	answer := f.firstAnswer
	if x.warm {
		answer.Outcome = status.PredictionWrong
	}
	if len(c.Cases) > 1 {
		answer.Fault = fmt.Sprintf("%d of %d requests failed", f.count, x.Sent)
		answer.Detail = strings.Join(f.lines, "\n")
	}
	if unsent := len(c.Cases) - x.Sent; unsent > 0 {
		answer.Fault += fmt.Sprintf(", and the model stopped answering with %d requests still to send", unsent)
	}
	return answer
}
