package trial

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/release"
)

// A lease outlives its last renewal by leaseTime. With the garbage collector's work, that stays under three minutes.
const (
	leaseTime  = 2 * time.Minute
	renewEvery = 10 * time.Second
	// leaseNames is how many there can be in a namespace. The names are fixed so that a Role can list them, and so protect all other Jobs.
	leaseNames = 32
)

// errNoLease is returned when all are taken.
var errNoLease = fmt.Errorf("%d copies are being tried in this namespace already", leaseNames)

// A lease is a Job that runs nothing, and owns a copy. Unless it is renewed, Kubernetes deletes it and all that it owns.
type lease struct {
	client *cluster.Client
	job    *unstructured.Unstructured
	taken  time.Time
}

func leaseRef(namespace string, number int) release.Ref {
	return release.RefOf(kube.Key{Kind: kube.Job, Namespace: namespace, Name: fmt.Sprint("seldon-try-", number%leaseNames)})
}

// leaseNeeds returns the rights that a lease takes.
func leaseNeeds(namespace string) []cluster.Need {
	ref := leaseRef(namespace, 0)
	return append(ref.Needs(), cluster.Need{Verb: "create", Resource: ref.Resource.GroupResource(), Namespace: namespace},
		cluster.Need{Verb: "delete", Resource: ref.Resource.GroupResource(), Namespace: namespace, Name: ref.Name})
}

// isQueueLabel finds the labels by which a batch scheduler would suspend the Job. It would then never complete, and never expire.
var isQueueLabel = regexp.MustCompile(
	`^(.*\.)?(kueue\.x-k8s\.io|volcano\.sh|yunikorn\.apache\.org|kai\.scheduler|runai)/|^queue$`).MatchString

// leaseJob has the copy's labels and image, resources and a security context, since admission policies cannot know
// that it will never make a pod.
func leaseJob(model *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	labels := model.GetLabels()
	maps.DeleteFunc(labels, func(key, _ string) bool { return isQueueLabel(key) })
	little := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("64Mi")}
	container := corev1.Container{
		Name:      "never-runs",
		Image:     imageOf(model),
		Resources: corev1.ResourceRequirements{Requests: little, Limits: little},
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
	job := &batchv1.Job{
		TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: kube.Job},
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   model.GetNamespace(),
			Labels:      labels,
			Annotations: map[string]string{ownsAnnotation: model.GetName()},
		},
		Spec: batchv1.JobSpec{
			Completions:             new(int32(0)),
			Parallelism:             new(int32(0)),
			TTLSecondsAfterFinished: new(int32(leaseTime / time.Second)),
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{container}},
			},
		},
	}
	converted := &unstructured.Unstructured{}
	return converted, sdep.Convert(job, converted)
}

const (
	ownsAnnotation = "seldon.io/owns-copy"
	fieldManager   = "seldon-try"
)

// imageOf returns one that the cluster's policies are likely to accept.
func imageOf(model *unstructured.Unstructured) (image string) {
	if s, err := sdep.Decode(model); err == nil {
		for _, w := range s.Workloads() {
			for _, c := range w.Component.Spec.Containers {
				image = cmp.Or(image, c.Image)
			}
		}
	}
	return cmp.Or(image, "registry.k8s.io/pause:3.10")
}

// takeLease creates one for a copy, under the first name that is free.
func takeLease(ctx context.Context, client *cluster.Client, model *unstructured.Unstructured, o metav1.CreateOptions) (*lease, error) {
	job, err := leaseJob(model)
	if err != nil {
		return nil, err
	}
	first := utilrand.Intn(leaseNames)
	for i := range leaseNames {
		job.SetName(leaseRef(model.GetNamespace(), first+i).Name)
		taken := time.Now()
		stored, err := create(ctx, client, job, o)
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return nil, err
		}
		if err == nil && stored.GetAnnotations()[ownsAnnotation] == model.GetName() {
			return &lease{client, stored, taken}, nil
		}
	}
	return nil, errNoLease
}

// create makes a ConfigMap, Secret, Job or SeldonDeployment, and never changes one.
// If an answer is lost, it returns what is there then.
func create(
	ctx context.Context, client *cluster.Client, object *unstructured.Unstructured, o metav1.CreateOptions,
) (stored *unstructured.Unstructured, err error) {
	ref, inDoubt := release.RefOf(kube.KeyOf(object)), false
	ref.Resource.Version, o.FieldManager = object.GroupVersionKind().Version, fieldManager
	err = cluster.Retry(ctx, cluster.IsTransient, func() error {
		stored, err = ref.In(client).Create(ctx, object, o)
		if inDoubt && apierrors.IsAlreadyExists(err) {
			stored, err = ref.In(client).Get(ctx, ref.Name, metav1.GetOptions{})
		}
		inDoubt = inDoubt || err != nil && cluster.MayHaveArrived(err)
		return err
	})
	return stored, err
}

func (l *lease) ref() release.Ref { return release.RefOf(kube.KeyOf(l.job)) }

func (l *lease) String() string { return l.ref().String() }

// asOwner names the Job as an owner, but not as the controller, which would let go of a pod that it has not made.
func (l *lease) asOwner() []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: l.job.GetAPIVersion(), Kind: kube.Job, Name: l.job.GetName(), UID: l.job.GetUID()}}
}

// Create makes an object that goes when the lease does.
func (l *lease) Create(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	object = object.DeepCopy()
	object.SetOwnerReferences(l.asOwner())
	return create(ctx, l.client, object, metav1.CreateOptions{})
}

// Keep renews the lease until ctx ends. It tells of each kind of trouble once.
func (l *lease) Keep(ctx context.Context, wontExpire func(why string), notRenewed func(error)) {
	warned := false
	check := func(job *unstructured.Unstructured, hasHadTime bool) {
		if why := whyItWontExpire(job, hasHadTime); why != "" && !warned {
			warned = true
			wontExpire(why)
		}
	}
	check(l.job, false)
	var failure sync.Once
	for ticks := time.Tick(renewEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		job, err := l.renew(ctx)
		if err == nil {
			check(job, true)
		} else if ctx.Err() == nil {
			failure.Do(func() { notRenewed(err) })
		}
	}
}

// renew raises the Job's TTL, which counts from its completion.
func (l *lease) renew(ctx context.Context) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, renewEvery)
	defer cancel()
	seconds := (time.Since(l.taken) + leaseTime) / time.Second
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"ttlSecondsAfterFinished":%d}}`, l.job.GetUID(), seconds)
	return l.ref().In(l.client).Patch(ctx, l.job.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
}

// whyItWontExpire returns "" if Kubernetes will delete the Job once it is no longer renewed.
func whyItWontExpire(object *unstructured.Unstructured, hasHadTimeToComplete bool) string {
	var job batchv1.Job
	_ = sdep.Convert(object, &job) // what the API server has sent always converts
	switch {
	case job.Spec.TTLSecondsAfterFinished == nil: // as before Kubernetes 1.21
		return "this cluster ignores a Job's TTL"
	case job.Status.CompletionTime != nil:
		return ""
	case ptr.Deref(job.Spec.Suspend, false):
		return "the Job that owns the copy has been suspended, so its TTL does not run"
	case hasHadTimeToComplete:
		return "the Job that owns the copy has not completed, so its TTL does not run"
	}
	return ""
}

// End deletes the lease, and so all that it owns.
func (l *lease) End(ctx context.Context) error {
	err := cluster.Retry(ctx, cluster.IsTransient, func() error {
		return l.ref().In(l.client).Delete(ctx, l.job.GetName(), metav1.DeleteOptions{
			Preconditions: metav1.NewUIDPreconditions(string(l.job.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil // it is gone already
	}
	return err
}
