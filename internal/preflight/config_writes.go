package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// A ConfigWrite is the last write to the keys that pods read of a ConfigMap or Secret.
type ConfigWrite struct {
	kube.Key
	// Optional is set if the pods start without the object.
	Optional bool
	Manager  string
	// Time is zero if the object does not exist.
	Time time.Time
}

// Describe says when it was, and by whom.
func (w ConfigWrite) Describe(now time.Time) string {
	text := fmt.Sprintf("%s %s was written %s ago", w.Kind, w.Name, words.Age(w.Time, now))
	if w.Manager != "" {
		text += " by " + w.Manager
	}
	return text
}

// ConfigWrites looks at the ConfigMaps and Secrets that containers read through these references. It reads only their
// metadata, and leaves out those that may not be read. With an error, it still returns the others.
func ConfigWrites(ctx context.Context, client *cluster.Client, namespace string, references []podconfig.Reference) ([]ConfigWrite, error) {
	references = podconfig.OnePerObject(references)
	writes, errs := make([]ConfigWrite, len(references)), make([]error, len(references))
	inParallel(references, func(i int, ref podconfig.Reference) {
		write := ConfigWrite{Key: kube.Key{Kind: ref.Kind, Namespace: namespace, Name: ref.Name}, Optional: ref.Optional}
		err := cluster.Retry(ctx, cluster.IsTransient, func() error {
			object, err := client.Metadata.Resource(kube.Resource(ref.Kind)).Namespace(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
			if err == nil {
				write.Manager, write.Time = podconfig.LastWrite(object, ref.Keys...)
			}
			return err
		})
		switch {
		case err == nil, apierrors.IsNotFound(err):
			writes[i] = write
		case !apierrors.IsForbidden(err):
			errs[i] = cmp.Or(ctx.Err(), error(client.Explain(err)))
		}
	})
	return slices.DeleteFunc(writes, func(w ConfigWrite) bool { return w.Name == "" }), cmp.Or(errs...)
}

// Trust says what the caller knows of the present values of a model's ConfigMaps and Secrets.
type Trust int

// The degrees of Trust.
const (
	Untested Trust = iota
	// Suspect values are those with which a pod has failed.
	Suspect
)

// isAfterAFailure reports whether pods that started after a write have been given up, as by an undo, or are failing.
func isAfterAFailure(s status.Snapshot, o status.Options, written time.Time) bool {
	revisions, _ := revision.History(s, "", o) // with a spec that cannot be read, there are none
	wasGivenUp := func(r revision.Revision) bool { return r.GoneBackFrom && !r.Created.Before(written) }
	return slices.ContainsFunc(revisions, wasGivenUp) || len(status.Evaluate(s, o).Problems) > 0
}

// ConfigWarnings finds the ConfigMaps and Secrets that have been written or deleted under a model's pods.
func ConfigWarnings(ctx context.Context, client *cluster.Client, s status.Snapshot, o status.Options, trust Trust) (all []status.Warning) {
	if s.SeldonDeployment == nil {
		return nil
	}
	model := kube.KeyOf(s.SeldonDeployment)
	writes, _ := ConfigWrites(ctx, client, model.Namespace, podconfig.OfObject(s.SeldonDeployment)) // a warning may be lost
	for _, w := range writes {
		behind := slices.DeleteFunc(slices.Clone(s.Pods), func(pod *corev1.Pod) bool { return !w.isNewerThanVariablesOf(pod, s.ReplicaSets) })
		switch {
		case w.Time.IsZero() && !w.Optional:
			message := fmt.Sprintf("%s %s does not exist, so the next pod will not start%s",
				w.Kind, w.Name, storedRenameHint(ctx, client, w.Key))
			all = append(all, status.Warning{Reason: status.MissingReference, Message: message})
		case len(behind) > 0:
			advice := "to give all pods the new values: " + release.RestartCommand(model, o)
			if trust == Suspect || isAfterAFailure(s, o, w.Time) {
				advice = "the new values may be the cause of the failure, so restore the previous values before any restart"
			}
			message := fmt.Sprintf("%s, after %s had read it. The next pod gets the new values; %s",
				w.Describe(client.Now()), words.Count(len(behind), "pod"), advice)
			all = append(all, status.Warning{Reason: status.ConfigChanged, Message: message})
		}
	}
	return all
}

// isNewerThanVariablesOf reports whether a container of the pod read the object as variables before this write.
// A watched pod's spec is in its ReplicaSet.
func (w ConfigWrite) isNewerThanVariablesOf(pod *corev1.Pod, replicaSets []*appsv1.ReplicaSet) bool {
	i := slices.IndexFunc(replicaSets, func(rs *appsv1.ReplicaSet) bool { return metav1.IsControlledBy(pod, rs) })
	isThisObject := func(ref podconfig.Reference) bool { return ref.Kind == w.Kind && ref.Name == w.Name }
	return i >= 0 && slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		container := sdep.Container(replicaSets[i].Spec.Template.Spec.Containers, c.Name)
		return container != nil && w.isAfterStart(pod, c) && slices.ContainsFunc(podconfig.Variables(container), isThisObject)
	})
}

// isAfterStartOf reports whether any container of the pod has been running since before this write.
func (w ConfigWrite) isAfterStartOf(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return w.isAfterStart(pod, c) })
}

// isAfterStart also goes by the pod's creation, which the same clock has dated as the write. A node's clock may be behind.
func (w ConfigWrite) isAfterStart(pod *corev1.Pod, c corev1.ContainerStatus) bool {
	running := c.State.Running
	return kube.IsActive(pod) && running != nil && w.Time.After(running.StartedAt.Time) && w.Time.After(pod.CreationTimestamp.Time)
}
