package drift

import "slices"

// ownFlags are those that the operator fills from names and settings in the spec, for the executor, servers and explainers.
var ownFlags = []string{
	"--sdep", "--namespace", "--predictor", "--protocol", "--transport", "--server_type", "--prometheus_path",
	"--log_work_buffer_size", "--log_write_timeout_ms",
	"--model_name", "--predictor_host", "--tf_data_type",
	"--model-repository", "--model-control-mode", "--load-model", "--strict-model-config",
}

// MayBeOwnFlag reports whether a flag's value may be compared with something other than a copy of itself.
func MayBeOwnFlag(flag string) bool { return slices.Contains(ownFlags, flag) }

// IsExplainerType reports whether an argument is one of the types of explainer, which the operator passes with no flag.
func IsExplainerType(argument string) bool { return explainerTags[argument] != "" }
