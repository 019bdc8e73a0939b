package release_test

import (
	"context"
	"errors"
	"path"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/test/scene"
)

func TestLeaseIsRenewedForAsLongAsItIsKept(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		lease, err := release.TakeLease(s.T.Context(), s.Client(), s.Next)
		if err != nil {
			t.Fatal(err)
		}
		kept, stop := context.WithTimeout(s.T.Context(), time.Hour+time.Second)
		defer stop()
		lease.Keep(kept)
		jobs := s.Client().Dynamic.Resource(kube.Resource(kube.Job)).Namespace(s.Key.Namespace)
		job, err := jobs.Get(s.T.Context(), path.Base(lease.String()), metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		if ttl, _, _ := unstructured.NestedInt64(job.Object, "spec", "ttlSecondsAfterFinished"); ttl != 3600+120 {
			t.Errorf("after an hour, the Job lives for %d s", ttl)
		}
	})
}

func TestNoLeaseIsTakenTwice(t *testing.T) {
	scene.Play(t, scene.Upgrade, func(s *scene.Scene) {
		names := sets.New[string]()
		lease, err := release.TakeLease(s.T.Context(), s.Client(), s.Next)
		for ; err == nil && !names.Has(lease.String()); lease, err = release.TakeLease(s.T.Context(), s.Client(), s.Next) {
			names.Insert(lease.String())
		}
		if len(names) != 32 || !errors.Is(err, release.ErrNoLease) {
			t.Errorf("got %d, and then %v", len(names), err)
		}
	})
}
