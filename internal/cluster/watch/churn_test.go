package watch

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/cluster/store"
)

func TestOnlyIdleRewritesAreHeldBackAndNoneIsReleasedOutOfOrder(t *testing.T) {
	c := churn{objects: map[types.UID]*churning{}}
	var generation int64
	rewrite := func(ready int32) bool {
		generation++
		d := &appsv1.Deployment{Status: appsv1.DeploymentStatus{ObservedGeneration: generation, ReadyReplicas: ready}}
		d.UID, d.Generation = "a", generation
		return c.holds(store.Change{Object: d})
	}
	for i := range churnAfter + 5 {
		if held := rewrite(0); held != (i >= churnAfter) {
			t.Fatalf("rewrite %d: held is %v", i, held)
		}
	}
	if released := c.release(); len(released) != 1 || released[0].Object.GetGeneration() != generation {
		t.Errorf("released %v, want just the newest", released)
	}
	if !rewrite(0) || rewrite(1) || len(c.release()) > 0 {
		t.Error("a real change must pass at once, and overtake what is held")
	}
}
