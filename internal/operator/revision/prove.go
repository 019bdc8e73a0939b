package revision

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// restartedAnnotation is set by kubectl rollout restart. A wait accepts it, but the operator does not write it again.
const restartedAnnotation = "kubectl.kubernetes.io/restartedAt"

// A recovery is the live SeldonDeployment with one predictor put back to a state.
type recovery struct {
	object *unstructured.Unstructured
	spec   *sdep.SeldonDeployment
	pinned []string
	// unproven has the paths at which the operator might make something else of it, and mismatched their slots.
	unproven   []string
	mismatched []slot
}

// recoverSpec reverses what differs between the state and base, which is what the newest templates read as. That leaves
// alone all that no template shows. If there is no base, or the result is not proved, the reading replaces the live spec.
func (m *model) recoverSpec(predictor string, s state, base *reader) recovery {
	old, starts := m.read(predictor, s), []*sdep.SeldonDeployment{m.live}
	if base != nil {
		starts = []*sdep.SeldonDeployment{base.spec, m.live}
		for _, d := range fieldpath.Diff(drift.PredictorVariable, old.unknown, base.unknown) {
			old.unread = append(old.unread, d.Path)
		}
	}
	var r recovery
	for _, from := range starts {
		r = recovery{object: mergeObject(m.object, from, old.spec), pinned: old.pinned, unproven: slices.Clone(old.unread)}
		spec, err := sdep.Decode(r.object)
		if err != nil {
			return recovery{object: m.object, spec: m.live, unproven: []string{"spec"}}
		}
		r.spec = spec
		m.prove(&r, predictor, s)
		if len(r.unproven) == 0 {
			break
		}
	}
	return r
}

// differences is the comparison that a wait makes.
func (m *model) differences(w *sdep.Workload, d *appsv1.Deployment) []fieldpath.Difference {
	answer := drift.Template(drift.Input{Want: w, Deployment: d, Operator: m.operator})
	return slices.DeleteFunc(answer.Differences, func(d fieldpath.Difference) bool { return m.ignores(d.Path) })
}

func (m *model) ignores(path string) bool { return fieldpath.MatchesAny(m.options.IgnoreFields, path) }

// upToDate reports whether a wait for the spec would accept the state.
func (m *model) upToDate(spec *sdep.SeldonDeployment, predictor string, s state) bool {
	return !slices.ContainsFunc(workloadsOf(spec, predictor), func(w *sdep.Workload) bool {
		r := s[slotOf(w)]
		return r == nil || !w.Is(r.deployment.Name) || len(m.differences(w, r.deployment)) > 0
	})
}

func (m *model) prove(r *recovery, predictor string, s state) {
	for _, w := range workloadsOf(r.spec, predictor) {
		paths := []string{"Deployment " + w.Name}
		if one := s[slotOf(w)]; one != nil && w.Is(one.deployment.Name) {
			paths = m.doubts(w, one.deployment)
		}
		if len(paths) > 0 {
			r.unproven, r.mismatched = append(r.unproven, paths...), append(r.mismatched, slotOf(w))
		}
	}
	slices.Sort(r.unproven)
	r.unproven = slices.Compact(r.unproven)
}

// doubts returns the paths at which the operator might make another template of the workload. Beyond
// the comparison of a wait, it checks what a wait takes to be the work of admission or of the operator's settings.
func (m *model) doubts(w *sdep.Workload, d *appsv1.Deployment) []string {
	var paths []string
	template := &d.Spec.Template
	for _, difference := range m.differences(w, d) {
		paths = append(paths, difference.Path)
	}
	for _, difference := range drift.ExactDifferences(w, template, m.operator) {
		if !m.admitted[difference.Path] {
			paths = append(paths, difference.Path)
		}
	}
	for _, s := range defaultsIn(w, template) {
		if now, known := m.defaults[s.key]; known && now != s.value {
			paths = append(paths, s.path)
		}
	}
	if template.Annotations[restartedAnnotation] != "" && !asksForAnnotation(w, restartedAnnotation) {
		paths = append(paths, fieldpath.Key("metadata.annotations", restartedAnnotation))
	}
	for _, c := range w.Component.Spec.Containers {
		n, found := w.Predictor.Node(c.Name), sdep.Container(template.Spec.Containers, c.Name)
		// Variables that the operator dropped are lost, and so would be those of such a spec.
		if n != nil && found != nil && (droppedEnv(found) || !m.operator.Before(13, 0) && drift.DropsEnv(n, &c) != "") {
			paths = append(paths, containerPath(c.Name)+".env")
		}
	}
	return slices.DeleteFunc(paths, m.ignores)
}

// sideEffects returns the other predictors that the recovered spec would give a template which they never had.
// They share its protocol and annotations, and the numbering of ports.
func (m *model) sideEffects(r *revision) []string {
	var paths []string
	for _, name := range m.predictorNames() {
		if name == r.predictor || !m.affects(r.spec, name) {
			continue
		}
		fits := slices.ContainsFunc(m.revisions[name], func(other *revision) bool {
			trial := recovery{spec: r.spec}
			m.prove(&trial, name, other.state)
			return len(trial.unproven) == 0
		})
		if !fits {
			paths = append(paths, fieldpath.Key("spec.predictors", name))
		}
	}
	return paths
}

func (m *model) affects(next *sdep.SeldonDeployment, predictor string) bool {
	shared := slices.ContainsFunc(changes(m.live, next), func(d fieldpath.Difference) bool {
		return !fieldpath.Within(d.Path, "spec.predictors")
	})
	return shared || !slices.Equal(portPlaces(m.live, predictor), portPlaces(next, predictor))
}

func portPlaces(s *sdep.SeldonDeployment, predictor string) []int {
	var places []int
	for _, w := range workloadsOf(s, predictor) {
		for _, c := range w.Component.Spec.Containers {
			places = append(places, drift.PortPlace(w, c.Name, "http"), drift.PortPlace(w, c.Name, "metrics"))
		}
	}
	return places
}
