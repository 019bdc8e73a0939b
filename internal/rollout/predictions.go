package rollout

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// Requests are the predictions to ask for, by the model's name. The name "" is for all that have no other.
type Requests map[string]*wait.Request

func (r Requests) of(key kube.Key) *wait.Request {
	if !key.IsModel() {
		return nil
	}
	return cmp.Or(r[key.Name], r[""])
}

// requirePredictions checks, before any write, that the pods of these specs can be asked. Nil ones are passed over.
func (r *run) requirePredictions(ctx context.Context, specs []*unstructured.Unstructured) error {
	requests := r.options.Requests
	if len(requests) == 0 {
		return nil
	}
	r.predictions = engine.NewPredictions(r.client, r.masker)
	if r.options.Ask != nil {
		r.predictions.Ask = r.options.Ask
	}
	var names []string
	for _, spec := range specs {
		if spec == nil || requests.of(kube.KeyOf(spec)) == nil {
			continue
		}
		key := kube.KeyOf(spec)
		names = append(names, key.Name, "")
		if err := r.predictions.Add(key, spec, predict.Request(*requests.of(key)).Check()); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if !slices.Contains(names, name) { // a slip must not pass for a check
			return cmderror.New(status.Usage, "there is no SeldonDeployment %s here to ask for a prediction", cmp.Or(name, "at all"))
		}
	}
	return r.client.Require(ctx, r.predictions.Needs()...)
}

// requirePredictionsOfStored is for a verb that leaves the protocol as it is.
func (p *prepared) requirePredictionsOfStored(ctx context.Context, keys ...kube.Key) error {
	var specs []*unstructured.Unstructured
	for _, key := range keys {
		specs = append(specs, p.stored(key))
	}
	return p.requirePredictions(ctx, specs)
}
