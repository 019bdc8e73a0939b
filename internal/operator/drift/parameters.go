package drift

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// hasParameters reports whether value is the node's parameters, followed by the operator's own.
func (c *comparison) hasParameters(p pair, value string) bool {
	var got []sdep.Parameter
	want := p.node.Parameters
	if json.Unmarshal([]byte(value), &got) != nil || len(got) < max(len(want), 1) || !slices.Equal(got[:len(want)], want) {
		return false
	}
	own := map[string]string{}
	for _, parameter := range sdep.AddedParameters[c.spec().Server(p.node)] {
		own[parameter.Name] = cmp.Or(parameter.Value, p.node.Name)
	}
	for _, parameter := range got[len(want):] {
		if value, ok := own[parameter.Name]; !ok || value != parameter.Value {
			return false
		}
		delete(own, parameter.Name)
	}
	// The two endpoints are left out if the user names either.
	return own["model_uri"] == "" && own[sdep.ModelNameParameter] == ""
}

// tritonFlag returns the argument that a parameter becomes when Triton reads its models in place.
func tritonFlag(parameter string) (string, bool) {
	name := strings.ToLower(parameter)
	known := name == "model_control_mode" || name == "load_model" || name == "strict_model_config"
	return "--" + strings.ReplaceAll(name, "_", "-") + "=", known
}

// MayBeOwnParameter reports whether a parameter's value is compared with something other than a copy of itself.
func MayBeOwnParameter(name, value string) bool {
	_, isFlag := tritonFlag(name)
	added := slices.Concat(sdep.AddedParameters[sdep.Prepackaged], sdep.AddedParameters[sdep.TFServingProxy])
	return isFlag || value == "" || name == sdep.ModelNameParameter || slices.Contains(added, sdep.Parameter{Name: name, Value: value})
}
