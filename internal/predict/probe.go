package predict

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/pkg/status"
)

// askAgainAfter is the pause after an answer that was not good.
const askAgainAfter = 2 * time.Second

// A Probe asks the new pods of SeldonDeployments for predictions. It is an engine.Probe.
type Probe struct {
	// Ask is that of an Asker.
	Ask func(context.Context, sdep.Entrypoint, Check) Answer
	// NewExam, if set, has each pod sent all the Cases of its check, as for a copy. Otherwise a pod gets the first.
	NewExam func(of kube.Key, predictor string) *Exam

	asker  *Asker
	masker *redact.Masker
	// now is the API server's clock.
	now  func() time.Time
	plan Plan
	// asking and exams are by pod.
	asking map[kube.Key]bool
	exams  map[kube.Key]*Exam
}

// NewProbe makes no request yet.
func NewProbe(client *cluster.Client, masker *redact.Masker, plan Plan) *Probe {
	asker := NewAsker(client.Config)
	return &Probe{
		Ask: asker.Ask, asker: asker, masker: masker, now: client.Now, plan: plan,
		asking: map[kube.Key]bool{}, exams: map[kube.Key]*Exam{},
	}
}

// Asks reports whether there is a request for a model.
func (p *Probe) Asks(model kube.Key) bool { return len(p.plan[model]) > 0 }

// An attempt asks one pod.
type attempt struct {
	model, pod kube.Key
	predictor  string
	last       status.Prediction
	entrypoint sdep.Entrypoint
	// check has no Request if the pod's predictor is not to be asked.
	check Check
	// exam is nil unless the pod gets all the requests.
	exam *Exam
}

// Sample asks each pod as soon as the report calls for it, and again and again until it answers well.
func (p *Probe) Sample(look engine.Look) {
	if look.Snapshot.Outage != "" {
		return
	}
	for _, a := range p.attempts(look) {
		p.asking[a.pod] = true
		a.exam = p.examFor(look, a)
		look.Go(func(ctx context.Context) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(a.last.Time.Add(askAgainAfter).Sub(p.now())):
			}
			prediction := p.ask(ctx, a)
			if ctx.Err() != nil {
				return
			}
			look.Record(sampleOf(a.model, prediction), func() {
				// After an exam's final verdict, the live model has been asked enough.
				p.asking[a.pod] = a.exam != nil && prediction.Outcome == status.PredictionWrong
			})
		})
	}
}

func sampleOf(model kube.Key, prediction status.Prediction) *store.Sample {
	return store.Sample{Prediction: &prediction}.For(model, "Prediction", prediction.Pod)
}

// attempts returns one for each ready pod that has not answered well, and is not being asked.
func (p *Probe) attempts(look engine.Look) (all []attempt) {
	s := look.Snapshot
	podKey := func(name string) kube.Key { return kube.Key{Kind: "Pod", Namespace: look.Key.Namespace, Name: name} }
	open := slices.DeleteFunc(slices.Clone(look.Update.Report.Predictions), func(last status.Prediction) bool {
		return last.Outcome == status.PredictionGood || p.asking[podKey(last.Pod)]
	})
	if len(open) == 0 {
		return nil
	}
	spec, err := sdep.Decode(s.SeldonDeployment)
	if err != nil {
		return nil // then the report has no pods to ask
	}
	workloads, mask := spec.Workloads(), p.masker.With(s.SeldonDeployment).Text
	for _, last := range open {
		pod := s.Pods[slices.IndexFunc(s.Pods, func(pod *corev1.Pod) bool { return pod.Name == last.Pod })]
		name := describe.DeploymentOf(look.Update.Report, pod.Name)
		i := slices.IndexFunc(s.Deployments, func(d *appsv1.Deployment) bool { return d.Name == name })
		workload := sdep.Find(workloads, name)
		if i < 0 || workload == nil || !kube.IsReady(pod) {
			continue
		}
		a := attempt{model: look.Key, pod: podKey(pod.Name), predictor: workload.Predictor.Name, last: last}
		a.entrypoint, _ = sdep.EntrypointOf(workload, &s.Deployments[i].Spec.Template.Spec, pod.Name)
		a.check, _ = p.plan[look.Key].Of(a.predictor)
		a.check.Mask = mask
		if look.Only { // with no later look, a pod that fails is taken to have done so since it became ready
			a.last.FailingSince = kube.PodCondition(pod, corev1.PodReady).LastTransitionTime.Time
		}
		all = append(all, a)
	}
	return all
}

func (p *Probe) ask(ctx context.Context, a attempt) status.Prediction {
	answer := Answer{Outcome: status.PredictionSkipped}
	if a.exam != nil {
		answer = p.asker.Examine(ctx, a.entrypoint, a.check, a.exam)
	} else if a.check.Request != nil {
		answer = p.Ask(ctx, a.entrypoint, a.check)
	}
	// The port-forward has been seen to work, so the request has brought the model down.
	if answer.Refused && a.last.Outcome == status.PredictionFailed {
		answer = Answer{Outcome: status.PredictionFailed, Cause: status.CauseNoAnswer, Fault: "the model refused the connection"}
	}
	prediction := status.Prediction{
		Pod: a.last.Pod, Basis: a.last.Basis, Time: p.now().UTC(), Outcome: answer.Outcome, Cause: answer.Cause,
		Status: answer.Status, Latency: answer.Latency, Fault: answer.Fault, Detail: answer.Detail, Reason: answer.Reason,
		OverGRPC: answer.OverGRPC, WhyREST: answer.WhyREST,
	}
	switch requests := len(a.check.Cases); {
	case requests > 1 && a.exam != nil:
		prediction.Requests, prediction.Sent = requests, a.exam.Sent
	case requests > 1:
		prediction.OneOf = requests
	}
	switch failed := answer.Outcome == status.PredictionFailed; {
	case failed && a.last.Outcome != status.PredictionUnreachable:
		prediction.FailingSince = kube.Earlier(a.last.FailingSince, prediction.Time)
	case failed, answer.Refused:
		prediction.FailingSince = prediction.Time
	}
	return prediction
}

// examFor returns the pod's exam, which lasts from one attempt to the next, or nil.
func (p *Probe) examFor(look engine.Look, a attempt) *Exam {
	if p.NewExam == nil || len(a.check.Cases) == 0 {
		return nil
	}
	if p.exams[a.pod] == nil {
		p.exams[a.pod] = p.NewExam(a.model, a.predictor)
	}
	p.exams[a.pod].Progress = func(sent int, warm bool) {
		progress := a.last
		if warm || a.last.Outcome != status.PredictionFailed { // otherwise that failure stands, and its debounce goes on
			progress = status.Prediction{Pod: a.last.Pod, Basis: a.last.Basis, Time: p.now().UTC()}
		}
		progress.Requests, progress.Sent = len(a.check.Cases), sent
		look.Record(sampleOf(a.model, progress))
	}
	return p.exams[a.pod]
}
