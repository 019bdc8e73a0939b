package drift

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// Variables whose values come from fields of the spec.
const (
	ParametersVariable = "PREDICTIVE_UNIT_PARAMETERS"
	ExtraVariable      = "MLSERVER_MODEL_EXTRA"

	idVariable          = "PREDICTIVE_UNIT_ID"
	portVariable        = "PREDICTIVE_UNIT_SERVICE_PORT"
	httpPortVariable    = "PREDICTIVE_UNIT_HTTP_SERVICE_PORT"
	metricsPortVariable = "PREDICTIVE_UNIT_METRICS_SERVICE_PORT"
	runtimeVariable     = "MLSERVER_MODEL_IMPLEMENTATION"
	modelURIVariable    = "MLSERVER_MODEL_URI"
)

// An addition is a variable that the operator gives a node's container.
type addition struct {
	// accepts checks its value. By name alone, removing the user's variable of that name would pass on the old pods.
	accepts func(c *comparison, p pair, value string) bool
	// appended marks the ones that are added even where the user has set them.
	appended bool
	// mlServer marks the ones that only MLServer gets.
	mlServer bool
}

func is(want string) func(*comparison, pair, string) bool {
	return func(_ *comparison, _ pair, value string) bool { return value == want }
}

func isPort(name string) func(*comparison, pair, string) bool {
	return func(_ *comparison, p pair, value string) bool { return value == portNumber(p.found, name) }
}

func isSetting(*comparison, pair, string) bool { return true }

func isNodeName(_ *comparison, p pair, value string) bool { return value == p.node.Name }

func onHuggingFace(want string) func(*comparison, pair, string) bool {
	return func(_ *comparison, p pair, value string) bool {
		return p.node.Implementation == "HUGGINGFACE_SERVER" && value == want
	}
}

var tempoOptions = regexp.MustCompile(`^\{"k8s_options": ?\{"defaultRuntime": ?"tempo\.[\w.]+", ?"namespace": ?"[\w-]+"\}\}$`)

var runtimes = map[string]string{
	"SKLEARN_SERVER":     "mlserver_sklearn.SKLearnModel",
	"XGBOOST_SERVER":     "mlserver_xgboost.XGBoostModel",
	"MLFLOW_SERVER":      "mlserver_mlflow.MLflowRuntime",
	"TEMPO_SERVER":       "tempo.mlserver.InferenceRuntime",
	"HUGGINGFACE_SERVER": "mlserver_huggingface.HuggingFaceRuntime",
}

var additions = map[string]addition{
	portVariable: {accepts: func(c *comparison, p pair, value string) bool {
		return value == portNumber(p.found, c.servingPort(p))
	}},
	httpPortVariable:                    {accepts: isPort("http")},
	"PREDICTIVE_UNIT_GRPC_SERVICE_PORT": {accepts: isPort("grpc")},
	"MLSERVER_HTTP_PORT":                {accepts: isPort("http")},
	"MLSERVER_GRPC_PORT":                {accepts: isPort("grpc")},
	ParametersVariable:                  {accepts: (*comparison).hasParameters},
	modelURIVariable: {accepts: func(c *comparison, p pair, value string) bool {
		return value == modelPath && (p.node.URI != "" || c.runsMLServer(p))
	}},

	idVariable:            {appended: true, accepts: isNodeName},
	"MLSERVER_MODEL_NAME": {appended: true, accepts: isNodeName},
	"PREDICTIVE_UNIT_IMAGE": {appended: true, accepts: func(c *comparison, p pair, value string) bool {
		if c.spec().Server(p.node) != sdep.TFServingProxy {
			// Where it only repeats the container's image, comparing the image is enough.
			return p.want.Image == "" || value == p.want.Image || value == p.found.Image
		}
		c.assume(p.path+".env[PREDICTIVE_UNIT_IMAGE]", p.want.Image) // the only trace of an image that is overwritten
		return p.want.Image == "" || value == p.want.Image
	}},
	"PREDICTOR_ID":         {appended: true, accepts: func(c *comparison, _ pair, value string) bool { return value == c.Predictor.Name }},
	"SELDON_DEPLOYMENT_ID": {appended: true, accepts: func(c *comparison, _ pair, value string) bool { return value == c.Owner.Name }},
	"PREDICTOR_LABELS": {appended: true, accepts: func(c *comparison, _ pair, value string) bool {
		var labels map[string]string
		return json.Unmarshal([]byte(value), &labels) == nil && maps.Equal(labels, withVersion(c.Predictor))
	}},
	"SELDON_EXECUTOR_ENABLED":          {appended: true, accepts: isSetting},
	metricsPortVariable:                {appended: true, accepts: isSetting},
	"PREDICTIVE_UNIT_METRICS_ENDPOINT": {appended: true, accepts: isSetting},
	"MLSERVER_METRICS_PORT":            {appended: true, accepts: isSetting},
	"MLSERVER_METRICS_ENDPOINT":        {appended: true, accepts: isSetting},

	runtimeVariable: {mlServer: true, accepts: func(_ *comparison, p pair, value string) bool {
		return value == runtimes[p.node.Implementation]
	}},
	"MLSERVER_MODEL_VERSION": {mlServer: true, accepts: is("v1")},
	"TEMPO_RUNTIME_OPTIONS": {mlServer: true, accepts: func(c *comparison, _ pair, value string) bool {
		return tempoOptions.MatchString(value) && strings.Contains(value, `"`+c.Owner.Namespace+`"`)
	}},
	"MLSERVER_PARALLEL_WORKERS": {mlServer: true, accepts: onHuggingFace("0")},
	"XDG_CACHE_HOME":            {mlServer: true, accepts: onHuggingFace("/opt/mlserver")},
}

// MayBeAddition reports whether a variable may be one that is known by its value, which then holds no secret.
func MayBeAddition(name, value string) bool {
	switch name {
	case ParametersVariable:
		return false
	case modelURIVariable:
		return value == modelPath
	case "TEMPO_RUNTIME_OPTIONS":
		return tempoOptions.MatchString(value)
	}
	_, ok := additions[name]
	return ok
}

// isAdditionPath reports whether a path is that of a variable with one of the operator's names.
func isAdditionPath(path string) bool {
	_, name, _ := strings.Cut(strings.TrimSuffix(path, "]"), ".env[")
	name, _, _ = strings.Cut(name, "#")
	_, ok := additions[name]
	return ok
}

func withVersion(p *sdep.Predictor) map[string]string {
	return merged(map[string]string{"version": p.Name}, p.Labels)
}

func (c *comparison) env(p pair) {
	if c.stage == inEarlyRecord {
		return
	}
	path := p.path + ".env"
	if p.node != nil {
		if DropsEnv(p.node, p.want) != "" && has(p.got.Env, idVariable) && !has(p.got.Env, portVariable) {
			c.droppedEnv = append(c.droppedEnv, path)
		}
		c.overwrittenEnv(p)
		if c.stage == inTemplate && getsVariables(p.want.Name) {
			c.requiredEnv(p)
		}
	}
	added := func(v corev1.EnvVar) bool { return v.ValueFrom == nil && c.addsVariable(p, v) }
	if c.runsMLServer(p) {
		// MLServer's variables are merged by name, its own first, so the order of the user's is lost.
		p.got.Env = slices.DeleteFunc(p.got.Env, func(v corev1.EnvVar) bool {
			if has(p.want.Env, v.Name) || !added(v) {
				return false
			}
			c.recognise(fieldpath.Key(path, v.Name))
			return true
		})
		sortOwnFirst(p.want.Env)
		sortOwnFirst(p.got.Env)
		return
	}
	p.got.Env = withoutAdditions(c, path, p.want.Env, p.got.Env, func(v corev1.EnvVar) string { return v.Name }, added)
}

func (c *comparison) addsVariable(p pair, v corev1.EnvVar) bool {
	switch {
	case v.Name == "SELDON_CERT_MOUNT_PATH":
		return c.certSecret() != ""
	case c.Role == sdep.RunsExplainer: // early operators tell an explainer who it is
		return c.operator.Before(13, 0) && slices.Contains([]string{portVariable, idVariable, "PREDICTOR_ID", "SELDON_DEPLOYMENT_ID"}, v.Name)
	case p.node == nil:
		return false
	}
	a, ok := additions[v.Name]
	return ok && (!a.mlServer || c.runsMLServer(p)) && a.accepts(c, p, v.Value)
}

func (c *comparison) overwrittenEnv(p pair) {
	server := c.spec().Server(p.node)
	var kept []corev1.EnvVar
	for i, v := range p.want.Env {
		switch {
		case v.Name == ParametersVariable && len(p.node.Parameters) == 0 && (server == sdep.Prepackaged || server == sdep.TFServingProxy):
			p.got.Env = moveToEnd(p.got.Env, v.Name)
		case server == sdep.MLServer && has(p.want.Env[i+1:], v.Name):
		case server == sdep.MLServer && additions[v.Name].appended && (v.Name != "MLSERVER_MODEL_NAME" || !c.operator.Before(14, 0)):
		default:
			kept = append(kept, v)
		}
	}
	p.want.Env = kept
}

// getsVariables is false for the two names that the operator takes for its own containers.
func getsVariables(container string) bool {
	return container != sdep.TFServingContainer && container != sdep.ExecutorContainer
}

// requiredEnv reports the additions that are missing although they alone show a part of the spec.
func (c *comparison) requiredEnv(p pair) {
	server := c.spec().Server(p.node)
	required := []string{idVariable}
	if server == sdep.MLServer {
		required = append(required, runtimeVariable)
	}
	takesParameters := len(p.node.Parameters) > 0 || server == sdep.Prepackaged || server == sdep.TFServingProxy
	if takesParameters && !slices.Contains(c.droppedEnv, p.path+".env") {
		required = append(required, ParametersVariable)
	}
	for _, name := range required {
		if !has(p.got.Env, name) {
			c.differs(fieldpath.Key(p.path+".env", name), "set by the operator", "")
		}
	}
}

// DropsEnv returns the variable that makes operators from 1.13 drop all of a container's own, or "".
func DropsEnv(n *sdep.Node, container *corev1.Container) string {
	if !getsVariables(container.Name) {
		return ""
	}
	for _, v := range container.Env {
		switch v.Name {
		case httpPortVariable, "PREDICTIVE_UNIT_GRPC_SERVICE_PORT", "MLSERVER_HTTP_PORT", "MLSERVER_GRPC_PORT":
			return v.Name
		case ParametersVariable:
			if len(n.Parameters) > 0 {
				return v.Name
			}
		case modelURIVariable:
			if n.URI != "" {
				return v.Name
			}
		}
	}
	return ""
}

// sortOwnFirst puts the variables that have the operator's names first, by name, and keeps the others in order.
func sortOwnFirst(env []corev1.EnvVar) {
	rank := func(v corev1.EnvVar) string {
		if _, own := additions[v.Name]; own {
			return v.Name
		}
		return "~"
	}
	slices.SortStableFunc(env, func(a, b corev1.EnvVar) int { return strings.Compare(rank(a), rank(b)) })
}

func moveToEnd(env []corev1.EnvVar, name string) []corev1.EnvVar {
	if i := slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
		return slices.Concat(env[:i], env[i+1:], env[i:i+1])
	}
	return env
}

func has(env []corev1.EnvVar, name string) bool {
	_, ok := lastValue(env, name)
	return ok
}

// lastValue returns the value that a container sees.
func lastValue(env []corev1.EnvVar, name string) (string, bool) {
	for _, v := range slices.Backward(env) {
		if v.Name == name {
			return v.Value, true
		}
	}
	return "", false
}
