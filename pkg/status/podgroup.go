package status

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/kube"
)

// A podGroup is the pods that run this spec, with all that the pod rules need to know of them.
// It is the same for a SeldonDeployment's Deployment and for a plain workload.
type podGroup struct {
	*podContext
	// id is the same for as long as the pod template is.
	id        string
	namespace string
	// owner has the names under which problems are reported.
	owner Deployment
	// active pods are neither finished nor shutting down, and inactive ones are the rest.
	active, inactive []*corev1.Pod
	// awaited says what the rollout lacks, and is empty once it is complete.
	awaited string
	// modelURIs has what each model initializer downloads.
	modelURIs map[string]string
	// lacksPods is set while a plain workload has not created all its pods.
	lacksPods bool
	// Each of these is nil for the other kinds.
	job        *batchv1.Job
	deployment *appsv1.Deployment
	replicaSet *appsv1.ReplicaSet
}

// A podContext is what all groups of one Snapshot share.
type podContext struct {
	snapshot *Snapshot
	events   map[types.UID]events
	options  Options
	history  *podHistory
	// specChanged is set if the wait follows an apply that changed something.
	specChanged bool
}

func (e *Evaluator) newPodContext(s *Snapshot) *podContext {
	if e.history == nil {
		e.history = newPodHistory(e.origin.Before)
	}
	e.history.observe(s)
	return &podContext{snapshot: s, events: eventsByObject(s.Events), options: e.options, history: e.history, specChanged: e.Changed()}
}

func (c *podContext) canRead(kind string) bool { return !slices.Contains(c.snapshot.Unreadable, kind) }

func (g *podGroup) add(pod *corev1.Pod) {
	if kube.IsActive(pod) {
		g.active = append(g.active, pod)
	} else {
		g.inactive = append(g.inactive, pod)
	}
}

func (g *podGroup) kubectl(format string, args ...any) string {
	return g.options.Kubectl(fmt.Sprintf(format, args...), g.namespace)
}

// findPodGroups makes one for each Deployment that is up to date. The pods of another spec prove nothing.
func (ev *evaluation) findPodGroups() {
	for _, r := range ev.rollouts {
		if r.workload == nil || !r.exists() || !r.view.CarriesSpec || r.current == nil {
			continue
		}
		g := &podGroup{podContext: ev.pods, id: r.current.Name, namespace: ev.current.Namespace, owner: r.view,
			modelURIs: map[string]string{}, deployment: r.deployment, replicaSet: r.current}
		for _, download := range r.workload.Downloads() {
			g.modelURIs[download.Initializer()] = download.URI
		}
		for _, pod := range ev.snapshot.Pods {
			if controller(pod) == r.current.UID && imageEdit(pod, &r.current.Spec.Template.Spec) == "" {
				g.add(pod)
			}
		}
		evicted := g.rememberEvictions()
		if r.workload.Component.KEDA != nil {
			g.rememberFailure(evicted)
		}
		if g.scaledAway() != nil {
			r.awaitsPods = fmt.Sprintf("%s was scaled to zero while its new pods were failing", r.view.Name)
		}
		switch {
		case r.awaitsPods != "":
			g.awaited = r.awaitsPods
		case r.awaitsOld != "":
			g.awaited = r.awaitsOld
		case r.view.Counts.Ready < r.replicas():
			g.awaited = fmt.Sprintf("%d of %d pods are ready", r.view.Counts.Ready, r.replicas())
		}
		ev.groups = append(ev.groups, g)
	}
}

// A container is one container of one pod, now and as the wait began.
type container struct {
	corev1.ContainerStatus
	pod    *corev1.Pod
	spec   corev1.Container
	isInit bool
	events events
	// before is nil if the pod had no status for it as the wait began.
	before *container
}

// containersOf returns the init containers, and then the others.
func containersOf(pod *corev1.Pod, podEvents events) []container {
	specs := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	var all []container
	for i, status := range kube.ContainerStatuses(pod) {
		c := container{ContainerStatus: status, pod: pod, isInit: i < len(pod.Status.InitContainerStatuses), events: podEvents.of(status.Name)}
		if j := slices.IndexFunc(specs, func(spec corev1.Container) bool { return spec.Name == status.Name }); j >= 0 {
			c.spec = specs[j]
		}
		all = append(all, c)
	}
	return all
}

// awaitedContainers returns those of a pod that are neither ready nor done.
func (g *podGroup) awaitedContainers(pod *corev1.Pod) []container {
	all := slices.DeleteFunc(containersOf(pod, g.events[pod.UID]), func(c container) bool {
		return c.Ready || succeeded(c.ContainerStatus) && (g.job != nil || c.isInit && !c.isSidecar())
	})
	for i := range all {
		all[i].before = g.history.containerAtOrigin(pod, all[i].Name)
	}
	return all
}

func (c container) isSidecar() bool {
	return c.isInit && c.spec.RestartPolicy != nil && *c.spec.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// waiting returns the zero value for a container that runs or has ended.
func (c container) waiting() corev1.ContainerStateWaiting {
	if c.State.Waiting == nil {
		return corev1.ContainerStateWaiting{}
	}
	return *c.State.Waiting
}

// hasFailed reports whether the kubelet has had to try again, or will have to.
func (c container) hasFailed() bool {
	reason := c.waiting().Reason
	return !c.Ready && (c.isLooping() || reason != "" && reason != "ContainerCreating" && reason != "PodInitializing")
}
