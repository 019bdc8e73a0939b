package revision

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// readTemplates is for a predictor with no executor, and so no record. The shape of its graph stays as it is.
func (r *reader) readTemplates() {
	r.predictor.Components = predictorOf(withServers(r.spec), r.predictor.Name).Components
	for i := range r.predictor.Components {
		one, component := r.state[slot{sdep.RunsModels, i}], &r.predictor.Components[i]
		if one == nil {
			continue
		}
		r.placeAnnotations(one.template(), component)
		r.readLabels(one, component)
		own, pod := component.Spec, one.template().Spec.DeepCopy()
		for _, c := range one.template().Spec.Containers {
			if n := r.predictor.Node(c.Name); n != nil {
				r.readServer(n, &c, one.template())
				r.readParameters(n, &c)
				r.readModel(n, &c, pod, &own)
			}
		}
		r.cleanPod(pod, &own)
		component.Spec = *pod
	}
}

// serverImages are the names of the stock images, which alone tell these servers apart.
var serverImages = map[string]string{
	"sklearnserver": "SKLEARN_SERVER",
	"xgboostserver": "XGBOOST_SERVER",
	"mlflowserver":  "MLFLOW_SERVER",
}

// readServer finds what kind of server a node was, and how it was reached.
func (r *reader) readServer(n *sdep.Node, c *corev1.Container, template *corev1.PodTemplateSpec) {
	spec := &r.spec.Spec
	if server := spec.Server(n); server == sdep.Prepackaged || server == sdep.MLServer {
		isMLServer := lastIndex(c.Env, sdep.TempoVariable) >= 0 || lastIndex(c.Env, sdep.RuntimeVariable) >= 0
		switch {
		case isMLServer && server == sdep.Prepackaged:
			spec.Protocol = "v2"
		case !isMLServer && server == sdep.MLServer:
			spec.Protocol = ""
		}
		name, _, _ := strings.Cut(c.Image[strings.LastIndexByte(c.Image, '/')+1:], ":")
		if own := containerOf(r.own, n.Name); own.Image != c.Image && lastIndex(own.Env, sdep.RuntimeVariable) < 0 {
			n.Implementation = cmp.Or(drift.Implementation(variable(c, sdep.RuntimeVariable)), serverImages[name], n.Implementation)
		}
	}
	grpc := variable(c, sdep.PortVariable) == strconv.Itoa(int(announcedPort(c, "grpc")))
	switch {
	case grpc == spec.UsesGRPC(n.Endpoint):
	case grpc:
		n.Endpoint.Type = "GRPC"
	default:
		n.Endpoint.Type, spec.Transport = "", ""
	}
	var types []string
	for label := range template.Labels {
		if kind := drift.NodeType(label); kind != "" {
			types = append(types, kind)
		}
	}
	if len(types) == 1 && types[0] != n.EffectiveType() {
		n.Type = types[0]
	}
}

func (r *reader) readParameters(n *sdep.Node, c *corev1.Container) {
	n.Parameters = nil
	i, added := lastIndex(c.Env, sdep.ParametersVariable), sdep.AddedParameters[r.spec.Spec.Server(n)]
	if i < 0 || i < lastIndex(c.Env, sdep.PortVariable) && added == nil { // before the operator's variables, it is the user's
		return
	}
	var all []sdep.Parameter
	if json.Unmarshal([]byte(c.Env[i].Value), &all) != nil {
		return
	}
	for _, p := range slices.Backward(added) {
		if last := len(all) - 1; last >= 0 && all[last].Name == p.Name && drift.MayBeOwnParameter(p.Name, all[last].Value) {
			all = all[:last]
		}
	}
	n.Parameters = all
}

// readModel moves a node's download from the pod to the node.
func (r *reader) readModel(n *sdep.Node, c *corev1.Container, pod, own *corev1.PodSpec) {
	target, server := n.Name, r.spec.Spec.Server(n)
	if server == sdep.TFServingProxy {
		target = sdep.TFServingContainer
		if sdep.Container(own.Containers, target) == nil {
			pod.Containers = slices.DeleteFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == target })
		}
	}
	if n.IsPrepackaged() && own.ServiceAccountName == "" || n.IsPrepackaged() && n.ServiceAccountName != "" {
		n.ServiceAccountName, pod.ServiceAccountName = pod.ServiceAccountName, own.ServiceAccountName
	}
	switch {
	case server == sdep.Triton && r.spec.Spec.TritonReadsStorage():
		for _, arg := range c.Args {
			if uri, ok := strings.CutPrefix(arg, "--model-repository="); ok {
				n.URI = uri
			}
		}
	case sdep.Container(own.InitContainers, sdep.Suffixed(target, sdep.InitializerSuffix)) != nil:
	case !r.readDownload(&n.Model, target, pod) && (lastIndex(c.Env, sdep.ModelURIVariable) < 0 || server == sdep.MLServer):
		n.URI = ""
	}
}

// readDownload takes a container's model initializer and its volumes out of the pod, and reports whether there was one.
func (r *reader) readDownload(model *sdep.Model, container string, pod *corev1.PodSpec) bool {
	name := sdep.Suffixed(container, sdep.InitializerSuffix)
	found := sdep.Container(pod.InitContainers, name)
	if found == nil || len(found.Args) != 2 || found.Args[1] != sdep.ModelPath {
		return false
	}
	model.URI = found.Args[0]
	for _, v := range pod.Volumes {
		if path, ok := strings.CutPrefix(found.Args[0], sdep.ClaimPath); ok && v.Name == sdep.ClaimVolume && v.PersistentVolumeClaim != nil {
			model.URI = sdep.ClaimScheme + v.PersistentVolumeClaim.ClaimName + "/" + path
		}
	}
	model.InitializerImage = r.unlessOperatorDefault(initializerImage, found.Image, model.InitializerImage, ".storageInitializerImage")
	model.EnvSecretRefName = r.unlessOperatorDefault(initializerSecret, secretOf(found), model.EnvSecretRefName, ".envSecretRefName")

	added := []string{sdep.ModelVolume(container), sdep.ClaimVolume, sdep.CredentialsVolume}
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return slices.Contains(added, v.Name) })
	pod.InitContainers = slices.DeleteFunc(pod.InitContainers, func(c corev1.Container) bool { return c.Name == name })
	return true
}

// unlessOperatorDefault returns nothing for a value that the operator gives by itself. One for which that is unknown is pinned at path.
func (r *reader) unlessOperatorDefault(key defaultKey, value, live, path string) string {
	if value != live && r.defaults.isDefault(key, value, live != "") {
		return ""
	}
	r.notePinned(key, path)
	return value
}

// cleanPod takes out of a template what the operator and the API server add around the containers.
func (r *reader) cleanPod(pod, own *corev1.PodSpec) {
	pod.RestartPolicy = unlessDefault(pod.RestartPolicy, corev1.RestartPolicyAlways, own.RestartPolicy)
	pod.DNSPolicy = unlessDefault(pod.DNSPolicy, corev1.DNSClusterFirst, own.DNSPolicy)
	pod.SchedulerName = unlessDefault(pod.SchedulerName, corev1.DefaultSchedulerName, own.SchedulerName)
	pod.DeprecatedServiceAccount = ""
	grace := new(sdep.GracePeriodSeconds)
	if ptr.Equal(pod.TerminationGracePeriodSeconds, grace) && !ptr.Equal(own.TerminationGracePeriodSeconds, grace) {
		pod.TerminationGracePeriodSeconds = nil
	}
	live := ""
	if own.SecurityContext != nil {
		live = encode(own.SecurityContext)
	}
	if r.unlessOperatorDefault(podSecurity, encode(pod.SecurityContext), live, ".spec.securityContext.runAsUser") == "" {
		pod.SecurityContext = nil
	}
	for i := range pod.InitContainers {
		c := &pod.InitContainers[i]
		live := cmp.Or(sdep.Container(own.InitContainers, c.Name), &corev1.Container{})
		c.ImagePullPolicy = unlessDefault(c.ImagePullPolicy, kube.DefaultPullPolicy(c.Image), live.ImagePullPolicy)
		dropContainerDefaults(c, live)
	}
	if last := len(pod.Volumes) - 1; last >= 0 && pod.Volumes[last].Name == sdep.PodInfoVolume {
		pod.Volumes = pod.Volumes[:last]
	}
	for i := range pod.Volumes {
		dropVolumeDefaults(&pod.Volumes[i])
	}
}

func dropVolumeDefaults(v *corev1.Volume) {
	var mode **int32
	switch {
	case v.Secret != nil:
		mode = &v.Secret.DefaultMode
	case v.ConfigMap != nil:
		mode = &v.ConfigMap.DefaultMode
	case v.DownwardAPI != nil:
		mode = &v.DownwardAPI.DefaultMode
	case v.Projected != nil:
		mode = &v.Projected.DefaultMode
	case v.HostPath != nil && ptr.Deref(v.HostPath.Type, "") == "":
		v.HostPath.Type = nil
	}
	if mode != nil && ptr.Deref(*mode, 0) == corev1.SecretVolumeSourceDefaultMode {
		*mode = nil
	}
}
