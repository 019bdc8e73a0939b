package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/release/preview"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// parallelReads is how many single objects are read at once.
const parallelReads = 8

// A configChange is what an apply would do to one ConfigMap or Secret.
type configChange struct {
	// stored is nil if there is none yet.
	stored, manifest *unstructured.Unstructured
	keys             []string
}

// configChanges are those of one apply.
type configChanges struct {
	changes []*configChange
	// stored has those of the manifests that exist and may be read, changed or not.
	stored map[kube.Key]*unstructured.Unstructured
	// bystanders are the models that read one of them, and are not in the manifests.
	bystanders []*unstructured.Unstructured
}

// readConfig finds what the manifests change, and who reads that. For a warning alone, it looks only as far as it may.
func (a *application) readConfig(ctx context.Context) error {
	lasting := func(err error, need cluster.Need) error {
		switch {
		case err == nil, !a.o.RestartOnConfigChange && (apierrors.IsForbidden(err) || apierrors.IsNotFound(err)):
			return nil
		case apierrors.IsForbidden(err):
			return cluster.Missing([]cluster.Need{need})
		}
		return cmp.Or(ctx.Err(), error(a.client.Explain(err)))
	}
	var group errgroup.Group
	group.SetLimit(parallelReads)
	changes, errs := make([]*configChange, len(a.o.Objects)), make([]error, len(a.o.Objects))
	for i, object := range a.o.Objects {
		if !podconfig.Is(object.Unstructured) || a.o.Namespace.Place(object) != nil { // the plan reports that
			continue
		}
		group.Go(func() error {
			ref := release.RefOf(kube.KeyOf(object))
			stored, err := ref.Get(ctx, a.client, cluster.RetryFirstRequest())
			if err == nil {
				changes[i] = &configChange{stored, object.Unstructured, a.changedKeys(stored, object.Unstructured)}
			}
			errs[i] = lasting(err, cluster.Need{Verb: "get", Resource: ref.Resource.GroupResource(), Namespace: ref.Namespace})
			return nil
		})
	}
	_ = group.Wait() // their errors are kept apart
	a.config.stored = map[kube.Key]*unstructured.Unstructured{}
	for _, c := range changes {
		if c != nil {
			a.config.stored[kube.KeyOf(c.manifest)] = c.stored
		}
	}
	a.config.changes = slices.DeleteFunc(changes, func(c *configChange) bool { return c == nil || len(c.keys) == 0 })
	namespaces := sets.New[string]()
	for _, change := range a.config.changes {
		a.learn(change.stored)
		namespaces.Insert(change.manifest.GetNamespace())
	}
	for _, namespace := range sets.List(namespaces) {
		errs = append(errs, lasting(a.findBystanders(ctx, namespace), cluster.Need{Verb: "list", Resource: sdep.Resource.GroupResource(), Namespace: namespace}))
	}
	return cluster.JoinDenials(errs...)
}

// changedKeys leaves out those of other writers, which an apply leaves in place. So it does a key that only leaves stringData.
func (a *application) changedKeys(stored, manifest *unstructured.Unstructured) []string {
	next := a.asWritten(manifest)
	written := podconfig.Values(next)
	return slices.DeleteFunc(podconfig.ChangedKeys(stored, next), func(key string) bool {
		_, isWritten := written[key]
		return !isWritten && !a.removesKey(stored, manifest, "data", key) && !a.removesKey(stored, manifest, "binaryData", key)
	})
}

// removesKey is about a key to which the manifest gives no value.
func (a *application) removesKey(stored, manifest *unstructured.Unstructured, field, key string) bool {
	_, isNull, _ := unstructured.NestedFieldNoCopy(manifest.Object, field, key)
	return isNull || a.o.Apply.Removes(stored, field, key)
}

// asWritten returns a copy of a ConfigMap or Secret with the keys that the apply stores.
func (a *application) asWritten(manifest *unstructured.Unstructured) *unstructured.Unstructured {
	if a.o.Apply.ServerSide {
		return manifest.DeepCopy()
	}
	return podconfig.WithoutNulls(manifest)
}

func (a *application) findBystanders(ctx context.Context, namespace string) error {
	return cluster.Retry(ctx, cluster.IsTransient, func() error {
		models, err := a.client.Dynamic.Resource(sdep.Resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for i := range models.Items {
			if model := &models.Items[i]; !a.isAwaited(kube.KeyOf(model)) && sdep.CopyOf(model) == "" && len(a.config.readBy(model, nil)) > 0 {
				a.config.bystanders = append(a.config.bystanders, model)
			}
		}
		return nil
	})
}

func (a *application) bystandersToRestart() []*unstructured.Unstructured {
	if !a.o.RestartOnConfigChange {
		return nil
	}
	return a.config.bystanders
}

// bystandersToWatch adds, for a rollback, those whose namespace is watched anyway, so that it needs no further right.
func (a *application) bystandersToWatch() []*unstructured.Unstructured {
	if a.o.RestartOnConfigChange || !a.o.Rollback {
		return a.bystandersToRestart()
	}
	return slices.DeleteFunc(slices.Clone(a.config.bystanders), func(model *unstructured.Unstructured) bool {
		return !slices.ContainsFunc(a.awaited, func(o manifest.Object) bool { return sdep.Is(o) && o.GetNamespace() == model.GetNamespace() })
	})
}

// readBy returns the changes that a model's pods read, leaving out the Deployments whose pods are replaced anyway.
func (s configChanges) readBy(model *unstructured.Unstructured, effects []preview.Effect) []*configChange {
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
	return s.readThrough(model.GetNamespace(), references)
}

func (s configChanges) readThrough(namespace string, references []podconfig.Reference) []*configChange {
	return slices.DeleteFunc(slices.Clone(s.changes), func(c *configChange) bool {
		return c.manifest.GetNamespace() != namespace || !slices.ContainsFunc(references, func(r podconfig.Reference) bool {
			return !r.Unread && r.Uses(c.manifest, c.keys) && (c.stored != nil || r.Optional) // no pod has started without what it requires
		})
	})
}

func describeConfig(changes ...*configChange) string {
	var phrases []string
	for _, c := range changes {
		phrases = append(phrases, fmt.Sprintf("%s %s (%s)", c.manifest.GetKind(), c.manifest.GetName(), words.Some(c.keys, 3)))
	}
	return words.Some(phrases, 3)
}

const keepsOldValues = "this changes %s, but does not replace the pods that read it, so they may keep the old values."

// withStaleConfig adds the bystanders, and finds the models whose pods would keep old values. Each gets a restart, or else a warning.
func (a *application) withStaleConfig(forecasts []forecast) []forecast {
	for _, model := range a.config.bystanders {
		forecasts = append(forecasts, forecast{key: kube.KeyOf(model), next: model})
	}
	for i := range forecasts {
		f := &forecasts[i]
		f.stale = a.config.readBy(f.next, f.Effects)
		switch {
		case len(f.stale) == 0:
		case a.o.RestartOnConfigChange:
			f.Effects = append(f.Effects, preview.Effect{Action: preview.Restart, Message: "its pods are restarted, so that they read " + describeConfig(f.stale...)})
		default:
			f.Warnings = append(f.Warnings, status.Warning{Reason: status.ConfigChanged, Message: fmt.Sprintf(
				keepsOldValues+" Pass --restart-on-config-change, or run: %s", describeConfig(f.stale...), a.command("restart", f.key))})
		}
	}
	return forecasts
}

// keptValues warns of a workload that is no model, and whose pods would keep old values. Those are never restarted.
func (a *application) keptValues(workload *unstructured.Unstructured) []status.Warning {
	key, stored := kube.KeyOf(workload), a.stored(workload)
	if key.IsModel() || key.Kind == kube.Job || stored == nil {
		return nil
	}
	stale := a.config.readThrough(key.Namespace, podconfig.OfObject(workload))
	differences, _ := status.CompareManifest(workload, stored, status.Options{}) // the apply reports a spec that cannot be read
	if len(stale) == 0 || slices.ContainsFunc(differences, func(d status.Drift) bool { return strings.HasPrefix(d.Path, "spec.template") }) {
		return nil
	}
	return []status.Warning{{Reason: status.ConfigChanged, Message: fmt.Sprintf(keepsOldValues+" Run: %s", describeConfig(stale...), a.o.Kubectl("rollout restart "+key.Label(), key.Namespace))}}
}

// restartReaders restarts the models whose ConfigMaps or Secrets have been written, and returns the writes with those.
func (a *application) restartReaders(ctx context.Context, forecasts []forecast, outcomes []release.Outcome, journal *release.Journal, writes []release.Write) ([]release.Write, error) {
	var first error
	for _, f := range forecasts {
		stale := slices.DeleteFunc(slices.Clone(f.stale), func(c *configChange) bool {
			return !slices.ContainsFunc(outcomes, func(o release.Outcome) bool { return o.Manifest.Unstructured == c.manifest && o.Err == nil })
		})
		i := slices.IndexFunc(writes, func(w release.Write) bool { return w.Key == f.key })
		switch ownApplyFailed := i < 0 && a.isAwaited(f.key); {
		case len(stale) == 0, first != nil && a.o.Apply.Atomic:
			continue
		case a.o.isDryRun():
			a.announce(f.key, "would restart, so that its pods read "+describeConfig(stale...))
			continue
		case ownApplyFailed, ctx.Err() != nil:
			first = cmp.Or(first, ctx.Err())
			a.warnNotRestarted(f.key, stale)
			continue
		}
		a.announce(f.key, "restarting, so that its pods read "+describeConfig(stale...))
		restart, err := release.Restart(ctx, a.client, f.key, "")
		a.learn(restart.Before)
		if _, inDoubt := errors.AsType[release.InDoubtError](err); err == nil || inDoubt {
			journal.Add(restart)
		}
		if err == nil && i >= 0 && !release.SameSpec(restart.Before, writes[i].After) {
			err = cmderror.New(status.SpecChanged, "someone else changed the spec of %s between the apply and the restart", f.key.Name)
		}
		switch {
		case err != nil:
			first, writes = cmp.Or(first, err), slices.DeleteFunc(writes, func(w release.Write) bool { return w.Key == f.key })
			a.record(a.refused(f.key, err))
			a.warnNotRestarted(f.key, stale)
		case i >= 0:
			writes[i].After = restart.After
		default:
			writes = append(writes, restart)
		}
	}
	return writes, first
}

// warnNotRestarted says what is left to do, since the next apply finds these values unchanged.
func (a *application) warnNotRestarted(key kube.Key, stale []*configChange) {
	a.warn(key, status.Warning{Reason: status.ConfigChanged, Message: fmt.Sprintf(
		"%s has been changed, but the pods that read it were not restarted. While it stays so, applying again will not do that. Run: %s",
		describeConfig(stale...), a.command("restart", key))})
}
