package standin

import (
	"context"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

type dependentKind struct {
	name string
	// inReasons is the kind as the reasons of events have it.
	inReasons string
	resource  schema.GroupVersionResource
}

var (
	istio = schema.GroupVersion{Group: "networking.istio.io", Version: "v1alpha3"}

	services        = dependentKind{"Service", "Service", corev1.SchemeGroupVersion.WithResource("services")}
	autoscalers     = dependentKind{"HorizontalPodAutoscaler", "HPA", autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")}
	virtualServices = dependentKind{"VirtualService", "VirtualService", istio.WithResource("virtualservices")}
	dependentKinds  = []dependentKind{services, autoscalers, virtualServices}
)

// dependent is an owned object other than a Deployment. All kinds are written in the same way.
type dependent struct {
	kind   dependentKind
	name   string
	labels map[string]string
	// spec points to the kind's spec type.
	spec any
}

// writeDependents writes those of one kind, and reports whether all were up to date already.
func (p *pass) writeDependents(ctx context.Context, kind dependentKind, all ...dependent) (unchanged bool, err error) {
	unchanged = true
	for _, d := range all {
		if d.kind != kind {
			continue
		}
		written, err := p.writeDependent(ctx, d)
		if err != nil {
			return false, err
		}
		unchanged = unchanged && !written
	}
	return unchanged, nil
}

func (p *pass) writeDependent(ctx context.Context, d dependent) (written bool, err error) {
	live, err := p.liveDependent(ctx, d)
	if err != nil {
		return false, err
	}
	// The generation is part of it so that someone else's edit is undone.
	asked := func(o metav1.Object) string { return jsonText([]any{d.labels, d.spec, o.GetGeneration()}) }
	exists := live != nil && metav1.IsControlledBy(live, p.sdep)
	if exists && p.memory.dependents[live.GetUID()] == asked(live) {
		return false, nil
	}

	object := &unstructured.Unstructured{}
	if exists {
		object = live.DeepCopy()
	}
	object.SetGroupVersionKind(d.kind.resource.GroupVersion().WithKind(d.kind.name))
	object.SetName(d.name)
	object.SetLabels(d.labels)
	object.SetOwnerReferences(ownedBy(p.sdep))
	object.Object["spec"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(d.spec)
	if err != nil {
		return false, err
	}
	client, verb := p.dynamic.Resource(d.kind.resource).Namespace(p.sdep.Namespace), "Create"
	if exists {
		verb = "Update"
		object, err = client.Update(ctx, object, metav1.UpdateOptions{})
	} else {
		object, err = client.Create(ctx, object, metav1.CreateOptions{})
	}
	if err != nil {
		return false, err
	}
	p.memory.dependents[object.GetUID()] = asked(object)
	if exists && object.GetResourceVersion() == live.GetResourceVersion() { // it was only forgotten in a restart
		return false, nil
	}
	p.announce(verb+d.kind.inReasons, "%sd %s %q", verb, d.kind.name, d.name)
	return true, nil
}

// liveDependent returns nil if there is none. The cache may not have heard yet of one that was just created.
func (p *pass) liveDependent(ctx context.Context, d dependent) (*unstructured.Unstructured, error) {
	cached, exists, err := p.dependents[d.kind].GetByKey(cache.NewObjectName(p.sdep.Namespace, d.name).String())
	if err != nil {
		return nil, err
	}
	if exists {
		return cached.(*unstructured.Unstructured), nil
	}
	live, err := p.dynamic.Resource(d.kind.resource).Namespace(p.sdep.Namespace).Get(ctx, d.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

func (p *pass) pruneDependents(ctx context.Context, plan plan) error {
	wanted := append(slices.Clip(plan.supports), plan.routes)
	for _, kind := range dependentKinds {
		owned, err := p.dependents[kind].ByIndex(ownerIndex, string(p.sdep.UID))
		if err != nil {
			return err
		}
		for _, object := range owned {
			name := object.(metav1.Object).GetName()
			if slices.ContainsFunc(wanted, func(d dependent) bool { return d.kind == kind && d.name == name }) {
				continue
			}
			err := p.dynamic.Resource(kind.resource).Namespace(p.sdep.Namespace).Delete(ctx, name, metav1.DeleteOptions{})
			if ignoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}
