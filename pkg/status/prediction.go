package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
)

// A PredictionOutcome says how asking a pod ended.
type PredictionOutcome string

// The outcomes. A pod that has not been asked has none.
const (
	PredictionGood PredictionOutcome = "Good"
	// PredictionFailed is an error, an unusable answer, or none in time.
	PredictionFailed PredictionOutcome = "Failed"
	// PredictionWrong is an answer that is not the expected one.
	PredictionWrong PredictionOutcome = "Wrong"
	// PredictionUnreachable is a port-forward that failed, which says nothing of the model.
	// With a FailingSince, the pod has been refusing it.
	PredictionUnreachable PredictionOutcome = "Unreachable"
	// PredictionSkipped is for a pod whose predictor has no request.
	PredictionSkipped PredictionOutcome = "Skipped"
)

// A PredictionCause says why a pod gave no good prediction, in terms that hold for every transport.
type PredictionCause string

// The causes. A port-forward that merely broke has none.
const (
	// CauseForbidden is a port-forward that the user may not open.
	CauseForbidden PredictionCause = "Forbidden"
	// CauseNoAnswer is a model that took too long, closed the connection, or does not speak the transport.
	CauseNoAnswer PredictionCause = "NoAnswer"
	// CauseNoRoute is a server that does not know the route, or the model that it names.
	CauseNoRoute PredictionCause = "NoRoute"
	// CauseModelError is any other error that the server reports as one.
	CauseModelError PredictionCause = "ModelError"
	// CauseBadAnswer is an answer that the server reports as a success, but whose content is not good.
	CauseBadAnswer PredictionCause = "BadAnswer"
)

// A Prediction is how one pod stands with the request for one.
type Prediction struct {
	Pod string `json:"pod"`
	// Basis changes whenever the pod must be asked again: after a restart, or once another pod of its graph has been replaced.
	Basis   string            `json:"basis"`
	Outcome PredictionOutcome `json:"outcome"`
	Cause   PredictionCause   `json:"cause,omitempty"`
	// Status is the HTTP status of the model's answer, or 0. It is only shown: verdicts go by the Cause.
	Status  int           `json:"status,omitempty"`
	Latency time.Duration `json:"latency,omitempty"`
	// Fault says what was wrong, and Detail quotes the model or the network. A trace has no Detail.
	Fault  string `json:"fault,omitempty"`
	Detail string `json:"-"`
	// Reason, if set, takes the place of BadPrediction.
	Reason Reason `json:"reason,omitempty"`
	// Requests is set if the pod is sent several. Until there is an Outcome, Sent says how far that has come.
	Requests int `json:"requests,omitempty"`
	Sent     int `json:"sent,omitempty"`
	// OneOf is how many requests there are, if the pod is sent only one of several.
	OneOf int `json:"oneOf,omitempty"`
	// OverGRPC is set if the pod was asked so. WhyREST says why it was not, if its callers use gRPC.
	OverGRPC bool   `json:"overGRPC,omitempty"`
	WhyREST  string `json:"whyREST,omitempty"`
	// FailingSince is the first of an unbroken series of failures, and Time is when this answer came.
	FailingSince time.Time `json:"failingSince,omitzero"`
	Time         time.Time `json:"time"`
}

func (p Prediction) isBad() bool {
	return p.Outcome == PredictionFailed || p.Outcome == PredictionWrong
}

// An askedPod is a new pod at which requests enter.
type askedPod struct {
	Prediction
	deployment Deployment
	container  string
}

// findPredictions pairs each pod that is to be asked with its last answer.
func (ev *evaluation) findPredictions() (all []askedPod) {
	if !ev.options.RequirePredictions {
		return nil
	}
	for _, r := range ev.rollouts {
		if !r.view.CarriesSpec || r.replicaSet == nil {
			continue
		}
		endpoint, isEntry := sdep.EntrypointOf(r.workload, &r.deployment.Spec.Template.Spec, "")
		if !isEntry || endpoint.CallsOtherPods && !ev.onlyNewPodsServe() {
			continue
		}
		for _, pod := range r.active {
			last := ev.lastPrediction(pod.Name, ev.basis(r, pod, endpoint.CallsOtherPods))
			if last.Outcome == PredictionSkipped {
				ev.note("predictor " + r.view.Predictor + " was not asked for a prediction, since no request is for it")
			} else if kube.IsReady(pod) || last.isBad() { // a request may be what crashes it
				all = append(all, askedPod{last, r.view, endpoint.Container})
			}
		}
	}
	return all
}

func (ev *evaluation) onlyNewPodsServe() bool {
	reason := ev.awaited().reason
	return reason == "" || reason == OperatorNotReady
}

func (ev *evaluation) basis(r *rollout, pod *corev1.Pod, callsOtherPods bool) string {
	basis := fmt.Sprint(viewPod(pod).Restarts, " restarts")
	for _, other := range ev.rollouts {
		if callsOtherPods && other.replicaSet != nil && other.view.Predictor == r.view.Predictor && other.workload.Role == sdep.RunsModels {
			basis += ", " + other.replicaSet.Name
		}
	}
	return basis
}

// lastPrediction forgets an answer on another basis, unless it was a failure, which stands until a better one comes.
func (ev *evaluation) lastPrediction(pod, basis string) Prediction {
	for _, p := range ev.snapshot.Predictions {
		if p.Pod == pod && (p.Basis == basis || p.isBad()) {
			p.Basis = basis
			return p
		}
	}
	return Prediction{Pod: pod, Basis: basis}
}

func predictionsOf(asked []askedPod) []Prediction {
	var all []Prediction
	for _, pod := range asked {
		all = append(all, pod.Prediction)
	}
	return all
}

// awaitedPredictions is the last condition of Available. It passes on what the rollout itself still awaits.
func (ev *evaluation) awaitedPredictions(rollout awaiting) (awaited awaiting, notes []string) {
	good := slices.DeleteFunc(predictionsOf(ev.asked), func(p Prediction) bool { return p.Outcome != PredictionGood })
	unreachable := slices.IndexFunc(ev.asked, func(p askedPod) bool { return p.Outcome == PredictionUnreachable })
	switch {
	case !ev.options.RequirePredictions || rollout.reason != "":
		return rollout, nil
	case len(ev.asked) == 0:
		return rollout, []string{"no prediction was requested, since there is no pod to ask"}
	case len(good) == len(ev.asked):
		slowest := slices.MaxFunc(good, func(a, b Prediction) int { return cmp.Compare(a.Latency, b.Latency) }).Latency
		gave := words.Count(len(good), "pod") + " gave a good prediction"
		if _, total := progressOf(good); total > 0 {
			gave = fmt.Sprint(total, " requests each got a good prediction")
		}
		rollout.message += fmt.Sprintf("; %s within %s", gave, slowest.Truncate(time.Millisecond)+time.Millisecond)
		rollout.message += howAsked(good...)
		return rollout, nil
	case unreachable >= 0:
		pod := ev.asked[unreachable]
		return awaiting{
			reason:  Unreachable,
			message: "pod " + pod.Pod + " cannot be asked for a prediction: " + cmp.Or(pod.Detail, pod.Fault),
		}, nil
	}
	if _, total := progressOf(predictionsOf(ev.asked)); total > 0 {
		return awaiting{reason: NotPredicted, message: fmt.Sprint("sending ", total, " requests")}, nil
	}
	return awaiting{
		reason:  NotPredicted,
		message: fmt.Sprintf("%d of %s gave a good prediction", len(good), words.Count(len(ev.asked), "new pod")),
	}, nil
}

// howAsked says what the answers do and do not prove, as " (only 1 of 20 requests is sent to each pod)", or is empty.
func howAsked(all ...Prediction) string {
	var facts []string
	add := func(holds bool, fact string) {
		if holds && !slices.Contains(facts, fact) {
			facts = append(facts, fact)
		}
	}
	for _, p := range all {
		add(p.OneOf > 0, fmt.Sprintf("only 1 of %d requests is sent to each pod", p.OneOf))
		add(p.OverGRPC, "asked over gRPC")
		add(p.WhyREST != "", "REST was used in place of gRPC, since "+p.WhyREST)
	}
	if len(facts) == 0 {
		return ""
	}
	return " (" + strings.Join(facts, "; ") + ")"
}

// progressOf sums up the pods that are sent several requests.
func progressOf(all []Prediction) (sent, total int) {
	for _, p := range all {
		sent, total = sent+p.Sent, total+p.Requests
	}
	return sent, total
}

// badPrediction names the pod with a wrong answer, or else the one that has been failing for longest.
func (ev *evaluation) badPrediction() []Problem {
	bad := slices.DeleteFunc(slices.Clone(ev.asked), func(p askedPod) bool { return !p.isBad() })
	if len(bad) == 0 {
		return nil
	}
	pod := slices.MinFunc(bad, func(a, b askedPod) int { return a.FailingSince.Compare(b.FailingSince) }) // a wrong one has the zero time
	p := Problem{
		Reason: BadPrediction, Key: pod.Pod, Patience: AtOnce, Since: pod.Time, Pod: pod.Pod, Container: pod.container, Crashed: true,
		Message: "a pod is Ready, but " + pod.Fault + howAsked(pod.Prediction),
		Next:    "check the model against the expected answer; --predict-tolerance allows for rounding",
	}
	if pod.Detail != "" {
		p.Details = strings.Split(pod.Detail, "\n")
	}
	if pod.Reason != "" {
		p.Reason, p.Message, p.Crashed, p.Next = pod.Reason, pod.Fault, false, ""
	} else if pod.Cause != CauseBadAnswer && pod.Requests > 0 {
		p.Next = ""
	}
	if pod.Outcome == PredictionFailed { // models warm up
		p.Patience, p.Since, p.Tries = OneDebounce, pod.FailingSince, Tries{Needed: true, First: pod.FailingSince, Last: pod.Time}
		p.Next = ev.kubectl("logs %s -c %s", pod.Pod, pod.container)
		graph := sdep.Find(ev.current.workloads, pod.deployment.Name).Predictor.Graph
		if len(graph.Children) > 0 || graph.Name != pod.container {
			p.Next = ev.kubectl("seldon logs %s --predictor %s", ev.current.Name, pod.deployment.Predictor)
		}
	}
	if pod.Cause == CauseNoRoute {
		p.Next = "if the server has another route, or another name for the model, give it with --predict-path, " +
			"such as /predict or /v2/models/NAME/infer"
	}
	return []Problem{p.of(pod.deployment)}
}
