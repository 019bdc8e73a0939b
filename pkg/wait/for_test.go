package wait_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/pkg/wait"
	"example.com/kubectl-seldon/test/fakeapi"
)

func TestWrittenTakesATypedNilForNoObject(t *testing.T) {
	var none *unstructured.Unstructured
	answer := &unstructured.Unstructured{}
	answer.SetUID("a")
	if target, err := wait.Written(answer, none); err != nil || target.Previous != nil {
		t.Errorf("%+v, %v", target, err)
	}
	if _, err := wait.Written(none, answer); err == nil {
		t.Error("a nil answer is accepted")
	}
}

func TestForNamesTheMissingPermissions(t *testing.T) {
	server := fakeapi.New()
	server.Deny(func(need cluster.Need) bool { return need.Verb == "watch" && need.Resource.Resource == "replicasets" })
	result, err := wait.For(t.Context(), server.Config(), wait.Target{Namespace: "models", Name: "churn"}, wait.Options{})
	forbidden, ok := errors.AsType[*wait.ForbiddenError](err)
	want := []wait.Permission{{Verb: "watch", Group: "apps", Resource: "replicasets", Namespace: "models"}}
	if !ok || !slices.Equal(forbidden.Missing, want) || result.Outcome != wait.Error {
		t.Errorf("%s, %#v", result.Outcome, err)
	}
}

func TestForEndsWithItsTimeoutOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := fakeapi.Load(t, "1.17.1/image")
		target := wait.Target{Namespace: cluster.Key.Namespace, Name: cluster.Key.Name, Manifest: cluster.Previous}
		if result, err := wait.For(t.Context(), cluster.Config(), target, wait.Options{}); err != nil || result.Outcome != wait.Available {
			t.Errorf("%s, %v", result.Outcome, err)
		}
		target.Manifest = cluster.Next
		result, err := wait.For(t.Context(), cluster.Config(), target, wait.Options{Timeout: time.Minute})
		if !errors.Is(err, context.DeadlineExceeded) || result.Outcome != wait.TimedOut {
			t.Errorf("%s, %v", result.Outcome, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		result, err = wait.For(ctx, cluster.Config(), target, wait.Options{}, func(wait.Update) { cancel() })
		if !errors.Is(err, context.Canceled) || result.Outcome != wait.Interrupted {
			t.Errorf("%s, %v", result.Outcome, err)
		}
	})
}

func TestWrittenKnowsATypedWorkload(t *testing.T) {
	if target, err := wait.Written(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "cache", UID: "a"}}, nil); err != nil || target.Kind != "Deployment" {
		t.Errorf("%+v, %v", target, err)
	}
}
