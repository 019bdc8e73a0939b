package predict

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/kubectl-seldon/pkg/status"
)

const (
	// failureRetries is how often a pod is asked again to see whether it fails a request only by chance.
	failureRetries = 8
	// liveFailuresAllowed is by how many the live pod's failures may outnumber its answers to one request.
	liveFailuresAllowed = 3
)

// A comparer builds a Comparison, one request at a time. It counts nothing of a request that ends as
// Unreachable, because that request is sent again.
type comparer struct {
	Comparison
	estimate                     changeEstimate
	copyLatencies, liveLatencies []time.Duration
	// liveSilences counts the requests in a row that the live pod has not answered.
	liveSilences int
}

// A pairedRequest is one request, and the two pods that get it.
type pairedRequest struct {
	name string
	// check has the Request, and expects nothing.
	check Check
	// hasExpectation is set if the user has said what the answer must be. The live pod cannot overrule that.
	hasExpectation bool
	copy, live     *podClient
	// firstOfLive is given the live pod's first reply.
	firstOfLive *judgedReply
}

// compare takes the copy's reply to a request, and asks the live pod. It returns how the copy stands with the
// request, and whether that is a failure which the live model shares.
func (m *comparer) compare(ctx context.Context, r pairedRequest, ofCopy judgedReply) (answer Answer, shared bool) {
	answer = ofCopy.Answer
	if answer.Outcome == status.PredictionGood {
		answer = m.compareAnswers(ctx, r, ofCopy)
	}
	if answer.Outcome != status.PredictionFailed || answer.Cause == status.CauseNoAnswer || r.hasExpectation {
		return answer, false
	}
	if ofCopy.Outcome == status.PredictionGood { // it failed when it was asked again
		ofCopy = judgedReply{Answer: answer}
	}
	return m.compareFailure(ctx, r, ofCopy)
}

// askLive also gives up on a live pod that has stopped answering.
func (m *comparer) askLive(ctx context.Context, r pairedRequest) judgedReply {
	reply := r.live.ask(ctx, r.check)
	if r.firstOfLive.Outcome == "" {
		*r.firstOfLive = reply
	}
	if reply.Outcome != status.PredictionUnreachable {
		m.liveSilences = silencesAfter(m.liveSilences, reply.Answer)
	}
	switch {
	case m.liveSilences < maxSilences:
	case m.Compared == 0:
		m.NotCompared = "the live model does not answer"
	default: // it may have gone, and another pod may serve
		m.liveSilences, reply.Outcome = 0, status.PredictionUnreachable
	}
	if reply.Outcome == status.PredictionUnreachable {
		reply.Answer = ofLivePod(r.live.entrypoint.Pod, reply.Answer)
	}
	return reply
}

// compareAnswers returns the copy's good answer, unless the copy fails when asked again or a pod is Unreachable.
func (m *comparer) compareAnswers(ctx context.Context, r pairedRequest, ofCopy judgedReply) Answer {
	ofLive := m.askLive(ctx, r)
	if ofLive.Outcome == status.PredictionUnreachable {
		return ofLive.Answer
	}
	if !ofLive.isComparable() {
		m.countLiveFailure(r.name)
		return ofCopy.Answer
	}
	reshaped := shapeDifference(ofLive, ofCopy)
	if !r.check.matches(ofLive.prediction(), ofCopy.prediction()) {
		rounds := newRecheck(r.check, ofCopy.prediction(), ofLive.prediction())
		for liveFailures := 0; m.estimate.needsRound(rounds, len(r.check.Cases)); {
			copyAgain, liveAgain := m.askBoth(ctx, r, rounds.rounds)
			switch {
			case liveAgain.Outcome == status.PredictionUnreachable:
				return liveAgain.Answer
			case !copyAgain.isComparable():
				return copyAgain.Answer
			case liveAgain.isComparable():
				rounds.addRound(copyAgain.prediction(), liveAgain.prediction())
				if shapeDifference(liveAgain, ofCopy) == nil { // callers of the live model get this shape too
					reshaped = nil
				}
			case liveFailures >= rounds.rounds+liveFailuresAllowed, m.NotCompared != "":
				m.countLiveFailure(r.name)
				return ofCopy.Answer
			default:
				liveFailures++
			}
		}
		m.estimate.add(rounds)
	}
	m.countCompared(r, ofCopy, ofLive, reshaped)
	return ofCopy.Answer
}

// askBoth lets the pods take turns at going first, so that a value which drifts with time favours neither.
func (m *comparer) askBoth(ctx context.Context, r pairedRequest, round int) (ofCopy, ofLive judgedReply) {
	if round%2 == 0 {
		ofLive = m.askLive(ctx, r)
		return r.copy.ask(ctx, r.check), ofLive
	}
	ofCopy = r.copy.ask(ctx, r.check)
	return ofCopy, m.askLive(ctx, r)
}

// compareFailure finds out whether the live model fails a request in the same way as the copy.
func (m *comparer) compareFailure(ctx context.Context, r pairedRequest, ofCopy judgedReply) (answer Answer, shared bool) {
	for retry := 0; retry <= failureRetries && m.NotCompared == ""; retry++ {
		ofLive := m.askLive(ctx, r)
		switch {
		case ofLive.Outcome == status.PredictionUnreachable:
			return ofLive.Answer, false
		case ofCopy.empty && ofLive.empty && r.check.matches(ofLive.prediction(), ofCopy.prediction()):
			m.countCompared(r, ofCopy, ofLive, nil)
			return ofCopy.Answer, true
		case !ofCopy.empty && !ofLive.isComparable() && ofLive.Cause == ofCopy.Cause:
			m.countLiveFailure(r.name)
			m.BothFailed++
			m.BothFailedAt = appendName(m.BothFailedAt, r.name)
			return ofCopy.Answer, true
		case retry == 0 && !sometimesAnswersWell(ctx, r):
			// Only if the copy fails by chance, as one branch of a graph does, may the live pod have passed by chance.
			return ofCopy.Answer, false
		}
	}
	return ofCopy.Answer, false
}

func sometimesAnswersWell(ctx context.Context, r pairedRequest) bool {
	for range failureRetries {
		again := r.copy.ask(ctx, r.check)
		if again.Outcome != status.PredictionFailed || again.Cause == status.CauseNoAnswer {
			return again.Outcome == status.PredictionGood
		}
	}
	return false
}

func (m *comparer) countLiveFailure(name string) {
	m.LiveFailed++
	m.LiveFailedAt = appendName(m.LiveFailedAt, name)
}

func appendName(names []string, name string) []string {
	if len(names) == maxNamed {
		return names
	}
	return append(names, name)
}

func (m *comparer) countCompared(r pairedRequest, ofCopy, ofLive judgedReply, reshaped *difference) {
	m.Compared++
	m.copyLatencies = append(m.copyLatencies, ofCopy.Latency)
	m.liveLatencies = append(m.liveLatencies, ofLive.Latency)
	m.measureAnswers(ofLive, ofCopy, r.name)
	if reshaped == nil {
		return
	}
	m.Reshaped++
	if m.Reshaped == 1 {
		c := r.check
		m.FirstReshaped = fmt.Sprintf("for %s, %s is %s, and the live model's is %s",
			r.name, c.place(reshaped), c.describe(reshaped.got), c.describe(reshaped.want))
	}
}

// restarted forgets the counts, and keeps what is known of the live pod.
func (m *comparer) restarted() comparer {
	return comparer{Comparison: Comparison{Pod: m.Pod, LiveServes: m.LiveServes, NotCompared: m.NotCompared}}
}

func (m *comparer) result() *Comparison {
	c := m.Comparison
	c.Differed, c.Changed, c.LiveUnstable = m.estimate.differed, m.estimate.changed(), m.estimate.liveVaried
	c.New, c.Live = latenciesOf(m.copyLatencies), latenciesOf(m.liveLatencies)
	if c.Compared == 0 && c.NotCompared == "" {
		c.NotCompared = "the live model fails each request"
	}
	return &c
}

func latenciesOf(times []time.Duration) Latencies {
	if len(times) == 0 {
		return Latencies{}
	}
	slices.Sort(times)
	percentile := func(percent int) time.Duration { return times[(len(times)*percent+99)/100-1] }
	return Latencies{Median: percentile(50), P99: percentile(99)}
}
