package revision

import (
	"cmp"
	"slices"
	"time"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// A Revision is the pod templates that one predictor had at one time, one for each of its Deployments.
type Revision struct {
	Predictor string
	// Hash is the pod-template-hash of a ReplicaSet that was new in this revision.
	Hash string
	// Created is when the newest of its ReplicaSets was made.
	Created time.Time
	// Pods leaves out those that are finished or shutting down. Pods that several revisions share count for the newest.
	Pods, Ready int32
	// Wanted is set if the spec asks for this revision, and Serving if it has a ready pod.
	Wanted, Serving bool
	Past            Past
	// Return is set if it was in use before, and Returned is when it came back, or zero. GoneBackFrom is set if a return followed it.
	Return, GoneBackFrom bool
	Returned             time.Time
	// Models has the modelUri, or else the image, of each node of the graph.
	Models []string
	// Changes lead from the revision before (Got) to this one (Want). The oldest has none.
	Changes []fieldpath.Difference
	// Unrecovered has the paths at which the templates fit no spec that could be found. Changes may then lack some.
	Unrecovered []string
}

// History returns the revisions of a predictor or, for "", of each in the order of the spec. The oldest comes first.
// One that was returned to is there once for each time that it was in use.
func History(snapshot status.Snapshot, predictor string, options status.Options) ([]Revision, error) {
	m, err := load(snapshot, options)
	if err != nil {
		return nil, err
	}
	names, err := m.selected(predictor)
	if err != nil {
		return nil, err
	}
	var all []Revision
	for _, name := range names {
		revisions := m.revisions[name]
		for i, r := range revisions {
			view := r.view()
			if i > 0 {
				view.Changes = changes(revisions[i-1].spec, r.spec)
			}
			all = append(all, view)
		}
	}
	return all, nil
}

// SinceServing returns the revisions that have ready pods although the spec asks for something else.
// The Changes of each lead from it (Got) to the spec (Want).
func SinceServing(snapshot status.Snapshot, options status.Options) ([]Revision, error) {
	m, err := load(snapshot, options)
	if err != nil {
		return nil, err
	}
	var all []Revision
	for _, name := range m.predictorNames() {
		for _, r := range m.revisions[name] {
			if !r.wanted && r.ready > 0 {
				view := r.view()
				view.Changes = changes(r.spec, m.live)
				all = append(all, view)
			}
		}
	}
	return all, nil
}

func (r *revision) view() Revision {
	newest := slices.MaxFunc(r.state.members(), func(a, b *member) int { return a.created.Compare(b.created) })
	view := Revision{Predictor: r.predictor, Hash: r.hash, Created: newest.created,
		Pods: r.pods, Ready: r.ready, Wanted: r.wanted, Serving: r.ready > 0, Unrecovered: r.unproven,
		Return: r.isReturn, Returned: r.returned, GoneBackFrom: r.left, Past: r.past}
	p := predictorOf(r.spec, r.predictor)
	for n := range p.Graph.All() {
		if name := cmp.Or(n.URI, containerOf(p, n.Name).Image); name != "" {
			view.Models = append(view.Models, name)
		}
	}
	return view
}

// changes compares two specs as if both had a container for each prepackaged
// server, so that a variable which is given to one shows by its name.
func changes(old, next *sdep.SeldonDeployment) []fieldpath.Difference {
	return sdep.Changes(withServers(old), withServers(next))
}

func withServers(s *sdep.SeldonDeployment) *sdep.SeldonDeployment {
	whole := *s
	whole.Spec.Predictors = slices.Clone(s.Spec.Predictors)
	for _, w := range s.Workloads() {
		*predictorOf(&whole, w.Predictor.Name) = *w.Predictor
	}
	return &whole
}
