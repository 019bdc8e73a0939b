package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/redact"
	"example.com/kubectl-seldon/internal/words"
)

// describe sums up a pod, with what it is doing.
func (c *podContext) describe(pod *corev1.Pod) Pod {
	view := viewPod(pod)
	uris := c.modelURIsOf(pod)
	for _, initializer := range pod.Spec.InitContainers {
		view.ModelURI = cmp.Or(view.ModelURI, uris[initializer.Name])
	}
	a := activityOf(pod, c.events[pod.UID], uris)
	view.Activity, view.Since, view.Container = a.what, a.since.UTC(), a.container
	return view
}

// modelURIsOf reads what each model initializer downloads, which is its first argument.
// Watched pods lack theirs, but their ReplicaSet has them.
func (c *podContext) modelURIsOf(pod *corev1.Pod) map[string]string {
	initializers := pod.Spec.InitContainers
	if i := slices.IndexFunc(c.snapshot.ReplicaSets, func(rs *appsv1.ReplicaSet) bool { return rs.UID == controller(pod) }); i >= 0 {
		initializers = c.snapshot.ReplicaSets[i].Spec.Template.Spec.InitContainers
	}
	var masker *redact.Masker
	if !c.options.ShowEnvValues {
		masker = redact.New()
	}
	all := map[string]string{}
	for _, initializer := range initializers {
		if strings.HasSuffix(initializer.Name, sdep.InitializerSuffix) && len(initializer.Args) > 0 {
			all[initializer.Name] = masker.Text(initializer.Args[0])
		}
	}
	return all
}

// An activity is what a pod is doing. It is zero for one that is ready or finished.
type activity struct {
	what      string
	since     time.Time
	container string
}

func activityOf(pod *corev1.Pod, podEvents events, modelURIs map[string]string) activity {
	scheduled := kube.PodCondition(pod, corev1.PodScheduled)
	switch ended, running := partlyEnded(pod); {
	case len(ended) > 0 && kube.IsActive(pod):
		return activity{
			what:      ended[0].Name + " has ended, but " + words.Some(running, 3) + " runs on",
			since:     ended[0].lastRun().FinishedAt.Time,
			container: running[0],
		}
	case kube.IsFinished(pod) || kube.IsReady(pod):
		return activity{}
	case pod.DeletionTimestamp != nil: // which is the end of the grace period
		grace := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
		return activity{what: "shutting down", since: pod.DeletionTimestamp.Add(-grace)}
	case pod.Spec.NodeName == "" && scheduled.Status != corev1.ConditionTrue && len(kube.ContainerStatuses(pod)) == 0:
		return activity{what: "waiting for a node", since: pod.CreationTimestamp.Time}
	}
	awaited := slices.DeleteFunc(containersOf(pod, podEvents), func(c container) bool {
		return c.Ready || c.isInit && succeeded(c.ContainerStatus)
	})
	if len(awaited) == 0 {
		if containersReady := kube.PodCondition(pod, corev1.ContainersReady); containersReady.Status == corev1.ConditionTrue {
			return activity{what: "waiting for a readiness gate", since: containersReady.LastTransitionTime.Time}
		}
		return activity{what: "starting", since: cmp.Or(scheduled.LastTransitionTime.Time, pod.CreationTimestamp.Time)}
	}
	c := mostAwaited(awaited)
	a := c.activity(modelURIs[c.Name])
	a.container, a.since = c.Name, cmp.Or(a.since, scheduled.LastTransitionTime.Time, pod.CreationTimestamp.Time)
	return a
}

// mostAwaited picks the container that the others wait for. The executor is ready only once the model is.
func mostAwaited(awaited []container) container {
	for _, matters := range []func(container) bool{
		func(c container) bool { return c.pullUnderWay() != nil },
		func(c container) bool { return c.isInit && !c.isSidecar() },
		func(c container) bool { return c.State.Running == nil },
		func(c container) bool { return c.Name != sdep.ExecutorContainer },
	} {
		if i := slices.IndexFunc(awaited, matters); i >= 0 {
			return awaited[i]
		}
	}
	return awaited[0]
}

// pullUnderWay returns the event with which it began, or nil.
func (c container) pullUnderWay() *corev1.Event {
	if last := c.events.last(isAboutPull); c.State.Running == nil && last != nil && last.Reason == "Pulling" {
		return last
	}
	return nil
}

func (c container) activity(modelURI string) activity {
	pull, running, ended := c.pullUnderWay(), c.State.Running, c.lastRun().FinishedAt.Time
	switch {
	case pull != nil:
		return activity{what: "pulling image " + cmp.Or(c.spec.Image, c.Image), since: pull.LastTimestamp.Time}
	case running != nil && modelURI != "":
		return activity{what: "downloading " + modelURI, since: running.StartedAt.Time}
	case running != nil && c.isInit && !c.isSidecar():
		return activity{what: "running init container " + c.Name, since: running.StartedAt.Time}
	case running != nil:
		return activity{what: "started, waiting for the readiness probe of " + c.Name, since: running.StartedAt.Time}
	case c.hasEndedForGood():
		return activity{what: c.Name + " has ended", since: ended}
	case c.State.Terminated != nil || c.isBackingOff() || c.failedToStart():
		return activity{what: "waiting to restart " + c.Name, since: ended}
	case slices.Contains(failedPullReasons, c.waiting().Reason):
		_, failed := c.events.where(isFailedPull).span()
		return activity{what: "waiting to pull image " + cmp.Or(c.spec.Image, c.Image) + " again", since: failed}
	}
	return activity{what: "creating container " + c.Name}
}

// awaitedActivity returns what the first new pod that is not ready is doing, or "".
func awaitedActivity(d Deployment) string {
	for _, rs := range d.ReplicaSets {
		for _, pod := range rs.Pods {
			if rs.Current && pod.Stale == "" && !pod.Terminating && pod.Activity != "" {
				return pod.Activity
			}
		}
	}
	return ""
}

// addActivity says in the message what the awaited pods are doing.
func (r *Report) addActivity() {
	if sent, _ := progressOf(r.Predictions); sent > 0 && r.Awaiting == NotPredicted {
		r.Activity = fmt.Sprint(sent, " so far")
		r.Message += ": " + r.Activity
	}
	i := slices.IndexFunc(r.Deployments, func(d Deployment) bool { return d.CarriesSpec && d.Counts.Ready < d.Counts.Wanted })
	if i < 0 || r.Awaiting != PodsNotReady && r.Awaiting != JobNotComplete {
		return
	}
	r.Activity = awaitedActivity(r.Deployments[i])
	if r.Activity != "" {
		r.Message += ": " + r.Activity
	}
}
