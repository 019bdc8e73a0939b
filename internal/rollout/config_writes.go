package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// A configWrite is the last one to a ConfigMap or Secret. Its time is zero if the object does not exist.
type configWrite struct {
	podconfig.Reference
	manager string
	at      time.Time
}

func (w configWrite) describe(now time.Time) string {
	text := fmt.Sprintf("%s %s was written %s ago", w.Kind, w.Name, words.Age(w.at, now))
	if w.manager != "" {
		text += " by " + w.manager
	}
	return text
}

// configWrites looks at the ConfigMaps and Secrets that a model refers to. It reads only their metadata, and leaves out what it cannot read.
func (r *run) configWrites(ctx context.Context, model *unstructured.Unstructured, counts func(podconfig.Reference) bool) (all []configWrite) {
	for _, ref := range podconfig.OfObject(model) {
		i := slices.IndexFunc(all, func(w configWrite) bool { return w.Kind == ref.Kind && w.Name == ref.Name })
		switch {
		case ref.Kind != podconfig.ConfigMap && ref.Kind != podconfig.Secret || !counts(ref):
		case i < 0:
			all = append(all, configWrite{Reference: ref})
		default:
			all[i].Optional = all[i].Optional && ref.Optional
		}
	}
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i, w := range all {
		group.Go(func() error {
			object, err := r.client.Metadata.Resource(kube.Resource(w.Kind)).Namespace(model.GetNamespace()).Get(ctx, w.Name, metav1.GetOptions{})
			if err == nil {
				all[i].manager, all[i].at = podconfig.LastWrite(object)
			} else if !apierrors.IsNotFound(err) {
				all[i] = configWrite{}
			}
			return nil
		})
	}
	_ = group.Wait() // none of them fails
	return slices.DeleteFunc(all, func(w configWrite) bool { return w.Name == "" })
}

// configWarnings finds the ConfigMaps and Secrets that have been written or deleted under a model's pods.
func (r *run) configWarnings(ctx context.Context, s status.Snapshot) (all []status.Warning) {
	if s.SeldonDeployment == nil {
		return nil
	}
	for _, w := range r.configWrites(ctx, s.SeldonDeployment, func(ref podconfig.Reference) bool { return !ref.Unread }) {
		behind := slices.DeleteFunc(slices.Clone(s.Pods), func(pod *corev1.Pod) bool { return !w.isNewerThan(pod, s.ReplicaSets) })
		switch {
		case w.at.IsZero() && !w.Optional:
			all = append(all, status.Warning{Reason: status.MissingReference, Message: fmt.Sprintf("%s %s is gone, so the next pod will not start", w.Kind, w.Name)})
		case len(behind) > 0:
			all = append(all, status.Warning{Reason: status.ConfigChanged, Message: fmt.Sprintf("%s, after %s had read it. The next pod gets the new values; to give them to all: %s",
				w.describe(r.client.Now()), words.Count(len(behind), "pod"), r.command("restart", kube.KeyOf(s.SeldonDeployment)))})
		}
	}
	return all
}

// isNewerThan reports whether a container of the pod read the object as variables before this write. A watched pod's spec is in its ReplicaSet.
func (w configWrite) isNewerThan(pod *corev1.Pod, replicaSets []*appsv1.ReplicaSet) bool {
	i := slices.IndexFunc(replicaSets, func(rs *appsv1.ReplicaSet) bool { return metav1.IsControlledBy(pod, rs) })
	return i >= 0 && kube.IsActive(pod) && slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		container := sdep.Container(replicaSets[i].Spec.Template.Spec.Containers, c.Name)
		return container != nil && c.State.Running != nil && w.at.After(c.State.Running.StartedAt.Time) &&
			slices.ContainsFunc(podconfig.Variables(container), func(ref podconfig.Reference) bool { return ref.Kind == w.Kind && ref.Name == w.Name })
	})
}
