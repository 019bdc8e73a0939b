package release

import (
	"cmp"
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// A lease outlives its last renewal by leaseTime. With the garbage collector's work, that stays under three minutes.
const (
	leaseTime  = 2 * time.Minute
	renewEvery = 15 * time.Second
	// leaseNames is how many there can be in a namespace. The names are fixed so that a Role can list them, and so protect all other Jobs.
	leaseNames = 32
)

// ErrNoLease is returned when all are taken.
var ErrNoLease = fmt.Errorf("%d copies are being tried in this namespace already", leaseNames)

// A Lease is a Job that runs nothing, and owns a copy. Unless it is renewed, Kubernetes deletes it and all that it owns.
type Lease struct {
	client *cluster.Client
	job    *unstructured.Unstructured
	taken  time.Time
}

func leaseRef(namespace string, number int) Ref {
	return RefOf(kube.Key{Kind: kube.Job, Namespace: namespace, Name: fmt.Sprint("seldon-try-", number%leaseNames)})
}

// LeaseNeeds returns the rights that a Lease takes.
func LeaseNeeds(namespace string) []cluster.Need {
	ref := leaseRef(namespace, 0)
	return append(ref.Needs(), cluster.Need{Verb: "create", Resource: ref.Resource.GroupResource(), Namespace: namespace},
		cluster.Need{Verb: "delete", Resource: ref.Resource.GroupResource(), Namespace: namespace, Name: ref.Name})
}

// leaseJob has the copy's labels and the given image, since admission policies cannot know that it will never make a pod.
func leaseJob(model *unstructured.Unstructured, image string) *batchv1.Job {
	return &batchv1.Job{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: kube.Job},
		ObjectMeta: metav1.ObjectMeta{Namespace: model.GetNamespace(), Labels: model.GetLabels(), Annotations: map[string]string{ownsAnnotation: model.GetName()}},
		Spec: batchv1.JobSpec{
			Completions: new(int32(0)), Parallelism: new(int32(0)), TTLSecondsAfterFinished: new(int32(leaseTime / time.Second)),
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: model.GetLabels()}, Spec: corev1.PodSpec{
				RestartPolicy: corev1.RestartPolicyNever,
				Containers: []corev1.Container{{Name: "never-runs", Image: image, SecurityContext: &corev1.SecurityContext{
					RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				}}},
			}},
		},
	}
}

const ownsAnnotation = "seldon.io/owns-copy"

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

// TakeLease creates one for a copy, under the first name that is free.
func TakeLease(ctx context.Context, client *cluster.Client, model *unstructured.Unstructured) (*Lease, error) {
	job := &unstructured.Unstructured{}
	if err := sdep.Convert(leaseJob(model, imageOf(model)), job); err != nil {
		return nil, err
	}
	first := utilrand.Intn(leaseNames)
	for i := range leaseNames {
		job.SetName(leaseRef(model.GetNamespace(), first+i).Name)
		taken := time.Now()
		stored, err := Create(ctx, client, job, metav1.CreateOptions{})
		if err == nil && stored.GetAnnotations()[ownsAnnotation] == model.GetName() {
			return &Lease{client, stored, taken}, nil
		} else if err != nil && !apierrors.IsAlreadyExists(err) {
			return nil, err
		}
	}
	return nil, ErrNoLease
}

// Create makes a ConfigMap, Secret, Job or SeldonDeployment, and never changes one. If an answer is lost, it returns what is there then.
func Create(ctx context.Context, client *cluster.Client, object *unstructured.Unstructured, o metav1.CreateOptions) (stored *unstructured.Unstructured, err error) {
	ref, inDoubt := RefOf(kube.KeyOf(object)), false
	ref.Resource.Version, o.FieldManager = object.GroupVersionKind().Version, "seldon-try"
	err = cluster.Retry(ctx, cluster.IsTransient, func() error {
		stored, err = ref.in(client).Create(ctx, object, o)
		if inDoubt && apierrors.IsAlreadyExists(err) {
			stored, err = ref.in(client).Get(ctx, ref.Name, metav1.GetOptions{})
		}
		inDoubt = inDoubt || err != nil && cluster.MayHaveArrived(err)
		return err
	})
	return stored, err
}

func (l *Lease) ref() Ref { return RefOf(kube.KeyOf(l.job)) }

func (l *Lease) String() string { return l.ref().String() }

// Expires reports whether the cluster has kept the time limit. One before 1.21 drops it.
func (l *Lease) Expires() bool {
	_, kept, _ := unstructured.NestedInt64(l.job.Object, "spec", "ttlSecondsAfterFinished")
	return kept
}

// Create makes an object that goes when the lease does.
func (l *Lease) Create(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	object = object.DeepCopy()
	object.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: l.job.GetAPIVersion(), Kind: kube.Job, Name: l.job.GetName(), UID: l.job.GetUID()}})
	return Create(ctx, l.client, object, metav1.CreateOptions{})
}

// Keep renews the lease until ctx ends. The Job's time counts from its completion, and so has to grow.
func (l *Lease) Keep(ctx context.Context) {
	for ticks := time.Tick(renewEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		try, cancel := context.WithTimeout(ctx, renewEvery)
		patch := fmt.Sprintf(`{"metadata":{"uid":%q},"spec":{"ttlSecondsAfterFinished":%d}}`, l.job.GetUID(), (time.Since(l.taken)+leaseTime)/time.Second)
		_, _ = l.ref().in(l.client).Patch(try, l.job.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{}) // there are seven more tries
		cancel()
	}
}

// End deletes the lease, and so all that it owns.
func (l *Lease) End(ctx context.Context) error {
	err := cluster.Retry(ctx, cluster.IsTransient, func() error {
		return l.ref().in(l.client).Delete(ctx, l.job.GetName(), metav1.DeleteOptions{
			Preconditions: metav1.NewUIDPreconditions(string(l.job.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil // it is gone already
	}
	return err
}
