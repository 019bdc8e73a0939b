package engine

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/kube"
)

// removalTime is generous: a kubelet removes a deleted pod within about a second of stopping it.
const removalTime = 3 * time.Second

// awaitRemoval gives deleted pods that have stopped the time to disappear. They bear on no verdict,
// but whoever lists the pods right after the command would take them for pods that still run.
func awaitRemoval(ctx context.Context, source Source, keys []kube.Key) {
	lingers := func(key kube.Key) bool {
		return slices.ContainsFunc(source.Objects().Snapshot(key).Pods, func(pod *corev1.Pod) bool {
			return pod.DeletionTimestamp != nil && kube.IsFinished(pod)
		})
	}
	until := source.Now().Add(removalTime)
	for slices.ContainsFunc(keys, lingers) && source.Now().Before(until) {
		if source.Wait(ctx, until, nil) != nil {
			return
		}
	}
}
