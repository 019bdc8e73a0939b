package watch

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/drift"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// importance says what follows if a kind cannot be read.
type importance int

const (
	required    importance = iota // there is no verdict
	optional                      // its checks are skipped, with a note
	explanatory                   // messages are poorer, and the wait more patient
)

// A kind is one thing that is listed and watched.
type kind struct {
	name       string
	resource   schema.GroupVersionResource
	importance importance
	// narrow sets the selectors of its requests in a namespace.
	narrow func(s *scope, namespace string) selectors
	// olderVersion is tried where the resource's is not served.
	olderVersion string
	// usedWith is the API without which the kind holds nothing of interest, if that is not its own.
	usedWith schema.GroupVersion
	// about is the kind that events are about.
	about string
	// keepsWriters is set where all of managedFields is read.
	keepsWriters bool
}

func resource(group, version, name string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: version, Resource: name}
}

var (
	deployments = resource("apps", "v1", "deployments")
	replicaSets = resource("apps", "v1", "replicasets")
	podResource = resource("", "v1", "pods")
	events      = resource("", "v1", "events")
	ambassador  = schema.GroupVersion{Group: "getambassador.io", Version: "v2"}
)

// kinds are read for SeldonDeployments.
var kinds = []kind{
	{name: sdep.Kind, resource: sdep.Resource, narrow: (*scope).models},
	{name: "Deployment", resource: deployments, narrow: (*scope).children},
	{name: "ReplicaSet", resource: replicaSets, narrow: (*scope).children},
	{name: "Pod", resource: podResource, narrow: (*scope).children},
	{
		name:       drift.Autoscaler,
		resource:   resource("autoscaling", "v1", "horizontalpodautoscalers"),
		importance: optional,
		narrow:     (*scope).children,
	},
	{
		name:         drift.DisruptionBudget,
		resource:     resource("policy", "v1", "poddisruptionbudgets"),
		importance:   optional,
		narrow:       (*scope).children,
		olderVersion: "v1beta1",
	},
	{
		name:       drift.ScaledObject,
		resource:   resource("keda.sh", "v1alpha1", "scaledobjects"),
		importance: optional,
		narrow:     (*scope).children,
	},
	{
		name:       drift.VirtualService,
		resource:   resource("networking.istio.io", "v1alpha3", "virtualservices"),
		importance: optional,
		narrow:     fixed(selectors{}),
	},
	{name: drift.Mapping, resource: ambassador.WithResource("mappings"), importance: optional, narrow: (*scope).children},
	{
		name:       drift.Service,
		resource:   resource("", "v1", "services"),
		importance: optional,
		narrow:     (*scope).servicesIn,
		usedWith:   ambassador,
	},
	{name: "Event", resource: events, importance: explanatory, narrow: (*scope).modelEvents, about: sdep.Kind},
	neighbours,
}

// neighbours are the pods of other SeldonDeployments behind the same Services.
var neighbours = kind{name: "Pod", resource: podResource, importance: explanatory, narrow: (*scope).neighbours}

// podEvents leaves out the reasons that every pod has, and that its status tells too.
var podEvents = kind{name: "Event", resource: events, importance: explanatory, about: "Pod",
	narrow: fixed(selectors{fields: "involvedObject.kind=Pod,reason!=Scheduled,reason!=Created,reason!=Started"})}

// quotaKinds are read only in a namespace where pods are refused. They tell whether there is room again, or soon will be.
var quotaKinds = []kind{
	{name: "ResourceQuota", resource: resource("", "v1", "resourcequotas"), importance: explanatory, narrow: fixed(selectors{})},
	{name: "Pod", resource: podResource, importance: explanatory, narrow: (*scope).strangers},
}

// workloadKinds are read for one workload.
func workloadKinds(workload *unstructured.Unstructured) []kind {
	name := workload.GetKind()
	own := fixed(selectors{labels: podSelector(workload)})
	all := []kind{
		{
			name:         name,
			resource:     kube.Resource(name),
			keepsWriters: true,
			narrow:       fixed(selectors{fields: "metadata.name=" + fields.EscapeValue(workload.GetName())}),
		},
		{name: "Pod", resource: podResource, narrow: own},
	}
	if name == "Deployment" {
		all = append(all, kind{name: "ReplicaSet", resource: replicaSets, narrow: own})
	} else { // only their events say that pods are refused
		all = append(all, kind{name: "Event", resource: events, importance: explanatory, about: name,
			narrow: fixed(selectors{fields: "involvedObject.kind=" + name + ",involvedObject.name=" + fields.EscapeValue(workload.GetName())})})
	}
	return all
}

// podSelector is empty for a selector that is malformed, which the API server will refuse.
func podSelector(workload *unstructured.Unstructured) string {
	found, given, _ := unstructured.NestedMap(workload.Object, "spec", "selector")
	if !given && workload.GetKind() == "Job" {
		return "job-name=" + workload.GetName()
	}
	var selector metav1.LabelSelector
	if sdep.Convert(found, &selector) != nil {
		return ""
	}
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		return ""
	}
	return parsed.String()
}

type listWatcher struct {
	list  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch func(context.Context, metav1.ListOptions) (apiwatch.Interface, error)
}

func adapt[L runtime.Object](client interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (apiwatch.Interface, error)
}) listWatcher {
	list := func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return client.List(ctx, o) }
	return listWatcher{list: list, watch: client.Watch}
}

// source uses the typed clients for the numerous kinds, since they speak protobuf.
func (k kind) source(c *cluster.Client, namespace string) listWatcher {
	switch k.name {
	case "Deployment":
		return adapt(c.Apps.Deployments(namespace))
	case "ReplicaSet":
		return adapt(c.Apps.ReplicaSets(namespace))
	case "Pod":
		return adapt(c.Core.Pods(namespace))
	case drift.Service:
		return adapt(c.Core.Services(namespace))
	case "Event":
		return adapt(c.Core.Events(namespace))
	case "ResourceQuota":
		return adapt(c.Core.ResourceQuotas(namespace))
	default:
		return adapt(c.Dynamic.Resource(k.resource).Namespace(namespace))
	}
}
