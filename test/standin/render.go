package standin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var errNoPlaceForExecutor = errors.New("engine not separate and no pu with localhost service - not clear where to inject engine")

// plan is everything that a spec becomes, in the order in which it is written.
type plan struct {
	// supports are the Services and autoscalers.
	supports  []dependent
	workloads []workload
	routes    dependent

	serviceStatus map[string]serviceStatus
	address       *address
}

type workload struct {
	*appsv1.Deployment
	autoscaled bool
}

// renderer builds a plan. Ports are numbered across predictors, so it keeps count.
type renderer struct {
	plan
	sdep         *SeldonDeployment
	portOwners   []string
	metricsPorts int32
}

// Render returns the Deployments and Services that the operator makes of a SeldonDeployment.
func Render(model *unstructured.Unstructured) (deployments []*appsv1.Deployment, all []*corev1.Service, err error) {
	sdep := &SeldonDeployment{}
	if err := json.Unmarshal([]byte(jsonText(model)), sdep); err != nil {
		return nil, nil, err
	}
	plan, err := render(sdep)
	for _, w := range plan.workloads {
		err = errors.Join(err, setRecord(w.Deployment))
		deployments = append(deployments, w.Deployment)
	}
	for _, d := range plan.supports {
		if spec, ok := d.spec.(*corev1.ServiceSpec); ok {
			meta := metav1.ObjectMeta{Name: d.name, Namespace: sdep.Namespace, Labels: d.labels, OwnerReferences: ownedBy(sdep)}
			all = append(all, &corev1.Service{ObjectMeta: meta, Spec: *spec})
		}
	}
	return deployments, all, err
}

// render completes sdep's spec in place, and returns what the operator makes of it.
func render(sdep *SeldonDeployment) (plan, error) {
	r := renderer{sdep: sdep, plan: plan{serviceStatus: map[string]serviceStatus{}}}
	for i := range sdep.Spec.Predictors {
		if err := r.addPredictor(&sdep.Spec.Predictors[i]); err != nil {
			return plan{}, err
		}
	}
	r.routes = r.virtualService()
	return r.plan, nil
}

func (r *renderer) addPredictor(p *predictor) error {
	if field := r.unsupported(p); field != "" {
		return fmt.Errorf("%w: %s", errUnsupported, field)
	}
	r.complete(p)
	if r.separateEngine() && !p.noEngine() {
		// Made first, so that its record of the predictor lacks most container defaults, as the operator's does.
		r.workloads = append(r.workloads, r.orchestrator(p))
	}
	first := len(r.workloads)
	for i, c := range p.ComponentSpecs {
		if len(c.Spec.Containers) > 0 {
			r.addComponent(p, i)
		}
	}
	if !r.separateEngine() && !p.noEngine() {
		local := func(n *node) bool { return n.Endpoint != nil && n.Endpoint.ServiceHost == "localhost" }
		if first == len(r.workloads) || !slices.ContainsFunc(p.Graph.nodes(), local) {
			return errNoPlaceForExecutor
		}
		w := r.workloads[first]
		w.Labels[labelHasEngine] = "true"
		w.Spec.Template.Annotations = merged(w.Spec.Template.Annotations, p.Annotations)
		r.addExecutor(p, &w.Spec.Template.Spec)
	}
	r.addPredictorService(p)
	return nil
}

// addComponent changes the entry's containers in place, because ENGINE_PREDICTOR records them as changed.
// What it adds to the pod around them is not recorded.
func (r *renderer) addComponent(p *predictor, index int) {
	c, name := p.ComponentSpecs[index], r.componentName(p, index)
	template := corev1.PodTemplateSpec{Spec: *c.Spec.DeepCopy()}
	pod := &template.Spec
	setPodDefaults(pod)

	selector, roles := r.idLabel(), map[string]string{labelManagedBy: managedBy}
	if index == 0 && (p.noEngine() || !r.separateEngine()) {
		selector[labelApp] = r.predictorService(p)
	}
	for i := range c.Spec.Containers {
		container := &c.Spec.Containers[i]
		n := p.node(container.Name)
		if n == nil {
			continue
		}
		r.equip(p, n, container)
		if n.prepackaged() {
			configureServer(n, container, pod)
		}
		addInitializer(pod, container, n)
		own := map[string]string{"seldon-app-svc-" + n.Name: r.nodeService(p, n)}
		selector, roles = merged(selector, own), merged(roles, n.roleLabel())
		r.addService(p, r.nodeService(p, n), own, merged(own, n.roleLabel()), n.Endpoint.HTTPPort, n.Endpoint.GRPCPort)
	}
	pod.Containers = slices.Clone(c.Spec.Containers)
	for i := range pod.Containers {
		if container := &pod.Containers[i]; p.node(container.Name) != nil {
			mountCertificate(p, pod, container)
		}
	}

	annotations := merged(r.sdep.Spec.Annotations, p.Annotations, c.Metadata.Annotations)
	template.Annotations = merged(scrapeAnnotations, annotations)
	template.Labels = merged(map[string]string{"app": name, "fluentd": "true"}, p.Labels, c.Metadata.Labels, roles, selector)

	w := r.workload(name, selector, template)
	w.Annotations = annotations
	w.Spec.ProgressDeadlineSeconds = p.ProgressDeadlineSeconds
	w.autoscaled = c.HPASpec != nil
	if !w.autoscaled {
		w.Spec.Replicas = cmp.Or(c.Replicas, p.Replicas, r.sdep.Spec.Replicas)
	}
	r.workloads = append(r.workloads, w)
	if c.HPASpec != nil {
		r.supports = append(r.supports, r.autoscaler(name, c.HPASpec))
	}
}

func (n *node) roleLabel() map[string]string {
	if key, ok := typeLabels[n.Type]; ok {
		return map[string]string{key: "true"}
	}
	return nil
}

func (r *renderer) workload(name string, selector map[string]string, template corev1.PodTemplateSpec) workload {
	return workload{Deployment: &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: r.sdep.Namespace, Labels: merged(template.Labels), OwnerReferences: ownedBy(r.sdep),
		},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: selector},
			Template: template,
			Strategy: appsv1.DeploymentStrategy{
				Type: appsv1.RollingUpdateDeploymentStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDeployment{
					MaxUnavailable: new(intstr.FromInt32(0)), MaxSurge: new(intstr.FromString("25%")),
				},
			},
		},
	}}
}

func ownedBy(sdep *SeldonDeployment) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(sdep, sdeps.GroupVersion().WithKind(sdepKind))}
}

func setPodDefaults(pod *corev1.PodSpec) {
	pod.DNSPolicy = cmp.Or(pod.DNSPolicy, corev1.DNSClusterFirst)
	pod.RestartPolicy = cmp.Or(pod.RestartPolicy, corev1.RestartPolicyAlways)
	pod.SchedulerName = cmp.Or(pod.SchedulerName, corev1.DefaultSchedulerName)
	pod.SecurityContext = cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{RunAsUser: new(defaultUser)})
	pod.TerminationGracePeriodSeconds = cmp.Or(pod.TerminationGracePeriodSeconds, new(int64(20)))
	addVolume(pod, podInfoMount.Name, corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
		DefaultMode: new(corev1.DownwardAPIVolumeSourceDefaultMode),
		Items: []corev1.DownwardAPIVolumeFile{{
			Path: "annotations", FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.annotations"},
		}},
	}})
}
