package release

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// ContainerRuns tell whether a container has started since, and so has read its variables again.
type ContainerRuns = sets.Set[ContainerRun]

// A ContainerRun is one run of a container, from its start to its restart.
type ContainerRun struct {
	Of        kube.Key
	pod       types.UID
	container string
	restarts  int32
}

// RunningContainers returns those in the pods of these models and workloads.
func RunningContainers(objects *store.Store, owners []*unstructured.Unstructured) ContainerRuns {
	runs := ContainerRuns{}
	for _, owner := range owners {
		key := kube.KeyOf(owner)
		for _, pod := range objects.Snapshot(key).Pods {
			for _, container := range pod.Status.ContainerStatuses {
				if kube.IsActive(pod) && container.State.Running != nil {
					runs.Insert(ContainerRun{key, pod.UID, container.Name, container.RestartCount})
				}
			}
		}
	}
	return runs
}

// WithoutReplaced leaves out the containers whose pods these writes are about to replace.
func WithoutReplaced(runs ContainerRuns, writes []Write) ContainerRuns {
	kept := runs.Clone()
	maps.DeleteFunc(kept, func(run ContainerRun, _ sets.Empty) bool {
		return slices.ContainsFunc(writes, func(w Write) bool { return w.Key == run.Of && !SameSpec(w.Before, w.After) })
	})
	return kept
}

// WarnOfNewValues warns of each reader that keeps values which the rollback has taken back.
// Started are the containers that started during the release, and still run.
func (j *Journal) WarnOfNewValues(
	out *report.Reporter, readers []*unstructured.Unstructured, started ContainerRuns, o status.Options,
) []report.Notice {
	running := sets.New[kube.Key]()
	for run := range started {
		running.Insert(run.Of)
	}
	var warnings []report.Notice
	for _, reader := range readers {
		key := kube.KeyOf(reader)
		var restored []string
		for _, e := range j.entries {
			if e.State == report.Restored && running.Has(key) && e.IsReadBy(reader) {
				restored = append(restored, e.Kind+" "+e.Name)
			}
		}
		if len(restored) > 0 {
			message := fmt.Sprintf("%s has been restored, but some pods still run with the new values. To replace them: %s",
				words.Some(restored, 3), RestartCommand(key, o))
			warnings = append(warnings, out.Warn(key, status.Warning{Reason: status.ConfigChanged, Message: message}))
		}
	}
	return warnings
}
