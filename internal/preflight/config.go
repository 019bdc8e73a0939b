package preflight

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/pkg/status"
)

// Config is how the manifests' ConfigMaps and Secrets stand to those in the cluster.
type Config struct {
	apply release.Options
	// stored has those that may be read, changed or not. One that does not exist yet is nil.
	stored  map[kube.Key]*unstructured.Unstructured
	changes []configChange
}

// A configChange is what an apply would do to one ConfigMap or Secret.
type configChange struct {
	// stored is nil if there is none yet.
	stored, manifest *unstructured.Unstructured
	keys             []string
}

// readConfig finds what the manifests change, and who reads that. For a warning alone, it looks only as far as it may.
func (f *Findings) readConfig(ctx context.Context, client *cluster.Client, out *report.Reporter) error {
	r := f.Request
	manifests := slices.DeleteFunc(slices.Clone(r.Objects), func(object manifest.Object) bool {
		return !podconfig.Is(object.Unstructured) || r.Namespace.Place(object) != nil // the plan reports a wrong namespace
	})
	stored, errs := make([]*unstructured.Unstructured, len(manifests)), make([]error, len(manifests))
	inParallel(manifests, func(i int, object manifest.Object) {
		stored[i], errs[i] = get(ctx, client, release.RefOf(kube.KeyOf(object)))
	})

	f.Config = Config{apply: r.Apply, stored: map[kube.Key]*unstructured.Unstructured{}}
	namespaces := sets.New[string]()
	for i, object := range manifests {
		if errs[i] != nil {
			continue
		}
		f.Config.stored[kube.KeyOf(object)] = stored[i]
		if keys := f.Config.changedKeys(stored[i], object.Unstructured); len(keys) > 0 {
			f.Config.changes = append(f.Config.changes, configChange{stored[i], object.Unstructured, keys})
			out.Learn(stored[i])
			namespaces.Insert(object.GetNamespace())
		}
	}
	for _, namespace := range sets.List(namespaces) {
		errs = append(errs, f.findBystanders(ctx, client, namespace))
	}
	if !r.RestartOnConfigChange && !slices.Contains(r.Rules.FailOn, status.ConfigChanged) {
		errs = slices.DeleteFunc(errs, cluster.IsDenied)
	}
	return cluster.JoinDenials(errs...)
}

// get returns nil for an object that does not exist, and a *cluster.DeniedError for one that may not be read.
func get(ctx context.Context, client *cluster.Client, ref release.Ref) (*unstructured.Unstructured, error) {
	object, err := ref.Get(ctx, client, cluster.RetryFirstRequest())
	need := cluster.Need{Verb: "get", Resource: ref.Resource.GroupResource(), Namespace: ref.Namespace}
	return object, client.ExplainRead(ctx, err, need)
}

// inParallel makes a request for each item, some at a time.
func inParallel[T any](items []T, request func(i int, item T)) {
	var group errgroup.Group
	group.SetLimit(cluster.ParallelRequests)
	for i, item := range items {
		group.Go(func() error {
			request(i, item)
			return nil
		})
	}
	_ = group.Wait() // none of them fails
}

// changedKeys leaves out those of other writers, which an apply leaves in place, and a key that only leaves stringData.
func (c Config) changedKeys(stored, manifest *unstructured.Unstructured) []string {
	next := c.asWritten(manifest)
	written := podconfig.Values(next)
	return slices.DeleteFunc(podconfig.ChangedKeys(stored, next), func(key string) bool {
		_, isWritten := written[key]
		return !isWritten && !c.removesKey(stored, manifest, key)
	})
}

// removesKey is about a key to which the manifest gives no value.
func (c Config) removesKey(stored, manifest *unstructured.Unstructured, key string) bool {
	return slices.ContainsFunc([]string{"data", "binaryData"}, func(field string) bool {
		_, isNull, _ := unstructured.NestedFieldNoCopy(manifest.Object, field, key)
		return isNull || c.apply.Removes(stored, field, key)
	})
}

// asWritten returns a copy of a ConfigMap or Secret with the keys that the apply stores.
func (c Config) asWritten(manifest *unstructured.Unstructured) *unstructured.Unstructured {
	if c.apply.ServerSide {
		return manifest.DeepCopy()
	}
	return podconfig.WithoutNulls(manifest)
}

// After returns a ConfigMap or Secret as the apply would leave it, with the keys of other writers if those can be read.
func (c Config) After(manifest *unstructured.Unstructured) *unstructured.Unstructured {
	next := c.asWritten(manifest)
	stored := c.stored[kube.KeyOf(manifest)]
	if stored == nil {
		return next
	}
	written := podconfig.Values(next)
	theirs := slices.DeleteFunc(slices.Collect(maps.Keys(podconfig.Values(stored))), func(key string) bool {
		_, isWritten := written[key]
		return isWritten || c.removesKey(stored, manifest, key)
	})
	podconfig.CopyKeys(next, stored, theirs)
	return next
}

// MayChange reports whether the apply may change what a reference reads of a ConfigMap or Secret in the manifests.
// That includes one that may not be read, and a new one, for which a stuck pod may be waiting.
func (c Config) MayChange(ref podconfig.Reference, manifest *unstructured.Unstructured) bool {
	stored := c.stored[kube.KeyOf(manifest)]
	return stored == nil || !ref.Unread && ref.Uses(manifest, c.changedKeys(stored, manifest))
}

// changesReadThrough returns the changes that pods with these references have read the old values of.
func (c Config) changesReadThrough(namespace string, references []podconfig.Reference) (stale []release.StaleConfig) {
	for _, change := range c.changes {
		isRead := slices.ContainsFunc(references, func(r podconfig.Reference) bool {
			hasStarted := change.stored != nil || r.Optional // no pod has started without what it requires
			return !r.Unread && hasStarted && r.Uses(change.manifest, change.keys)
		})
		if isRead && change.manifest.GetNamespace() == namespace {
			stale = append(stale, release.StaleConfig{Key: kube.KeyOf(change.manifest), Keys: change.keys})
		}
	}
	return stale
}

func (f *Findings) findBystanders(ctx context.Context, client *cluster.Client, namespace string) error {
	models, err := client.List(ctx, sdep.Resource, namespace)
	if apierrors.IsNotFound(err) {
		return nil // Seldon is not installed
	}
	for _, model := range models {
		if f.IsAwaited(kube.KeyOf(model)) || sdep.CopyOf(model) != "" {
			continue
		}
		if len(f.Config.changesReadThrough(namespace, podconfig.OfObject(model))) > 0 {
			f.Bystanders = append(f.Bystanders, model)
		}
	}
	return err
}

func (f *Findings) bystandersToRestart() []*unstructured.Unstructured {
	if !f.Request.RestartOnConfigChange {
		return nil
	}
	return f.Bystanders
}

// bystandersToWatch adds, for a rollback, those whose namespace is watched anyway, so that it needs no further right.
func (f *Findings) bystandersToWatch() []*unstructured.Unstructured {
	if f.Request.RestartOnConfigChange || !f.Request.Apply.Mode.RollsBack() {
		return f.bystandersToRestart()
	}
	return slices.DeleteFunc(slices.Clone(f.Bystanders), func(model *unstructured.Unstructured) bool {
		isBeside := func(o manifest.Object) bool { return sdep.Is(o) && o.GetNamespace() == model.GetNamespace() }
		return !slices.ContainsFunc(f.Awaited, isBeside)
	})
}
