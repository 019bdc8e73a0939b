package drift

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

const modelNameParameter = "model_name"

// ownParameters are what the operator appends to a node's parameters, by server.
var ownParameters = map[sdep.Server]map[string]string{
	sdep.Prepackaged:    {"model_uri": modelPath},
	sdep.TFServingProxy: {modelNameParameter: "", "rest_endpoint": "http://0.0.0.0:2001", "grpc_endpoint": "0.0.0.0:2000"},
}

// hasParameters reports whether value is the node's parameters, followed by the operator's own.
func (c *comparison) hasParameters(p pair, value string) bool {
	var got []sdep.Parameter
	want := p.node.Parameters
	if json.Unmarshal([]byte(value), &got) != nil || len(got) < max(len(want), 1) || !slices.Equal(got[:len(want)], want) {
		return false
	}
	own := maps.Clone(ownParameters[c.spec().Server(p.node)])
	if _, ok := own[modelNameParameter]; ok {
		own[modelNameParameter] = p.node.Name
	}
	for _, parameter := range got[len(want):] {
		if value, ok := own[parameter.Name]; !ok || value != parameter.Value {
			return false
		}
		delete(own, parameter.Name)
	}
	// The two endpoints are left out if the user names either.
	return own["model_uri"] == "" && own[modelNameParameter] == ""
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
	return isFlag || name == modelNameParameter || ownParameters[sdep.Prepackaged][name] == value || ownParameters[sdep.TFServingProxy][name] == value
}
