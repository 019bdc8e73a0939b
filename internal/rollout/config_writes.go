package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/words"
)

// A configWrite is the last one to a ConfigMap or Secret. Its time is zero if the object does not exist.
type configWrite struct {
	podconfig.Reference
	manager string
	at      time.Time
}

func (w configWrite) describe(now time.Time) string {
	text := fmt.Sprintf("%s %s was written %s ago", w.Kind, w.Name, words.Age(w.at, now))
	if w.manager != "" {
		text += " by " + w.manager
	}
	return text
}

// configWrites looks at the ConfigMaps and Secrets that a model refers to. It reads only their metadata, and leaves out what it cannot read.
func (r *run) configWrites(ctx context.Context, model *unstructured.Unstructured, counts func(podconfig.Reference) bool) (all []configWrite) {
	for _, ref := range podconfig.OfObject(model) {
		i := slices.IndexFunc(all, func(w configWrite) bool { return w.Kind == ref.Kind && w.Name == ref.Name })
		switch {
		case ref.Kind != podconfig.ConfigMap && ref.Kind != podconfig.Secret || !counts(ref):
		case i < 0:
			all = append(all, configWrite{Reference: ref})
		default:
			all[i].Optional = all[i].Optional && ref.Optional
		}
	}
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i, w := range all {
		group.Go(func() error {
			object, err := r.client.Metadata.Resource(kube.Resource(w.Kind)).Namespace(model.GetNamespace()).Get(ctx, w.Name, metav1.GetOptions{})
			if err == nil {
				all[i].manager, all[i].at = podconfig.LastWrite(object)
			} else if !apierrors.IsNotFound(err) {
				all[i] = configWrite{}
			}
			return nil
		})
	}
	_ = group.Wait() // none of them fails
	return slices.DeleteFunc(all, func(w configWrite) bool { return w.Name == "" })
}
