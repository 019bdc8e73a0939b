package revision

import (
	"cmp"
	"encoding/json"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// A defaultKey names a value that the operator's configuration decides where the spec does not.
type defaultKey struct {
	what string
	// basis is what in the spec the value depends on.
	basis string
}

type defaults map[defaultKey]string

// A foundDefault is such a value as one template has it.
type foundDefault struct {
	key         defaultKey
	path, value string
}

var (
	podSecurity       = defaultKey{what: "pod securityContext"}
	metricsPath       = defaultKey{what: "metrics path"}
	initializerImage  = defaultKey{what: "initializer image"}
	initializerSecret = defaultKey{what: "initializer Secret"}
)

func firstPort(name string) defaultKey    { return defaultKey{"first port", name} }
func executorFlag(name string) defaultKey { return defaultKey{"executor flag", name} }

func pullPolicy(w *sdep.Workload) defaultKey {
	return defaultKey{"pull policy", strconv.Itoa(int(w.Role))}
}

func serverImage(w *sdep.Workload, container string) defaultKey {
	server := "explainer"
	if n := w.Predictor.Node(container); n != nil && w.Role == sdep.RunsModels {
		server = n.Implementation
	}
	return defaultKey{"image", server + " " + cmp.Or(w.Owner.Spec.Protocol, "seldon")}
}

// portVariables announce a node's ports, also where the operator overwrites the list of them.
var portVariables = map[string]string{
	"http":    sdep.HTTPPortVariable,
	"grpc":    sdep.GRPCPortVariable,
	"metrics": sdep.MetricsPortVariable,
}

// stock has the values that Seldon's Helm chart has given in every release.
var stock = defaults{
	firstPort("http"):    strconv.Itoa(sdep.FirstPorts["http"]),
	firstPort("grpc"):    strconv.Itoa(sdep.FirstPorts["grpc"]),
	firstPort("metrics"): strconv.Itoa(sdep.FirstPorts["metrics"]),

	executorFlag(sdep.LoggerFlags[0].Name): sdep.LoggerFlags[0].Stock, executorFlag(sdep.LoggerFlags[1].Name): sdep.LoggerFlags[1].Stock,
	metricsPath: "/prometheus", podSecurity: `{"runAsUser":8888}`, initializerSecret: "",
}

// isDefault reports whether the operator gives this value to a spec that has none. If no Deployment shows
// that, the stock value counts, but only where the live spec has no value of its own that could be replaced instead.
func (s defaults) isDefault(key defaultKey, value string, liveHasOwn bool) bool {
	if known, ok := s[key]; ok {
		return known == value
	}
	usual, ok := stock[key]
	return ok && !liveHasOwn && usual == value
}

// defaultsIn returns the values of a template that the workload leaves to the operator's configuration.
func defaultsIn(w *sdep.Workload, template *corev1.PodTemplateSpec) []foundDefault {
	var all []foundDefault
	if w.Component.Spec.SecurityContext == nil {
		all = append(all, foundDefault{podSecurity, "spec.securityContext", encode(template.Spec.SecurityContext)})
	}
	if path, ok := template.Annotations[sdep.MetricsPathAnnotation]; ok && !asksForAnnotation(w, sdep.MetricsPathAnnotation) {
		all = append(all, foundDefault{metricsPath, fieldpath.Key("metadata.annotations", sdep.MetricsPathAnnotation), path})
	}
	for i := range w.Component.Spec.Containers {
		want := &w.Component.Spec.Containers[i]
		if got := sdep.Container(template.Spec.Containers, want.Name); got != nil {
			all = append(all, containerDefaults(w, want, got)...)
		}
	}
	for _, d := range w.Downloads() {
		got := sdep.Container(template.Spec.InitContainers, d.Initializer())
		if got != nil && sdep.Container(w.Component.Spec.InitContainers, d.Initializer()) == nil {
			all = append(all, initializerDefaults(w, d, got)...)
		}
	}
	if executor := executorIn(template); executor != nil && w.HasExecutor {
		all = append(all, executorDefaults(w, executor)...)
	}
	return all
}

func containerDefaults(w *sdep.Workload, want, got *corev1.Container) []foundDefault {
	isNode := w.Role == sdep.RunsModels && w.Predictor.Node(want.Name) != nil
	if !isNode && w.Role != sdep.RunsExplainer {
		return nil
	}
	var all []foundDefault
	path := containerPath(want.Name)
	if want.Image == "" {
		all = append(all, foundDefault{serverImage(w, want.Name), path + ".image", cmp.Or(variable(got, sdep.ImageVariable), got.Image)})
	}
	if want.ImagePullPolicy == "" && kube.DefaultPullPolicy(got.Image) == corev1.PullAlways {
		all = append(all, foundDefault{pullPolicy(w), path + ".imagePullPolicy", string(got.ImagePullPolicy)})
	}
	for name := range portVariables {
		if number := announcedPort(got, name); isNode && number != 0 && sdep.PortNumber(want, name) == 0 {
			all = append(all, foundDefault{firstPort(name), fieldpath.Key(path+".ports", name), portBase(w, want.Name, name, number)})
		}
	}
	return all
}

// portBase returns the number that the operator would have started from, to give a port this one.
func portBase(w *sdep.Workload, container, port string, number int32) string {
	return strconv.Itoa(int(number) - drift.PortPlace(w, container, port))
}

func initializerDefaults(w *sdep.Workload, d sdep.Download, got *corev1.Container) []foundDefault {
	path := fieldpath.Key("spec.initContainers", got.Name)
	account := cmp.Or(d.ServiceAccountName, w.Component.Spec.ServiceAccountName)
	all := []foundDefault{
		{defaultKey{what: "initializer resources"}, path + ".resources", encode(got.Resources)},
		{defaultKey{"credentials", account + " " + secretOf(got)}, path + ".env", encode(got.Env)},
	}
	if d.InitializerImage == "" {
		all = append(all, foundDefault{initializerImage, path + ".image", got.Image})
	}
	if d.EnvSecretRefName == "" {
		all = append(all, foundDefault{initializerSecret, path + ".envFrom", secretOf(got)})
	}
	return all
}

func executorDefaults(w *sdep.Workload, got *corev1.Container) []foundDefault {
	path := containerPath(got.Name)
	all := []foundDefault{
		{defaultKey{what: "executor image"}, path + ".image", got.Image},
		{defaultKey{what: "executor ports"}, path + ".ports", encode(got.Ports)},
		{defaultKey{what: "executor securityContext"}, path + ".securityContext", encode(got.SecurityContext)},
	}
	if w.Predictor.Executor.Resources == nil {
		all = append(all, foundDefault{defaultKey{what: "executor resources"}, path + ".resources", encode(got.Resources)})
	}
	for _, flag := range sdep.LoggerFlags {
		if value := sdep.FlagValue(got, flag.Name); value != "" && w.Owner.Annotation(flag.Annotation) == "" {
			all = append(all, foundDefault{executorFlag(flag.Name), fieldpath.Key(path+".args", flag.Name), value})
		}
	}
	return all
}

// encode is for values that were decoded from JSON, and so cannot fail to be encoded.
func encode(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
