package preflight

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cluster/store"
	"example.com/kubectl-seldon/internal/cluster/watch"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// services returns the manifests' Services in a namespace that select pods.
func (m Manifests) services(namespace string) (all []status.Service) {
	for _, object := range m.Objects {
		isService := object.GetAPIVersion() == "v1" && object.GetKind() == drift.Service
		if !isService || cmp.Or(object.GetNamespace(), m.Namespace.Name) != namespace {
			continue
		}
		if service := store.ServiceOf(object.Unstructured); len(service.Selector) > 0 {
			all = append(all, service)
		}
	}
	return all
}

// Scopes is ScopesOf, widened to the Services of each namespace in which the manifests have one.
func (m Manifests) Scopes(objects []*unstructured.Unstructured) []watch.Scope {
	scopes := ScopesOf(objects)
	for i := range scopes {
		scopes[i].AllServices = len(m.services(scopes[i].Namespace)) > 0
	}
	return scopes
}

// ServicesOf returns the Services in the manifests through which callers reach a model, and which must therefore
// select a pod of its next spec. Now is the cluster before any write.
func (m Manifests) ServicesOf(
	ctx context.Context, client *cluster.Client, next *unstructured.Unstructured, now status.Snapshot,
) ([]status.Service, error) {
	namespace := next.GetNamespace()
	services := m.services(namespace)
	if len(services) == 0 {
		return nil, nil
	}
	model, err := sdep.Decode(next)
	if err != nil {
		return nil, nil //nolint:nilerr // the preview and the wait report a spec that cannot be read
	}
	before, after := labelsBefore(next, now), labelsOfModel(model)
	var own []status.Service
	for _, service := range services {
		if model.MakesService(service.Name) {
			continue
		}
		if selectsAny(service.Selector, after) {
			own = append(own, service)
			continue
		}
		stored, err := storedSelector(ctx, client, kube.Key{Kind: drift.Service, Namespace: namespace, Name: service.Name}, now)
		if err != nil {
			return nil, err
		}
		if !selectsAny(service.Selector, before) && !selectsAny(stored, before) {
			continue
		}
		moved, err := m.selectsOthers(ctx, client, service.Selector, namespace, now)
		if err != nil {
			return nil, err
		}
		if !moved {
			own = append(own, service)
		}
	}
	return own, nil
}

func selectsAny(selector map[string]string, pods []map[string]string) bool {
	return len(selector) > 0 && slices.ContainsFunc(pods, sdep.Selector{Labels: selector}.Matches)
}

func labelsOfModel(model *sdep.SeldonDeployment) (all []map[string]string) {
	for _, w := range model.Workloads() {
		all = append(all, w.TemplateLabels())
	}
	return all
}

// labelsBefore returns those of the templates that have pods. If the cluster has the next spec already, as in a job
// that is run again, the pods from before it may be gone, and their ReplicaSets count too.
func labelsBefore(next *unstructured.Unstructured, now status.Snapshot) (all []map[string]string) {
	if now.SeldonDeployment == nil {
		return nil
	}
	differences, err := status.CompareManifest(next, now.SeldonDeployment, status.Options{})
	isApplied := err == nil && len(differences) == 0
	for _, d := range now.Deployments {
		if !metav1.IsControlledBy(d, now.SeldonDeployment) {
			continue
		}
		all = append(all, d.Spec.Template.Labels)
		for _, rs := range now.ReplicaSets {
			if metav1.IsControlledBy(rs, d) && (isApplied || rs.Status.Replicas > 0) {
				all = append(all, rs.Spec.Template.Labels)
			}
		}
	}
	return all
}

// storedSelector is empty if there is no such Service, or if it may not be read. A role for an apply may allow only get.
func storedSelector(ctx context.Context, client *cluster.Client, key kube.Key, now status.Snapshot) (map[string]string, error) {
	if now.ReadsServices() {
		return cmp.Or(now.Service(key.Name), &status.Service{}).Selector, nil
	}
	stored, err := release.RefOf(key).Get(ctx, client, cluster.IsTransient)
	switch {
	case apierrors.IsForbidden(err):
		return nil, nil
	case err != nil:
		return nil, cmp.Or(ctx.Err(), error(client.Explain(err)))
	case stored == nil:
		return nil, nil
	}
	return store.ServiceOf(stored).Selector, nil
}

// selectsOthers reports whether a selector picks the pods of another model or workload, in the manifests or in the
// cluster, as when a Service is moved from one model to the next.
func (m Manifests) selectsOthers(
	ctx context.Context, client *cluster.Client, selector map[string]string, namespace string, now status.Snapshot,
) (bool, error) {
	if selectsAny(selector, m.podLabels(namespace)) {
		return true, nil
	}
	var pods *corev1.PodList
	err := cluster.Retry(ctx, cluster.IsTransient, func() (err error) {
		pods, err = client.Core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.Set(selector).String()})
		return err
	})
	if apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) { // the apply reports a malformed selector
		return false, nil
	}
	if err != nil {
		return false, cmp.Or(ctx.Err(), error(client.Explain(err)))
	}
	return slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		owner := ptr.Deref(metav1.GetControllerOfNoCopy(&pod), metav1.OwnerReference{})
		isOwn := slices.ContainsFunc(now.ReplicaSets, func(rs *appsv1.ReplicaSet) bool { return rs.UID == owner.UID })
		return !isOwn && kube.IsActive(&pod) && owner.Kind != kube.Job && pod.Labels[sdep.CanaryLabel] == ""
	}), nil
}

// podLabels returns those of the pods that the manifests' models and workloads call for in a namespace.
func (m Manifests) podLabels(namespace string) (all []map[string]string) {
	for _, object := range m.Objects {
		if cmp.Or(object.GetNamespace(), m.Namespace.Name) != namespace {
			continue
		}
		if kube.IsWorkload(object.Unstructured) {
			template, _, _ := unstructured.NestedStringMap(object.Object, "spec", "template", "metadata", "labels")
			all = append(all, template)
		}
		if !sdep.Is(object) {
			continue
		}
		if model, err := sdep.Decode(object.Unstructured); err == nil {
			all = append(all, labelsOfModel(model)...)
		}
	}
	return all
}

// WithServices returns the targets of the release's wait, each with the Services that must select its pods.
func (f *Findings) WithServices(targets []tracker.Target) []tracker.Target {
	targets = slices.Clone(targets)
	for i, target := range targets {
		if j := slices.IndexFunc(f.Forecasts, func(forecast Forecast) bool { return forecast.Key == target.Key() }); j >= 0 {
			targets[i].Services = f.Forecasts[j].Services
		}
	}
	return targets
}
