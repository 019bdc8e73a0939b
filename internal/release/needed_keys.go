package release

import (
	"context"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/words"
)

// readerKinds are those whose objects may have come to need a key since the release added it.
var readerKinds = []string{sdep.Kind, kube.Deployment, kube.StatefulSet, kube.DaemonSet}

// keepNeededKeys finds the keys that the rollback would take away from a ConfigMap or Secret, although something
// that stays needs them. The readers are listed now, since another pipeline may have released one meanwhile.
func (r *Reversal) keepNeededKeys(ctx context.Context) {
	readers := map[string][]*unstructured.Unstructured{}
	for _, s := range r.steps {
		added := s.addedKeys()
		if !s.wanted || len(added) == 0 {
			continue
		}
		s.keptKeys = nil
		if _, listed := readers[s.Namespace]; !listed {
			readers[s.Namespace] = r.readersThatStay(ctx, s.Namespace)
		}
		var names []string
		for _, reader := range readers[s.Namespace] {
			if needed := r.neededKeys(reader, s.Entry, added); len(needed) > 0 {
				s.keptKeys = append(s.keptKeys, needed...)
				names = append(names, kube.KeyOf(reader).Label())
			}
		}
		if len(names) > 0 {
			s.keptKeys = sets.List(sets.New(s.keptKeys...))
			s.note = fmt.Sprintf("the new key %s was kept, since it is read by %s", words.Some(s.keptKeys, 3), words.Some(names, 3))
		}
	}
}

// addedKeys returns the keys that the release added to a ConfigMap or Secret which was there before.
func (e *Entry) addedKeys() []string {
	if e.State != report.Updated || e.manifest == nil || !podconfig.Is(e.manifest) || e.writes[0].unread {
		return nil
	}
	before := podconfig.Values(e.writes[0].Before)
	after := podconfig.Values(e.writes[len(e.writes)-1].After)
	return sets.List(sets.KeySet(after).Difference(sets.KeySet(before)))
}

// readersThatStay lists the models and workloads that this rollback leaves as they are, as far as the user may.
func (r *Reversal) readersThatStay(ctx context.Context, namespace string) []*unstructured.Unstructured {
	lists := make([][]*unstructured.Unstructured, len(readerKinds))
	var group sync.WaitGroup
	for i, kind := range readerKinds {
		group.Go(func() {
			// A kind that may not be listed must not hold up the rollback. After an outage, the writes fail too.
			lists[i], _ = r.client.List(ctx, kube.Resource(kind), namespace)
		})
	}
	group.Wait()
	return slices.DeleteFunc(slices.Concat(lists...), func(reader *unstructured.Unstructured) bool {
		owner := metav1.GetControllerOfNoCopy(reader)
		isOperators := owner != nil && owner.Kind == sdep.Kind
		s := r.stepFor(reader)
		return isOperators || s != nil && s.isRolledBack()
	})
}

func (r *Reversal) stepFor(object *unstructured.Unstructured) *step {
	i := slices.IndexFunc(r.steps, func(s *step) bool { return s.RunsPods() && s.Key == kube.KeyOf(object) })
	if i < 0 {
		return nil
	}
	return r.steps[i]
}

// neededKeys returns the added keys that a reader names. One that reads all keys, as with envFrom, may need any of them
// if someone else has released it since they were added.
func (r *Reversal) neededKeys(reader *unstructured.Unstructured, config *Entry, added []string) (needed []string) {
	_, addedAt := podconfig.LastWrite(config.writes[len(config.writes)-1].After, added...)
	own := r.stepFor(reader)
	isTheirs := own == nil || own.State == report.Superseded
	releasedSince := isTheirs && !drift.SpecWrite(reader).Time.Before(addedAt)
	for _, ref := range podconfig.OfObject(reader) {
		if ref.Kind != config.Kind || ref.Name != config.Name || ref.Unread {
			continue
		}
		for _, key := range added {
			isNamed := slices.Contains(ref.Keys, key)
			if isNamed && !ref.Optional || releasedSince && (isNamed || len(ref.Keys) == 0) {
				needed = append(needed, key)
			}
		}
	}
	return needed
}
