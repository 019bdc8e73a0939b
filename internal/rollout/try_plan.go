package rollout

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/engine"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/harmless"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/pkg/status"
)

// Unsafe is the reason for refusing a copy that users could reach, or that could harm the live model.
const Unsafe status.Reason = "Unsafe"

// A modelCopy is one Trial, and all that it takes.
type modelCopy struct {
	*Trial
	made   *harmless.Copy
	checks engine.Checks
	exams  map[string]*predict.Exam
	lease  *release.Lease
}

func (c *modelCopy) key() kube.Key { return kube.KeyOf(c.made.Model) }

func (c *modelCopy) objects() []*unstructured.Unstructured {
	return append(slices.Clone(c.made.Config), c.made.Model)
}

func (c *modelCopy) announcement() string {
	var summaries []string
	for _, change := range c.Changes {
		if change.Summary != "" && !slices.Contains(summaries, change.Summary) {
			summaries = append(summaries, change.Summary)
		}
	}
	return "trying it as " + c.Copy + ", with " + strings.Join(summaries, ", ")
}

// planCopies makes the copies that the release calls for, and checks that they can be created. It creates nothing.
func (a *application) planCopies(ctx context.Context) (all []*modelCopy, err error) {
	forecasts, err := a.foresee(ctx)
	if err != nil {
		return nil, err
	}
	selectors := map[string]map[string]labels.Selector{}
	var denied error
	for _, f := range forecasts {
		predictors := a.predictorsToTry(f)
		if len(predictors) == 0 && a.o.onlyTries && a.isAwaited(f.key) {
			return nil, cmderror.New(status.BadManifest, "%s has no predictor to try", f.key.Name)
		} else if len(predictors) == 0 {
			continue
		}
		namespace := f.key.Namespace
		if selectors[namespace] == nil {
			selectors[namespace], err = a.selectorsIn(ctx, namespace)
			denied = cluster.JoinDenials(denied, err)
		}
		c, err := a.makeCopy(f, predictors, selectors[namespace])
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	if err := a.withDenials(ctx, denied, a.needsOf(all)...); err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for _, c := range all {
		group.Go(func() error { return a.requireReferences(ctx, c) })
		group.Go(func() error { return a.rehearse(ctx, c) })
	}
	return all, group.Wait()
}

func (a *application) makeCopy(f forecast, predictors []string, selectors map[string]labels.Selector) (*modelCopy, error) {
	made, err := harmless.Make(harmless.Input{Model: f.next, Predictors: predictors, Suffix: utilrand.String(5), Config: a.configAfter(f.key.Namespace),
		Selectors: selectors, AllowSharedStorage: a.o.Try.AllowSharedStorage})
	if err != nil {
		return nil, cmderror.New(Unsafe, "a copy of %s would not be harmless: %v", f.key.Name, err)
	}
	requests := a.o.Requests
	if !a.isAwaited(f.key) {
		requests = requests.named()
	}
	checks := requests.of(f.key)
	maps.DeleteFunc(checks, func(predictor string, _ predict.Check) bool {
		return predictor != "" && !slices.Contains(predictors, predictor)
	})
	return &modelCopy{made: made, checks: checks, exams: map[string]*predict.Exam{},
		Trial: &Trial{Model: f.key, Copy: made.Model.GetName(), Predictors: predictors, Changes: made.Changes, Comparisons: map[string]*predict.Comparison{}}}, nil
}

// configAfter returns the manifests' ConfigMaps and Secrets as the apply would leave them, with the keys of other writers if those can be read.
func (a *application) configAfter(namespace string) (all []*unstructured.Unstructured) {
	for _, object := range a.o.Objects {
		if !podconfig.Is(object.Unstructured) || object.GetNamespace() != namespace {
			continue
		}
		next := a.asWritten(object.Unstructured)
		written := podconfig.Values(next)
		if stored := a.config.stored[kube.KeyOf(object)]; stored != nil {
			for _, field := range []string{"data", "binaryData"} {
				values, _, _ := unstructured.NestedStringMap(stored.Object, field)
				for key, value := range values {
					if _, isWritten := written[key]; !isWritten && !a.removesKey(stored, object.Unstructured, field, key) {
						_ = unstructured.SetNestedField(next.Object, value, field, key) // the dry run finds a field that is no map
					}
				}
			}
		}
		all = append(all, next)
	}
	return all
}

var budgets = policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets")

// selectorsIn returns those that could take in a copy's pods: in the cluster, and in the manifests.
func (a *application) selectorsIn(ctx context.Context, namespace string) (map[string]labels.Selector, error) {
	services, servicesErr := a.list(ctx, kube.Resource("Service"), namespace)
	limits, err := a.list(ctx, budgets, namespace)
	if apierrors.IsNotFound(err) { // before Kubernetes 1.21
		limits, err = a.list(ctx, budgets.GroupResource().WithVersion("v1beta1"), namespace)
	}
	all := map[string]labels.Selector{}
	for i, object := range slices.Concat(services, limits, contentOf(a.o.Objects)) {
		name := object.GetKind() + " " + object.GetName()
		if i >= len(services)+len(limits) {
			name += " in the manifests"
		}
		if selector := selectorOf(object); selector != nil && object.GetNamespace() == namespace {
			all[name] = selector
		}
	}
	return all, cluster.JoinDenials(servicesErr, err)
}

// selectorOf returns that of a Service or a PodDisruptionBudget, or nil if it selects nothing.
func selectorOf(object *unstructured.Unstructured) labels.Selector {
	written, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "selector")
	var selector *metav1.LabelSelector
	switch object.GroupVersionKind().GroupKind().String() {
	case "Service":
		var set labels.Set
		if _ = sdep.Convert(written, &set); len(set) > 0 {
			return set.AsSelector()
		}
	case "PodDisruptionBudget.policy":
		if _ = sdep.Convert(written, &selector); selector != nil && (selector.Size() > 0 || object.GetAPIVersion() != "policy/v1beta1") {
			parsed, _ := metav1.LabelSelectorAsSelector(selector) // the API server refuses one that cannot be read
			return parsed
		}
	}
	return nil
}

func (r *run) list(ctx context.Context, resource schema.GroupVersionResource, namespace string) (all []*unstructured.Unstructured, err error) {
	err = cluster.Retry(ctx, cluster.IsTransient, func() error {
		list, err := r.client.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		for i := 0; err == nil && i < len(list.Items); i++ {
			all = append(all, &list.Items[i])
		}
		return err
	})
	switch {
	case err == nil, apierrors.IsNotFound(err):
		return all, err
	case apierrors.IsForbidden(err):
		return nil, cluster.Missing([]cluster.Need{{Verb: "list", Resource: resource.GroupResource(), Namespace: namespace}})
	}
	return nil, cmp.Or(ctx.Err(), error(r.client.Explain(err)))
}

func (a *application) needsOf(copies []*modelCopy) (needs []cluster.Need) {
	if a.o.Apply.DryRun == cmdutil.DryRunClient {
		return nil
	}
	for _, c := range copies {
		for _, object := range c.objects() {
			needs = append(needs, cluster.Need{Verb: "create", Resource: kube.Resource(object.GetKind()).GroupResource(), Namespace: c.Model.Namespace})
		}
		needs = append(needs, release.LeaseNeeds(c.Model.Namespace)...)
	}
	return needs
}

// requireReferences refuses a copy whose pods could not start, as far as it may look.
func (a *application) requireReferences(ctx context.Context, c *modelCopy) error {
	for key, ref := range neededBy(c.made.Model) {
		if ref.Unread || slices.ContainsFunc(c.made.Config, func(own *unstructured.Unstructured) bool { return kube.KeyOf(own) == key }) {
			continue
		}
		_, err := a.client.Metadata.Resource(kube.Resource(key.Kind)).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return cmderror.New(status.MissingReference, "a copy of %s needs %s %s, which is not in namespace %s%s", c.Model.Name, key.Kind, key.Name, key.Namespace, a.renamed(key)).
				Advise("create it first: only the ConfigMaps and Secrets in the manifests can be copied")
		}
	}
	return nil
}

// rehearse asks the server about the copy, and about the spec as it is: what was taken out of the copy may be what the server refuses.
func (a *application) rehearse(ctx context.Context, c *modelCopy) error {
	if a.o.Apply.DryRun == cmdutil.DryRunClient {
		return nil
	}
	for _, object := range append(c.objects(), c.made.Renamed) {
		_, err := release.Create(ctx, a.client, object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: a.o.Apply.Validation})
		if err != nil && !isOverQuota(err) { // creating it gives that a result
			return a.explainCreate(ctx, c, err)
		}
	}
	return nil
}

func isOverQuota(err error) bool {
	return errors.Is(err, release.ErrNoLease) || apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

func (a *application) explainCreate(ctx context.Context, c *modelCopy, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case apierrors.ReasonForError(err) == "" && !apierrors.IsBadRequest(err) && cluster.IsTransient(err), apierrors.IsUnauthorized(err):
		return a.client.Explain(err)
	}
	return cmderror.New(status.Rejected, "the copy of %s was refused: %v", c.Model.Name, err)
}
