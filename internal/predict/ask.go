package predict

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/rest"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// MaxInFlight is how many pods one Asker asks at a time.
const MaxInFlight = 8

// An Asker asks pods for predictions. It is safe for concurrent use.
type Asker struct {
	forwarder *cluster.PortForwarder
	slots     *semaphore.Weighted
}

// NewAsker makes no request yet.
func NewAsker(config *rest.Config) *Asker {
	return &Asker{forwarder: cluster.NewPortForwarder(config), slots: semaphore.NewWeighted(MaxInFlight)}
}

// Ask sends the request twice, because some models answer only once, and stops at the first bad answer.
// The check must have passed Validate. If ctx ends first, the outcome is Unreachable.
func (a *Asker) Ask(ctx context.Context, e sdep.Entrypoint, c Check) Answer {
	if err := a.slots.Acquire(ctx, 1); err != nil {
		return c.unreachable("the pod was not asked", err)
	}
	defer a.slots.Release(1)
	pod, failure := a.connect(ctx, e, c, connectionPerRequest)
	if pod == nil {
		return failure
	}
	defer pod.close()
	return pod.withTransport(pod.askTwice(ctx, c))
}

func (p *podClient) askTwice(ctx context.Context, c Check) Answer {
	first := p.ask(ctx, c).Answer
	if first.Outcome != status.PredictionGood {
		return first
	}
	second := p.ask(ctx, c).Answer
	second.Latency = max(first.Latency, second.Latency)
	if second.Outcome == status.PredictionFailed || second.Outcome == status.PredictionWrong {
		second.Fault += ", on the second request"
	}
	return second
}

// A podClient asks one pod, one request at a time, and judges each answer.
type podClient struct {
	entrypoint sdep.Entrypoint
	protocol   *protocol
	transport  transport
	// overREST takes the transport's place if the pod cannot be asked over gRPC, and whyREST says why.
	overREST transport
	whyREST  string
	// hasAnswered is set once a port-forward to the pod has been seen to work.
	hasAnswered bool
}

// connect returns a client, or else the Answer that says why there is none.
func (a *Asker) connect(ctx context.Context, e sdep.Entrypoint, c Check, reuse connectionReuse) (*podClient, Answer) {
	p, err := protocolNamed(e.Protocol)
	if err != nil {
		return nil, c.unreachable("the protocol is unknown", err)
	}
	forward, err := a.forwarder.Open(ctx, e.Namespace, e.Pod)
	if errors.Is(err, cluster.ErrPortForwardForbidden) {
		answer := c.unreachable("you may not port-forward to the pod", err)
		answer.Cause, answer.Status = status.CauseForbidden, http.StatusForbidden
		return nil, answer
	}
	if err != nil {
		return nil, c.unreachable("the port-forward could not be opened", err)
	}
	overHTTP := &httpTransport{
		forward:    forward,
		port:       e.Port,
		useTLS:     e.TLS,
		path:       cmp.Or(c.Path, p.path(e.Node)),
		timeout:    cmp.Or(c.Timeout, DefaultTimeout),
		reuse:      reuse,
		refusesNaN: p.executorParses && e.Node == "",
	}
	pod := &podClient{entrypoint: e, protocol: p, transport: overHTTP, overREST: overHTTP}
	switch {
	case e.GRPCPort == 0:
	case c.Path != "":
		pod.whyREST = "--predict-path names a REST route"
	case p.findMethod == nil:
		pod.whyREST = "requests in the " + p.name + " protocol do not have the types that gRPC needs"
	default:
		pod.transport = &grpcTransport{forward: forward, entrypoint: e, timeout: overHTTP.timeout, findMethod: p.findMethod}
	}
	return pod, Answer{}
}

// withTransport adds to an answer how the pod was asked.
func (p *podClient) withTransport(a Answer) Answer {
	a.OverGRPC, a.WhyREST = p.transport != p.overREST, p.whyREST
	return a
}

func (p *podClient) close() { p.transport.close() }

// ask sends the check's Request.
func (p *podClient) ask(ctx context.Context, c Check) judgedReply {
	r, err := p.transport.send(ctx, c.Request)
	if errors.Is(err, errNoReflection) {
		p.transport, p.whyREST = p.overREST, err.Error()
		r, err = p.transport.send(ctx, c.Request)
	}
	var judged judgedReply
	if err == nil {
		p.hasAnswered = true
		judged = c.judge(p.protocol, p.entrypoint, r)
	} else {
		judged.Answer = p.unanswered(c, err)
	}
	judged.Status, judged.Latency, judged.body = r.code, r.latency, r.body
	return judged
}

// unanswered takes an error of the transport. Few of those are known to be the model's doing.
func (p *podClient) unanswered(c Check, err error) Answer {
	failed := Answer{Outcome: status.PredictionFailed, Cause: status.CauseNoAnswer}
	fault, isModelsFault := errors.AsType[*modelFault](err)
	switch {
	case isModelsFault:
		failed.Fault, failed.Detail = fault.summary, c.excerpt(fault.detail, maxDetailLength)
	case errors.Is(err, cluster.ErrClosedByPod):
		failed.Fault = "the model closed the connection without a whole answer"
	case errors.Is(err, cluster.ErrRefusedByPod) && p.hasAnswered:
		failed.Fault = "the model refused the connection"
	case errors.Is(err, cluster.ErrRefusedByPod):
		return Answer{Outcome: status.PredictionUnreachable, Refused: true,
			Fault: "the pod is Ready, but refuses a port-forward. " +
				"A healthy pod does that too if it runs under gVisor or Kata, or listens only on its pod IP"}
	default:
		return c.unreachable("the port-forward broke", err)
	}
	return failed
}

func (c Check) unreachable(fault string, err error) Answer {
	return Answer{Outcome: status.PredictionUnreachable, Fault: fault, Detail: c.excerpt(err.Error(), maxDetailLength)}
}
