package status

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/kube"
)

// A podGroup is the pods of one of a SeldonDeployment's Deployments, or of a plain workload,
// with all that the pod rules need to know of them.
type podGroup struct {
	*podContext
	// id is the same for as long as the pod template is.
	id        string
	namespace string
	view      Deployment
	// Of the pods that run the template, the active ones are neither finished nor shutting down, and the inactive ones are the rest.
	active, inactive []*corev1.Pod
	// stale has the others, and edited those of them that count for their controller, although their image was edited by hand.
	stale, edited []Pod

	// awaitsPods and awaitsOld say what keeps the new pods from being ready, and the old ones from being gone.
	awaitsPods, awaitsOld string
	// fix is advice on awaitsPods, where there is better than a look at a pod.
	fix string
	// awaited says what the rollout lacks, and is empty once it is complete.
	awaited string
	// modelURIs has what each model initializer downloads.
	modelURIs map[string]string
	// lacksPods is set while a plain workload has not created all its pods.
	lacksPods bool
	// Each of these is nil for the other kinds, and the last two until they exist. The ReplicaSet is the current one.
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

func (g *podGroup) kubectl(format string, args ...any) string {
	return g.options.Kubectl(fmt.Sprintf(format, args...), g.namespace)
}

// findPodGroups picks those of the Deployments that are up to date. The pods of another spec prove nothing.
func (ev *evaluation) findPodGroups() {
	for _, r := range ev.rollouts {
		if r.workload == nil || !r.exists() || !r.view.CarriesSpec || r.replicaSet == nil {
			continue
		}
		r.id, r.modelURIs = r.replicaSet.Name, map[string]string{}
		for _, download := range r.workload.Downloads() {
			r.modelURIs[download.Initializer()] = download.URI
		}
		evicted := r.rememberEvictions()
		if r.workload.Component.KEDA != nil {
			r.rememberFailure(evicted)
		}
		if r.scaledAway() != nil {
			r.awaitsPods = fmt.Sprintf("%s was scaled to zero while its new pods were failing", r.view.Name)
		}
		r.awaited = cmp.Or(r.awaitsPods, r.awaitsOld)
		if r.awaited == "" && r.view.Counts.Ready < r.replicas() {
			r.awaited = fmt.Sprintf("%d of %d pods are ready", r.view.Counts.Ready, r.replicas())
		}
		ev.judged = append(ev.judged, r.podGroup)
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
		c := container{
			ContainerStatus: status,
			pod:             pod,
			isInit:          i < len(pod.Status.InitContainerStatuses),
			events:          podEvents.of(status.Name),
		}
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
