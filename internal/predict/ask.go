package predict

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// MaxInFlight is how many pods one Asker asks at a time.
const MaxInFlight = 8

// The rights that asking needs in the pod's namespace. A WebSocket is opened with get, and SPDY with create.
var (
	Resource = schema.GroupResource{Resource: "pods/portforward"}
	Verbs    = []string{"create", "get"}
)

// An Asker asks pods for predictions. It is safe for concurrent use.
type Asker struct {
	dialer *dialer
	slots  *semaphore.Weighted
}

// NewAsker makes no request yet.
func NewAsker(config *rest.Config) *Asker {
	return &Asker{dialer: &dialer{config: rest.CopyConfig(config)}, slots: semaphore.NewWeighted(MaxInFlight)}
}

// Ask sends the request twice, because some models answer only once, and stops at the first bad answer.
// The check must have passed Validate. If ctx ends first, the outcome is Unreachable.
func (a *Asker) Ask(ctx context.Context, e sdep.Entrypoint, c Check) Answer {
	if err := a.slots.Acquire(ctx, 1); err != nil {
		return c.unreachable("the pod was not asked", err)
	}
	defer a.slots.Release(1)
	s, refusal := a.open(ctx, e, c)
	if s == nil {
		return refusal
	}
	defer s.close()
	first, _ := s.ask(ctx, c)
	if first.Outcome != status.PredictionGood {
		return first
	}
	second, _ := s.ask(ctx, c)
	second.Latency = max(first.Latency, second.Latency)
	if second.Outcome == status.PredictionFailed || second.Outcome == status.PredictionWrong {
		second.Fault += ", on the second request"
	}
	return second
}

// A session asks one pod, one request at a time.
type session struct {
	sdep.Entrypoint
	protocol *protocol
	tunnel   *tunnel
	// keepAlive lets requests share a connection, which is idle between two of them.
	keepAlive bool
	idle      *line
	// answered is set once the tunnel has been seen to work.
	answered bool
}

// open returns a session, or else the Answer that says why there is none.
func (a *Asker) open(ctx context.Context, e sdep.Entrypoint, c Check) (*session, Answer) {
	p, err := protocolNamed(e.Protocol)
	if err != nil {
		return nil, c.unreachable("the protocol is unknown", err)
	}
	t, err := a.dialer.dial(ctx, e.Namespace, e.Pod)
	if errors.Is(err, errForbidden) {
		answer := c.unreachable("you may not port-forward to the pod", err)
		answer.Status = http.StatusForbidden
		return nil, answer
	} else if err != nil {
		return nil, c.unreachable("the port-forward could not be opened", err)
	}
	return &session{Entrypoint: e, protocol: p, tunnel: t}, Answer{}
}

func (s *session) close() { s.tunnel.close() }

// ask also returns the body of the answer.
func (s *session) ask(ctx context.Context, c Check) (Answer, []byte) {
	l := s.idle
	reused := l != nil
	if s.idle = nil; !reused {
		conn, err := s.tunnel.connect(ctx, s.Port)
		if err != nil {
			return s.unanswered(c, err), nil
		}
		l = newLine(conn, s.TLS, s.keepAlive)
	}
	x, err := s.await(ctx, l, c)
	if err == nil && x.err == nil && s.keepAlive && !x.last && x.status == http.StatusOK && len(x.body) <= MaxAnswerSize {
		s.idle = l
	} else {
		defer l.abort()
	}
	var answer Answer
	switch {
	case errors.Is(err, errTooSlow):
		answer = Answer{Outcome: status.PredictionFailed, Fault: "the model did not answer within " + words.Duration(x.latency)}
	case err != nil:
		answer = s.unanswered(c, err)
	case x.err == nil:
		answer, s.answered = c.judge(s.protocol, x.reply), true
	case x.cutShort && reused && x.status == 0: // a server may close an idle connection at any time
		return s.ask(ctx, c)
	case x.cutShort:
		answer = s.unanswered(c, l.outcome(ctx))
	default:
		answer = Answer{Outcome: status.PredictionFailed, Fault: "the answer is not valid HTTP", Detail: c.excerpt(x.err.Error(), maxDetailLength)}
	}
	answer.Status, answer.Latency = x.status, x.latency
	return answer, x.body
}

var errTooSlow = errors.New("no answer in time")

// await makes an exchange. It blames the model for being slow only once the tunnel is known to work.
func (s *session) await(ctx context.Context, l *line, c Check) (exchange, error) {
	timeout := cmp.Or(c.Timeout, DefaultTimeout)
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	done := make(chan exchange, 1)
	go func() { done <- l.post(cmp.Or(c.Path, s.protocol.path(s.Node)), c.Request) }()
	for probed := false; ; probed = true {
		select {
		case x := <-done:
			return x, nil
		case <-ctx.Done():
			return exchange{}, ctx.Err()
		case <-timer.C:
		}
		if probed {
			return exchange{latency: timeout}, errTooSlow
		}
		began := time.Now()
		if err := s.tunnel.probe(ctx, s.Port); err != nil {
			return exchange{}, err
		}
		// What held up the probe may have held up the request or its answer, so that time is not the model's.
		timer.Reset(time.Since(began))
	}
}

// unanswered takes an error of the tunnel. Few of those are known to be the model's doing.
func (s *session) unanswered(c Check, err error) Answer {
	switch {
	case errors.Is(err, errClosed), errors.Is(err, errRefused) && s.answered:
		return Answer{Outcome: status.PredictionFailed, Fault: err.Error()}
	case errors.Is(err, errRefused):
		return Answer{Outcome: status.PredictionUnreachable, Refused: true,
			Fault: "it is Ready, but refuses a port-forward. So does a healthy pod under gVisor or Kata, or one that listens only on its own address"}
	}
	return c.unreachable("the port-forward broke", err)
}

func (c Check) unreachable(fault string, err error) Answer {
	return Answer{Outcome: status.PredictionUnreachable, Fault: fault, Detail: c.excerpt(err.Error(), maxDetailLength)}
}
