// Package preview works out what a spec would do to the running model.
package preview

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// An Action is what would happen to one Deployment, or to the routes.
type Action int

// The actions, from the mildest.
const (
	Retune Action = iota // its autoscaler, disruption budget or deadline only
	Reroute
	Scale
	Return // to an old ReplicaSet, whose pods stay
	MayRoll
	Roll
	Restart // for a changed ConfigMap or Secret
	Create
	Remove
	Recreate
)

func (a Action) String() string {
	return [...]string{"Settings", "Traffic", "Scale", "Return", "MayRoll", "Roll", "Restart", "Create", "Remove", "Recreate"}[a]
}

// An Effect is one Action.
type Effect struct {
	Action Action
	// Deployment is empty for Reroute and Restart.
	Deployment string
	Message    string
}

// A Preview is what would happen to one SeldonDeployment.
type Preview struct {
	Changes  []status.Change
	Effects  []Effect
	Warnings []status.Warning
	// Irreversible has those of the Warnings whose harm no rollback would repair.
	Irreversible []status.Warning
	// Notes are advice that no gate takes.
	Notes []string
}

var headlines = map[Action]string{
	Retune: "settings only", Reroute: "traffic only", Scale: "scale only", Return: "a rollback to pods that are still running",
	MayRoll: "perhaps a rolling update", Roll: "a rolling update", Restart: "a restart",
	Create: "a Deployment is created", Remove: "a Deployment is removed",
	Recreate: "a Deployment is recreated, which takes the model down",
}

// Headline sums up the effects.
func (p Preview) Headline() string {
	var phrases []string
	for action := Recreate; action >= Retune; action-- {
		if slices.ContainsFunc(p.Effects, func(e Effect) bool { return e.Action == action }) {
			phrases = append(phrases, headlines[action])
		}
	}
	switch len(phrases) {
	case 0:
		return "nothing happens to the running model"
	case 1:
		return phrases[0]
	}
	return strings.ReplaceAll(strings.Join(phrases, "; "), " only", "")
}

type forecast struct {
	options status.Options
	Preview
	// from is nil before a first apply.
	from, to *sdep.SeldonDeployment
	// previous and workloads are what those two call for.
	previous, workloads []*sdep.Workload
	now                 status.Snapshot
	// deployments are those that the SeldonDeployment owns now.
	deployments []*appsv1.Deployment
	operator    drift.Version
}

// Of compares the SeldonDeployment that an apply would store with the cluster as it is.
// The services are those in the manifests that must select its pods.
func Of(next *unstructured.Unstructured, now status.Snapshot, o status.Options, services ...status.Service) (Preview, error) {
	to, err := sdep.Decode(next)
	if err != nil {
		return Preview{}, err
	}
	p := forecast{to: to, workloads: to.Workloads(), options: o, now: now}
	if stored := now.SeldonDeployment; stored != nil {
		// A stored spec that cannot be read is one that the operator could not act on either.
		p.from, _ = sdep.Decode(stored)
		p.Changes, _ = status.Changes(stored, next, o)
		p.deployments = slices.DeleteFunc(slices.Clone(now.Deployments), func(d *appsv1.Deployment) bool {
			return !metav1.IsControlledBy(d, stored)
		})
	}
	p.operator = drift.OperatorVersion(p.deployments)
	if p.from != nil {
		p.previous = p.from.Workloads()
	}
	for _, w := range p.workloads {
		p.workload(w)
	}
	for _, d := range p.deployments {
		if sdep.Find(p.workloads, d.Name) == nil {
			p.add(Remove, d.Name, "is removed with its %s, once the others are ready", pods(d))
		}
	}
	p.traffic()
	p.noEndpoints(services)
	p.downtime()
	p.capacityDrops()
	p.evictionBlocked()
	p.findWarnings()
	p.ignoredValues()
	p.drain()
	p.Warnings = slices.Concat(p.Warnings, removedServices(p.from, p.to), memoryWarnings("spec", next.Object["spec"]),
		ambassadorWarnings(p.to, now),
		NeverCalled(p.to, o.IgnoreFields))
	return p.Preview, nil
}

func (p *forecast) add(action Action, deployment, format string, args ...any) {
	p.Effects = append(p.Effects, Effect{action, deployment, "Deployment " + deployment + " " + fmt.Sprintf(format, args...)})
}

func (p *forecast) warn(reason status.Reason, format string, args ...any) {
	warning := status.Warning{Reason: reason, Message: fmt.Sprintf(format, args...)}
	if !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}

// does reports whether one of these actions would happen to the workload's Deployment.
func (p *forecast) does(w *sdep.Workload, actions ...Action) bool {
	return slices.ContainsFunc(p.Effects, func(e Effect) bool {
		return e.Deployment != "" && w.Is(e.Deployment) && slices.Contains(actions, e.Action)
	})
}

func replicas(d *appsv1.Deployment) int32 { return ptr.Deref(d.Spec.Replicas, 1) }

func pods(d *appsv1.Deployment) string { return words.Count(replicas(d), "pod") }

func (p *forecast) live(w *sdep.Workload) *appsv1.Deployment {
	if i := slices.IndexFunc(p.deployments, func(d *appsv1.Deployment) bool { return w.Is(d.Name) }); i >= 0 {
		return p.deployments[i]
	}
	return nil
}

func (p *forecast) compare(w, previous *sdep.Workload, d *appsv1.Deployment) drift.Answer {
	answer := drift.Template(drift.Input{Want: w, Previous: previous, Deployment: d, Operator: p.operator})
	// A field that the wait ignores may differ for good, as when a webhook changes it.
	answer.Differences = slices.DeleteFunc(answer.Differences, func(d fieldpath.Difference) bool {
		return fieldpath.MatchesAny(p.options.IgnoreFields, d.Path)
	})
	return answer
}

// stillRunning returns the old ReplicaSet of an unfinished rollout that has the workload's template, or nil.
func (p *forecast) stillRunning(w *sdep.Workload, d *appsv1.Deployment) *appsv1.ReplicaSet {
	for _, rs := range p.now.ReplicaSets {
		isOld := metav1.IsControlledBy(rs, d) && !drift.SameTemplate(&rs.Spec.Template, &d.Spec.Template)
		if isOld && ptr.Deref(rs.Spec.Replicas, 1) > 0 && len(p.compare(w, nil, drift.DeploymentAt(d, rs)).Differences) == 0 {
			return rs
		}
	}
	return nil
}

func (p *forecast) workload(w *sdep.Workload) {
	d := p.live(w)
	if d == nil {
		p.add(Create, w.Name, "is created, with %s", words.Count(ptr.Deref(w.Replicas, 1), "pod"))
		return
	}
	var previous *sdep.Workload
	if len(p.Changes) > 0 {
		previous = sdep.Find(p.previous, d.Name)
	}
	answer := p.compare(w, previous, d)
	switch differs := len(answer.Differences) > 0 && !answer.DroppedEnv; {
	case differs && drift.SelectorChanges(w, d):
		p.add(Recreate, d.Name, "changes its selector: its %s must go before the new ones start", pods(d))
	case differs:
		if running := p.stillRunning(w, d); running != nil {
			p.add(Return, d.Name, "is rolled back to ReplicaSet %s, and keeps its %s",
				running.Name, words.Count(ptr.Deref(running.Spec.Replicas, 1), "pod"))
		} else {
			p.add(Roll, d.Name, "replaces its %s", pods(d))
		}
	case len(answer.Unproven) > 0 && previous != nil && drift.Renumbered(previous, w, "http", "metrics"):
		p.add(Roll, d.Name, "replaces its %s: the operator numbers ports in the order of the predictors, so removing, "+
			"adding or moving one renumbers those after it", pods(d))
	case len(answer.Unproven) > 0:
		p.add(MayRoll, d.Name, "replaces its %s, unless the operator's default for %s is the present value", pods(d), answer.Unproven[0])
	}
	var retuned []fieldpath.Difference
	for _, difference := range drift.Counts(w, d) {
		if difference.Path == "replicas" {
			p.add(Scale, d.Name, "scales from %d to %s", replicas(d), words.Count(*w.Replicas, "pod"))
		} else {
			retuned = append(retuned, difference)
		}
	}
	for _, companion := range drift.Companions {
		if previous != nil {
			retuned = append(retuned, fieldpath.Diff(companion.Field, companion.Wanted(w.Component), companion.Wanted(previous.Component))...)
		}
	}
	if len(retuned) > 0 {
		p.add(Retune, d.Name, "gets another %s", retuned[0].Path)
	}
}

func (p *forecast) traffic() {
	if p.from == nil || maps.Equal(drift.Split(p.from), drift.Split(p.to)) {
		return
	}
	var shares []string
	for i := range p.to.Spec.Predictors {
		predictor := &p.to.Spec.Predictors[i]
		shares = append(shares, predictor.Name+" "+drift.Shares(p.to)[p.to.ServiceName(predictor)])
	}
	p.Effects = append(p.Effects, Effect{Action: Reroute, Message: "traffic goes to " + strings.Join(shares, ", ")})
}
