// Package trial is the life of the copies on which a release is tried: it plans them, creates them, tests them,
// compares them with the live models, and removes them.
package trial

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/harmless"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// The reasons that only a try gives.
const (
	// Unsafe refuses a copy that users could reach, or that could harm the live model.
	Unsafe status.Reason = "Unsafe"
	// LeftBehind warns that a copy may outlive the command, and LeaseNotRenewed that it may go too soon.
	LeftBehind      status.Reason = "LeftBehind"
	LeaseNotRenewed status.Reason = "LeaseNotRenewed"
	// SharedMetrics warns that test requests may drive the live model's autoscaler.
	SharedMetrics status.Reason = "SharedMetrics"
)

// Options say how a release is tried on copies.
type Options struct {
	AllowSharedStorage bool
	// Canary is for how long a pod of each copy that has passed serves callers, or zero.
	Canary time.Duration
	// Compare sends the requests to a live pod too. Any of the Limits implies it.
	Compare bool
	Limits  predict.Limits
	// KeepFindings has each Trial list the requests that failed, or whose answers differ.
	KeepFindings bool
}

// A Copy is one that has been planned, and that the API server would accept.
type Copy struct {
	trial  *report.Trial
	made   *harmless.Copy
	checks predict.Checks
	// seats are for its canaries, beside the pods of the live model.
	seats []*seat
	live  *unstructured.Unstructured
	// warnings are about the harm that cannot be ruled out.
	warnings []status.Warning
}

func (c *Copy) key() kube.Key { return kube.KeyOf(c.made.Model) }

// objects returns what to create, in order.
func (c *Copy) objects() []*unstructured.Unstructured {
	return append(slices.Clone(c.made.Config), c.made.Model)
}

// Plan makes the copies that a release calls for, and checks that they can be created. It creates nothing.
func Plan(ctx context.Context, client *cluster.Client, found *preflight.Findings, o Options) ([]*Copy, error) {
	var copies []*Copy
	var denied error
	selectors := map[string]map[string]labels.Selector{}
	for _, f := range found.Forecasts {
		predictors := predictorsToTry(found, f)
		if len(predictors) == 0 {
			if found.Request.Purpose == preflight.ForTry && found.IsAwaited(f.Key) {
				return nil, cmderror.New(status.BadManifest, "%s has no predictor to try", f.Key.Name)
			}
			continue
		}
		namespace := f.Key.Namespace
		if selectors[namespace] == nil {
			var err error
			selectors[namespace], err = selectorsIn(ctx, client, namespace, found.Request.Manifests)
			denied = cluster.JoinDenials(denied, err)
		}
		c, err := planCopy(ctx, client, found, o, harmless.Input{Model: f.Next, Predictors: predictors, Selectors: selectors[namespace]})
		denied = cluster.JoinDenials(denied, err)
		if err != nil && !cluster.IsDenied(err) {
			return nil, err
		}
		copies = append(copies, c)
	}
	if err := client.RequireAlso(ctx, denied, needsOf(copies, found.Request.Apply)...); err != nil {
		return nil, err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(cluster.ParallelRequests)
	for _, c := range copies {
		group.Go(func() error { return c.requireReferences(ctx, client, found.Request.Manifests) })
		group.Go(func() error { return c.dryRunCreate(ctx, client, found.Request.Apply) })
	}
	return copies, group.Wait()
}

// planCopy completes an Input that has the spec, the predictors and the selectors.
// With a *cluster.DeniedError, it still returns the copy.
func planCopy(ctx context.Context, client *cluster.Client, found *preflight.Findings, o Options, in harmless.Input) (*Copy, error) {
	model := kube.KeyOf(in.Model)
	now := found.Cluster.Store.Snapshot(model)
	next, err := sdep.Decode(in.Model)
	if err != nil {
		return nil, cmderror.From(err, status.BadManifest)
	}
	var seats []*seat
	if o.Canary > 0 {
		seats = findSeats(now, next, in.Predictors)
	}
	in.Suffix, in.Config = utilrand.String(5), configAfter(found, model.Namespace)
	in.AllowSharedStorage, in.ForCallers = o.AllowSharedStorage, len(seats) > 0
	in.PriorityClass = priorityClassFor(ctx, client, now.Pods, in.Model)
	c, err := newCopy(found, in)
	if err != nil || len(seats) == 0 {
		return c, err
	}
	c.seats, c.live = seats, now.SeldonDeployment
	return c, c.planCanaries(ctx, client, next, now.SeldonDeployment)
}

func newCopy(found *preflight.Findings, in harmless.Input) (*Copy, error) {
	model := kube.KeyOf(in.Model)
	made, err := harmless.Make(in)
	if err != nil {
		return nil, cmderror.New(Unsafe, "a copy of %s would not be harmless: %v", model.Name, err)
	}
	c := &Copy{made: made, checks: maps.Clone(found.Predictions[model])}
	maps.DeleteFunc(c.checks, func(predictor string, _ predict.Check) bool {
		return predictor != "" && !slices.Contains(in.Predictors, predictor)
	})
	c.trial = &report.Trial{
		Model: model, Copy: made.Model.GetName(), Predictors: in.Predictors, Changes: made.Changes,
		Comparisons: map[string]*predict.Comparison{}, ReleaseChecks: predict.Checks{},
	}
	if len(c.checks) > 0 && scalesOnPrometheus(found.Stored(model)) {
		c.warnings = append(c.warnings, status.Warning{Reason: SharedMetrics, Message: "the live model scales on a Prometheus query. " +
			"The copy turns prometheus.io/scrape off, but a PodMonitor still scrapes it, under the same model_name: " +
			"make sure that the query filters by deployment_name"})
	}
	return c, nil
}

// scalesOnPrometheus reports whether a model has a KEDA trigger of that type. The model may be nil.
func scalesOnPrometheus(model *unstructured.Unstructured) bool {
	if model == nil {
		return false
	}
	type trigger struct {
		Type string `json:"type"`
	}
	s, err := sdep.Decode(model)
	return err == nil && slices.ContainsFunc(s.Workloads(), func(w *sdep.Workload) bool {
		var triggers []trigger
		_ = sdep.Convert(w.Component.KEDA["triggers"], &triggers) // KEDA refuses what cannot be read
		return slices.Contains(triggers, trigger{Type: "prometheus"})
	})
}

// configAfter returns the manifests' ConfigMaps and Secrets in a namespace, as the apply would leave them.
func configAfter(found *preflight.Findings, namespace string) (all []*unstructured.Unstructured) {
	for _, object := range preflight.Contents(found.Request.Objects) {
		if podconfig.Is(object) && object.GetNamespace() == namespace {
			all = append(all, found.Config.After(object))
		}
	}
	return all
}

func needsOf(copies []*Copy, apply release.Options) (needs []cluster.Need) {
	if apply.DryRun == cmdutil.DryRunClient {
		return nil
	}
	for _, c := range copies {
		namespace := c.key().Namespace
		for _, object := range c.objects() {
			needs = append(needs, cluster.Need{Verb: "create", Resource: kube.Resource(object.GetKind()).GroupResource(), Namespace: namespace})
		}
		needs = append(needs, leaseNeeds(namespace)...)
		if len(c.seats) > 0 {
			needs = append(needs, cluster.Need{Verb: "patch", Resource: podsResource.GroupResource(), Namespace: namespace})
		}
	}
	return needs
}

// requireReferences refuses a copy whose pods could not start, as far as it may look.
func (c *Copy) requireReferences(ctx context.Context, client *cluster.Client, m preflight.Manifests) error {
	for key, ref := range preflight.NeededBy(c.made.Model) {
		isOwn := slices.ContainsFunc(c.made.Config, func(own *unstructured.Unstructured) bool { return kube.KeyOf(own) == key })
		if ref.Unread || isOwn {
			continue
		}
		_, err := client.Metadata.Resource(kube.Resource(key.Kind)).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return cmderror.New(status.MissingReference, "a copy of %s needs %s %s, which is not in namespace %s%s",
				c.trial.Model.Name, key.Kind, key.Name, key.Namespace, m.RenameHint(key)).
				Advise("create it first: only the ConfigMaps and Secrets in the manifests can be copied")
		}
	}
	return nil
}

// dryRunCreate asks the server about the copy and its Job, and about the spec as it is: what was taken out of the copy
// may be what the server refuses. A full quota is left for the real creation, which gives that a result.
func (c *Copy) dryRunCreate(ctx context.Context, client *cluster.Client, apply release.Options) error {
	if apply.DryRun == cmdutil.DryRunClient {
		return nil
	}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: apply.Validation}
	for _, object := range append(c.objects(), c.made.Renamed) {
		if _, err := create(ctx, client, object, dryRun); err != nil && !isOverQuota(err) {
			return c.explainCreate(ctx, client, err)
		}
	}
	if _, err := takeLease(ctx, client, c.made.Model, dryRun); err != nil && !isOverQuota(err) {
		return c.explainCreate(ctx, client, fmt.Errorf("the Job that owns it: %w", err))
	}
	return nil
}

func isOverQuota(err error) bool {
	return errors.Is(err, errNoLease) || apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

func (c *Copy) explainCreate(ctx context.Context, client *cluster.Client, err error) error {
	isNoAnswer := apierrors.ReasonForError(err) == "" && !apierrors.IsBadRequest(err) && cluster.IsTransient(err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case isNoAnswer, apierrors.IsUnauthorized(err):
		return client.Explain(err)
	}
	return cmderror.New(status.Rejected, "the copy of %s was refused: %v", c.trial.Model.Name, err)
}

// Describe shows how each copy would be made, for a dry run.
func Describe(out *report.Reporter, copies []*Copy, o Options) {
	for _, c := range copies {
		out.Send(func(sink report.Sink) { sink.Tried(c.trial) })
		c.warn(out)
		if o.Canary > 0 && len(c.seats) == 0 {
			out.Announce(c.trial.Model, whyNoCanary)
		}
		for _, s := range c.seats {
			out.Announce(c.trial.Model, fmt.Sprintf("a pod would serve as a canary for %s, %s", words.Duration(o.Canary), s.share()))
		}
	}
}

func (c *Copy) warn(out *report.Reporter) {
	for _, w := range c.warnings {
		out.Warn(c.trial.Model, w)
	}
}
