package release

import (
	"cmp"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/pkg/status"
)

// StartFromServing has a rollback go to what was serving before the release, where that is not the previous spec.
// The write that began the unfinished rollout, perhaps by a job that was cancelled, then counts as a part of this release.
// Before has the cluster as it was just before the release.
func (j *Journal) StartFromServing(out *report.Reporter, before map[kube.Key]*status.Snapshot, choice Choice, o status.Options) {
	for _, e := range j.entries {
		if !e.RunsPods() || before[e.Key] == nil || len(e.writes) == 0 || e.writes[0].Before == nil {
			continue
		}
		if !choice.Whole && !slices.Contains(choice.Failed, e.Key) {
			continue
		}
		previous := e.writes[0].Before
		e.servingSince = oldestReadyStart(before[e.Key].Pods)
		serving, err := findServing(previous, *before[e.Key], o)
		if err != nil {
			e.note = "an older revision was still serving, but " + err.Error()
		}
		if serving == nil {
			continue
		}
		out.Learn(serving)
		earlier := Write{Ref: e.Ref, Manager: e.writes[0].Manager, Before: serving, After: previous}
		e.writes, e.recovered = slices.Insert(e.writes, 0, earlier), true
		e.settle()
	}
}

// findServing returns the stored object with the spec that still serves, or nil if no pod of an older revision is ready.
func findServing(stored *unstructured.Unstructured, snapshot status.Snapshot, o status.Options) (*unstructured.Unstructured, error) {
	if stored.GetKind() == kube.Deployment {
		return servingDeployment(stored, snapshot)
	}
	if !sdep.Is(stored) {
		return nil, whyNotRecovered(snapshot, o)
	}
	if snapshot.SeldonDeployment == nil {
		return nil, nil
	}
	snapshot.SeldonDeployment = stored
	return revision.RecoverServing(snapshot, o)
}

// whyNotRecovered returns an error if an old pod of a StatefulSet or DaemonSet is ready. Their old templates are in
// ControllerRevisions, which the plugin's Roles do not let it read.
func whyNotRecovered(snapshot status.Snapshot, o status.Options) error {
	if !slices.ContainsFunc(status.Evaluate(snapshot, o).StalePods, func(pod status.Pod) bool { return pod.Ready }) {
		return nil
	}
	key := kube.KeyOf(snapshot.Workload)
	return errors.New("its template must be restored with: " + o.Kubectl("rollout undo "+key.Label(), key.Namespace))
}

// servingDeployment takes the template of the old ReplicaSet with the most ready pods, as kubectl rollout undo would.
func servingDeployment(stored *unstructured.Unstructured, snapshot status.Snapshot) (*unstructured.Unstructured, error) {
	var d appsv1.Deployment
	if err := sdep.Convert(stored, &d); err != nil {
		return nil, err
	}
	old := slices.DeleteFunc(slices.Clone(snapshot.ReplicaSets), func(rs *appsv1.ReplicaSet) bool {
		isScaledDown := rs.Status.ReadyReplicas == 0 || ptr.Deref(rs.Spec.Replicas, 1) == 0
		return !metav1.IsControlledBy(rs, &d) || isScaledDown || drift.SameTemplate(&rs.Spec.Template, &d.Spec.Template)
	})
	if len(old) == 0 {
		return nil, nil
	}
	rs := slices.MaxFunc(old, func(a, b *appsv1.ReplicaSet) int { return cmp.Compare(a.Status.ReadyReplicas, b.Status.ReadyReplicas) })
	template := rs.Spec.Template.DeepCopy()
	delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	var fields map[string]any
	if err := sdep.Convert(template, &fields); err != nil {
		return nil, err
	}
	serving := stored.DeepCopy()
	return serving, unstructured.SetNestedMap(serving.Object, fields, "spec", "template")
}

// oldestReadyStart returns when the oldest ready pod was created, or zero.
func oldestReadyStart(pods []*corev1.Pod) (oldest time.Time) {
	for _, pod := range pods {
		if kube.IsReady(pod) {
			oldest = kube.Earlier(oldest, pod.CreationTimestamp.Time)
		}
	}
	return oldest
}

// configNotRestored returns the ConfigMaps and Secrets of the release that an earlier run seems to have written, since
// they are newer than the pods that were serving. The values that those pods have read are not known.
func (j *Journal) configNotRestored() (keys []kube.Key) {
	for _, config := range j.entries {
		if config.manifest == nil || !podconfig.Is(config.manifest) || len(config.writes) == 0 || config.writes[0].Before == nil {
			continue
		}
		if slices.ContainsFunc(j.entries, func(reader *Entry) bool { return reader.servedBeforeAWriteTo(config) }) {
			keys = append(keys, config.Key)
		}
	}
	return keys
}

// servedBeforeAWriteTo is about a model or workload that was to be rolled back. If this run has restored the object,
// it counts only after an unfinished rollout: the last rollback has made it newer than the pods too.
func (e *Entry) servedBeforeAWriteTo(config *Entry) bool {
	if e.servingSince.IsZero() || e.Namespace != config.Namespace || !e.recovered && config.State != report.Unchanged {
		return false
	}
	return slices.ContainsFunc(podconfig.OfObject(e.writes[0].Before), func(ref podconfig.Reference) bool {
		_, written := podconfig.LastWrite(config.writes[0].Before, ref.Keys...)
		return ref.Kind == config.Kind && ref.Name == config.Name && written.After(e.servingSince)
	})
}
