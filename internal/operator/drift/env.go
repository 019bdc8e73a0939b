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
	sdep.PortVariable: {accepts: func(c *comparison, p pair, value string) bool {
		return value == portNumber(p.found, c.servingPort(p))
	}},
	sdep.HTTPPortVariable:         {accepts: isPort("http")},
	sdep.GRPCPortVariable:         {accepts: isPort("grpc")},
	sdep.MLServerHTTPPortVariable: {accepts: isPort("http")},
	sdep.MLServerGRPCPortVariable: {accepts: isPort("grpc")},
	sdep.ParametersVariable:       {accepts: (*comparison).hasParameters},
	sdep.ModelURIVariable: {accepts: func(c *comparison, p pair, value string) bool {
		return value == sdep.ModelPath && (p.node.URI != "" || c.runsMLServer(p))
	}},

	sdep.IDVariable:        {appended: true, accepts: isNodeName},
	sdep.ModelNameVariable: {appended: true, accepts: isNodeName},
	sdep.ImageVariable: {appended: true, accepts: func(c *comparison, p pair, value string) bool {
		if c.spec().Server(p.node) != sdep.TFServingProxy {
			// Where it only repeats the container's image, comparing the image is enough.
			return p.want.Image == "" || value == p.want.Image || value == p.found.Image
		}
		// This is the only trace of an image that is overwritten.
		corroborated := p.want.Image != "" || c.isStockServer(value, p.want.Name, p.node.Implementation)
		c.assume(p.path+".env[PREDICTIVE_UNIT_IMAGE]", p.want.Image, corroborated)
		return p.want.Image == "" || value == p.want.Image
	}},
	sdep.PredictorIDVariable: {appended: true, accepts: func(c *comparison, _ pair, value string) bool {
		return value == c.Predictor.Name
	}},
	"SELDON_DEPLOYMENT_ID": {appended: true, accepts: func(c *comparison, _ pair, value string) bool { return value == c.Owner.Name }},
	sdep.LabelsVariable: {appended: true, accepts: func(c *comparison, _ pair, value string) bool {
		var labels map[string]string
		return json.Unmarshal([]byte(value), &labels) == nil && maps.Equal(labels, withVersion(c.Predictor))
	}},
	"SELDON_EXECUTOR_ENABLED":   {appended: true, accepts: isSetting},
	sdep.MetricsPortVariable:    {appended: true, accepts: isSetting},
	sdep.MetricsPathVariable:    {appended: true, accepts: isSetting},
	"MLSERVER_METRICS_PORT":     {appended: true, accepts: isSetting},
	"MLSERVER_METRICS_ENDPOINT": {appended: true, accepts: isSetting},

	sdep.RuntimeVariable: {mlServer: true, accepts: func(_ *comparison, p pair, value string) bool {
		return value == runtimes[p.node.Implementation]
	}},
	sdep.ModelVersionVariable: {mlServer: true, accepts: is("v1")},
	sdep.TempoVariable: {mlServer: true, accepts: func(c *comparison, _ pair, value string) bool {
		return tempoOptions.MatchString(value) && strings.Contains(value, `"`+c.Owner.Namespace+`"`)
	}},
	"MLSERVER_PARALLEL_WORKERS": {mlServer: true, accepts: onHuggingFace("0")},
	"XDG_CACHE_HOME":            {mlServer: true, accepts: onHuggingFace("/opt/mlserver")},
}

// MayBeAddition reports whether a variable may be one that is known by its value, which then holds no secret.
func MayBeAddition(name, value string) bool {
	switch name {
	case sdep.ParametersVariable:
		return false
	case sdep.ModelURIVariable:
		return value == sdep.ModelPath
	case sdep.TempoVariable:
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
		if DropsEnv(p.node, p.want) != "" && has(p.got.Env, sdep.IDVariable) && !has(p.got.Env, sdep.PortVariable) {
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
	case v.Name == sdep.CertPathVariable:
		return c.certSecret() != ""
	case c.Role == sdep.RunsExplainer: // early operators tell an explainer who it is
		return c.operator.Before(13, 0) &&
			slices.Contains([]string{sdep.PortVariable, sdep.IDVariable, sdep.PredictorIDVariable, "SELDON_DEPLOYMENT_ID"}, v.Name)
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
		case v.Name == sdep.ParametersVariable && len(p.node.Parameters) == 0 &&
			(server == sdep.Prepackaged || server == sdep.TFServingProxy):
			p.got.Env = moveToEnd(p.got.Env, v.Name)
		case server == sdep.MLServer && has(p.want.Env[i+1:], v.Name):
		case server == sdep.MLServer && additions[v.Name].appended && (v.Name != sdep.ModelNameVariable || !c.operator.Before(14, 0)):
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
	required := []string{sdep.IDVariable}
	if server == sdep.MLServer {
		required = append(required, sdep.RuntimeVariable)
	}
	takesParameters := len(p.node.Parameters) > 0 || server == sdep.Prepackaged || server == sdep.TFServingProxy
	if takesParameters && !slices.Contains(c.droppedEnv, p.path+".env") {
		required = append(required, sdep.ParametersVariable)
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
		case sdep.HTTPPortVariable, sdep.GRPCPortVariable, sdep.MLServerHTTPPortVariable, sdep.MLServerGRPCPortVariable:
			return v.Name
		case sdep.ParametersVariable:
			if len(n.Parameters) > 0 {
				return v.Name
			}
		case sdep.ModelURIVariable:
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
