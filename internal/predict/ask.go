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
	p, err := protocolNamed(e.Protocol)
	if err != nil {
		return c.unreachable("the protocol is unknown", err)
	}
	err = a.slots.Acquire(ctx, 1)
	if err != nil {
		return c.unreachable("the pod was not asked", err)
	}
	defer a.slots.Release(1)

	t, err := a.dialer.dial(ctx, e.Namespace, e.Pod)
	if errors.Is(err, errForbidden) {
		answer := c.unreachable("you may not port-forward to the pod", err)
		answer.Status = http.StatusForbidden
		return answer
	}
	if err != nil {
		return c.unreachable("the port-forward could not be opened", err)
	}
	defer t.close()

	first := c.askOnce(ctx, t, e, p)
	if first.Outcome != status.PredictionGood {
		return first
	}
	second := c.askOnce(ctx, t, e, p)
	if second.Refused { // the tunnel has been seen to work
		second = Answer{Outcome: status.PredictionFailed, Fault: errRefused.Error()}
	}
	second.Latency = max(first.Latency, second.Latency)
	if second.Outcome == status.PredictionFailed || second.Outcome == status.PredictionWrong {
		second.Fault += ", on the second request"
	}
	return second
}

// askOnce blames the model only once the tunnel is known to work.
func (c Check) askOnce(ctx context.Context, t *tunnel, e sdep.Entrypoint, p *protocol) Answer {
	conn, err := t.connect(ctx, e.Port)
	if err != nil {
		return c.unanswered(err)
	}
	defer conn.abort()

	timeout := cmp.Or(c.Timeout, DefaultTimeout)
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	done := make(chan exchange, 1)
	go func() { done <- post(conn, e, cmp.Or(c.Path, p.path(e.Node)), c.Request) }()

	select {
	case x := <-done:
		return c.conclude(ctx, conn, p, x)
	case <-ctx.Done():
		return c.unanswered(ctx.Err())
	case <-timer.C:
	}
	probed := time.Now()
	err = t.probe(ctx, e.Port)
	if err != nil {
		return c.unanswered(err)
	}
	// What held up the probe may have held up the request or its answer, so that time is not the model's.
	timer.Reset(time.Since(probed))
	select {
	case x := <-done:
		return c.conclude(ctx, conn, p, x)
	case <-ctx.Done():
		return c.unanswered(ctx.Err())
	case <-timer.C:
		return Answer{Outcome: status.PredictionFailed, Latency: timeout, Fault: "the model did not answer within " + words.Duration(timeout)}
	}
}

func (c Check) conclude(ctx context.Context, conn *connection, p *protocol, x exchange) Answer {
	var answer Answer
	switch {
	case x.err == nil:
		answer = c.judge(p, x.reply)
	case x.cutShort:
		answer = c.unanswered(conn.outcome(ctx))
	default:
		answer = Answer{Outcome: status.PredictionFailed, Fault: "the answer is not valid HTTP", Detail: c.excerpt(x.err.Error(), maxDetailLength)}
	}
	answer.Status, answer.Latency = x.status, x.latency
	return answer
}

// unanswered takes an error of the tunnel. Only one of those is known to be the model's doing.
func (c Check) unanswered(err error) Answer {
	switch {
	case errors.Is(err, errClosed):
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
