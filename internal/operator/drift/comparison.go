package drift

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// A stage says how much the operator had done to the pod spec that is being compared.
type stage int

const (
	// inTemplate is a Deployment's template: complete, and defaulted by the API server.
	inTemplate stage = iota
	// inRecord is the copy in ENGINE_PREDICTOR, taken while the containers were being completed.
	inRecord
	// inEarlyRecord is the copy of an executor in a pod of its own, taken before that.
	inEarlyRecord
)

// A comparison compares one spec with one pod template. It works on copies of both:
// it takes out of `got` what the operator is known to add, and out of `want` what the
// operator overwrites. Whatever then differs, in either direction, is drift.
type comparison struct {
	*sdep.Workload
	operator Version
	stage    stage
	template *corev1.PodTemplateSpec

	differences []fieldpath.Difference
	// assumed has the paths whose values were taken to be the operator's own.
	assumed map[string]assumption
	// recorded is set once the template's own ENGINE_PREDICTOR has been found to match.
	recorded bool
	// droppedEnv has the paths of the env lists that show the operator's dropping of variables.
	droppedEnv []string
	// ignored has the paths of values that only the record shows to be overwritten.
	ignored []string
	notes   []string
}

// An assumption may be wrong: the value may be one that an earlier spec asked for.
type assumption struct {
	// anyValue is set if the operator's settings decide the value, so that it could not be checked at all.
	anyValue bool
	// basis is what in the spec that value depends on.
	basis string
	// doubtful is set if nothing but the operator's settings, which cannot be read, could explain the value.
	doubtful bool
}

// assume takes the value at path to come from the operator's settings. It is
// corroborated if it is the stock setting, or if a change to it would show elsewhere.
func (c *comparison) assume(path, basis string, corroborated bool) {
	c.assumed[path] = assumption{anyValue: true, basis: basis, doubtful: !corroborated}
}

// hasRecord reports whether the workload's part of the spec is in an executor's PredictorVariable.
func (c *comparison) hasRecord() bool {
	return c.Role != sdep.RunsExplainer && !c.Predictor.HasNoExecutor()
}

// recognise notes that the value at path is the very one that the operator adds.
func (c *comparison) recognise(path string) {
	if _, ok := c.assumed[path]; !ok {
		c.assumed[path] = assumption{}
	}
}

func (c *comparison) differs(path, want, got string) {
	c.differences = append(c.differences, fieldpath.Difference{Path: path, Want: want, Got: got})
}

func (c *comparison) spec() *sdep.Spec { return &c.Owner.Spec }

// withoutAdditions returns the entries of got that are not the operator's additions. The operator appends, and each
// entry once. So one that is asked for but stands behind an addition is its own, and one that is repeated later is not.
func withoutAdditions[T any](c *comparison, path string, want, got []T, key func(T) string, added func(T) bool) []T {
	asked := map[string]int{}
	for _, entry := range want {
		asked[key(entry)]++
	}
	var kept []T
	afterAddition := false
	for i, entry := range got {
		name := key(entry)
		repeated := slices.ContainsFunc(got[i+1:], func(later T) bool { return key(later) == name })
		switch {
		case asked[name] > 0:
			asked[name]--
			if afterAddition && added(entry) {
				continue
			}
		case added(entry) && !repeated:
			afterAddition = true
			c.recognise(fieldpath.Key(path, name))
			continue
		}
		kept = append(kept, entry)
	}
	return kept
}

// differsAround reports whether a difference was found at, below or above path.
func (c *comparison) differsAround(path string) bool {
	return slices.ContainsFunc(c.differences, func(d fieldpath.Difference) bool {
		return !d.Order && (fieldpath.Within(d.Path, path) || fieldpath.Within(path, d.Path))
	})
}
