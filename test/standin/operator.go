// Package standin imitates the Seldon Core 1.17.1 operator for tests, bad habits included.
// It is written from the operator's observed behaviour, and shares no code with it or with the plugin.
package standin

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
)

const (
	// FieldManager is the stand-in's name in managedFields. The operator's is that of its binary.
	FieldManager = "manager"
	// UserAgent marks the stand-in's requests in the audit log. The API server takes the field manager from its start.
	UserAgent = FieldManager + "/seldon-standin"

	sdepKind = "SeldonDeployment"
	workers  = 8
)

var sdeps = schema.GroupVersionResource{Group: "machinelearning.seldon.io", Version: "v1", Resource: "seldondeployments"}

// Operator is a running stand-in.
type Operator struct {
	client  kubernetes.Interface
	dynamic dynamic.Interface
	events  record.EventRecorder
	queue   workqueue.TypedRateLimitingInterface[cache.ObjectName]

	sdeps, deployments, namespaces cache.Indexer
	dependents                     map[dependentKind]cache.Indexer
	// memories maps an sdep's cache.ObjectName to its *memory, which only the worker that holds the name touches.
	memories sync.Map

	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start returns once the stand-in is at work. ctx bounds only the start: it then runs until Stop.
func Start(ctx context.Context, config *rest.Config, log io.Writer) (*Operator, error) {
	config = rest.CopyConfig(config)
	config.UserAgent, config.WarningHandler = UserAgent, rest.NoWarnings{}
	o := &Operator{dependents: map[dependentKind]cache.Indexer{}}
	var err error
	o.client, err = kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("making the stand-in's client: %w", err)
	}
	o.dynamic, err = dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("making the stand-in's client: %w", err)
	}

	life := klog.NewContext(context.Background(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(log))))
	life, o.cancel = context.WithCancel(life)
	o.queue = workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](20*time.Millisecond, 10*time.Second))
	broadcaster := record.NewBroadcaster(record.WithContext(life))
	broadcaster.StartRecordingToSink(eventSink{&typedcorev1.EventSinkImpl{Interface: o.client.CoreV1().Events("")}})
	o.events = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "seldon-controller-manager"})

	if !cache.WaitForCacheSync(ctx.Done(), o.watchAll(life)...) {
		o.Stop()
		return nil, fmt.Errorf("filling the stand-in's caches: %w", context.Cause(ctx))
	}
	for range workers {
		o.running.Go(func() { o.work(life) })
	}
	return o, nil
}

// Stop returns once the stand-in has stopped changing objects.
func (o *Operator) Stop() {
	o.cancel()
	o.queue.ShutDown()
	o.running.Wait()
}

func (o *Operator) watchAll(ctx context.Context) []cache.InformerSynced {
	var synced []cache.InformerSynced
	var informers []cache.Controller
	inform := func(source cache.ListerWatcher, example runtime.Object, changed func(metav1.Object)) cache.Indexer {
		notify := func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			changed(object.(metav1.Object))
		}
		store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: source,
			ObjectType:    example,
			Indexers:      cache.Indexers{ownerIndex: indexByOwner},
			Handler: cache.ResourceEventHandlerFuncs{
				AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(_, object any) { notify(object) },
			},
		})
		informers = append(informers, informer)
		return store.(cache.Indexer)
	}
	typed := func(client cache.Getter, resource string) cache.ListerWatcher {
		return cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything())
	}
	o.sdeps = inform(o.untyped(sdeps), &unstructured.Unstructured{}, o.enqueue)
	o.namespaces = inform(typed(o.client.CoreV1().RESTClient(), "namespaces"), &corev1.Namespace{}, o.enqueueNamespace)
	o.deployments = inform(typed(o.client.AppsV1().RESTClient(), "deployments"), &appsv1.Deployment{}, o.enqueueOwner)
	for _, kind := range dependentKinds {
		o.dependents[kind] = inform(o.untyped(kind.resource), &unstructured.Unstructured{}, o.enqueueOwner)
	}
	for _, informer := range informers {
		o.running.Go(func() { informer.RunWithContext(ctx) })
		synced = append(synced, informer.HasSynced)
	}
	return synced
}

func (o *Operator) untyped(resource schema.GroupVersionResource) cache.ListerWatcher {
	client := o.dynamic.Resource(resource)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, options)
		},
	}
}

const ownerIndex = "owner"

func indexByOwner(object any) ([]string, error) {
	if owner := metav1.GetControllerOf(object.(metav1.Object)); owner != nil {
		return []string{string(owner.UID)}, nil
	}
	return nil, nil
}

func (o *Operator) enqueue(sdep metav1.Object) { o.queue.Add(cache.MetaObjectToName(sdep)) }

func (o *Operator) enqueueOwner(object metav1.Object) {
	if owner := metav1.GetControllerOf(object); owner != nil && owner.Kind == sdepKind {
		o.queue.Add(cache.NewObjectName(object.GetNamespace(), owner.Name))
	}
}

func (o *Operator) enqueueNamespace(namespace metav1.Object) {
	for _, object := range o.sdeps.List() {
		if sdep := object.(metav1.Object); sdep.GetNamespace() == namespace.GetName() {
			o.enqueue(sdep)
		}
	}
}

func (o *Operator) work(ctx context.Context) {
	for {
		name, closed := o.queue.Get()
		if closed || ctx.Err() != nil {
			return
		}
		if err := o.reconcile(ctx, name); err != nil {
			klog.FromContext(ctx).Error(err, "Reconciling", "sdep", name)
			o.queue.AddRateLimited(name)
		} else {
			o.queue.Forget(name)
		}
		o.queue.Done(name)
	}
}
