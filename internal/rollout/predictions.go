package rollout

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// Requests are the predictions to ask for, by NAME or NAME/PREDICTOR. The name "" is for all models that have no other.
type Requests map[string]predict.Check

// of returns those of a model, or none.
func (r Requests) of(key kube.Key) engine.Checks {
	checks := engine.Checks{}
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if model, predictor, _ := strings.Cut(name, "/"); key.IsModel() && (model == key.Name || name == "") {
			checks[predictor] = r[name]
		}
	}
	return checks
}

// named leaves out the request that has no name, which is not meant for a model that only shares a ConfigMap with those in the manifests.
func (r Requests) named() Requests {
	named := maps.Clone(r)
	delete(named, "")
	return named
}

// needs returns the rights that asking these models takes.
func (r Requests) needs(keys ...kube.Key) (needs []cluster.Need) {
	for _, key := range keys {
		if len(r.of(key)) > 0 {
			needs = append(needs, engine.PredictionNeeds(key.Namespace)...)
		}
	}
	return needs
}

// preparePredictions checks, before any write, that the requests suit these specs. Nil ones are passed over.
// The bystanders are asked only for what has their name.
func (r *run) preparePredictions(specs []*unstructured.Unstructured, bystanders ...*unstructured.Unstructured) error {
	requests := r.options.Requests
	if len(requests) == 0 {
		return nil
	}
	r.predictions, r.requests = engine.NewPredictions(r.client, r.masker), map[kube.Key]*wait.Request{}
	if r.options.Ask != nil {
		r.predictions.Ask = r.options.Ask
	}
	var names []string
	for i, spec := range slices.Concat(specs, bystanders) {
		meant := requests
		if i >= len(specs) {
			meant = requests.named()
		}
		if spec == nil || len(meant.of(kube.KeyOf(spec))) == 0 {
			continue
		}
		key := kube.KeyOf(spec)
		names, r.requests[key] = append(names, key.Name), &wait.Request{}
		if i < len(specs) {
			names = append(names, "")
		}
		if err := r.predictions.Add(key, spec, meant.of(key), r.options.IgnoreFields); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if name, _, _ = strings.Cut(name, "/"); !slices.Contains(names, name) { // a slip must not pass for a check
			return cmderror.New(status.Usage, "there is no SeldonDeployment %s here to ask for a prediction", cmp.Or(name, "at all"))
		}
	}
	return nil
}

// stored returns the objects as they were read, with nil for those that do not exist.
func stored(c *engine.Cluster, keys ...kube.Key) (all []*unstructured.Unstructured) {
	for _, key := range keys {
		all = append(all, c.Store.Find(key))
	}
	return all
}
