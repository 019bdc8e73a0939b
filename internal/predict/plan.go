package predict

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/preflight/preview"
	"example.com/kubectl-seldon/pkg/status"
)

// Requests are the predictions to ask for, by NAME or NAME/PREDICTOR. The name "" is for all models that have no other.
type Requests map[string]Check

// Checks are those of one model, by predictor. The name "" is for all predictors that have no other.
type Checks map[string]Check

// A Plan has the Checks of each model that is to be asked.
type Plan map[kube.Key]Checks

// Of returns the checks of a model, or none.
func (r Requests) Of(key kube.Key) Checks {
	checks := Checks{}
	for _, name := range slices.Sorted(maps.Keys(r)) {
		model, predictor, _ := strings.Cut(name, "/")
		if key.IsModel() && (model == key.Name || name == "") {
			checks[predictor] = r[name]
		}
	}
	return checks
}

// Named leaves out the request that has no name. That one is not meant for a model which only shares a ConfigMap with
// those in the manifests.
func (r Requests) Named() Requests {
	named := maps.Clone(r)
	delete(named, "")
	return named
}

// Needs returns the rights that asking these models takes.
func (r Requests) Needs(keys ...kube.Key) (needs []cluster.Need) {
	for _, key := range keys {
		if len(r.Of(key)) > 0 {
			needs = append(needs, cluster.PortForwardNeeds(key.Namespace)...)
		}
	}
	return needs
}

// Plan checks, before any write, that each request has a model, and suits its spec. Nil specs are passed over.
// The bystanders are asked only for what has their name.
func (r Requests) Plan(specs, bystanders []*unstructured.Unstructured, ignoreFields []string) (Plan, error) {
	plan, used := Plan{}, sets.New[string]()
	for i, spec := range slices.Concat(specs, bystanders) {
		if spec == nil {
			continue
		}
		key, isBystander := kube.KeyOf(spec), i >= len(specs)
		checks := r.Of(key)
		if isBystander {
			checks = r.Named().Of(key)
		}
		if len(checks) == 0 {
			continue
		}
		if err := checks.makeRequests(spec); err != nil {
			return nil, err
		}
		if err := checks.Suit(spec, ignoreFields); err != nil {
			return nil, err
		}
		plan[key] = checks
		used.Insert(key.Name)
		if !isBystander {
			used.Insert("")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if model, _, _ := strings.Cut(name, "/"); !used.Has(model) { // a slip must not pass for a check
			return nil, cmderror.New(status.Usage, "there is no SeldonDeployment %s here to ask for a prediction", cmp.Or(model, "at all"))
		}
	}
	return plan, nil
}

// Of returns a predictor's check, and whether it has one.
func (c Checks) Of(predictor string) (Check, bool) {
	check, ok := c[predictor]
	if !ok {
		check, ok = c[""]
	}
	return check, ok
}

// makeRequests turns rows into requests, in the protocol of a spec.
func (c Checks) makeRequests(spec *unstructured.Unstructured) error {
	protocolName, _, _ := unstructured.NestedString(spec.Object, "spec", "protocol") // the verdict reports a malformed spec
	for predictor, check := range c {
		made, err := check.inProtocol(protocolName)
		if err != nil {
			return cannotBeAsked(spec.GetName(), err)
		}
		c[predictor] = made
	}
	return nil
}

func cannotBeAsked(model string, why any) error {
	return cmderror.New(status.Usage, "%s cannot be asked for this prediction: %v", model, why)
}

// Suit returns an error if the checks could prove nothing of a spec. The spec may be nil.
func (c Checks) Suit(spec *unstructured.Unstructured, ignoreFields []string) error {
	if spec == nil {
		return nil
	}
	s, err := sdep.Decode(spec)
	if err != nil {
		return nil //nolint:nilerr // the verdict reports it
	}
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if name != "" && !slices.ContainsFunc(s.Spec.Predictors, func(p sdep.Predictor) bool { return p.Name == name }) {
			return cannotBeAsked(s.Name, "it has no predictor "+name)
		}
		if err := c[name].Validate(s.Spec.Protocol); err != nil {
			return cannotBeAsked(s.Name, err)
		}
	}
	s.Spec.Predictors = slices.DeleteFunc(s.Spec.Predictors, func(p sdep.Predictor) bool {
		_, asked := c.Of(p.Name)
		return !asked
	})
	if skipped := preview.NeverCalled(s, ignoreFields); len(skipped) > 0 {
		return cmderror.New(status.NeverCalled, "--predict would prove nothing about %s: %s", s.Name, skipped[0].Message)
	}
	return nil
}
