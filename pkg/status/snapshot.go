// Package status turns a Snapshot of a SeldonDeployment and its children into a
// Report: whether the rollout has converged, and if not, what is awaited and what
// is wrong. It reads no clock and does no I/O; package wait adds time.
package status

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/drift"
)

// A Snapshot is one SeldonDeployment and the objects around it. It may hold objects
// of other owners, which are told apart by UID. Nothing in it may be changed once it
// has been evaluated.
type Snapshot struct {
	// SeldonDeployment is nil if there is none.
	SeldonDeployment *unstructured.Unstructured
	// Workload takes its place in a wait for a Deployment, StatefulSet, DaemonSet or Job.
	Workload    *unstructured.Unstructured
	Deployments []*appsv1.Deployment
	ReplicaSets []*appsv1.ReplicaSet
	Pods        []*corev1.Pod
	// Events are about the SeldonDeployment and the pods. They give causes, and show when the operator and the kubelet last tried.
	Events []*corev1.Event
	// Others are HorizontalPodAutoscalers, PodDisruptionBudgets, ScaledObjects, Services, VirtualServices and Mappings.
	Others []*unstructured.Unstructured
	// Services are the SeldonDeployment's own, and those that were read and belong to no SeldonDeployment.
	Services []Service
	// Quotas are the namespace's. They are read only while a ReplicaSet may not create its pods.
	Quotas []*corev1.ResourceQuota
	// Predictions has the outcome of the last one that each pod was asked for.
	Predictions []Prediction
	// Traffic is nil unless callers' requests are being counted.
	Traffic *Traffic
	// Overwrites are someone else's changes to the ConfigMaps and Secrets that were applied with this spec.
	Overwrites []Overwrite
	// Unreadable lists the kinds that are installed, but cannot be read: those of Others, Event and ResourceQuota.
	Unreadable []string
	// NotInstalled lists the kinds among Others that the cluster does not have.
	NotInstalled []string
	// Outage says why the snapshot may be out of date, and is empty while it is not.
	Outage string
	// ConnectionNote says what is unusual about the way in which the cluster is read, if anything.
	ConnectionNote string
	// ClockOffset is how far the API server's clock, which dates the objects, is ahead of the caller's.
	ClockOffset time.Duration
	// PodsMoving is set while any watched pod of the namespace is starting, terminating or working for a Job, which may free quota.
	PodsMoving bool
}

// A Service is what is known of one in the cluster, or in a manifest.
type Service struct {
	Name string `json:"name"`
	// Selector is empty in a recording that has only the metadata of Services.
	Selector map[string]string `json:"selector,omitempty"`
	// DeploymentID is its own label seldon-deployment-id, by which the operator takes it for one of its own.
	DeploymentID string `json:"deploymentId,omitempty"`
	Headless     bool   `json:"headless,omitempty"`
}

// Service returns the one with this name, or nil.
func (s Snapshot) Service(name string) *Service {
	if i := slices.IndexFunc(s.Services, func(service Service) bool { return service.Name == name }); i >= 0 {
		return &s.Services[i]
	}
	return nil
}

// ReadsServices reports whether they may be read. If not, they count as not installed unless Ambassador needs them.
func (s Snapshot) ReadsServices() bool {
	return !slices.Contains(s.Unreadable, drift.Service) && !slices.Contains(s.NotInstalled, drift.Service)
}

// An Overwrite says that some keys of a ConfigMap or Secret no longer have the values that were applied.
type Overwrite struct {
	Kind string   `json:"kind"`
	Name string   `json:"name"`
	Keys []string `json:"keys"`
	// Manager is the field manager that wrote last, if that is known.
	Manager string `json:"manager,omitempty"`
}

// An Origin is what was known as a wait began. It settles what content alone cannot.
type Origin struct {
	// Before is the cluster just before the apply or, with no apply, as the wait began.
	Before Snapshot
	// Applied is the API server's answer to the apply, or nil.
	Applied *unstructured.Unstructured
	// Services are those in the manifests that must select a pod of the spec. Snapshots have them too, if Services may be read.
	Services []Service
	// Began is when the wait began, by the API server's clock. It is optional, and tells a late event from a new one.
	Began time.Time
}

// DefaultMaxRestarts is the default of Options.MaxRestarts.
const DefaultMaxRestarts = 3

// Options tune an evaluation. The zero value has the defaults.
type Options struct {
	// IgnoreFields accepts differences at and below these paths, as Drift names them. The key * stands for any.
	IgnoreFields []string
	// IgnoreTerminating does not wait for old pods that are already shutting down.
	IgnoreTerminating bool
	// MaxRestarts is the number of restarts that makes a crash loop.
	MaxRestarts int32
	// ShowEnvValues stops the masking of environment variables.
	ShowEnvValues bool
	// RequirePredictions has Available wait for a good one from each new pod, in Snapshot.Predictions.
	RequirePredictions bool
	// KubectlFlags, such as --context prod, are added to the commands that advice gives.
	KubectlFlags string
}

// Kubectl returns a command for advice, such as "describe pod a", in a form that works when it is pasted.
func (o Options) Kubectl(command, namespace string) string {
	return strings.TrimSpace("kubectl " + command + " -n " + namespace + " " + o.KubectlFlags)
}

// Validate reports a malformed option. Evaluation passes over a path that is malformed.
func (o Options) Validate() error {
	if o.MaxRestarts < 0 {
		return errors.New("the number of restarts must not be negative")
	}
	for _, path := range o.IgnoreFields {
		if _, err := fieldpath.Parse(path); err != nil {
			return err
		}
	}
	return nil
}

func (o Options) ignores(path string) bool { return fieldpath.MatchesAny(o.IgnoreFields, path) }

// subject returns the object that is waited for, or nil.
func (s Snapshot) subject() *unstructured.Unstructured { return cmp.Or(s.Workload, s.SeldonDeployment) }
