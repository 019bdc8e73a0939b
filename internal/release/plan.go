// Package release makes all writes to a release's objects. A Plan puts manifests in order, and writes them with
// kubectl's own apply, so that the two can take turns on one object. A Journal keeps what each write changed, and
// a Reversal of it is how a release comes back. Every write but the apply is a Rewrite, which has a precondition.
package release

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/validation"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// Options start with kubectl's flags of the same names.
type Options struct {
	ServerSide, ForceConflicts bool
	FieldManager               string
	DryRun                     cmdutil.DryRunStrategy
	// Validation is a field validation directive. Validator does the job for a server too old to.
	Validation string
	Validator  func() (validation.Schema, error)
	// Mode is that of the real command, in a dry run too.
	Mode Mode
}

// IsDryRun reports whether nothing is to be stored.
func (o Options) IsDryRun() bool { return o.DryRun != cmdutil.DryRunNone }

// keepsPrevious reports whether each object is read before it is written, for a rollback.
func (o Options) keepsPrevious() bool { return o.Mode.RollsBack() && !o.IsDryRun() }

// A Plan is manifests in the order of their writes, whose kinds the server serves or is about to.
type Plan struct {
	client  *cluster.Client
	options Options
	items   []item
}

type item struct {
	manifest.Object
	mapping *meta.RESTMapping
	// awaitsCRD is set if its kind is defined in the same manifests, and not served yet.
	awaitsCRD bool
}

func (it item) ref() Ref { return Ref{kube.KeyOf(it), it.mapping.Resource} }

// RefOf returns where one of the plan's objects is stored.
func (p *Plan) RefOf(object manifest.Object) Ref {
	i := slices.IndexFunc(p.items, func(it item) bool { return it.Unstructured == object.Unstructured })
	return p.items[i].ref()
}

// NewPlan finds each object's resource and namespace. It writes nothing.
func NewPlan(ctx context.Context, client *cluster.Client, objects []manifest.Object, namespace manifest.Namespace, o Options) (*Plan, error) {
	p := &Plan{client: client, options: o}
	served, validates, err := p.discover(ctx, objects)
	if err != nil {
		return nil, client.Explain(err)
	}
	defined := definedIn(objects)
	for _, object := range objects {
		gvk := object.GroupVersionKind()
		resources := slices.Concat(served[gvk.GroupVersion()], defined[gvk.GroupVersion()])
		i := slices.IndexFunc(resources, func(r metav1.APIResource) bool { return r.Kind == gvk.Kind && !strings.Contains(r.Name, "/") })
		if i < 0 && sdep.Is(object) {
			return nil, client.NotInstalled()
		} else if i < 0 {
			return nil, cmderror.New(status.NotInstalled, "%s: the cluster has no kind %s in %s", object.Source, gvk.Kind, gvk.GroupVersion()).
				Advise("check the spelling, or install its CRD first")
		}
		mapping := &meta.RESTMapping{
			Resource:         gvk.GroupVersion().WithResource(resources[i].Name),
			GroupVersionKind: gvk,
			Scope:            meta.RESTScopeNamespace,
		}
		if !resources[i].Namespaced {
			mapping.Scope = meta.RESTScopeRoot
			object.SetNamespace("")
		} else if err := namespace.Place(object); err != nil {
			return nil, err
		}
		p.items = append(p.items, item{object, mapping, i >= len(served[gvk.GroupVersion()])})
	}
	slices.SortStableFunc(p.items, func(a, b item) int { return stageOf(a.Object) - stageOf(b.Object) })
	if (validates && o.DryRun != cmdutil.DryRunClient) || o.Validation == metav1.FieldValidationIgnore {
		return p, nil
	}
	return p, p.validate()
}

// discover asks about the API groups that the objects are in, and whether the server validates fields.
func (p *Plan) discover(ctx context.Context, objects []manifest.Object) (map[schema.GroupVersion][]metav1.APIResource, bool, error) {
	served := map[schema.GroupVersion][]metav1.APIResource{}
	for _, object := range objects {
		served[object.GroupVersionKind().GroupVersion()] = nil
	}
	var group errgroup.Group
	var mu sync.Mutex
	for _, gv := range slices.Collect(maps.Keys(served)) {
		group.Go(func() error {
			return cluster.Retry(ctx, cluster.RetryFirstRequest(), func() error {
				resources, err := p.client.Resources(ctx, gv)
				mu.Lock()
				defer mu.Unlock()
				served[gv] = resources
				return err
			})
		})
	}
	validates := true
	if info, err := p.client.Version(ctx); err == nil {
		v, err := version.ParseGeneric(info.GitVersion)
		validates = err != nil || v.AtLeast(version.MajorMinor(1, 25))
	}
	return served, validates, group.Wait()
}

func (p *Plan) validate() error {
	validator, err := p.options.Validator()
	if err != nil {
		return p.client.Explain(err)
	}
	for _, it := range p.items {
		text, err := it.MarshalJSON()
		if err == nil {
			err = validator.ValidateBytes(text)
		}
		if err != nil {
			return cmderror.New(status.BadManifest, "%s: %v", it.Source, err)
		}
	}
	return nil
}

// Require returns a *cluster.DeniedError if the user may not make the writes.
func (p *Plan) Require(ctx context.Context) error {
	denied := make([][]cluster.Need, len(p.items))
	var group errgroup.Group
	group.SetLimit(cluster.ParallelRequests)
	for i, it := range p.items {
		group.Go(func() error {
			denied[i] = p.denied(ctx, it)
			return nil
		})
	}
	_ = group.Wait() // none of them fails
	if all := slices.Concat(denied...); len(all) > 0 {
		return cluster.Missing(all)
	}
	return nil
}

func (p *Plan) denied(ctx context.Context, it item) []cluster.Need {
	var denied []cluster.Need
	for _, verb := range []string{"get", "patch", "create"} {
		need := cluster.Need{Verb: verb, Resource: it.mapping.Resource.GroupResource(), Namespace: it.GetNamespace()}
		named := need
		named.Name = it.GetName()
		needless := verb == "get" && p.options.ServerSide && p.options.Mode != Atomic ||
			verb != "get" && p.options.DryRun == cmdutil.DryRunClient
		if needless || p.client.Allows(ctx, need) || verb != "create" && p.client.Allows(ctx, named) {
			continue
		}
		// Only one of the two writes is made, so a Role for updating a model need not allow creating one.
		_, err := p.client.Dynamic.Resource(it.mapping.Resource).Namespace(it.GetNamespace()).Get(ctx, it.GetName(), metav1.GetOptions{})
		if verb == "create" && err == nil || verb == "patch" && apierrors.IsNotFound(err) && !p.options.ServerSide {
			continue
		}
		denied = append(denied, need)
	}
	return denied
}
