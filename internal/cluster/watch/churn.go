package watch

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/kube"
)

const (
	// churnAfter is more idle changes in a row than any rollout makes, and enough for the warning of a loop.
	churnAfter = 20
	churnEvery = time.Second
)

// A churn thins out the changes to Deployments that a looping operator rewrites for ever, so that a
// long wait stays idle. Of those that change neither spec nor status it passes on one each churnEvery.
type churn struct {
	objects map[types.UID]*churning
	// due fires while anything is held back.
	due <-chan time.Time
}

type churning struct {
	fingerprint string
	repeats     int
	held        *store.Change
}

// holds reports whether the change is kept for release.
func (c *churn) holds(change store.Change) bool {
	now, uid := fingerprint(change.Object), change.Object.GetUID()
	state := c.objects[uid]
	switch {
	case change.Deleted || change.Object.GetDeletionTimestamp() != nil || now == "":
		delete(c.objects, uid)
		return false
	case state == nil || state.fingerprint != now:
		c.objects[uid] = &churning{fingerprint: now}
		return false
	}
	state.repeats++
	if state.repeats < churnAfter {
		return false
	}
	state.held = &change
	if c.due == nil {
		c.due = time.After(churnEvery)
	}
	return true
}

// release returns what was held back, and has not been overtaken since.
func (c *churn) release() []*store.Change {
	var all []*store.Change
	for _, state := range c.objects {
		if state.held != nil {
			all, state.held = append(all, state.held), nil
		}
	}
	c.due = nil
	return all
}

// fingerprint returns "" for the kinds that do not churn.
func fingerprint(object kube.Object) string {
	var kept interface{ Marshal() ([]byte, error) }
	owners := metav1.ObjectMeta{OwnerReferences: object.GetOwnerReferences()}
	switch o := object.(type) {
	case *appsv1.Deployment:
		d := &appsv1.Deployment{ObjectMeta: owners, Spec: o.Spec, Status: o.Status}
		kept, d.Status.ObservedGeneration = d, 0
	case *appsv1.ReplicaSet: // the controller copies each new annotation to it
		owners.Generation = o.Generation // which here follows the spec alone
		kept = &appsv1.ReplicaSet{ObjectMeta: owners, Status: o.Status}
	default:
		return ""
	}
	encoded, _ := kept.Marshal() // with an error it is empty, and the change passes
	return string(encoded)
}
