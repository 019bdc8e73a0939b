package standin

import (
	"context"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func (s status) clone() status {
	s.Conditions, s.DeploymentStatus = slices.Clone(s.Conditions), maps.Clone(s.DeploymentStatus)
	return s
}

// count records a Deployment's replicas. One that has never had any is not listed.
func (s *status) count(d *appsv1.Deployment, isMain bool) {
	counts := deploymentStatus{Replicas: d.Status.Replicas, AvailableReplicas: d.Status.AvailableReplicas}
	if counts == s.DeploymentStatus[d.Name] {
		return
	}
	if s.DeploymentStatus == nil {
		s.DeploymentStatus = map[string]deploymentStatus{}
	}
	s.DeploymentStatus[d.Name] = counts
	if isMain {
		s.Replicas = counts.Replicas
	}
}

func (s *status) mark(conditionType string, holds bool, reason string) {
	c := condition{Status: corev1.ConditionFalse, Reason: reason}
	if holds {
		c.Status = corev1.ConditionTrue
	}
	s.set(conditionType, c)
}

// set also updates Ready, which repeats the latest condition that is False, or else one that is Unknown.
func (s *status) set(conditionType string, c condition) {
	s.replace(conditionType, c)
	ready := condition{Status: corev1.ConditionTrue}
	for _, other := range s.Conditions {
		switch {
		case other.Type == "Ready" || other.Status == corev1.ConditionTrue:
		case ready.Status != corev1.ConditionFalse,
			other.Status == corev1.ConditionFalse && ready.LastTransitionTime.Before(&other.LastTransitionTime):
			ready = other
		}
	}
	if c.Status == corev1.ConditionFalse {
		ready = c
	}
	s.replace("Ready", ready)
}

// replace gives a condition a new time whenever it differs, even if only in its reason.
func (s *status) replace(conditionType string, c condition) {
	c.Type, c.LastTransitionTime = conditionType, metav1.Now()
	at, found := slices.BinarySearchFunc(s.Conditions, c, func(a, b condition) int { return strings.Compare(a.Type, b.Type) })
	if !found {
		s.Conditions = slices.Insert(s.Conditions, at, c)
	} else if s.Conditions[at].timeless() != c.timeless() {
		s.Conditions[at] = c
	}
}

func (c condition) timeless() condition {
	c.LastTransitionTime = metav1.Time{}
	return c
}

// fingerprint leaves out the times, which each pass changes.
func (s status) fingerprint() string {
	s = s.clone()
	for i, c := range s.Conditions {
		s.Conditions[i] = c.timeless()
	}
	return jsonText(s)
}

func conditionOf(d *appsv1.Deployment, conditionType appsv1.DeploymentConditionType) condition {
	for _, c := range d.Status.Conditions {
		if c.Type == conditionType {
			return condition{Status: c.Status, Reason: c.Reason, Message: c.Message}
		}
	}
	return condition{Status: corev1.ConditionUnknown}
}

// writeStatus writes only a change, so a new generation may leave the status, and its time in managedFields, untouched.
func (p *pass) writeStatus(ctx context.Context) error {
	if p.status.fingerprint() == p.sdep.Status.fingerprint() {
		return nil
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&p.status)
	if err != nil {
		return err
	}
	object := p.stored.DeepCopy()
	object.Object["status"] = fields
	_, err = p.dynamic.Resource(sdeps).Namespace(p.sdep.Namespace).UpdateStatus(ctx, object, metav1.UpdateOptions{})
	return ignoreNotFound(err)
}
