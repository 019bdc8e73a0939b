package revision

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// cleanContainer takes out of a model's container, or a sidecar, what the operator added.
func (r *reader) cleanContainer(w *sdep.Workload, c *corev1.Container) {
	found, own, n := c.DeepCopy(), containerOf(r.own, c.Name), w.Predictor.Node(c.Name)
	stripped := drift.WithoutAdditions(w, found, r.operator)
	c.VolumeMounts = usersPart(found.VolumeMounts, stripped.VolumeMounts)
	if !r.early {
		c.Env = usersEnv(found, stripped, n != nil && r.spec.Spec.Server(n) == sdep.MLServer)
		inPlace := n != nil && r.spec.Spec.Server(n) == sdep.Triton && r.spec.Spec.TritonReadsStorage()
		if inPlace && n.EnvSecretRefName != "" && secretOf(found) == n.EnvSecretRefName {
			c.EnvFrom = nil
		}
		c.Lifecycle, c.SecurityContext = stripped.Lifecycle, stripped.SecurityContext
		c.ReadinessProbe = usersProbe(found.ReadinessProbe, stripped.ReadinessProbe, intstr.Int)
		c.LivenessProbe = usersProbe(found.LivenessProbe, stripped.LivenessProbe, intstr.Int)
		// A server's own arguments name its ports. Some of them without those are the user's.
		if slices.ContainsFunc(found.Args, isPortFlag) {
			c.Args = stripped.Args
		}
	}
	if n != nil {
		r.cleanImage(w, c, found, own, n.IsPrepackaged())
		r.cleanPorts(w, c, found, own)
	}
	switch {
	case !r.recorded:
		r.cleanPullPolicy(w, c, found, own, n != nil)
		dropContainerDefaults(c, own)
	case n != nil && c.TerminationMessagePath != "" && c.TerminationMessagePolicy != "": // recent operators fill in all three
		c.ImagePullPolicy = unlessDefault(c.ImagePullPolicy, corev1.PullIfNotPresent, own.ImagePullPolicy)
		dropTerminationDefaults(c, own)
	}
}

func isPortFlag(arg string) bool {
	return strings.HasPrefix(arg, "--http-port=") || strings.HasPrefix(arg, "--rest_api_port=")
}

// usersPart returns the entries up to the last that is not an addition. The operator
// appends, so one that stands before that is the user's, however much it looks like an addition.
func usersPart[T any](found, notAdded []T) []T {
	if len(notAdded) == 0 {
		return nil
	}
	end := 0
	for _, entry := range notAdded {
		end += 1 + slices.IndexFunc(found[end:], func(other T) bool { return encode(other) == encode(entry) })
	}
	return slices.Clone(found[:end])
}

// mlServerVariables come first in MLServer's container, and the user's of these names replace them in place.
var mlServerVariables = []string{
	sdep.MLServerHTTPPortVariable, sdep.MLServerGRPCPortVariable, sdep.RuntimeVariable, sdep.ModelNameVariable, sdep.ModelVersionVariable,
	sdep.ModelURIVariable, sdep.TempoVariable,
}

func usersEnv(found, stripped *corev1.Container, mlServer bool) []corev1.EnvVar {
	if !mlServer {
		// The operator's own start with the port.
		env := usersPart(found.Env, stripped.Env)
		return slices.Clone(found.Env[:max(len(env), lastIndex(found.Env, sdep.PortVariable))])
	}
	end := lastIndex(found.Env, sdep.PortVariable)
	var env []corev1.EnvVar
	for i, v := range found.Env {
		later := slices.ContainsFunc(found.Env[i+1:], func(other corev1.EnvVar) bool {
			return lastIndex(stripped.Env, other.Name) >= 0 && !slices.Contains(mlServerVariables, other.Name)
		})
		if lastIndex(stripped.Env, v.Name) >= 0 || i == end && later {
			env = append(env, v)
		}
	}
	return env
}

// usersProbe keeps a probe that equals the operator's but for naming its port in the other way.
func usersProbe(found, stripped *corev1.Probe, operators intstr.Type) *corev1.Probe {
	if found != nil && found.TCPSocket != nil && found.TCPSocket.Port.Type != operators {
		return found
	}
	return stripped
}

func (r *reader) cleanImage(w *sdep.Workload, c, found, own *corev1.Container, hasDefault bool) {
	// The variable is set before the operator overwrites an image, and before admission does.
	if i := lastIndex(found.Env, sdep.ImageVariable); i >= 0 && !r.early {
		c.Image = found.Env[i].Value
	}
	switch {
	case !hasDefault || c.Image == own.Image:
	case r.defaults.isDefault(serverImage(w, c.Name), c.Image, own.Image != ""):
		c.Image = ""
	case w.Role == sdep.RunsExplainer:
		r.notePinned(serverImage(w, c.Name), "containerSpec.image")
	default:
		r.notePinned(serverImage(w, c.Name), "["+c.Name+"].image")
	}
}

func (r *reader) cleanPorts(w *sdep.Workload, c, found, own *corev1.Container) {
	isDefault := func(name string, number int32, liveHasOwn bool) bool {
		base := portBase(w, c.Name, name, number)
		if liveHasOwn && base == stock[firstPort(name)] {
			r.notePinned(firstPort(name), ".ports["+name+"].containerPort")
		}
		return r.defaults.isDefault(firstPort(name), base, liveHasOwn)
	}
	if server := r.spec.Spec.Server(w.Predictor.Node(c.Name)); !r.early && (server == sdep.MLServer || server == sdep.Triton) {
		// These servers get just two ports, but with the user's numbers.
		c.Ports = nil
		for _, name := range []string{"http", "grpc", "metrics"} {
			number, asked := announcedPort(found, name), sdep.PortNumber(own, name)
			if number != 0 && (number == asked || !isDefault(name, number, asked != 0)) {
				c.Ports = append(c.Ports, corev1.ContainerPort{Name: name, ContainerPort: number, Protocol: corev1.ProtocolTCP})
			}
		}
		return
	}
	// The operator appends these in the reverse order. The serving ports come after the metrics port only if they are its own.
	for _, name := range []string{"grpc", "http", "metrics"} {
		if len(c.Ports) == 0 {
			return
		}
		last := c.Ports[len(c.Ports)-1]
		plain := corev1.ContainerPort{Name: name, ContainerPort: last.ContainerPort, Protocol: corev1.ProtocolTCP}
		if last == plain && isDefault(name, last.ContainerPort, name == "metrics" && sdep.PortNumber(own, name) != 0) {
			c.Ports = c.Ports[:len(c.Ports)-1]
		}
	}
}

// cleanPullPolicy is for a container of a template.
// Whether the operator or the API server gives a node its policy depends on the release.
func (r *reader) cleanPullPolicy(w *sdep.Workload, c, found, own *corev1.Container, byOperator bool) {
	standard := kube.DefaultPullPolicy(found.Image)
	if byOperator && standard == corev1.PullAlways {
		known, ok := r.defaults[pullPolicy(w)]
		if ok || !r.operator.Before(14, 0) || w.Role == sdep.RunsExplainer {
			standard = corev1.PullPolicy(known)
		}
		r.notePinned(pullPolicy(w), ".imagePullPolicy")
	}
	c.ImagePullPolicy = unlessDefault(c.ImagePullPolicy, standard, own.ImagePullPolicy)
}

func dropTerminationDefaults(c, own *corev1.Container) {
	c.TerminationMessagePath = unlessDefault(c.TerminationMessagePath, corev1.TerminationMessagePathDefault, own.TerminationMessagePath)
	c.TerminationMessagePolicy = unlessDefault(c.TerminationMessagePolicy, corev1.TerminationMessageReadFile, own.TerminationMessagePolicy)
}

// dropContainerDefaults takes out what the API server fills in.
func dropContainerDefaults(c, own *corev1.Container) {
	dropTerminationDefaults(c, own)
	for _, v := range c.Env {
		if v.ValueFrom != nil && v.ValueFrom.FieldRef != nil {
			v.ValueFrom.FieldRef.APIVersion = unlessDefault(v.ValueFrom.FieldRef.APIVersion, "v1", "")
		}
	}
	for _, pair := range [][2]*corev1.Probe{
		{c.ReadinessProbe, own.ReadinessProbe}, {c.LivenessProbe, own.LivenessProbe}, {c.StartupProbe, own.StartupProbe},
	} {
		probe, live := pair[0], cmp.Or(pair[1], &corev1.Probe{})
		if probe == nil {
			continue
		}
		probe.TimeoutSeconds = unlessDefault(probe.TimeoutSeconds, 1, live.TimeoutSeconds)
		probe.PeriodSeconds = unlessDefault(probe.PeriodSeconds, 10, live.PeriodSeconds)
		probe.SuccessThreshold = unlessDefault(probe.SuccessThreshold, 1, live.SuccessThreshold)
		probe.FailureThreshold = unlessDefault(probe.FailureThreshold, 3, live.FailureThreshold)
		dropHTTPDefaults(probe.HTTPGet)
	}
	if c.Lifecycle != nil {
		for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook != nil {
				dropHTTPDefaults(hook.HTTPGet)
			}
		}
	}
}

func dropHTTPDefaults(get *corev1.HTTPGetAction) {
	if get != nil {
		get.Path, get.Scheme = unlessDefault(get.Path, "/", ""), unlessDefault(get.Scheme, corev1.URISchemeHTTP, "")
	}
}
