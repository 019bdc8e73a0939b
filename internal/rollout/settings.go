package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/apply"
	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/preview"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// parallelReads is how many single objects are read at once.
const parallelReads = 8

// A settingsChange is what an apply does to one ConfigMap or Secret. Its Answer is nil until it has been written.
type settingsChange struct {
	Write
	manifest *unstructured.Unstructured
	keys     []string
}

// settingsChanges are those of one apply.
type settingsChanges struct {
	changes []*settingsChange
	// bystanders are the models that read one of them, and are not in the manifests.
	bystanders []*unstructured.Unstructured
	// stale has, for each model, the changes that some pods of it would not pick up.
	stale map[kube.Key][]*settingsChange
}

// get returns nil for an object that does not exist.
func (r *run) get(ctx context.Context, key kube.Key) (object *unstructured.Unstructured, err error) {
	err = cluster.Retry(ctx, cluster.RetryFirstRequest(), func() error {
		object, err = r.client.Dynamic.Resource(kube.Resource(key.Kind)).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// readSettings finds what the manifests change. For a warning alone, it looks only as far as it may.
func (r *run) readSettings(ctx context.Context, o ApplyOptions, awaited []manifest.Object) (settingsChanges, error) {
	all := settingsChanges{stale: map[kube.Key][]*settingsChange{}}
	lasting := func(err error, need cluster.Need) error {
		switch {
		case err == nil, !o.RestartOnConfigChange && (apierrors.IsForbidden(err) || apierrors.IsNotFound(err)):
			return nil
		case apierrors.IsForbidden(err):
			return cluster.Missing([]cluster.Need{need})
		}
		return cmp.Or(ctx.Err(), error(r.client.Explain(err)))
	}
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for _, object := range o.Objects {
		if !podconfig.Is(object.Unstructured) {
			continue
		}
		err := o.Namespace.Place(object)
		if err != nil {
			continue // the plan reports that
		}
		change, key := &settingsChange{manifest: object.Unstructured}, kube.KeyOf(object)
		all.changes = append(all.changes, change)
		group.Go(func() (err error) {
			change.Previous, err = r.get(ctx, key)
			if err == nil {
				change.keys = changedKeys(change.Previous, change.manifest, o.Apply.ServerSide)
			}
			return lasting(err, cluster.Need{Verb: "get", Resource: kube.Resource(key.Kind).GroupResource(), Namespace: key.Namespace})
		})
	}
	if err := group.Wait(); err != nil {
		return all, err
	}
	all.changes = slices.DeleteFunc(all.changes, func(c *settingsChange) bool { return len(c.keys) == 0 })
	var namespaces []string
	for _, change := range all.changes {
		r.learn(change.Previous)
		namespaces = append(namespaces, change.manifest.GetNamespace())
	}
	slices.Sort(namespaces)
	for _, namespace := range slices.Compact(namespaces) {
		var models *unstructured.UnstructuredList
		err := cluster.Retry(ctx, cluster.IsTransient, func() (err error) {
			models, err = r.client.Dynamic.Resource(sdep.Resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
			return err
		})
		if err != nil {
			if err := lasting(err, cluster.Need{Verb: "list", Resource: sdep.Resource.GroupResource(), Namespace: namespace}); err != nil {
				return all, err
			}
			continue
		}
		for i := range models.Items {
			if model := &models.Items[i]; !slices.Contains(keysOf(awaited), kube.KeyOf(model)) && len(all.readBy(model, nil)) > 0 {
				all.bystanders = append(all.bystanders, model)
			}
		}
	}
	return all, nil
}

// changedKeys allows for the keys of other writers, which an apply leaves in place.
func changedKeys(stored, manifest *unstructured.Unstructured, serverSide bool) []string {
	return slices.DeleteFunc(podconfig.ChangedKeys(stored, manifest), func(key string) bool {
		return !podconfig.Has(manifest, key) && !podconfig.WasApplied(stored, key, serverSide)
	})
}

// readBy returns the changes that a model's pods read, leaving out the Deployments whose pods are replaced anyway.
func (s settingsChanges) readBy(model *unstructured.Unstructured, effects []preview.Effect) []*settingsChange {
	decoded, err := sdep.Decode(model)
	if err != nil {
		return nil // it has no pods to speak of
	}
	var references []podconfig.Reference
	for _, w := range decoded.Workloads() {
		replaced := slices.ContainsFunc(effects, func(e preview.Effect) bool { return w.Is(e.Deployment) && e.Action >= preview.Roll })
		if !replaced {
			references = append(references, podconfig.Of(w)...)
		}
	}
	return slices.DeleteFunc(slices.Clone(s.changes), func(c *settingsChange) bool {
		return c.manifest.GetNamespace() != model.GetNamespace() || !slices.ContainsFunc(references, func(r podconfig.Reference) bool {
			return r.Reads(c.manifest, c.keys) && (c.Previous != nil || r.Optional) // no pod has started without what it requires
		})
	})
}

func (s settingsChanges) modelsToRestart(o ApplyOptions) []*unstructured.Unstructured {
	if !o.RestartOnConfigChange {
		return nil
	}
	return s.bystanders
}

func (s settingsChanges) noteWrites(outcomes []apply.Outcome) {
	for _, change := range s.changes {
		if i := slices.IndexFunc(outcomes, func(o apply.Outcome) bool { return o.Manifest.Unstructured == change.manifest }); i >= 0 {
			change.Answer = outcomes[i].Answer
		}
	}
}

func describeSettings(changes []*settingsChange) string {
	var phrases []string
	for _, c := range changes {
		phrases = append(phrases, fmt.Sprintf("%s %s (%s)", c.manifest.GetKind(), c.manifest.GetName(), words.Some(c.keys, 3)))
	}
	return words.Some(phrases, 3)
}

// addSettingsWarnings finds the models whose pods would keep their old settings, and warns unless they are to be restarted.
func (a *application) addSettingsWarnings(forecasts []forecast) []forecast {
	for _, model := range a.settings.bystanders {
		forecasts = append(forecasts, forecast{key: kube.KeyOf(model), next: model})
	}
	for i, f := range forecasts {
		stale := a.settings.readBy(f.next, f.Effects)
		if len(stale) == 0 {
			continue
		}
		a.settings.stale[f.key] = stale
		if !a.RestartOnConfigChange {
			forecasts[i].Warnings = append(forecasts[i].Warnings, status.Warning{Reason: status.ConfigChanged, Message: fmt.Sprintf(
				"this changes %s, but does not replace the pods that read it, so they may keep the old values. Pass --restart-on-config-change, or run: %s",
				describeSettings(stale), a.Kubectl("seldon restart "+f.key.Name, f.key.Namespace))})
		}
	}
	return forecasts
}

// restartReaders restarts the models whose settings have been written, and returns the writes with those.
func (a *application) restartReaders(ctx context.Context, writes []Write) ([]Write, error) {
	var first error
	for _, key := range slices.SortedFunc(maps.Keys(a.settings.stale), kube.Key.Compare) {
		stale := slices.DeleteFunc(slices.Clone(a.settings.stale[key]), func(c *settingsChange) bool { return c.Answer == nil })
		i := slices.IndexFunc(writes, func(w Write) bool { return kube.KeyOf(w.Answer) == key })
		if len(stale) == 0 {
			continue
		}
		ownApplyFailed := i < 0 && slices.Contains(keysOf(a.awaited), key)
		if ownApplyFailed || ctx.Err() != nil {
			first = cmp.Or(first, ctx.Err())
			a.warnNotRestarted(key, stale)
			continue
		}
		a.announce(key, "restarting, so that its pods read "+describeSettings(stale))
		restarted, err := a.restart(ctx, key, "")
		if err == nil && i >= 0 && !sameContent(restarted.Previous, writes[i].Answer) {
			err = cmderror.New(status.SpecChanged, "someone else changed the spec of %s between the apply and the restart", key.Name)
		}
		if err != nil {
			first = cmp.Or(first, err)
			writes = slices.DeleteFunc(writes, func(w Write) bool { return kube.KeyOf(w.Answer) == key })
			a.record(a.refused(key, err))
			a.warnNotRestarted(key, stale)
			continue
		}
		a.restarted[key] = restarted
		if i >= 0 {
			writes[i].Answer = restarted.Answer
		} else {
			writes = append(writes, restarted)
		}
	}
	return writes, first
}

// warnNotRestarted says what is left to do, since the next apply finds these settings unchanged.
func (a *application) warnNotRestarted(key kube.Key, stale []*settingsChange) {
	a.warn(key, status.Warning{Reason: status.ConfigChanged, Message: fmt.Sprintf(
		"%s has been changed, but the pods that read it were not restarted, and applying again will not do that. Run: %s",
		describeSettings(stale), a.Kubectl("seldon restart "+key.Name, key.Namespace))})
}
