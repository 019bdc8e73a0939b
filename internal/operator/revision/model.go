// Package revision reads the earlier specs of a SeldonDeployment from its ReplicaSets, and works out how to return
// to one. It reads no clock and does no I/O. The differences that it returns are not masked.
package revision

import (
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// A model is one SeldonDeployment with the objects that it owns.
type model struct {
	snapshot status.Snapshot
	options  status.Options
	object   *unstructured.Unstructured
	live     *sdep.SeldonDeployment

	deployments []*appsv1.Deployment
	operator    drift.Version
	// settings are those that the up-to-date Deployments show.
	defaults defaults
	// admitted has the paths at which admission webhooks change the up-to-date Deployments.
	admitted map[string]bool
	// revisions are by predictor, oldest first.
	revisions map[string][]*revision
}

func load(snapshot status.Snapshot, options status.Options) (*model, error) {
	if snapshot.SeldonDeployment == nil {
		return nil, errors.New("there is no SeldonDeployment")
	}
	live, err := sdep.Decode(snapshot.SeldonDeployment)
	if err != nil {
		return nil, err
	}
	m := &model{snapshot: snapshot, options: options, object: snapshot.SeldonDeployment, live: live,
		defaults: defaults{}, admitted: map[string]bool{}, revisions: map[string][]*revision{}}
	for _, d := range snapshot.Deployments {
		if metav1.IsControlledBy(d, live) {
			m.deployments = append(m.deployments, d)
		}
	}
	m.operator = drift.OperatorVersion(m.deployments)
	for _, name := range m.predictorNames() {
		m.learnSettings(name)
	}
	for _, name := range m.predictorNames() {
		m.revisions[name] = m.findRevisions(name)
	}
	return m, nil
}

// learnSettings reads the Deployments of a predictor, provided that all are up to date.
// One alone may seem so while it still has a value that an earlier spec asked for.
func (m *model) learnSettings(predictor string) {
	workloads := workloadsOf(m.live, predictor)
	outOfDate := slices.ContainsFunc(m.deployments, func(d *appsv1.Deployment) bool {
		w := sdep.Find(workloads, d.Name)
		return w != nil && len(m.differences(w, d)) > 0
	})
	for _, d := range m.deployments {
		w := sdep.Find(workloads, d.Name)
		if w == nil || outOfDate {
			continue
		}
		for _, s := range defaultsIn(w, &d.Spec.Template) {
			m.defaults[s.key] = s.value
		}
		for _, difference := range drift.ExactDifferences(w, &d.Spec.Template, m.operator) {
			m.admitted[difference.Path] = true
		}
	}
}

func (m *model) predictorNames() []string {
	var names []string
	for _, p := range m.live.Spec.Predictors {
		names = append(names, p.Name)
	}
	return names
}

// selected returns the predictor that is named or, for "", all of them.
func (m *model) selected(predictor string) ([]string, error) {
	names := m.predictorNames()
	switch {
	case predictor == "":
		return names, nil
	case slices.Contains(names, predictor):
		return []string{predictor}, nil
	}
	return nil, &UnknownPredictorError{Predictor: predictor, Predictors: names}
}

func predictorOf(s *sdep.SeldonDeployment, name string) *sdep.Predictor {
	i := slices.IndexFunc(s.Spec.Predictors, func(p sdep.Predictor) bool { return p.Name == name })
	return &s.Spec.Predictors[i]
}

func workloadsOf(s *sdep.SeldonDeployment, predictor string) []*sdep.Workload {
	return slices.DeleteFunc(s.Workloads(), func(w *sdep.Workload) bool { return w.Predictor.Name != predictor })
}
