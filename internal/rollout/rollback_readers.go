package rollout

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// containerRuns tell whether a container has started since, and so has read its variables again.
type containerRuns = sets.Set[containerRun]

type containerRun struct {
	of        kube.Key
	pod       types.UID
	container string
	restarts  int32
}

func (a *application) startedContainers(c *engine.Cluster) containerRuns {
	runs := containerRuns{}
	for _, object := range a.watched {
		key := kube.KeyOf(object)
		for _, pod := range c.Store.Snapshot(key).Pods {
			for _, container := range pod.Status.ContainerStatuses {
				if kube.IsActive(pod) && container.State.Running != nil {
					runs.Insert(containerRun{key, pod.UID, container.Name, container.RestartCount})
				}
			}
		}
	}
	return runs
}

// warnOfNewValues names what has containers that started while a ConfigMap or Secret had values that have since been put back,
// and what still needs a key that only the release had.
func (a *application) warnOfNewValues(journal *release.Journal, exposed containerRuns) (keys []kube.Key) {
	running := sets.New[kube.Key]()
	for run := range exposed {
		running.Insert(run.of)
	}
	for _, object := range a.watched {
		key := kube.KeyOf(object)
		var names, lost []string
		for _, e := range journal.Entries() {
			if e.State == release.Restored && running.Has(key) && e.IsReadBy(object) {
				names = append(names, e.Kind+" "+e.Name)
			}
			for _, name := range e.LostKeys(object) {
				lost = append(lost, name+" of "+e.Kind+" "+e.Name)
			}
		}
		restart := a.command("restart", key)
		if !key.IsModel() {
			restart = a.o.Kubectl("rollout restart "+key.Label(), key.Namespace)
		}
		var w status.Warning
		switch {
		case len(lost) > 0 && slices.ContainsFunc(journal.Entries(), func(e *release.Entry) bool {
			return e.Key == key && (e.State == release.Updated || e.State == release.Created)
		}):
			w = status.Warning{Reason: status.MissingReference, Message: fmt.Sprintf(
				"its spec needs the key %s, which the rollback has taken away, so its next pod will not start. Take this one back too, or add the key", words.Some(lost, 3))}
		case len(names) > 0:
			w = status.Warning{Reason: status.ConfigChanged, Message: fmt.Sprintf(
				"%s has been put back, and pods of this one still run with the new values. To replace them: %s", words.Some(names, 3), restart)}
		default:
			continue
		}
		a.warn(key, w)
		keys = append(keys, key)
		if i := slices.IndexFunc(a.Results, func(r Result) bool { return r.Key() == key }); i >= 0 { // a bystander may have none
			a.Results[i].Warnings = append(a.Results[i].Warnings, w)
		}
	}
	return keys
}
