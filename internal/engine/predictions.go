package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/release/preview"
	"example.com/kubectl-seldon/pkg/status"
)

// askAgainAfter is the pause after an answer that was not good.
const askAgainAfter = 2 * time.Second

// Predictions asks the pods of SeldonDeployments, and puts the outcomes in the store.
type Predictions struct {
	// Ask is that of a predict.Asker.
	Ask    func(context.Context, sdep.Entrypoint, predict.Check) predict.Answer
	Masker *redact.Masker
	// NewExam, if set, has each pod sent all the Cases of its check, as for a copy. Otherwise it gets the first.
	NewExam func(of kube.Key, predictor string) *predict.Exam
	examine func(context.Context, sdep.Entrypoint, predict.Check, *predict.Exam) predict.Answer
	exams   map[kube.Key]*predict.Exam
	// now is the API server's clock.
	now    func() time.Time
	checks map[kube.Key]Checks
	asking map[kube.Key]bool
}

// NewPredictions has nothing to ask yet.
func NewPredictions(client *cluster.Client, masker *redact.Masker) *Predictions {
	asker := predict.NewAsker(client.Config)
	return &Predictions{Ask: asker.Ask, examine: asker.Examine, Masker: masker, now: client.Now,
		checks: map[kube.Key]Checks{}, asking: map[kube.Key]bool{}, exams: map[kube.Key]*predict.Exam{}}
}

// Checks are those of one model, by predictor. The name "" is for all that have no other.
type Checks map[string]predict.Check

// Of returns a predictor's, and whether it has one.
func (c Checks) Of(predictor string) (predict.Check, bool) {
	check, ok := c[predictor]
	if !ok {
		check, ok = c[""]
	}
	return check, ok
}

// Add notes a model's checks, if they could prove something of its spec. That may be nil.
func (p *Predictions) Add(key kube.Key, spec *unstructured.Unstructured, checks Checks, ignoreFields []string) error {
	p.checks[key] = checks
	if spec == nil {
		return nil
	}
	s, err := sdep.Decode(spec)
	if err != nil {
		return nil //nolint:nilerr // the verdict reports it
	}
	refusal := func(why any) error {
		return cmderror.New(status.Usage, "%s cannot be asked for this prediction: %v", key.Name, why)
	}
	for _, name := range slices.Sorted(maps.Keys(checks)) {
		if name != "" && !slices.ContainsFunc(s.Spec.Predictors, func(p sdep.Predictor) bool { return p.Name == name }) {
			return refusal("it has no predictor " + name)
		}
		if err := checks[name].Validate(s.Spec.Protocol); err != nil {
			return refusal(err)
		}
	}
	s.Spec.Predictors = slices.DeleteFunc(s.Spec.Predictors, func(p sdep.Predictor) bool {
		_, asked := checks.Of(p.Name)
		return !asked
	})
	if skipped := preview.NeverCalled(s, ignoreFields); len(skipped) > 0 {
		return cmderror.New(status.NeverCalled, "a good answer of %s would prove nothing: %s", key.Name, skipped[0].Message)
	}
	return nil
}

// Override replaces the checks of some predictors of a model that has been added.
func (p *Predictions) Override(key kube.Key, checks Checks) {
	if added := p.checks[key]; added != nil {
		maps.Copy(added, checks)
	}
}

// PredictionNeeds returns the rights that asking the pods of a namespace takes.
func PredictionNeeds(namespace string) (needs []cluster.Need) {
	for _, verb := range predict.Verbs {
		needs = append(needs, cluster.Need{Verb: verb, Resource: predict.Resource, Namespace: namespace})
	}
	return needs
}

// An attempt asks one pod.
type attempt struct {
	of       kube.Key
	last     status.Prediction
	endpoint sdep.Entrypoint
	// check has no Request if the pod's predictor is not to be asked.
	check predict.Check
	// readySince is by the cluster's clock.
	readySince time.Time
	predictor  string
	// exam is nil unless the pod gets all the requests.
	exam *predict.Exam
}

// attempts returns one for each ready pod that has not answered well, and is not being asked.
func (p *Predictions) attempts(key kube.Key, report status.Report, s status.Snapshot) (all []attempt) {
	open := slices.DeleteFunc(slices.Clone(report.Predictions), func(last status.Prediction) bool {
		return last.Outcome == status.PredictionGood || p.asking[podKey(key, last.Pod)]
	})
	if len(open) == 0 {
		return nil
	}
	spec, err := sdep.Decode(s.SeldonDeployment)
	if err != nil {
		return nil // then the report has no pods to ask
	}
	workloads, mask := spec.Workloads(), p.Masker.With(s.SeldonDeployment).Text
	for _, last := range open {
		pod := s.Pods[slices.IndexFunc(s.Pods, func(pod *corev1.Pod) bool { return pod.Name == last.Pod })]
		name := deploymentOf(report, pod.Name)
		for _, d := range s.Deployments {
			if workload := sdep.Find(workloads, name); d.Name == name && workload != nil && kube.IsReady(pod) {
				endpoint, _ := sdep.EntrypointOf(workload, &d.Spec.Template.Spec, pod.Name)
				check, _ := p.checks[key].Of(workload.Predictor.Name)
				check.Mask = mask
				all = append(all, attempt{key, last, endpoint, check, kube.PodCondition(pod, corev1.PodReady).LastTransitionTime.Time, workload.Predictor.Name, nil})
				break
			}
		}
	}
	return all
}

func podKey(of kube.Key, pod string) kube.Key {
	return kube.Key{Kind: "Pod", Namespace: of.Namespace, Name: pod}
}

func deploymentOf(report status.Report, pod string) string {
	for _, d := range report.Deployments {
		for _, rs := range d.ReplicaSets {
			if slices.ContainsFunc(rs.Pods, func(p status.Pod) bool { return p.Name == pod }) {
				return d.Name
			}
		}
	}
	return ""
}

func (p *Predictions) ask(ctx context.Context, a attempt) *store.Prediction {
	answer := predict.Answer{Outcome: status.PredictionSkipped}
	if a.exam != nil {
		answer = p.examine(ctx, a.endpoint, a.check, a.exam)
	} else if a.check.Request != nil {
		answer = p.Ask(ctx, a.endpoint, a.check)
	}
	if answer.Refused && a.last.Outcome == status.PredictionFailed { // the tunnel has been seen to work, so the request has brought the model down
		answer = predict.Answer{Outcome: status.PredictionFailed, Cause: status.CauseNoAnswer, Fault: "the model refused the connection"}
	}
	outcome := status.Prediction{Pod: a.last.Pod, Basis: a.last.Basis, Outcome: answer.Outcome, Cause: answer.Cause,
		Status: answer.Status, Latency: answer.Latency, Fault: answer.Fault, Detail: answer.Detail, Reason: answer.Reason, Time: p.now().UTC()}
	if a.exam != nil && len(a.check.Cases) > 1 {
		outcome.Requests, outcome.Sent = len(a.check.Cases), a.exam.Sent
	}
	if answer.Outcome == status.PredictionFailed && a.last.Outcome != status.PredictionUnreachable {
		outcome.FailingSince = kube.Earlier(a.last.FailingSince, outcome.Time)
	} else if answer.Outcome == status.PredictionFailed || answer.Refused {
		outcome.FailingSince = outcome.Time
	}
	return store.NewPrediction(a.of, outcome)
}

// Task asks each pod as soon as the report calls for it, and again and again until it answers well.
func (p *Predictions) Task(look Look) {
	if look.Snapshot.Outage != "" {
		return
	}
	for _, a := range p.attempts(look.Key, look.State.Report, look.Snapshot) {
		pod := podKey(a.of, a.last.Pod)
		p.asking[pod], a.exam = true, p.examFor(look, a)
		look.Go(func(ctx context.Context) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(a.last.Time.Add(askAgainAfter).Sub(p.now())):
			}
			outcome := p.ask(ctx, a)
			if ctx.Err() != nil {
				return
			}
			look.InLoop(func() {
				p.asking[pod] = a.exam != nil && outcome.Prediction.Outcome == status.PredictionWrong // production has been asked enough
				look.objects.Apply(store.Change{Object: outcome})
			})
		})
	}
}

// examFor returns the pod's, which lasts from one attempt to the next, or nil.
func (p *Predictions) examFor(look Look, a attempt) *predict.Exam {
	pod := podKey(a.of, a.last.Pod)
	if p.NewExam == nil || len(a.check.Cases) == 0 {
		return nil
	} else if p.exams[pod] == nil {
		p.exams[pod] = p.NewExam(a.of, a.predictor)
	}
	p.exams[pod].Progress = func(sent int, warm bool) {
		progress := a.last
		if warm || a.last.Outcome != status.PredictionFailed { // otherwise that failure stands, and its debounce goes on
			progress = status.Prediction{Pod: a.last.Pod, Basis: a.last.Basis, Time: p.now().UTC()}
		}
		progress.Requests, progress.Sent = len(a.check.Cases), sent
		look.InLoop(func() { look.objects.Apply(store.Change{Object: store.NewPrediction(a.of, progress)}) })
	}
	return p.exams[pod]
}

// AskOnce is for a single look. A pod that fails is taken to have done so since it became ready.
func (p *Predictions) AskOnce(ctx context.Context, objects *store.Store, reports map[kube.Key]status.Report) {
	var attempts []attempt
	for key, report := range reports {
		attempts = append(attempts, p.attempts(key, report, objects.Snapshot(key))...)
	}
	outcomes := make([]*store.Prediction, len(attempts))
	var group sync.WaitGroup
	for i, a := range attempts {
		a.last.FailingSince = a.readySince
		group.Go(func() { outcomes[i] = p.ask(ctx, a) })
	}
	group.Wait()
	for _, outcome := range outcomes {
		objects.Apply(store.Change{Object: outcome})
	}
}
