package trial

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/test/fakeapi"
)

func model(labels map[string]string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetNamespace("models")
	object.SetName("churn-try-abcde")
	object.SetLabels(labels)
	return object
}

// keep takes a lease, keeps it for a time, and returns what that has reported.
func keep(t *testing.T, server *fakeapi.Server, long time.Duration) (reported []string) {
	t.Helper()
	l, err := takeLease(t.Context(), server.Client(), model(nil), metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	kept, stop := context.WithTimeout(t.Context(), long)
	defer stop()
	l.Keep(kept, func(why string) { reported = append(reported, why) }, func(err error) { reported = append(reported, err.Error()) })
	return reported
}

func TestLeaseIsRenewedForAsLongAsItIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New()
		server.RunControllers(t)
		reported := keep(t, server, time.Hour+time.Second)
		if ttl, _, _ := unstructured.NestedInt64(server.All("jobs")[0].Object, "spec", "ttlSecondsAfterFinished"); ttl != 3600+120 || reported != nil {
			t.Errorf("after an hour, the Job lives for %d s; reported: %q", ttl, reported)
		}
	})
}

func TestTroubleWithALeaseIsReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if got := keep(t, fakeapi.New(), time.Minute); len(got) != 1 || !strings.Contains(got[0], "has not completed") {
			t.Errorf("with no Job controller: %q", got)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		server := fakeapi.New()
		server.Deny(func(need cluster.Need) bool { return need.Verb == "patch" })
		if got := keep(t, server, time.Minute); len(got) != 1 || !strings.Contains(got[0], "cannot patch jobs") {
			t.Errorf("with no right to patch: %q", got)
		}
	})
}

func TestNoLeaseIsTakenTwice(t *testing.T) {
	client, names := fakeapi.New().Client(), sets.New[string]()
	l, err := takeLease(t.Context(), client, model(nil), metav1.CreateOptions{})
	for ; err == nil && !names.Has(l.String()); l, err = takeLease(t.Context(), client, model(nil), metav1.CreateOptions{}) {
		names.Insert(l.String())
	}
	if len(names) != 32 || !errors.Is(err, errNoLease) {
		t.Errorf("got %d, and then %v", len(names), err)
	}
}

func TestLeaseHasResourcesAndNoQueue(t *testing.T) {
	object, err := leaseJob(model(map[string]string{"team": "risk", "kueue.x-k8s.io/queue-name": "batch"}))
	var job batchv1.Job
	if err := cmp.Or(err, sdep.Convert(object, &job)); err != nil {
		t.Fatal(err)
	}
	resources := job.Spec.Template.Spec.Containers[0].Resources
	if !maps.Equal(job.Labels, map[string]string{"team": "risk"}) || len(resources.Requests) != 2 || len(resources.Limits) != 2 {
		t.Errorf("got labels %v and resources %v", job.Labels, resources)
	}
}
