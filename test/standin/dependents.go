package standin

import (
	"context"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

type dependentKind struct {
	name     string
	resource schema.GroupVersionResource
}

var (
	istio = schema.GroupVersion{Group: "networking.istio.io", Version: "v1alpha3"}

	services        = dependentKind{"Service", corev1.SchemeGroupVersion.WithResource("services")}
	autoscalers     = dependentKind{"HorizontalPodAutoscaler", autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")}
	budgets         = dependentKind{"PodDisruptionBudget", policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets")}
	virtualServices = dependentKind{"VirtualService", istio.WithResource("virtualservices")}
	dependentKinds  = []dependentKind{services, autoscalers, budgets, virtualServices}
)

// dependent is an owned object other than a Deployment. All kinds are written in the same way.
type dependent struct {
	kind   dependentKind
	name   string
	labels map[string]string
	// spec points to the kind's spec type.
	spec any
}

func (p *pass) writeDependent(ctx context.Context, d dependent) error {
	live, err := p.liveDependent(ctx, d)
	if err != nil {
		return err
	}
	// The generation is part of it so that someone else's edit is undone.
	asked := func(o metav1.Object) string { return jsonText([]any{d.labels, d.spec, o.GetGeneration()}) }
	exists := live != nil && metav1.IsControlledBy(live, p.sdep)
	if exists && p.memory.dependents[live.GetUID()] == asked(live) {
		return nil
	}

	object := &unstructured.Unstructured{}
	if exists {
		object = live.DeepCopy()
	}
	object.SetGroupVersionKind(d.kind.resource.GroupVersion().WithKind(d.kind.name))
	object.SetName(d.name)
	object.SetLabels(d.labels)
	object.SetOwnerReferences(ownedBy(p.sdep))
	if object.Object["spec"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(d.spec); err != nil {
		return err
	}
	client := p.dynamic.Resource(d.kind.resource).Namespace(p.sdep.Namespace)
	if exists {
		object, err = client.Update(ctx, object, metav1.UpdateOptions{})
	} else {
		object, err = client.Create(ctx, object, metav1.CreateOptions{})
	}
	if err != nil {
		return err
	}
	p.memory.dependents[object.GetUID()] = asked(object)
	return nil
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
