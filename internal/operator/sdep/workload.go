package sdep

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// A Role is the reason why a Deployment exists.
type Role int

// The roles.
const (
	RunsModels Role = iota
	RunsExecutor
	RunsExplainer
)

// A Workload is one Deployment that a spec calls for.
type Workload struct {
	// Name is the Deployment's name. An operator set to DEPLOYMENT_NAME_AS_PREFIX uses PrefixedName.
	Name, PrefixedName string
	Role               Role
	Owner              *SeldonDeployment
	// Predictor includes the containers that the operator appends for prepackaged servers.
	Predictor *Predictor
	// Component is the entry of componentSpecs; for the other roles, what stands in for one.
	Component *Component
	// HasExecutor is set where the operator adds the executor's container.
	HasExecutor bool
	// Replicas is nil where the spec leaves the count to an autoscaler, or to whatever it is.
	Replicas *int32
}

// Is reports whether the Deployment with this name is the workload's.
func (w *Workload) Is(deployment string) bool {
	return deployment == w.Name || deployment == w.PrefixedName
}

// Autoscaled reports whether the spec hands the replica count to an autoscaler.
func (w *Workload) Autoscaled() bool { return w.Component.HPA != nil || w.Component.KEDA != nil }

// Workloads returns the Deployments that the spec calls for, in the operator's order.
func (s *SeldonDeployment) Workloads() []*Workload {
	var all []*Workload
	for _, declared := range s.Spec.Predictors {
		p := declared.WithServers()
		executor := !p.HasNoExecutor()
		separate := isTrue(s.Spec.Annotations[SeparateExecutorAnnotation])
		if executor && separate {
			all = append(all, &Workload{
				Name: shorten(s.Name + "-" + p.Name + "-svc-orch"), Role: RunsExecutor, Owner: s, Predictor: p,
				Component: &Component{}, HasExecutor: true, Replicas: cmp.Or(p.Executor.Replicas, p.Replicas, s.Spec.Replicas),
			})
		}
		for i := range p.Components {
			if c := &p.Components[i]; len(c.Spec.Containers) > 0 {
				w := s.componentWorkload(p, i)
				w.HasExecutor = executor && !separate && i == 0 && Container(c.Spec.Containers, ExecutorContainer) == nil
				all = append(all, w)
			}
		}
		if p.HasExplainer() {
			all = append(all, s.explainerWorkload(p))
		}
	}
	return all
}

func (s *SeldonDeployment) componentWorkload(p *Predictor, index int) *Workload {
	c := &p.Components[index]
	var containers []string
	for _, container := range c.Spec.Containers {
		containers = append(containers, container.Name)
	}
	name := fmt.Sprintf("%s-%s-%d-%s", s.Name, p.Name, index, cmp.Or(c.Metadata.Name, strings.Join(containers, "-")))
	w := &Workload{Name: shorten(name), Role: RunsModels, Owner: s, Predictor: p, Component: c}
	if w.Name != name {
		w.PrefixedName = s.Name + "-" + digest(name)
	}
	if !w.Autoscaled() {
		w.Replicas = cmp.Or(c.Replicas, p.Replicas, s.Spec.Replicas)
	}
	return w
}

func (s *SeldonDeployment) explainerWorkload(p *Predictor) *Workload {
	name := s.ExplainerName(p)
	container := p.Explainer.Container
	container.Name = cmp.Or(container.Name, name)
	w := &Workload{
		Name: name, Role: RunsExplainer, Owner: s, Predictor: p, Replicas: p.Explainer.Replicas,
		Component: &Component{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}},
	}
	if inherited := cmp.Or(p.Replicas, s.Spec.Replicas); inherited != nil && *inherited == 0 {
		w.Replicas = inherited
	}
	return w
}

// A Download is a model that an init container fetches for one of a pod's containers.
type Download struct {
	Container string
	Model
	// Custom is set for the user's own image, which gets its model only from operator 1.17.1.
	Custom bool
}

// Initializer returns the name of the init container.
func (d Download) Initializer() string { return Suffixed(d.Container, InitializerSuffix) }

// Downloads returns the models that the workload's pods fetch, in the operator's order.
func (w *Workload) Downloads() []Download {
	containers := w.Component.Spec.Containers
	if w.Role == RunsExplainer {
		if model := w.Predictor.Explainer.Model; model.URI != "" {
			return []Download{{Container: containers[0].Name, Model: model}}
		}
		return nil
	}
	var all []Download
	for n := range w.Predictor.Graph.All() {
		server := w.Owner.Spec.Server(n)
		if n.URI == "" || Container(containers, n.Name) == nil || server == Triton && w.Owner.Spec.TritonReadsStorage() {
			continue
		}
		d := Download{Container: n.Name, Model: n.Model, Custom: server == Custom}
		if server == TFServingProxy {
			d.Container = TFServingContainer
		}
		all = append(all, d)
	}
	return all
}

// TritonReadsStorage reports whether Triton is to read its models in place, with no download.
func (s *Spec) TritonReadsStorage() bool {
	return isTrue(s.Annotations["seldon.io/no-storage-initializer"])
}

// Find returns the workload whose Deployment has this name, or nil.
func Find(workloads []*Workload, deployment string) *Workload {
	for _, w := range workloads {
		if w.Is(deployment) {
			return w
		}
	}
	return nil
}
