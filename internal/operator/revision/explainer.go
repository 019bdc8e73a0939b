package revision

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// readExplainer works from the explainer's template, since no record covers it.
func (r *reader) readExplainer() {
	one := r.state[explainerSlot]
	if one == nil || len(one.template().Spec.Containers) == 0 {
		if r.predictor.HasExplainer() {
			r.predictor.Explainer = nil
		}
		return
	}
	e, pod := r.predictor.Explainer, one.template().Spec.DeepCopy()
	own, found := e.Container, &pod.Containers[0]
	e.ServiceAccountName = pod.ServiceAccountName
	if !r.readDownload(&e.Model, found.Name, pod) {
		e.URI = ""
	}
	c := found.DeepCopy()
	var grpc bool
	if lastIndex(found.Env, sdep.ExtraVariable) >= 0 && r.spec.Spec.UsesV2() {
		grpc, c.Env = r.readExplainerEnv(e, found), own.Env
	} else {
		grpc, c.Args = readExplainerArgs(e, found.Args), own.Args
	}
	switch {
	case grpc == r.spec.Spec.UsesGRPC(e.Endpoint):
	case grpc:
		e.Endpoint.Type = "GRPC"
	default:
		e.Endpoint.Type = ""
	}
	e.Container.Name = found.Name
	r.cleanExplainer(e, c, found, &own)
}

func (r *reader) cleanExplainer(e *sdep.Explainer, c, found, own *corev1.Container) {
	w := sdep.Find(r.spec.Workloads(), r.spec.ExplainerName(r.predictor))
	if w == nil {
		r.unread = append(r.unread, "explainer.type")
		return
	}
	stripped := drift.WithoutAdditions(w, found, r.operator)
	c.VolumeMounts, c.Lifecycle = usersPart(found.VolumeMounts, stripped.VolumeMounts), stripped.Lifecycle
	c.ReadinessProbe = usersProbe(c.ReadinessProbe, stripped.ReadinessProbe, intstr.String)
	c.LivenessProbe = usersProbe(c.LivenessProbe, stripped.LivenessProbe, intstr.String)
	if !r.spec.Spec.UsesV2() {
		c.Env = stripped.Env
	}
	// The number comes from the container's own port, or else from the endpoint. A container with no name of its own has none.
	number, last := sdep.PortNumber(c, "http"), len(c.Ports)-1
	fromEndpoint := number == sdep.ExplainerPort || number == e.Endpoint.ServicePort || c.Name == w.Name
	if last >= 0 && c.Ports[last].Name == "http" && number != sdep.PortNumber(own, "http") && fromEndpoint {
		e.Endpoint.ServicePort, c.Ports = unlessDefault(number, sdep.ExplainerPort, e.Endpoint.ServicePort), c.Ports[:last]
	}
	r.cleanImage(w, c, found, own, true)
	r.cleanPullPolicy(w, c, found, own, true)
	dropContainerDefaults(c, own)
	// The schema asks for a name as soon as there is a containerSpec.
	if own.Name != w.Name && encode(c) == encode(corev1.Container{Name: w.Name}) {
		c.Name = ""
	}
	e.Container = *c
}

// readExplainerArgs reads the type and, after it, the config. It reports whether the predictor is reached over gRPC.
func readExplainerArgs(e *sdep.Explainer, args []string) (grpc bool) {
	i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "--") })
	if i < 0 {
		return false
	}
	own, config := e.Config, args[i+1:]
	e.Type, e.Config = args[i], nil
	if e.Type == "AnchorImages" && len(config) > 0 {
		config = config[1:] // the operator's --tf_data_type
	}
	for _, arg := range config {
		key, value, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		// The operator turns the modelUri in a value into the path of the download.
		if e.URI != "" && strings.Replace(own[key], e.URI, sdep.ModelPath, 1) == value {
			value = own[key]
		}
		setKey(&e.Config, key, value)
	}
	return slices.ContainsFunc(args[:i], func(arg string) bool {
		return strings.HasPrefix(arg, "--protocol=") && strings.HasSuffix(arg, ".grpc")
	})
}

// readExplainerEnv does the same under the v2 protocol, where only the port's number shows gRPC.
func (r *reader) readExplainerEnv(e *sdep.Explainer, c *corev1.Container) (grpc bool) {
	var extra struct {
		Type           string          `json:"explainer_type"`
		InferURI       string          `json:"infer_uri"`
		InitParameters json.RawMessage `json:"init_parameters"`
	}
	err := json.Unmarshal([]byte(variable(c, sdep.ExtraVariable)), &extra)
	address, addressErr := url.Parse(extra.InferURI)
	if err != nil || addressErr != nil {
		r.unread = append(r.unread, "explainer.initParameters")
		return false
	}
	e.Type, e.InitParameters = drift.ExplainerType(extra.Type), string(extra.InitParameters)
	for _, one := range r.state {
		for _, other := range one.template().Spec.Containers {
			grpc = grpc || cmp.Or(address.Port(), "none") == strconv.Itoa(int(sdep.PortNumber(&other, "grpc")))
		}
	}
	return grpc
}
