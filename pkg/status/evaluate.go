package status

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/drift"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/sdep"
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
	evidence        operatorEvidence

	current   *plan
	templates map[types.UID]*templateMemo
	history   *podHistory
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
// operator has had the time to act on those changes, and so evidently had nothing to do.
func (e *Evaluator) AcceptUnproven() { e.acceptsUnproven = true }

// An evaluation is the work on one Snapshot.
type evaluation struct {
	*Evaluator
	snapshot Snapshot
	pods     *podContext
	groups   []*podGroup
	asked    []askedPod
	operator drift.Version
	// rollouts has the Deployments that the spec calls for, then those that have left it.
	rollouts  []*rollout
	numbering drift.Numbering
	// routeDrift is kept apart, since the operator writes routes last.
	routeDrift []Drift
	report     Report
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
	ev := &evaluation{Evaluator: e, snapshot: s, pods: e.newPodContext(&s)}
	owned := ev.ownedDeployments()
	ev.operator = drift.OperatorVersion(owned)
	ev.rollouts = ev.findRollouts(owned)
	ev.numbering = ev.portNumbering()
	e.evidence = ev.operatorEvidence()

	report, status := &ev.report, e.current.Status
	report.SpecWrite = Write(drift.SpecWrite(s.SeldonDeployment))
	report.Operator = Operator{State: status.State, Description: status.Description, Reacted: e.evidence.reacted, Unseen: e.evidence.unseen}
	report.Predictors = e.current.predictors()
	for _, r := range ev.rollouts {
		ev.reconcile(r)
		ev.countPods(r)
	}
	ev.findPodGroups()
	strays, foreignPods := ev.findStrays()
	report.StalePods, report.Warnings = append(report.StalePods, strays...), foreignPods
	report.Counts.Old += int32(len(strays)) //nolint:gosec // a namespace has fewer pods
	ev.routeDrift, report.Routes = ev.checkRoutes()
	report.Drift = append(report.Drift, ev.routeDrift...)
	report.UnreadableShift = ev.unreadableShift()

	report.Awaiting, report.Message, report.Next = ev.awaited()
	report.Available = report.Awaiting == ""
	report.Operator.Silence = ev.silence()
	ev.requirePredictions()
	ev.findProblems()
	ev.findWarnings()
	ev.report.addActivity()
	ev.explainStuckTraffic()
	ev.hideSecrets()
	return ev.report
}

// hideSecrets masks secrets where the cluster's own messages repeat them.
func (ev *evaluation) hideSecrets() {
	if ev.options.ShowEnvValues || len(ev.report.Problems) == 0 {
		return
	}
	masker := redact.New(ev.snapshot.subject(), ev.origin.Before.subject())
	ev.report.Operator.Description = masker.Text(ev.report.Operator.Description)
	ev.report.Message = masker.Text(ev.report.Message)
	for i := range ev.report.Problems {
		p := &ev.report.Problems[i]
		p.Message, p.Details, p.Events = masker.Text(p.Message), masker.Lines(p.Details), masker.Lines(p.Events)
		p.ModelURI, p.PodEvents = masker.Text(p.ModelURI), slices.Clone(p.PodEvents)
		for j, event := range p.PodEvents {
			p.PodEvents[j].Message = masker.Text(event.Message)
		}
	}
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
