package status

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/redact"
)

// Evaluate reports on a Snapshot of whose past nothing is known.
func Evaluate(s Snapshot, o Options) Report {
	return NewEvaluator(Origin{Before: s}, o).Evaluate(s)
}

// An Evaluator reports on the successive Snapshots of one rollout. It is not safe for concurrent use.
type Evaluator struct {
	origin  Origin
	options Options
	// previous and applied are the specs before and after the apply. Previous is set only if they differ.
	previous, applied *plan
	changes           []Change

	acceptsUnproven bool
	hasServed       bool
	evidence        operatorEvidence

	current   *plan
	templates map[types.UID]*templateMemo
	history   *podHistory
	// masker knows the secrets of masked. Finding them takes longer than the rest of an evaluation.
	masker *redact.Masker
	masked *unstructured.Unstructured
}

// A plan is a decoded SeldonDeployment with the Deployments that it calls for.
type plan struct {
	*sdep.SeldonDeployment
	source    *unstructured.Unstructured
	workloads []*sdep.Workload
}

func newPlan(object *unstructured.Unstructured) (*plan, error) {
	s, err := sdep.Decode(object)
	if err != nil {
		return nil, err
	}
	return &plan{SeldonDeployment: s, source: object, workloads: s.Workloads()}, nil
}

// NewEvaluator starts on a rollout.
func NewEvaluator(origin Origin, o Options) *Evaluator {
	o.MaxRestarts = cmp.Or(o.MaxRestarts, DefaultMaxRestarts)
	e := &Evaluator{origin: origin, options: o, templates: map[types.UID]*templateMemo{}}
	if isWorkload(origin.Applied) {
		e.changes = o.changesByApply(origin)
		return e
	}
	if origin.Applied != nil {
		e.readApply()
	}
	e.evidence = evidenceAtOrigin(origin, e.Changed())
	return e
}

func (e *Evaluator) readApply() {
	// A spec that cannot be read is reported by Evaluate, and tells nothing as a previous one.
	e.applied, _ = newPlan(e.origin.Applied)
	before := e.origin.Before.SeldonDeployment
	if before == nil || e.applied == nil || before.GetUID() != e.applied.UID {
		return
	}
	previous, err := newPlan(before)
	if err != nil {
		return
	}
	e.changes = e.options.changes(previous.SeldonDeployment, e.applied.SeldonDeployment)
	if len(e.changes) > 0 {
		e.previous = previous
	}
}

// Changes lists what the apply changed. It is empty after a first apply too, which Changed tells apart.
func (e *Evaluator) Changes() []Change { return e.changes }

// Changed reports whether there was an apply, and it gave the operator something to do.
func (e *Evaluator) Changed() bool {
	before, applied := e.origin.Before.subject(), e.origin.Applied
	if applied == nil {
		return false
	}
	return before == nil || before.GetUID() != applied.GetUID() || len(e.changes) > 0 || before.GetGeneration() != applied.GetGeneration()
}

// AcceptUnproven lets the rollout pass in spite of Report.Unproven. It is for when the
// operator has had the time to act on those changes with no Operator.Doubt, and so had nothing to do.
func (e *Evaluator) AcceptUnproven() { e.acceptsUnproven = true }

// An evaluation is the work on one Snapshot.
type evaluation struct {
	*Evaluator
	snapshot Snapshot
	pods     *podContext
	// groups has them all, and judged those whose pods the failure rules are applied to.
	groups, judged []*podGroup
	// plain is set if the subject is no SeldonDeployment. The fields about the operator are then empty.
	plain    *workloadPods
	asked    []askedPod
	operator drift.Version
	// rollouts has the Deployments that the spec calls for, then those that have left it.
	rollouts  []*rollout
	numbering drift.Numbering
	// routeDrift is kept apart, since the operator writes routes last.
	routeDrift []Drift
	selections []selection
	// doubtful has the values that may be left over from an earlier spec.
	doubtful []Drift
	// report has only the facts. The verdict is added to a copy.
	report Report
}

// Evaluate reports on the next Snapshot.
func (e *Evaluator) Evaluate(s Snapshot) Report {
	if s.Workload != nil {
		return e.evaluateWorkload(s)
	}
	if s.SeldonDeployment == nil {
		return Report{Awaiting: NotApplied, Message: "the SeldonDeployment does not exist"}
	}
	if err := e.read(s.SeldonDeployment); err != nil {
		return Report{Awaiting: NotReconciled, Message: err.Error(), Problems: []Problem{{
			Reason: OperatorError, Key: string(OperatorError), Message: err.Error(),
			Next: "correct the field's type; the operator cannot read this spec either",
		}}}
	}
	return e.gather(s).verdict()
}

// gather finds the facts, from the Deployments down to the pods, and then the routes.
func (e *Evaluator) gather(s Snapshot) *evaluation {
	ev := &evaluation{Evaluator: e, snapshot: s, pods: e.newPodContext(&s)}
	owned := controlledBy(s.Deployments, e.current.UID)
	ev.operator = drift.OperatorVersion(owned)
	ev.rollouts = ev.findRollouts(owned)
	ev.numbering = ev.portNumbering()
	e.evidence = ev.operatorEvidence()

	report, status := &ev.report, e.current.Status
	report.SpecWrite = Write(drift.SpecWrite(s.SeldonDeployment))
	report.Operator = Operator{
		State:       status.State,
		Description: status.Description,
		Reacted:     e.evidence.reacted,
		Unseen:      e.evidence.unseen,
	}
	report.Predictors, report.CopyOf = e.current.predictors(), sdep.CopyOf(e.current)
	for _, r := range ev.rollouts {
		ev.reconcile(r)
		ev.countPods(r)
	}
	ev.findPodGroups()
	ev.selections = ev.findSelections()
	report.NotServing, report.Nodes = ev.findServing(), ev.nodes()
	strays, foreignPods := ev.findStrays()
	report.StalePods, report.Warnings = append(report.StalePods, strays...), foreignPods
	report.Counts.Old += int32(len(strays)) //nolint:gosec // a namespace has fewer pods
	ev.routeDrift, report.Routes = ev.checkRoutes()
	report.Drift = append(report.Drift, ev.routeDrift...)
	report.UnreadableShift = ev.unreadableShift()
	ev.asked = ev.findPredictions()
	report.Predictions = predictionsOf(ev.asked)
	report.Traffic, report.Canaries = s.Traffic, ev.findCanaries()
	ev.weighSilence()
	return ev
}

// verdict applies the tables of conditions, failures and warnings. Each only reads the facts.
func (ev *evaluation) verdict() Report {
	report, rollout := ev.report, ev.awaited()
	awaited, notes := ev.awaitedPredictions(rollout)
	report.Available, report.Awaiting, report.Message, report.Next = awaited.reason == "", awaited.reason, awaited.message, awaited.next
	report.Notes = append(report.Notes, notes...)
	report.Operator.Silence = ev.silence(rollout.reason)
	report.Problems = ev.findProblems()
	report.Warnings = append(report.Warnings, ev.findWarnings()...)
	return ev.explained(report)
}

// explained completes the texts of a report.
func (ev *evaluation) explained(report Report) Report {
	report.addActivity()
	report.explainStuckTraffic()
	if !ev.options.ShowEnvValues && len(report.Problems) > 0 {
		return redact.Quotes(ev.maskerFor(ev.snapshot.subject()), report)
	}
	return report
}

func (e *Evaluator) maskerFor(subject *unstructured.Unstructured) *redact.Masker {
	if e.masked != subject {
		e.masked, e.masker = subject, redact.New(subject, e.origin.Before.subject())
	}
	return e.masker
}

// read decodes the SeldonDeployment, and forgets what was compared with it if its spec has changed.
func (e *Evaluator) read(object *unstructured.Unstructured) error {
	if e.current != nil && e.current.source == object {
		return nil
	}
	if old := e.current; old != nil && reflect.DeepEqual(old.source.Object["spec"], object.Object["spec"]) &&
		old.UID == object.GetUID() && reflect.DeepEqual(old.Annotations, object.GetAnnotations()) {
		var status sdep.Status
		if err := sdep.Convert(object.Object["status"], &status); err != nil {
			return err
		}
		old.Status, old.Labels, old.source = status, object.GetLabels(), object
		return nil
	}
	next, err := newPlan(object)
	if err != nil {
		return err
	}
	e.current = next
	for _, memo := range e.templates {
		memo.answer = nil
	}
	return nil
}

func (p *plan) predictors() []Predictor {
	var all []Predictor
	for _, predictor := range p.Spec.Predictors {
		all = append(all, Predictor{Name: predictor.Name, Traffic: predictor.Traffic, Shadow: predictor.Shadow})
	}
	return all
}

func (ev *evaluation) note(text string) {
	if !slices.Contains(ev.report.Notes, text) {
		ev.report.Notes = append(ev.report.Notes, text)
	}
}
