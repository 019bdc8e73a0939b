package revision_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/kubectl-seldon/internal/operator/revision"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/scene"
	"example.com/kubectl-seldon/test/tracetest"
)

// used returns a model whose ReplicaSets were in use in this order, numbered as the Deployment controller does. Each has an image of its own.
func used(t *testing.T, tags ...string) status.Snapshot {
	s := tracetest.AtRest(t, "1.17.1/no-engine")
	d, first := s.Deployments[0], scene.Container(s.SeldonDeployment)["image"].(string)
	template := s.ReplicaSets[slices.IndexFunc(s.ReplicaSets, func(rs *appsv1.ReplicaSet) bool { return *rs.Spec.Replicas > 0 })]
	d.Annotations, s.ReplicaSets, s.Pods = nil, nil, nil
	delete(s.SeldonDeployment.Object, "status") // its times are those of the recording
	for i, tag := range tags {
		at := slices.IndexFunc(s.ReplicaSets, func(rs *appsv1.ReplicaSet) bool { return rs.Name == tag })
		if at < 0 {
			text, _ := json.Marshal(template)
			rs := &appsv1.ReplicaSet{}
			if err := json.Unmarshal(bytes.ReplaceAll(text, []byte(first), []byte("m:"+tag)), rs); err != nil {
				t.Fatal(err)
			}
			rs.Name, rs.Labels[appsv1.DefaultDeploymentUniqueLabelKey], rs.Annotations = tag, tag, map[string]string{}
			rs.CreationTimestamp = metav1.NewTime(time.Unix(int64(60*i), 0))
			at, s.ReplicaSets = len(s.ReplicaSets), append(s.ReplicaSets, rs)
		}
		rs, history := s.ReplicaSets[at], revision.NumberAnnotation+"-history"
		rs.Annotations[history] = strings.Trim(rs.Annotations[history]+","+rs.Annotations[revision.NumberAnnotation], ",")
		rs.Annotations[revision.NumberAnnotation] = strconv.Itoa(i + 1)
		if i > 0 { // the one before is scaled down
			left := s.ReplicaSets[slices.IndexFunc(s.ReplicaSets, func(rs *appsv1.ReplicaSet) bool { return rs.Name == tags[i-1] })]
			left.ManagedFields = []metav1.ManagedFieldsEntry{{Time: new(metav1.Unix(int64(60*i+1), 0)), FieldsV1: metav1.NewFieldsV1(`{"f:spec":{}}`)}}
		}
		d.Spec.Template, scene.Container(s.SeldonDeployment)["image"] = *rs.Spec.Template.DeepCopy(), "m:"+tag
		delete(d.Spec.Template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	}
	return s
}

func TestHistoryHasTheTrueOrder(t *testing.T) {
	describe := func(s status.Snapshot) (all []string) {
		revisions, err := revision.History(s, "", status.Options{})
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range revisions {
			text := r.Hash + map[bool]string{true: " left"}[r.GoneBackFrom]
			if !r.Returned.IsZero() {
				text += fmt.Sprint(" at ", r.Returned.Unix())
			}
			all = append(all, text)
		}
		return all
	}
	if got := describe(used(t, "1", "2", "3", "2")); !slices.Equal(got, []string{"1", "2", "3 left", "2 at 181"}) {
		t.Error(got)
	}
	s := used(t, "1", "2", "3", "1")
	s.ReplicaSets = slices.Delete(s.ReplicaSets, 1, 2)
	if got := describe(s); !slices.Equal(got, []string{"3 left", "1 at 181"}) {
		t.Errorf("without the ReplicaSet of 2: %v", got)
	}
}

func TestUndoNeverPicksWhatWasGoneBackFrom(t *testing.T) {
	for order, want := range map[string]string{"1 2 3": "2", "1 2 3 2": "", "1 2 1 2": "", "1 2 3 2 4": "2", "1 2 1 2 3": "2", "1 2 3 2 4 2": ""} {
		undo, err := revision.Recover(used(t, strings.Fields(order)...), "", "", status.Options{})
		if _, left := errors.AsType[*revision.LeftError](err); undo.Hash != want || left != (want == "") {
			t.Errorf("after %s: %q, %v", order, undo.Hash, err)
		}
	}
	if undo, err := revision.Recover(used(t, "1", "2", "3", "2"), "", "3", status.Options{}); err != nil || len(undo.Changes) != 1 {
		t.Errorf("by its hash: %v, %v", undo.Changes, err)
	}
}

func TestReturnThatTheOperatorHasNotWrittenCountsAsOne(t *testing.T) {
	s := used(t, "1", "2", "3")
	scene.Container(s.SeldonDeployment)["image"] = "m:2"
	undo, err := revision.Recover(s, "", "", status.Options{})
	if _, left := errors.AsType[*revision.LeftError](err); !left {
		t.Errorf("got %q, %v", undo.Hash, err)
	}
}
