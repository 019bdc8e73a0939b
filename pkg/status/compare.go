package status

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// CompareManifest returns where a stored SeldonDeployment or plain workload differs from a manifest, allowing for
// the server's defaults. It is empty once the manifest has been applied.
func CompareManifest(manifest, stored *unstructured.Unstructured, o Options) ([]Drift, error) {
	if isWorkload(stored) {
		return o.compareWorkload(manifest, stored)
	}
	want, err := sdep.Decode(manifest)
	if err != nil {
		return nil, err
	}
	got, err := sdep.Decode(stored)
	if err != nil {
		return nil, err
	}
	return o.drift(sdep.Kind+" "+stored.GetName(), drift.Arrival(want, got)), nil
}

// Changes lists what the operator would find different between two versions of a SeldonDeployment,
// or what differs between the specs of a plain workload.
func Changes(old, next *unstructured.Unstructured, o Options) ([]Change, error) {
	if isWorkload(next) {
		return o.workloadChanges(old, next)
	}
	from, err := sdep.Decode(old)
	if err != nil {
		return nil, err
	}
	to, err := sdep.Decode(next)
	if err != nil {
		return nil, err
	}
	return o.changes(from, to), nil
}

func (o Options) changes(from, to *sdep.SeldonDeployment) []Change {
	return o.asChanges(sdep.Changes(from, to))
}

func (o Options) asChanges(differences []fieldpath.Difference) []Change {
	var all []Change
	for _, d := range differences {
		d = o.shown(d)
		all = append(all, Change{Path: d.Path, From: d.Got, To: d.Want})
	}
	return all
}
