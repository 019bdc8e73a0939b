package drift

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// explainerTags are MLServer's names for the types of explainer.
var explainerTags = map[string]string{
	"AnchorTabular": "anchor_tabular", "AnchorImages": "anchor_image", "AnchorText": "anchor_text",
	"Counterfactuals": "counterfactuals", "Contrastive": "contrastive", "KernelShap": "kernel_shap",
	"IntegratedGradients": "integrated_gradients", "ALE": "ALE", "TreeShap": "tree_shap",
}

// explainer checks the explainer's container, which no record covers. Its type and
// config are its arguments or, under the v2 protocol, its environment.
func (c *comparison) explainer(p pair) {
	c.defaultImage(p, explainerServer)
	port := portNumber(p.want, "http")
	if port == "" {
		number := cmp.Or(c.Predictor.Explainer.Endpoint.ServicePort, sdep.ExplainerPort)
		port = strconv.Itoa(int(number))
		p.want.Ports = append(p.want.Ports, corev1.ContainerPort{Name: "http", ContainerPort: number})
	}
	c.probes(p, probeTiming{20, 7}, probeTiming{60, 5})
	if c.spec().UsesV2() && (has(p.got.Env, sdep.ExtraVariable) || !c.operator.Before(12, 0)) {
		c.explainerEnv(p, port)
	} else {
		c.explainerArgs(p, port)
	}
}

// predictorHost is where the explainer reaches the predictor, but for the port, which is a setting.
func (c *comparison) predictorHost() string {
	return c.Owner.ServiceName(c.Predictor) + "." + c.Owner.Namespace + ":"
}

func (c *comparison) explainerArgs(p pair, port string) {
	e := c.Predictor.Explainer
	model, protocol, transport := c.Predictor.Graph.Name, c.protocol(), "http"
	if c.spec().UsesGRPC(e.Endpoint) {
		transport = "grpc"
	}
	// Early operators name the model after the SeldonDeployment, and know fewer protocols.
	if c.operator.Before(13, 0) {
		if slices.Contains(p.got.Args, "--model_name="+c.Owner.Name) {
			model = c.Owner.Name
		}
		for _, early := range []string{"seldon", "kfserving"} {
			if protocol != "seldon" && slices.Contains(p.got.Args, "--protocol="+early+"."+transport) {
				protocol = early
			}
		}
	}
	host := "--predictor_host=" + c.predictorHost()
	if i := slices.IndexFunc(p.got.Args, func(arg string) bool { return strings.HasPrefix(arg, host) }); i >= 0 {
		host = p.got.Args[i]
	}
	args := []string{"--model_name=" + model, host, "--protocol=" + protocol + "." + transport, "--http_port=" + port}
	if e.URI != "" {
		args = append(args, "--storage_uri="+sdep.ModelPath)
	}
	args = append(args, e.Type)
	if e.Type == "AnchorImages" {
		args = append(args, "--tf_data_type=float32")
	}
	for _, key := range slices.Sorted(maps.Keys(e.Config)) {
		value := e.Config[key]
		if e.URI != "" {
			value = strings.Replace(value, e.URI, sdep.ModelPath, 1)
		}
		args = append(args, "--"+key+"="+value)
	}
	p.want.Args = args
}

// ExplainerSettings is the content of an MLServer explainer's sdep.ExtraVariable.
type ExplainerSettings struct {
	Type           string `json:"explainer_type"`
	InferURI       string `json:"infer_uri"`
	InitParameters any    `json:"init_parameters,omitempty"`
}

func (c *comparison) explainerEnv(p pair, port string) {
	e := c.Predictor.Explainer
	route := "/v2/models/" + c.Predictor.Graph.Name + "/infer"
	want := ExplainerSettings{Type: explainerTags[e.Type], InferURI: "http://" + c.predictorHost() + route}
	extra, _ := lastValue(p.got.Env, sdep.ExtraVariable)
	var got ExplainerSettings
	readable := json.Unmarshal([]byte(extra), &got) == nil &&
		(e.InitParameters == "" || json.Unmarshal([]byte(e.InitParameters), &want.InitParameters) == nil)
	if strings.HasPrefix(got.InferURI, "http://"+c.predictorHost()) && strings.HasSuffix(got.InferURI, route) {
		want.InferURI = got.InferURI
		grpc := c.spec().UsesGRPC(e.Endpoint)
		isStock := got.InferURI == "http://"+c.predictorHost()+strconv.Itoa(int(sdep.ExecutorPort(grpc)))+route
		c.assume(p.path+".env["+sdep.ExtraVariable+"]", strconv.FormatBool(grpc), isStock)
	}
	// The operator pastes initParameters in unread, so text that is not JSON can only be looked for.
	pasted := !readable && e.InitParameters != "" && strings.Contains(extra, e.InitParameters) &&
		strings.Contains(extra, `"`+want.Type+`"`)
	if !pasted && (!readable || !reflect.DeepEqual(want, got)) {
		text, _ := json.Marshal(want) // it holds strings and decoded JSON only
		extra = string(text)
	}
	p.want.Env = []corev1.EnvVar{
		{Name: sdep.MLServerHTTPPortVariable, Value: port},
		{Name: sdep.RuntimeVariable, Value: "mlserver_alibi_explain.AlibiExplainRuntime"},
		{Name: sdep.ModelNameVariable, Value: p.want.Name},
		{Name: sdep.ModelURIVariable, Value: sdep.ModelPath},
		{Name: sdep.ExtraVariable, Value: extra},
	}
}
