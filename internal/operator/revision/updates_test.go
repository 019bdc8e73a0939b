package revision_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/tracetest"
)

// An update is a cluster after a change that gave a predictor's Deployments new templates, and what was recorded before it.
type update struct {
	name        string
	snapshot    status.Snapshot
	earlier     *unstructured.Unstructured
	deployments []*appsv1.Deployment
}

// rolled returns the Deployments that have a new template, or nothing if one was added, removed or recreated.
func rolled(before, after []*appsv1.Deployment) []*appsv1.Deployment {
	if len(before) != len(after) {
		return nil
	}
	var changed []*appsv1.Deployment
	for _, d := range after {
		i := slices.IndexFunc(before, func(old *appsv1.Deployment) bool { return old.Name == d.Name && old.UID == d.UID })
		if i < 0 || !maps.Equal(before[i].Spec.Selector.MatchLabels, d.Spec.Selector.MatchLabels) {
			return nil
		}
		if text(before[i].Spec.Template) != text(d.Spec.Template) {
			changed = append(changed, d)
		}
	}
	return changed
}

func text(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

// recordedUpdates returns those of the traces, as each stands at its end.
func recordedUpdates(t *testing.T) []update {
	var all []update
	for _, name := range tracetest.Names(t) {
		tr := tracetest.Load(t, name)
		after := tr.Snapshot(0)
		if tr.Header.AppliedAtLine < 3 || after.SeldonDeployment == nil {
			continue
		}
		// The state before the last change of the spec, which in most traces is the apply.
		line := 0
		for _, l := range tr.Lines {
			if object, ok := l.Object.(*unstructured.Unstructured); ok && line == 0 && object.GetUID() == after.SeldonDeployment.GetUID() &&
				object.GetGeneration() == after.SeldonDeployment.GetGeneration() {
				line = l.Number
			}
		}
		before := tr.Snapshot(max(line-1, 1))
		if before.SeldonDeployment != nil && len(rolled(before.Deployments, after.Deployments)) > 0 {
			all = append(all, update{name: name, snapshot: after, earlier: before.SeldonDeployment, deployments: before.Deployments})
		}
	}
	return all
}

// renderedUpdates returns the edits between the renderings of a release, with the ReplicaSets that each would leave.
func renderedUpdates(t *testing.T, release string) []update {
	var all []update
	for _, e := range tracetest.Edits(t, tracetest.Renderings(t, release)) {
		after := renamed(t, e.To, e.From)
		if len(rolled(e.From.Deployments, after)) > 0 {
			all = append(all, update{name: e.String(), earlier: e.From.SeldonDeployment, deployments: e.From.Deployments,
				snapshot: cluster(e.Applied, e.From.Deployments, after)})
		}
	}
	return all
}

// unwritten returns the same edits before the operator has written them, as when it cannot.
func unwritten(updates []update) []update {
	all := slices.Clone(updates)
	for i, u := range all {
		all[i].snapshot = cluster(u.snapshot.SeldonDeployment, u.deployments)
	}
	return all
}

var record = regexp.MustCompile(`eyJuYW1l[A-Za-z0-9+/=]+`)

// renamed returns the Deployments of one rendering as they would be for the SeldonDeployment of another.
func renamed(t testing.TB, r, as tracetest.Rendering) []*appsv1.Deployment {
	t.Helper()
	rename := func(text []byte) []byte {
		return bytes.ReplaceAll(text, []byte(r.SeldonDeployment.GetName()), []byte(as.SeldonDeployment.GetName()))
	}
	encoded := record.ReplaceAllFunc(rename([]byte(text(r.Deployments))), func(value []byte) []byte {
		decoded, _ := base64.StdEncoding.DecodeString(string(value))
		return []byte(base64.StdEncoding.EncodeToString(rename(decoded)))
	})
	var all []*appsv1.Deployment
	if err := json.Unmarshal(encoded, &all); err != nil {
		t.Fatal(err)
	}
	for _, d := range all {
		d.Annotations = nil // the operator's record has the other name
		d.OwnerReferences = as.Deployments[0].OwnerReferences
		if i := slices.IndexFunc(as.Deployments, func(old *appsv1.Deployment) bool { return old.Name == d.Name }); i >= 0 {
			d.UID = as.Deployments[i].UID
		}
	}
	return all
}

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// cluster returns what is left after the Deployments went through these steps, a minute apart. It has no pods.
// The hash of a ReplicaSet is "h", the number of its step, "-" and the place of its Deployment in that.
func cluster(object *unstructured.Unstructured, steps ...[]*appsv1.Deployment) status.Snapshot {
	s := status.Snapshot{SeldonDeployment: object, Deployments: steps[len(steps)-1]}
	for _, d := range s.Deployments {
		available := appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(start.Add(time.Second))}
		d.Status.Conditions = []appsv1.DeploymentCondition{available}
	}
	numbers, templates := map[string]int{}, map[string]string{}
	for i, deployments := range steps {
		for j, d := range deployments {
			if templates[d.Name] == text(d.Spec.Template) {
				continue
			}
			// Each rollout finishes within a second.
			if replaced := slices.IndexFunc(s.ReplicaSets, func(rs *appsv1.ReplicaSet) bool { return text(rs.Spec.Template) == templates[d.Name] }); replaced >= 0 {
				scaled := metav1.NewTime(start.Add(time.Duration(i)*time.Minute + time.Second))
				s.ReplicaSets[replaced].ManagedFields = []metav1.ManagedFieldsEntry{{Time: &scaled, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{}}`)}}
			}
			templates[d.Name] = text(d.Spec.Template)
			numbers[d.Name]++
			at := slices.IndexFunc(s.ReplicaSets, func(rs *appsv1.ReplicaSet) bool { return text(rs.Spec.Template) == templates[d.Name] })
			if at < 0 {
				hash := fmt.Sprintf("h%d-%d", i, j)
				at, s.ReplicaSets = len(s.ReplicaSets), append(s.ReplicaSets, &appsv1.ReplicaSet{
					ObjectMeta: metav1.ObjectMeta{
						Name: d.Name + "-" + hash, UID: types.UID(hash), CreationTimestamp: metav1.NewTime(start.Add(time.Duration(i) * time.Minute)),
						Labels:          map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: hash},
						OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(d, appsv1.SchemeGroupVersion.WithKind("Deployment"))},
					},
					Spec: appsv1.ReplicaSetSpec{Template: d.Spec.Template},
				})
			}
			s.ReplicaSets[at].Annotations = map[string]string{revision.NumberAnnotation: fmt.Sprint(numbers[d.Name])}
		}
	}
	return s
}
